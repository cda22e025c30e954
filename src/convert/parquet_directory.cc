#include "convert/parquet_directory.h"

#include <algorithm>

#include "base/percent.h"
#include "base/text.h"
#include "convert/stored_columns.h"
#include "model/mirror_files.h"
#include "model/value_text.h"
#include "model/widening.h"
#include "storage/directories.h"
#include "storage/requests.h"

namespace limno::convert {
namespace {

constexpr std::string_view kNullValue = "__HIVE_DEFAULT_PARTITION__";
// Links can make a cycle.
constexpr int kDeepest = 32;
constexpr size_t kFootersAtOnce = 256;

struct PlainFile {
  ObjectInfo object;
  std::vector<std::string> names;  // of its partition columns
  std::vector<std::optional<std::string>> values;
  int64_t rows = 0;
};

// A recursive listing of a disk passes over linked directories, which other engines read.
void walk(ObjectStore& store, const std::string& directory, int depth,
          const std::function<void(const ObjectInfo&)>& visit) {
  if (!is_local(directory)) return store.list(directory, Listing::recursive, visit);
  if (depth > kDeepest) fail(ErrorKind::invalid, "the links in {} make a cycle", directory);
  store.list(directory, Listing::shallow, visit);
  for (const std::string& name : store.list_directories(directory)) {
    walk(store, join_path(directory, name), depth + 1, visit);
  }
}

// Where a log says which files count, the files alone are not the rows.
void refuse_logs(const ObjectInfo& object, const std::string& relative) {
  for (const std::string& part : split(parent_of(relative), '/')) {
    if (part != "_spark_metadata" && part != "_delta_log" && part != ".hoodie") continue;
    fail(ErrorKind::unsupported, "it is not plain Parquet: it has a log of its files, such as {}",
         object.path);
  }
}

std::vector<PlainFile> list_parquet(const TableDirectory& directory,
                                    std::span<const std::string> mirrors) {
  std::vector<PlainFile> files;
  const size_t prefix = join_path(directory.location, "").size();
  walk(*directory.store, directory.location, 0, [&](const ObjectInfo& object) {
    directory.runtime->check_cancelled();
    const std::string relative = object.path.substr(prefix);
    const auto has = [&](const std::string& format) { return is_metadata_of(format, relative); };
    if (std::ranges::any_of(mirrors, has)) return;
    refuse_logs(object, relative);
    if (object.size == 0 || has_hidden_part(relative)) return;
    PlainFile& file = files.emplace_back(object);
    for (const std::string& part : split(parent_of(relative), '/')) {
      const size_t equals = part.find('=');
      if (equals == std::string::npos || equals == 0) continue;
      file.names.push_back(percent_decode(part.substr(0, equals)));
      const std::string value = percent_decode(part.substr(equals + 1));
      if (!is_valid_utf8(value)) fail(ErrorKind::invalid, "{} is not UTF-8", object.path);
      file.values.push_back(value == kNullValue ? std::nullopt : std::optional(value));
    }
  });
  if (files.empty()) fail(ErrorKind::not_found, "there is no table and no Parquet file there");
  std::ranges::sort(files, {}, [](const PlainFile& file) { return std::tie(file.object.path); });
  for (const PlainFile& file : files) {
    if (file.names == files.front().names) continue;
    fail(ErrorKind::invalid, "{} and {} are not partitioned by the same columns",
         files.front().object.path, file.object.path);
  }
  return files;
}

// Gives `type` the columns that it lacks, and widens those that it has.
void merge_columns(Type& type, std::span<const StoredColumn> stored, const std::string& path) {
  for (size_t i = 0; i < stored.size(); ++i) {
    const StoredColumn& column = stored[i];
    const bool is_key = type.id == TypeId::map && i == 0;
    const std::string name = type.id == TypeId::structure ? column.name
                             : type.id == TypeId::list    ? "element"
                             : is_key                     ? "key"
                                                          : "value";
    const size_t index = index_of(type.children, name).value_or(type.children.size());
    if (index == type.children.size()) type.children.push_back({.name = name, .required = is_key});
    Type& known = type.children[index].type;
    if (known.is_nested() && known.id == column.type.id) {
      // Only its children can differ.
    } else if (widens_to(known, column.type)) {
      known = column.type;
    } else if (!widens_to(column.type, known)) {
      const auto spell = [](const Type& one) { return one.is_nested() ? "nested" : to_sql(one); };
      fail(ErrorKind::invalid, "column {} is {} in {}, but {} in another file", column.name,
           spell(column.type), path, spell(known));
    }
    merge_columns(known, column.children, path);
  }
}

// For a column that holds nothing but nulls.
void settle_unknown(Type& type) {
  if (type.id == TypeId::unknown) type.id = TypeId::string;
  for (Field& child : type.children) settle_unknown(child.type);
}

// Only a value that reads back as it is spelled is a number or a date: 007 is text.
Type partition_type(std::span<const PlainFile> files, size_t index) {
  const auto is_null = [&](const PlainFile& file) { return !file.values[index]; };
  if (std::ranges::all_of(files, is_null)) return Type::of(TypeId::string);
  for (const Type& type : {Type::of(TypeId::int64), Type::of(TypeId::date)}) {
    const auto fits = [&](const PlainFile& file) {
      if (is_null(file)) return true;
      const std::optional<Value> value = parse_value(*file.values[index], type);
      return value && format_value(*value, type) == *file.values[index];
    };
    if (std::ranges::all_of(files, fits)) return type;
  }
  return Type::of(TypeId::string);
}

ScanTask task_of(const PlainFile& file, const Schema& schema, std::span<const size_t> partitions) {
  ScanTask task;
  task.file.path = file.object.path;
  task.file.size_bytes = file.object.size;
  task.file.record_count = file.rows;
  task.file.origin = std::to_string(file.object.modified_millis);
  for (size_t i = 0; i < partitions.size(); ++i) {
    const Field& field = schema.fields[partitions[i]];
    const auto value = file.values[i] ? parse_value(*file.values[i], field.type) : Value();
    if (!value) {
      fail(ErrorKind::invalid, "{}: '{}' is not a {}, as column {} is", file.object.path,
           *file.values[i], to_sql(field.type), field.name);
    }
    task.constants.push_back({field.id, *value});
  }
  return task;
}

class PlainSnapshot final : public Snapshot {
 public:
  PlainSnapshot(SnapshotInfo info, Plan plan) : info_(std::move(info)), plan_(std::move(plan)) {}

