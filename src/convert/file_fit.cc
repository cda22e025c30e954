#include "convert/file_fit.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/format.h"
#include "convert/stored_columns.h"
#include "model/arrow_types.h"
#include "scan/task_reader.h"

namespace limno::convert {
namespace {

using Spelling = StoredColumn::Spelling;

// Parquet stores them all in 32 bits.
bool is_small_integer(const Type& type) {
  return type.id >= TypeId::int8 && type.id <= TypeId::int32;
}

bool reads_as(const StoredColumn& stored, const Type& type, const MirrorLayout& layout) {
  const Type& held = stored.type;
  if (stored.spelling == Spelling::unusual) return false;
  if (stored.spelling == Spelling::old_timestamp && layout.needs_own_files) return false;
  if (held.is_nested()) return held.id == type.id;
  if (held == type) return true;
  if (layout.needs_own_files) return false;
  if (is_small_integer(held) && is_small_integer(type)) return held.id < type.id;
  return layout.widens_types && ((is_small_integer(held) && type.id == TypeId::int64) ||
                                 (held.id == TypeId::float32 && type.id == TypeId::float64) ||
                                 (held.id == TypeId::decimal && type.id == TypeId::decimal &&
                                  held.scale == type.scale && held.precision < type.precision));
}

// One level of the table and of the file, as the owner and as the mirror see them.
struct Level {
  TypeId kind = TypeId::structure;
  std::string prefix;
  std::span<const Field> owners;
  std::span<const Field> mirrors;
  std::span<const MappedName> names;  // the mirror's
  std::span<const StoredColumn> stored;
  std::span<const FileColumn> by_owner;
  std::span<const FileColumn> by_mirror;
};

std::optional<size_t> position_of(std::span<const FileColumn> columns, FieldId id) {
  const auto found = std::ranges::find(columns, id, &FileColumn::id);
  if (found == columns.end()) return std::nullopt;
  return found - columns.begin();
}

class ColumnCheck {
 public:
  ColumnCheck(const ScanTask& task, const MirrorLayout& layout, Fit& fit)
      : task_(task), layout_(layout), fit_(fit) {}

  // Empty if the mirror reads the same values as the owner.
  std::string obstacle_in(const Level& level) const {
    for (size_t i = 0; i < level.owners.size(); ++i) {
      if (std::string found = obstacle_at(level, i); !found.empty()) return found;
    }
    if (layout_.needs_own_files && level.stored.size() > level.owners.size()) {
      return "it holds columns that the table lacks";
    }
    return {};
  }

 private:
  std::string obstacle_at(const Level& level, size_t index) const {
    const Field& owners = level.owners[index];
    const Field& mirrors = level.mirrors[index];
    const std::string name = level.prefix + owners.name;
    const bool is_struct = level.kind == TypeId::structure;
    const std::optional<size_t> place = is_struct ? position_of(level.by_owner, owners.id) : index;
    const std::optional<size_t> seen =
        is_struct || layout_.needs_every_id ? position_of(level.by_mirror, mirrors.id) : index;
    if (!seen && is_recorded(mirrors)) return {};
    if (place && !reads_as(level.stored[*place], mirrors.type, layout_)) {
      return formatted("it holds {} in a form that the format does not read as {}", name,
                       to_sql(mirrors.type));
    }
    const auto entry = std::ranges::find(level.names, mirrors.id, &MappedName::id);
    const bool is_named = place && is_struct && entry != level.names.end() &&
                          !(layout_.matching.by_id && level.stored[*place].id);
    // Some readers mind a name's case.
    if (place != seen ||
        (is_named && std::ranges::count(entry->names, level.stored[*place].name) == 0)) {
      fit_.wants_ids = std::ranges::any_of(
          level.stored, [](const StoredColumn& column) { return column.id.has_value(); });
      return formatted("its column names or ids do not tell the mirror which is {}", name);
    }
    if (!place) {
      const bool is_null = task_.constant(owners.id) == nullptr && owners.initial_default.is_null();
      return is_null && !layout_.needs_own_files ? "" : "it does not hold the column " + name;
    }
    if (layout_.needs_own_files && *place != index) return "its columns are in another order";
    if (!mirrors.type.is_nested()) return {};
    return obstacle_in(
        {.kind = mirrors.type.id,
         .prefix = name + ".",
         .owners = owners.type.children,
         .mirrors = mirrors.type.children,
         .names = entry != level.names.end() ? entry->children : std::span<const MappedName>(),
         .stored = level.stored[*place].children,
         .by_owner = level.by_owner[*place].children,
         .by_mirror = level.by_mirror[*place].children});
  }

  // Whether the mirror takes the column's values from its own metadata.
  bool is_recorded(const Field& field) const {
    const std::vector<PartitionField>& fields = layout_.files.partitioning.fields;
    return !layout_.needs_own_files &&
           std::ranges::count(fields, field.id, &PartitionField::source_id) > 0;
  }

  const ScanTask& task_;
  const MirrorLayout& layout_;
  Fit& fit_;
};

// Nothing if the live rows have several.
std::optional<Value> only_value(const Runtime& runtime, const SnapshotInfo& owner,
                                const LiveFile& file, const Field& column) {
  if (const Value* constant = file.task.constant(column.id)) return *constant;
  std::optional<Value> value;
  const auto batches = read_task(runtime, owner, file.task, {column}, file.mask);
  while (const Batch batch = batches->next()) {
    const auto values = batch->column(0);
    const Value first = value_at(*values, 0, column.type);
    if (first != value.value_or(first) || !values->RangeEquals(1, values->length(), 0, values)) {
      return std::nullopt;
    }
    value = first;
  }
  return value;
}

}  // namespace

Fit find_fit(const Runtime& runtime, const SnapshotInfo& owner, const std::vector<Field>& columns,
             const LiveFile& file, const MirrorLayout& layout) {
  const DataFile& data = file.task.file;
  if (file.task.is_log) return {"its rows are in logs, which only Hudi reads"};
  if (data.format != FileFormat::parquet) return {"it is not a Parquet file"};
  if (layout.needs_own_files && !file.mask.empty()) {
    return {"some of its rows are deleted, and the format has no masks"};
  }

  Fit fit;
  const Footer footer = read_footer(*owner.store, data.path);
  const std::vector<FileColumn> by_owner = matched(footer, owner.matching, data.path);
  const std::vector<FileColumn> by_mirror = matched(footer, layout.matching, data.path);
  const Schema& schema = layout.files.schema;
  fit.obstacle = ColumnCheck(file.task, layout, fit)
                     .obstacle_in({.owners = columns,
                                   .mirrors = schema.fields,
                                   .names = layout.matching.names,
                                   .stored = footer.columns,
                                   .by_owner = by_owner,
                                   .by_mirror = by_mirror});
  if (!fit.obstacle.empty()) return fit;

  for (const PartitionField& field : layout.files.partitioning.fields) {
    const Field& column = columns[schema.find(field.source_id) - schema.fields.data()];
    std::optional<Value> value = only_value(runtime, owner, file, column);
    if (!value) return {"it holds several values of the partition column " + column.name};
    fit.partition.push_back(*std::move(value));
  }
  return fit;
}

}  // namespace limno::convert
