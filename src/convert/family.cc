#include "convert/family.h"

#include <algorithm>
#include <map>

#include "base/format.h"
#include "base/text.h"
#include "catalog/formats.h"
#include "catalog/mirrors.h"
#include "convert/parquet_directory.h"
#include "model/mirror_files.h"

namespace limno::convert {
namespace {

using Members = std::map<std::string, Member, std::less<>>;

std::string spell(const Member& member) {
  return member.format + "." + quote(member.directory.location, '`');
}

class Search {
 public:
  Search(const Runtime& runtime, const Catalogs& catalogs, TableAddress address)
      : runtime_(runtime), catalogs_(catalogs), store_(*catalogs.store()) {
    open_given(std::move(address));
    for (const std::string& format : formats::formats_at(store_, home_)) add(format, home_);
    const std::string separate(formats::separate_mirror_format());
    const std::string location = formats::separate_mirror_location(home_);
    const auto names_it = [&](const auto& entry) {
      return entry.second.role && entry.second.role->owner_format == separate;
    };
    if (!location.empty() && std::ranges::any_of(members_, names_it) &&
        std::ranges::count(formats::formats_at(store_, location), separate) > 0) {
      add(separate, location);
    }
  }

  Family family(const std::string& format) {
    Family family{.owner = find_owner(format), .formats = mirrors_at(store_, home_)};
    for (const auto& entry : members_) family.formats.push_back(entry.first);
    if (family.owner.format == format) {
      family.target = family.owner;
      return family;
    }
    if (family.owner.directory.location != home_) {
      fail(ErrorKind::invalid, "its owner, {}, has files of its own; convert that",
           spell(family.owner));
    }
    family.target = find_target(format);
    return family;
  }

 private:
  Member place(std::string_view format, const std::string& location) const {
    return {.format = std::string(format),
            .directory = {&runtime_, catalogs_.store(), location, location}};
  }

  void add(std::shared_ptr<TableFormat> table, const std::string& location) {
    Member member = place(table->format_name(), location);
    member.table = std::move(table);
    member.role = mirror_role(member.table->definition().properties);
    if (member.role) member.role = member.as_target()->role();
    members_.emplace(member.format, member);
  }

  void add(const std::string& format, const std::string& location) {
    if (members_.contains(format)) return;
    add(catalogs_.open_table({.path = location, .format = format}), location);
  }

  void open_given(TableAddress address) {
    if (address.is_path() && store_.stat(address.path)) {
      fail(ErrorKind::invalid, "it is a file; give its table's name or directory");
    }
    if (address.is_path() && address.format.empty()) {
      home_ = TableArea(absolute_location(address.path)).root();
      const std::vector<std::string> found = formats::owners_at(store_, home_);
      if (found.empty()) return;
      address.format = found.front();
    }
    std::shared_ptr<TableFormat> table = catalogs_.open_table(address);
    const TableDefinition definition = table->definition();
    const std::string location = TableArea(definition.location).root();
    const bool is_separate = !formats::mirrors_in_place(table->format_name()) &&
                             mirror_role(definition.properties) &&
                             formats::formats_at(store_, location).size() == 1;
    home_ = is_separate ? formats::owner_location(location) : location;
    add(std::move(table), location);
  }

  Member find_owner(const std::string& target) const {
    std::vector<const Member*> owners;
    for (const auto& [format, member] : members_) {
      if (!member.role) owners.push_back(&member);
    }
    if (owners.size() > 1) {
      fail(ErrorKind::invalid, "neither {} nor {} is a mirror that limno made", spell(*owners[0]),
           spell(*owners[1]));
    }
    if (!owners.empty()) return *owners.front();
    if (const Member* member = find_handing_over(target)) return *member;
    const auto is_of_files = [](const auto& entry) {
      return entry.second.role->owner_format == kPlainParquet;
    };
    if (std::ranges::all_of(members_, is_of_files)) return place(kPlainParquet, home_);
    const Member& mirror = std::ranges::find_if_not(members_, is_of_files)->second;
    fail(ErrorKind::not_found,
         "{} mirrors a table of format {}, which is not in {}; give that table's name or, if it is "
         "gone, copy the rows with CREATE TABLE ... AS",
         spell(mirror), mirror.role->owner_format, home_);
  }

