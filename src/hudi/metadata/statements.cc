#include "hudi/metadata/statements.h"

#include <algorithm>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "hudi/merge_columns.h"
#include "hudi/metadata/building.h"
#include "hudi/metadata/definitions.h"
#include "hudi/services.h"
#include "hudi/table_view.h"

namespace limno::hudi::metadata {
namespace {

MetadataTable text_table(std::initializer_list<const char*> columns, const std::vector<Row>& rows) {
  Schema schema;
  for (const char* name : columns) {
    schema.fields.push_back({.name = name, .type = Type::of(TypeId::string)});
  }
  FieldId last_id = 0;
  assign_field_ids(schema.fields, last_id);
  return {
      .schema = std::move(schema), .open = [rows] {
        return MetadataTable::Cursor([left = rows]() mutable { return std::exchange(left, {}); });
      }};
}

MetadataTable message(std::string text) {
  return text_table({"message"}, {{Value(std::move(text))}});
}

std::vector<std::string> spelled_columns(const TableView& view, const std::string& list) {
  const Schema& schema = view.schema().schema;
  std::vector<std::string> columns;
  for (const std::string& name : field_list(list)) {
    columns.push_back(schema.full_name(named_field(schema, name, "indexed column").id));
  }
  return columns;
}

IndexKind kind_of(const TableConfig& config, const std::string& name, const std::string& type,
                  const std::vector<std::string>& columns) {
  const bool is_on_key = std::ranges::is_permutation(columns, config.key_fields);
  const IndexKind* kind = find_kind(type.empty() ? name : type);
  if (kind == nullptr && type.empty() && is_on_key) kind = &kRecordIndex;
  if (kind == nullptr || std::string_view(kind->name) == kFiles.name) {
    fail(ErrorKind::unsupported,
         "{} is not supported; record_index, bloom_filters, column_stats and partition_stats are",
         type.empty() ? "a secondary index" : "an index USING " + type);
  }
  if (name != kind->name) {
    fail(ErrorKind::unsupported,
         "this index must be named {}; under another name it is an expression index, which is not "
         "supported",
         kind->name);
  }
  if (name == kPartitionStats.name && !columns.empty()) {
    fail(ErrorKind::invalid, "partition_stats takes no columns: it has those of column_stats");
  }
  if (name != kColumnStats.name && !columns.empty() && !is_on_key) {
    fail(ErrorKind::invalid, "{} must be on the primary key, ({})", name,
         join(config.key_fields, ", "));
  }
  return *kind;
}

MetadataTable create_index(const TableState& table, const Properties& arguments) {
  check_writable(table);
  const TableLock lock(table);
  const TablePtr now = roll_back_failed_writes(lock, lock.reload(table));
  const std::string name = to_lower(text_property(arguments, "name", ""));
  const std::vector<std::string> columns =
      spelled_columns(TableView(now), text_property(arguments, "columns", ""));
  TableConfig config = now->config();
  const IndexKind kind =
      kind_of(config, name, to_lower(text_property(arguments, "using", "")), columns);
  if (has_index(config, kind)) {
    if (arguments.contains("optional")) return message(formatted("the index {} exists", name));
    fail(ErrorKind::already_exists, "it has the index {} already", name);
  }
  // Spark takes these as its options, and drops an index that they leave off.
  config.properties[kind.option] = "true";
  if (config.properties.contains(kFiles.option)) config.properties[kFiles.option] = "true";
  if (name == kPartitionStats.name) config.properties[kColumnStats.option] = "true";
  if (name == kColumnStats.name && !columns.empty()) {
    config.properties[kStatsColumnsKey] = join(columns, ",");
  }
  try {
    build_index(lock, TableState::load_as(table.directory(), std::move(config)), kind);
  } catch (const Error&) {
    undo_builds(lock, *now);
    throw;
  }
  return message(formatted("created the index {}", name));
}

// It works on a table that cannot be written, which may be why the index goes.
MetadataTable drop_index(const TableState& table, const Properties& arguments) {
  const TableLock lock(table);
  const TablePtr now = reload(table);
  const std::string name = text_property(arguments, "name", "");
  std::set<std::string> names = index_names(now->config());
  names.merge(index_names(now->config(), kUnfinishedIndexesKey));
  const auto found = std::ranges::find_if(names, [&](const std::string& one) {
    return names.contains(name) ? one == name : equal_ignoring_case(short_name(one), name);
  });
  if (found == names.end()) {
    if (arguments.contains("optional")) return message(formatted("there is no index {}", name));
    fail(ErrorKind::not_found, "it has no index {}", name);
  }
  if (*found == kFiles.name) {
    fail(ErrorKind::invalid, "files goes only with the whole metadata table; set {} to false",
         kFiles.option);
  }
  remove_index(lock, *now, *found);
  return message(formatted("dropped the index {}", name));
}

}  // namespace

MetadataTable indexes_table(const TableState& table) {
  std::vector<Row> rows;
  for (const std::string& name : index_names(table.config())) {
    if (name == kFiles.name) continue;
    const Definition definition = read_definition(table, name).value_or(Definition{.type = name});
    rows.push_back({Value(name), Value(definition.type), Value(join(definition.columns, ","))});
  }
  return text_table({"index_name", "index_type", "col_name"}, rows);
}

std::optional<MetadataTable> run_index_statement(const TableState& table,
                                                 std::string_view statement,
                                                 const Properties& arguments) {
  if (statement == "CREATE INDEX") return create_index(table, arguments);
  if (statement == "DROP INDEX") return drop_index(table, arguments);
  return std::nullopt;
}

}  // namespace limno::hudi::metadata
