#include <algorithm>
#include <utility>

#include "base/error_context.h"
#include "base/format.h"
#include "catalog/aws_client.h"
#include "catalog/catalog_types.h"
#include "catalog/metastore/metastore_catalog.h"
#include "catalog/metastore/records.h"
#include "codec/json.h"

namespace limno {
namespace glue {
namespace {

using metastore::Column;
using metastore::Database;
using metastore::kMetadataLocation;
using metastore::PartitionRecord;
using metastore::Record;
using metastore::unless_lost;
using Repeat = AwsClient::Repeat;

constexpr AwsService kGlue{"Glue", "glue", "AWSGlue", "1.1"};

constexpr std::string_view kNotFound = "EntityNotFoundException";
constexpr std::string_view kExists = "AlreadyExistsException";
constexpr std::string_view kModified = "ConcurrentModificationException";
// It takes the place of the pointer in a record that is about to be deleted.
constexpr const char* kRenamedTo = "limno.renamed-to";
constexpr size_t kPartitionsAtOnce = 100;

// Null if it is absent.
const Json& member(const Json& object, const char* key) {
  static const Json kAbsent;
  return object.contains(key) ? object[key] : kAbsent;
}

std::string text(const Json& object, const char* key) {
  const Json& value = member(object, key);
  return value.is_null() ? "" : json_as<std::string>(value, key);
}

// Glue refuses most empty strings.
void set_text(Json& object, const char* key, const std::string& value) {
  if (!value.empty()) object[key] = value;
}

Properties parameters_of(const Json& object) {
  Properties parameters;
  for (const auto& entry : member(object, "Parameters").items()) {
    if (entry.value().is_string()) parameters[entry.key()] = entry.value().get<std::string>();
  }
  return parameters;
}

std::vector<Column> columns_of(const Json& list) {
  std::vector<Column> columns;
  for (const Json& column : list) {
    columns.push_back({text(column, "Name"), text(column, "Type"), text(column, "Comment"),
                       parameters_of(column)});
  }
  return columns;
}

Json column_json(const Column& column) {
  Json json{{"Name", column.name}};
  set_text(json, "Type", column.type);
  set_text(json, "Comment", column.comment);
  if (!column.parameters.empty()) json["Parameters"] = column.parameters;
  return json;
}

Record record_of(const std::string& database, const Json& table) {
  const Json& storage = member(table, "StorageDescriptor");
  const Json& serde = member(storage, "SerdeInfo");
  return {.database = database,
          .name = text(table, "Name"),
          .type = text(table, "TableType"),
          .parameters = parameters_of(table),
          .storage = {.location = text(storage, "Location"),
                      .columns = columns_of(member(storage, "Columns")),
                      .input_format = text(storage, "InputFormat"),
                      .output_format = text(storage, "OutputFormat"),
                      .serde = text(serde, "SerializationLibrary"),
                      .serde_parameters = parameters_of(serde)},
          .partition_keys = columns_of(member(table, "PartitionKeys")),
          .is_link = !member(table, "TargetTable").is_null(),
          .original = std::make_any<Json>(table)};
}

std::string version_of(const Record& record) {
  return text(std::any_cast<const Json&>(record.original), "VersionId");
}

Json table_input(const Record& record) {
  Json table = record.original.has_value() ? std::any_cast<Json>(record.original) : Json::object();
  for (const char* only_answered :
       {"DatabaseName", "CatalogId", "VersionId", "CreateTime", "UpdateTime", "CreatedBy", "Status",
        "IsRegisteredWithLakeFormation", "IsMultiDialectView", "IsMaterializedView",
        "IcebergTableMetadata", "RLSProperties"}) {
    table.erase(only_answered);
  }
  table["Name"] = record.name;
  set_text(table, "TableType", record.type);
  table["Parameters"] = record.parameters;
  table["PartitionKeys"] = array_of(record.partition_keys, column_json);
  Json& storage = table["StorageDescriptor"];
  storage["Columns"] = array_of(record.storage.columns, column_json);
  set_text(storage, "Location", record.storage.location);
  set_text(storage, "InputFormat", record.storage.input_format);
  set_text(storage, "OutputFormat", record.storage.output_format);
  if (!record.storage.serde.empty()) {
    storage["SerdeInfo"]["SerializationLibrary"] = record.storage.serde;
    storage["SerdeInfo"]["Parameters"] = record.storage.serde_parameters;
  }
  return table;
}

class Glue final : public metastore::Metastore {
 public:
  explicit Glue(const CatalogSettings& settings)
      : settings_(settings),
        client_(*settings.runtime, kGlue, "the catalog " + settings.name, settings.settings) {}