  // An owner that has stopped its writers, and whose heir has not taken over.
  const Member* find_handing_over(const std::string& target) const {
    const Member* found = nullptr;
    for (const auto& [format, member] : members_) {
      if (member.directory.location != home_) continue;
      if (member.role->state.empty()) return &member;
      // Both have states only once they have the same rows.
      const auto heir = members_.find(member.role->owner_format);
      if (heir != members_.end() && heir->second.role->owner_format == format && format != target) {
        found = &member;
      }
    }
    return found;
  }

  Member find_target(const std::string& format) {
    const bool is_in_place = formats::mirrors_in_place(format);
    const std::string location = is_in_place ? home_ : formats::separate_mirror_location(home_);
    if (location.empty()) {
      fail(ErrorKind::unsupported, "a mirror of format {} lies beside its owner, which is a root",
           format);
    }
    if (!is_in_place) {
      for (const std::string& found : formats::formats_at(store_, location)) {
        if (found != format) formats::check_no_other_format(store_, location, format);
        add(format, location);
      }
    }
    const auto found = members_.find(format);
    if (found == members_.end()) return place(format, location);
    const Member& target = found->second;
    if (!target.role) {
      fail(ErrorKind::already_exists, "{} is in the way, and is not a mirror", spell(target));
    }
    if (target.directory.location != location) {
      fail(ErrorKind::unsupported,
           "{0} was the owner, and cannot list another format's files; run DROP TABLE {0} PURGE, "
           "which keeps those in use, and convert again",
           spell(target));
    }
    return target;
  }

  const Runtime& runtime_;
  const Catalogs& catalogs_;
  ObjectStore& store_;
  std::string home_;
  Members members_;
};

void strip(Field& field, std::vector<std::string>& left_out) {
  if (!field.write_default.is_null()) left_out.push_back("the default of " + field.name);
  if (!field.generated_as.empty()) left_out.push_back("the expression of " + field.name);
  field = {field.id, field.name, field.type, field.required, field.doc};
  for (Field& child : field.type.children) strip(child, left_out);
}

void describe_table(const TableFormat& table, Source& source) {
  const TableDefinition definition = table.definition();
  const std::vector<Field>& fields = source.snapshot->info().schema.fields;
  const bool by_value = formats::partitions_by_value(table.format_name(), definition);
  for (const PartitionTerm& term : definition.partitioning) {
    const auto position = term.source.size() == 1 ? index_of(fields, term.source[0]) : std::nullopt;
    const bool is_plain = term.transform == Transform();
    if (position && is_plain && by_value) {
      source.shape.partition_columns.push_back(*position);
      continue;
    }
    const std::string column = join(term.source, ".");
    source.left_out.push_back("partitioning by " +
                              (is_plain ? column : term.transform.name() + " of " + column));
  }
  for (const Constraint& constraint : definition.constraints) {
    source.left_out.push_back("the constraint " + constraint.name);
  }
  if (!definition.sort_order.empty()) source.left_out.emplace_back("the sort order");
  if (!definition.clustering.empty()) source.left_out.emplace_back("the clustering columns");
  if (!definition.schema.identifier_fields.empty() ||
      definition.properties.contains("primaryKey")) {
    source.left_out.emplace_back("the primary key");
  }
}

}  // namespace

std::unique_ptr<MirrorTarget> Member::as_target() const {
  return formats::mirror_target(format, directory, table);
}

Family find_family(const Runtime& runtime, const Catalogs& catalogs, TableAddress address,
                   const std::string& target_format) {
  return Search(runtime, catalogs, std::move(address)).family(target_format);
}

Source read_source(const Family& family) {
  const Member& owner = family.owner;
  Source source{.shape = {.format = owner.format}};
  if (owner.table) {
    source.snapshot = owner.table->snapshot({});
    describe_table(*owner.table, source);
  } else {
    ParquetDirectory files = read_parquet_directory(owner.directory, family.formats);
    source.snapshot = std::move(files.snapshot);
    source.shape.partition_columns = std::move(files.partition_columns);
  }
  source.shape.schema.fields = source.snapshot->info().schema.fields;
  for (Field& field : source.shape.schema.fields) strip(field, source.left_out);
  source.shape.matching = source.snapshot->info().matching;
  return source;
}

}  // namespace limno::convert