  const SnapshotInfo& info() const override { return info_; }
  Plan plan(const PlanRequest& /*request*/) const override { return plan_; }

 private:
  SnapshotInfo info_;
  Plan plan_;
};

}  // namespace

ParquetDirectory read_parquet_directory(const TableDirectory& directory,
                                        std::span<const std::string> mirrors) {
  std::vector<PlainFile> files = list_parquet(directory, mirrors);
  Type root = Type::of(TypeId::structure);
  for (size_t first = 0; first < files.size(); first += kFootersAtOnce) {
    directory.runtime->check_cancelled();
    std::vector<Footer> footers(std::min(kFootersAtOnce, files.size() - first));
    overlap_requests(
        directory.location, footers.size(),
        [&](size_t i) { footers[i] = read_footer(*directory.store, files[first + i].object.path); },
        directory.runtime->threads.get());
    for (size_t i = 0; i < footers.size(); ++i) {
      merge_columns(root, footers[i].columns, files[first + i].object.path);
      files[first + i].rows = footers[i].rows;
    }
  }
  settle_unknown(root);

  ParquetDirectory result;
  Schema schema{.fields = std::move(root.children)};
  for (const std::string& name : files.front().names) {
    const size_t position = index_of(schema.fields, name).value_or(schema.fields.size());
    if (position == schema.fields.size()) {
      schema.fields.push_back(
          {.name = name, .type = partition_type(files, result.partition_columns.size())});
    }
    if (schema.fields[position].type.is_nested() ||
        std::ranges::count(result.partition_columns, position) > 0) {
      fail(ErrorKind::invalid, "{} cannot be partitioned by {}", files.front().object.path, name);
    }
    result.partition_columns.push_back(position);
  }
  FieldId last_id = 0;
  assign_field_ids(schema.fields, last_id);
  validate(schema);

  Plan plan;
  for (const PlainFile& file : files) {
    plan.tasks.push_back(task_of(file, schema, result.partition_columns));
  }
  result.snapshot = std::make_shared<PlainSnapshot>(
      SnapshotInfo{.table_name = directory.table_name,
                   .schema = schema,
                   .matching = {.by_id = false, .names = name_mapping_of(schema.fields)},
                   .store = directory.store},
      std::move(plan));
  return result;
}

}  // namespace limno::convert