  std::vector<std::string> database_names() override {
    std::vector<std::string> names;
    for (const Json& database : all_pages("GetDatabases", Json::object(), "DatabaseList", {})) {
      names.push_back(text(database, "Name"));
    }
    return names;
  }

  std::optional<Database> database(const std::string& name) override {
    const Json answer = ask("GetDatabase", {{"Name", name}}, {kNotFound});
    if (answer.is_null()) return std::nullopt;
    return Database{.name = name, .location = text(member(answer, "Database"), "LocationUri")};
  }

  bool create_database(const Database& database) override {
    Json input{{"Name", database.name}, {"Parameters", database.parameters}};
    set_text(input, "LocationUri", database.location);
    set_text(input, "Description", database.comment);
    return change("CreateDatabase", {{"DatabaseInput", input}}, {kExists});
  }

  bool drop_database(const std::string& name) override {
    return change("DeleteDatabase", {{"Name", name}}, {kNotFound});
  }

  std::vector<Record> tables(const std::string& database) override {
    std::vector<Record> records;
    for (const Json& table :
         all_pages("GetTables", {{"DatabaseName", database}}, "TableList", {kNotFound})) {
      records.push_back(record_of(database, table));
    }
    return records;
  }

  std::optional<Record> table(const std::string& database, const std::string& name) override {
    const Json answer = ask("GetTable", {{"DatabaseName", database}, {"Name", name}}, {kNotFound});
    if (answer.is_null()) return std::nullopt;
    return record_of(database, member(answer, "Table"));
  }

  bool create_table(const Record& record) override {
    return change("CreateTable",
                  {{"DatabaseName", record.database}, {"TableInput", table_input(record)}},
                  {kExists});
  }

  bool update_table(const std::string& database, const std::string& name,
                    const Properties& /*properties*/, const Edit& edit) override {
    std::optional<Record> record = table(database, name);
    return record && edit(*record) && store_unless_changed(*record);
  }

  // Glue renames nothing, and deletes whatever version it has. So the old record loses its pointer
  // first, in a checked update: a commit to it lands either before the copy is made or not at all.
  bool rename_table(const Record& record, const std::string& database,
                    const std::string& name) override {
    check_changeable(record);
    if (const std::string later = record.parameter(kRenamedTo); !later.empty()) {
      fail(ErrorKind::not_found, "{} has been renamed to {}; DROP TABLE removes the old name",
           full_name(record), later);
    }
    Record copy = record;
    copy.database = database;
    copy.name = name;
    bool is_copied = false;
    try {
      const auto is_there = [&] { return is_unchanged(copy); };
      is_copied = unless_lost([&] { return create_table(copy); }, is_there);
      if (is_copied) return keep_one(record, copy);
      // It is this request's own, if a gateway sent that twice, or else a rival's for the same end.
      if (is_there()) fail(ErrorKind::unknown_outcome, "Glue says that the new name is taken");
    } catch (const Error& error) {
      if (!is_copied && error.kind() != ErrorKind::unknown_outcome) throw;
      fail(ErrorKind::unknown_outcome,
           "{} may now be called {} as well; if both work, drop the new name without PURGE: {}",
           full_name(record), full_name(copy), error.what());
    }
    fail(ErrorKind::already_exists, "the table {} exists already", full_name(copy));
  }

  bool drop_table(const std::string& database, const std::string& name) override {
    return change("DeleteTable", {{"DatabaseName", database}, {"Name", name}}, {kNotFound});
  }

  void add_partitions(const Record& table, std::span<const PartitionRecord> partitions) override {
    Json storage = table_input(table)["StorageDescriptor"];
    for (size_t first = 0; first < partitions.size(); first += kPartitionsAtOnce) {
      Json request{{"DatabaseName", table.database}, {"TableName", table.name}};
      for (size_t i = first; i < std::min(first + kPartitionsAtOnce, partitions.size()); ++i) {
        storage["Location"] = partitions[i].location;
        request["PartitionInputList"].push_back(
            Json{{"Values", partitions[i].values}, {"StorageDescriptor", storage}});
      }
      const Json answer = ask("BatchCreatePartition", std::move(request), {});
      for (const Json& error : member(answer, "Errors")) {
        const Json& detail = member(error, "ErrorDetail");
        if (text(detail, "ErrorCode") == kExists) continue;
        fail(ErrorKind::io, "Glue refused a partition of {} with {}: {}", full_name(table),
             text(detail, "ErrorCode"), text(detail, "ErrorMessage"));
      }
    }
  }

