#include "hudi/metadata/lookups.h"

#include <algorithm>

#include "base/error.h"
#include "hudi/metadata/index.h"
#include "hudi/metadata/ranges.h"
#include "storage/requests.h"

namespace limno::hudi::metadata {
namespace {

using Keys = std::vector<std::vector<std::string>>;  // each in the spellings that it may have

bool is_about_the_index(const Error& error) {
  return error.kind() == ErrorKind::not_found || error.kind() == ErrorKind::corrupt ||
         error.kind() == ErrorKind::unsupported;
}

std::optional<Keys> keys_of_values(const TableView& view, const Predicate& filter) {
  const TableConfig& config = view.config();
  const Schema& schema = view.schema().schema;
  const bool is_stored_key = filter.field_id == meta_fields()[kRecordKey].id;
  const Field* field = is_stored_key ? &meta_fields()[kRecordKey] : schema.find(filter.field_id);
  if (!is_stored_key && (field == nullptr || config.generator == GeneratorKind::other ||
                         config.key_fields != std::vector{schema.full_name(field->id)})) {
    return std::nullopt;
  }
  const TypeId type = field->type.id;
  if (type != TypeId::string && type != TypeId::int32 && type != TypeId::int64) return std::nullopt;
  Keys keys;
  for (const Value& value : filter.values) {
    const std::string text =
        type == TypeId::string ? value.bytes() : std::to_string(value.integer());
    if (text.empty()) return std::nullopt;
    keys.push_back({text});
    if (!is_stored_key && config.generator == GeneratorKind::complex) {
      keys.back().push_back(config.key_fields[0] + ":" + text);
    }
  }
  return keys;
}

// Nothing if a row with any key may pass.
std::optional<Keys> keys_of(const TableView& view, const Predicate& filter) {
  using Op = Predicate::Op;
  if (filter.op == Op::eq || filter.op == Op::in) return keys_of_values(view, filter);
  if (filter.op != Op::all_of && filter.op != Op::any_of) return std::nullopt;
  Keys all;
  for (const Predicate& child : filter.children) {
    std::optional<Keys> some = keys_of(view, child);
    if (some.has_value() == (filter.op == Op::all_of)) return some;
    if (some) std::ranges::move(*some, std::back_inserter(all));
  }
  return filter.op == Op::any_of ? std::optional(std::move(all)) : std::nullopt;
}

}  // namespace

Lookups::Lookups(const TableView& view, bool is_latest) : view_(view) {
  if (is_latest && has_index(view.config(), kFiles)) names_ = index_names(view.config());
}

Lookups::~Lookups() = default;

// Entries of files stay true. Those of keys and partitions change with each commit.
bool Lookups::is_of_this_version() const {
  if (is_of_this_version_) return *is_of_this_version_;
  const TableState& table = view_.table();
  const TablePtr later = reload(table);
  const auto is_known = [&](const Instant& instant) {
    const Instant* known = table.find(instant.time);
    const Instant* applied = meta_->find(instant.time);
    if (!instant.is_write() || (known != nullptr && known->is_pending() == instant.is_pending())) {
      return true;
    }
    return instant.is_pending() && (applied == nullptr || applied->is_pending());
  };
  is_of_this_version_ =
      std::ranges::all_of(later->instants(), is_known) && index_names(later->config()) == names_;
  return *is_of_this_version_;
}

const Index* Lookups::open(const IndexKind& kind) const {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = indexes_.try_emplace(kind.name);
  if (!is_new) return entry->second.get();
  if (!meta_) meta_ = load_metadata(view_.table());
  const std::string_view name = kind.name;
  if ((name == kRecordIndex.name || name == kPartitionStats.name) && !is_of_this_version()) {
    return nullptr;
  }
  entry->second = std::make_unique<Index>(view_.table_ptr(), meta_, kind);
  return entry->second.get();
}

template <typename Ask>
auto Lookups::ask(const IndexKind& kind, const Ask& ask) const {
  using Answer = std::invoke_result_t<Ask, const Index&>;
  try {
    const Index* index = names_.contains(kind.name) ? open(kind) : nullptr;
    return index == nullptr ? Answer() : ask(*index);
  } catch (const Error& error) {
    if (!is_about_the_index(error)) throw;
    return Answer();
  }
}

std::optional<std::vector<std::string>> Lookups::partitions() const {
  // One listing costs less.
  if (view_.config().partition_fields.empty()) return std::nullopt;
  return ask(kFiles, [&](const Index& index) -> std::optional<std::vector<std::string>> {
    const std::optional<Entry> entry = index.find(kPartitionsKey);
    if (!entry) return std::nullopt;
    std::vector<std::string> partitions;
    for (const auto& [name, size] : entry->names) {
      if (!is_partition_path(partitions.emplace_back(name == "." ? "" : name))) return std::nullopt;
    }
    return partitions;
  });
}

std::optional<PartitionFiles> Lookups::files(const std::string& partition) const {
  if (view_.config().partition_fields.empty()) return std::nullopt;
  return ask(kFiles, [&](const Index& index) -> std::optional<PartitionFiles> {
    const std::optional<Entry> entry = index.find(partition_name(partition));
    if (!entry) return std::nullopt;
    PartitionFiles files{.has_metadata = true};
    for (const auto& [name, size] : entry->names) {
      if (name.find('/') != std::string::npos) return std::nullopt;
      files.add(name, size.value_or(0));
    }
    files.sort();
    return files;
  });
}

const Field* Lookups::declared_column(FieldId id) const {
  const std::scoped_lock lock(mutex_);
  if (!declared_) {
    declared_.emplace();
    const IndexedColumns columns(view_, true);
    for (const IndexedColumn& column : columns.all()) {
      if (!column.is_declared) continue;
      Field& field = (*declared_)[column.field.id] = column.field;
      field.name = column.name;
    }
  }
  const auto found = declared_->find(id);
  return found == declared_->end() ? nullptr : &found->second;
}

std::vector<ColumnStats> Lookups::partition_bounds(const std::string& partition,
                                                   std::span<const FieldId> columns) const {
  if (columns.empty()) return {};
  return ask(kPartitionStats, [&](const Index& index) {
    std::vector<ColumnStats> bounds;
    const auto all = index.find(range_key(meta_fields()[kCommitTime].name, partition));
    for (const FieldId id : columns) {
      const Field* field = declared_column(id);
      const auto entry =
          field != nullptr ? index.find(range_key(field->name, partition)) : std::nullopt;
      // Hudi leaves out the files from before a column was indexed, and counts as null the values
      // that a footer has no bounds for: long strings, and those beside a NaN.
      if (!all || !entry || entry->range.values != all->range.values) continue;
      if (entry->range.nulls == 0 ||
          (field->type.id != TypeId::string && !field->type.is_floating())) {
        bounds.push_back(bounds_of(entry->range, *field));
      }
    }
    return bounds;
  });
}

std::map<std::string, std::vector<ColumnStats>> Lookups::file_bounds(
    const std::string& partition, std::span<const FieldId> columns) const {
  if (columns.empty()) return {};
  return ask(kColumnStats, [&](const Index& index) {
    std::map<std::string, std::vector<ColumnStats>> bounds;
    for (const FieldId id : columns) {
      const Field* field = declared_column(id);
      if (field == nullptr) continue;
      const bool may_lack_bounds = field->type.id == TypeId::string || field->type.is_floating();
      index.scan(range_key(field->name, partition), [&](std::string_view, const Entry& entry) {
        if (entry.range.owner.starts_with('.') || (may_lack_bounds && entry.range.nulls > 0))
          return;
        bounds[entry.range.owner].push_back(bounds_of(entry.range, *field));
      });
    }
    return bounds;
  });
}

std::optional<BloomFilter> Lookups::filter(const PartitionFile& base_file) const {
  return ask(kBloomFilters, [&](const Index& index) {
    const std::optional<Entry> entry = index.find(filter_key(base_file));
    return entry ? BloomFilter::parse(entry->filter, entry->filter_type) : std::nullopt;
  });
}

std::optional<std::vector<std::optional<GroupId>>> Lookups::locate(
    std::span<const std::string_view> keys) const {
  return ask(kRecordIndex, [&](const Index& index) {
    std::vector<std::vector<size_t>> shares(index.slices().size());
    for (size_t i = 0; i < keys.size(); ++i) {
      shares[group_of_key(keys[i], shares.size())].push_back(i);
    }
    std::vector<std::optional<GroupId>> groups(keys.size());
    const auto search = [&](size_t number) {
      std::vector<size_t>& share = shares[number];
      if (share.empty()) return;
      std::ranges::sort(share, {}, [&](size_t i) { return keys[i]; });
      std::vector<std::string_view> sorted;
      sorted.reserve(share.size());
      for (const size_t i : share) sorted.push_back(keys[i]);
      const SliceReader& reader = index.group(number);
      reader.will_find(sorted);
      for (const size_t i : share) {
        if (std::optional<Entry> entry = reader.find(keys[i])) groups[i] = std::move(entry->group);
      }
    };
    overlap_requests(view_.table().directory().location, shares.size(), search,
                     view_.runtime().threads.get());
    return std::optional(std::move(groups));
  });
}

std::optional<Lookups::Located> Lookups::locate(const Predicate& filter) const {
  if (!names_.contains(kRecordIndex.name)) return std::nullopt;
  const std::optional<Keys> keys = keys_of(view_, filter);
  if (!keys) return std::nullopt;
  std::vector<std::string_view> spellings;
  for (const auto& key : *keys) spellings.insert(spellings.end(), key.begin(), key.end());
  const auto groups = locate(spellings);
  if (!groups) return std::nullopt;
  Located located;
  auto group = groups->begin();
  for (const auto& key : *keys) {
    bool is_found = false;
    for (size_t i = 0; i < key.size(); ++i, ++group) {
      if (*group) located.groups.insert(**group);
      is_found = is_found || *group;
    }
    located.lacks_a_key = located.lacks_a_key || !is_found;
  }
  return located;
}

}  // namespace limno::hudi::metadata
