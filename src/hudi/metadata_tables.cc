#include "hudi/metadata_tables.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "hudi/archive.h"
#include "hudi/metadata/statements.h"

namespace limno::hudi {
namespace {

using Rows = std::vector<Row>;

Field column(std::string name, TypeId type = TypeId::string) {
  return {.name = std::move(name), .type = Type::of(type)};
}

Field text_list(std::string name) {
  return {.name = std::move(name), .type = Type::list(column("element"))};
}

// Each step gives some of the rows.
MetadataTable table_of(std::vector<Field> columns, const std::function<size_t()>& count_steps,
                       const std::function<Rows(size_t)>& step) {
  FieldId last_id = 0;
  assign_field_ids(columns, last_id);
  return {.schema = {.fields = std::move(columns)}, .open = [=] {
            return MetadataTable::Cursor([=, count = count_steps(), next = size_t{0}]() mutable {
              Rows rows;
              while (rows.empty() && next < count) rows = step(next++);
              return rows;
            });
          }};
}

MetadataTable table_of(std::vector<Field> columns, const std::function<Rows()>& rows) {
  return table_of(std::move(columns), [] { return 1; }, [=](size_t) { return rows(); });
}

Value text_or_null(const std::string& text) {
  return text.empty() ? Value() : Value(text);
}

Value version_of(const std::string& instant) {
  const auto number = parse_integer(instant);
  return number ? Value(*number) : Value();
}

Value timestamp_of(const TableView& view, const std::string& instant) {
  const auto millis = parse_instant(instant, view.config().utc_timeline);
  return millis ? Value(*millis * 1000) : Value();
}

Value text_list(const std::vector<std::string>& texts) {
  return Value(Value::Children(texts.begin(), texts.end()));
}

std::vector<Instant> all_instants(const TableState& table) {
  std::vector<Instant> instants = read_archive(table);
  instants.insert(instants.end(), table.instants().begin(), table.instants().end());
  std::ranges::stable_sort(instants, {}, &Instant::time);
  return instants;
}

Rows history_rows(const TableView& view) {
  Rows rows;
  for (const Instant& instant : all_instants(view.table())) {
    if (!instant.commit || !view.is_visible(instant.time)) continue;
    WriteStat total;
    for (const WriteStat& stat : instant.commit->stats) {
      total.inserts += stat.inserts;
      total.updates += stat.updates;
      total.deletes += stat.deletes;
      total.file_bytes += stat.file_bytes;
    }
    rows.push_back({version_of(instant.time), timestamp_of(view, instant.time),
                    Value(instant.action), text_or_null(instant.commit->operation),
                    Value(std::ssize(instant.commit->stats)), Value(total.file_bytes),
                    Value(total.inserts), Value(total.updates), Value(total.deletes),
                    Value(std::ssize(instant.commit->replaced))});
  }
  std::ranges::reverse(rows);
  return rows;
}

Rows timeline_rows(const TableView& view) {
  constexpr std::array<const char*, 3> kStates{"requested", "inflight", "completed"};
  Rows rows;
  for (const Instant& instant : all_instants(view.table())) {
    const bool is_archived = !instant.is_pending() && instant.completed_file.empty();
    rows.push_back({Value(instant.time), Value(instant.action),
                    Value(kStates.at(static_cast<size_t>(instant.state))),
                    text_or_null(instant.completion_time), Value(is_archived)});
  }
  return rows;
}

void for_each_file(const TableView& view, const std::string& partition,
                   const std::function<void(const GroupId&, const GroupFile&)>& visit) {
  for (const FileSlice& slice : view.slices(partition)) {
    if (slice.base) visit(slice.group, *slice.base);
    for (const GroupFile& log : slice.logs) visit(slice.group, log);
  }
}

MetadataTable files_table(const ViewPtr& view) {
  const auto partitions = std::make_shared<const std::vector<std::string>>(view->partitions());
  return table_of(
      {column("partition"), column("file_id"), column("kind"), column("file_path"),
       column("instant"), column("file_size_in_bytes", TypeId::int64)},
      [=] { return partitions->size(); },
      [=](size_t i) {
        Rows rows;
        for_each_file(*view, (*partitions)[i], [&](const GroupId& group, const GroupFile& file) {
          rows.push_back({Value(group.partition), Value(group.file_id),
                          Value(file.parts.is_log() ? "log" : "base"),
                          Value(view->path_of(group, file.name)), Value(file.parts.instant),
                          Value(file.size)});
        });
        return rows;
      });
}

Rows detail_rows(const TableView& view) {
  int64_t files = 0;
  int64_t bytes = 0;
  for (const std::string& partition : view.partitions()) {
    for_each_file(view, partition, [&](const GroupId&, const GroupFile& file) {
      ++files;
      bytes += file.size;
    });
  }
  const TableConfig& config = view.config();
  return {{Value("hudi"), Value(text_property(config.properties, kNameKey, "")),
           Value(view.table().directory().location), Value(config.merge_on_read ? "mor" : "cow"),
           Value(config.version),
           view.commits().empty() ? Value() : timestamp_of(view, view.commits().back().time),
           text_list(config.partition_fields), text_list(config.key_fields), Value(files),
           Value(bytes)}};
}

}  // namespace

std::optional<MetadataTable> metadata_table(const ViewPtr& view, std::string_view name) {
  const auto count = [](std::string title) { return column(std::move(title), TypeId::int64); };
  if (equal_ignoring_case(name, "files")) return files_table(view);
  if (equal_ignoring_case(name, "indexes")) return metadata::indexes_table(view->table());
  if (equal_ignoring_case(name, "history")) {
    return table_of({count("version"), column("timestamp", TypeId::timestamptz), column("action"),
                     column("operation"), count("files_written"), count("bytes_written"),
                     count("rows_inserted"), count("rows_updated"), count("rows_deleted"),
                     count("file_groups_replaced")},
                    [view] { return history_rows(*view); });
  }
  if (equal_ignoring_case(name, "timeline")) {
    return table_of({column("instant"), column("action"), column("state"),
                     column("completion_time"), column("archived", TypeId::boolean)},
                    [view] { return timeline_rows(*view); });
  }
  if (!equal_ignoring_case(name, "detail")) return std::nullopt;
  return table_of(
      {column("format"), column("name"), column("location"), column("type"), count("tableVersion"),
       column("lastModified", TypeId::timestamptz), text_list("partitionColumns"),
       text_list("primaryKey"), count("numFiles"), count("sizeInBytes")},
      [view] { return detail_rows(*view); });
}

MetadataTable service_report(const std::vector<ServiceResult>& results, std::string count_name) {
  Rows rows;
  for (const ServiceResult& result : results) {
    rows.push_back({text_or_null(result.instant), Value(result.files)});
  }
  return table_of({column("instant"), column(std::move(count_name), TypeId::int64)},
                  [rows] { return rows; });
}

}  // namespace limno::hudi