 private:
  using Errors = std::initializer_list<std::string_view>;

  std::string full_name(const Record& record) const {
    return formatted("{}.{}.{}", settings_.name, record.database, record.name);
  }

  AwsClient::Reply call(std::string_view operation, Json request, Repeat repeat, Errors expected) {
    set_text(request, "CatalogId", text_property(settings_.settings, "glue.id", ""));
    return client_.call(operation, dump_json(request), repeat, expected);
  }

  // Null after an `expected` error.
  Json ask(std::string_view operation, Json request, Errors expected) {
    const AwsClient::Reply reply = call(operation, std::move(request), Repeat::freely, expected);
    if (!reply.error.empty()) return nullptr;
    return concerning(formatted("the catalog {}: the answer to {}", settings_.name, operation),
                      [&] { return parse_json(reply.body); });
  }

  // False after an `expected` error.
  bool change(std::string_view operation, Json request, Errors expected) {
    return call(operation, std::move(request), Repeat::if_refused, expected).error.empty();
  }

  // A page may be empty without being the last.
  Json::array_t all_pages(std::string_view operation, Json request, const char* list,
                          Errors expected) {
    Json::array_t items;
    while (true) {
      const Json page = ask(operation, request, expected);
      for (const Json& item : member(page, list)) items.push_back(item);
      const std::string token = text(page, "NextToken");
      if (token.empty()) return items;
      if (token == text(request, "NextToken")) {
        fail(ErrorKind::io, "the catalog {}: Glue repeats a page of {}", settings_.name, operation);
      }
      request["NextToken"] = token;
    }
  }

  void check_changeable(const Record& record) const {
    if (record.is_link) {
      fail(ErrorKind::unsupported, "{} is a resource link; change the table that it leads to",
           full_name(record));
    }
    if (version_of(record).empty()) {
      fail(ErrorKind::unsupported, "{} has no VersionId, so a change could undo another writer's",
           full_name(record));
    }
  }

  bool store_unless_changed(const Record& record) {
    check_changeable(record);
    return change(
        "UpdateTable",
        {{"DatabaseName", record.database},
         {"TableInput", table_input(record)},
         {"VersionId", version_of(record)},
         {"SkipArchive", boolean_property(settings_.settings, "glue.skip-archive", true)}},
        {kModified, kNotFound});
  }

  bool is_unchanged(const Record& copy) {
    const std::optional<Record> now = table(copy.database, copy.name);
    return now && metastore::is_copy_of(*now, copy);
  }

  // Returns false if another writer came between. A refusal may also be of a gateway's second
  // sending, and the copy is then all that is left of the table.
  bool retire(Record old, const Record& copy) {
    if (old.parameters.erase(kMetadataLocation) == 0) return true;
    const std::string later = copy.database + "." + copy.name;
    old.parameters[kRenamedTo] = later;
    const auto is_retired = [&] {
      const std::optional<Record> now = table(old.database, old.name);
      return now && now->parameter(kRenamedTo) == later;
    };
    return unless_lost([&] { return store_unless_changed(old); }, is_retired) || is_retired();
  }

  // Returns whether that is the copy.
  bool keep_one(const Record& old, const Record& copy) {
    const bool is_retired = retire(old, copy);
    if (!is_retired && !is_unchanged(copy)) {
      fail(ErrorKind::conflict,
           "each name has a commit that the other lacks, so look at both first");
    }
    const Record& dropped = is_retired ? old : copy;
    drop_table(dropped.database, dropped.name);
    return is_retired;
  }

  CatalogSettings settings_;
  AwsClient client_;
};

}  // namespace
}  // namespace glue

std::shared_ptr<Catalog> glue_catalog(CatalogSettings settings) {
  auto client = std::make_shared<glue::Glue>(settings);
  return metastore::catalog_over(std::move(client), std::move(settings));
}

}  // namespace limno
