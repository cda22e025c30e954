#include "advise/workload.h"

#include <algorithm>

#include "advise/history.h"
#include "base/error_context.h"
#include "base/text.h"
#include "catalog/stream_tables.h"
#include "ingest/ingest.h"
#include "ingest/input/file_source.h"
#include "maintain/health.h"
#include "sql/dialect/parser.h"
#include "sql/dialect/spelling.h"
#include "sql/statements/lookup.h"
#include "storage/path.h"

namespace limno::advise {
namespace {

using Names = std::vector<std::string>;

constexpr double kUpdateShareOfKeyedTable = 0.1;

template <typename T>
void take_given(const std::optional<T>& given, Known<T>& known) {
  if (given) known = {*given, Origin::given};
}

TableDefinition parse_columns(Scratch& scratch, const std::string& columns) {
  return concerning("--columns", [&] {
    const auto statement = sql::parse_statement("CREATE TABLE t (" + columns + "\n)",
                                                sql::scope_of(scratch.backend()));
    const auto* create = statement ? std::get_if<sql::CreateTable>(&*statement) : nullptr;
    if (create == nullptr) fail(ErrorKind::invalid, "it is not a list of columns");
    validate(create->definition.schema);
    return create->definition;
  });
}

TableDefinition stand_in_columns(const Request& request) {
  TableDefinition table;
  const auto add = [&](const std::string& name, TypeId type) {
    if (index_of(table.schema.fields, name)) return;
    table.schema.fields.push_back({.name = name, .type = Type::of(type)});
  };
  for (const std::string& name : request.key) add(name, TypeId::string);
  for (const std::string& name : request.filters) add(name, TypeId::string);
  if (request.key.empty()) add("id", TypeId::int64);
  add("changed_at", TypeId::timestamptz);
  return table;
}

void ingest_files(Scratch& scratch, const Request& request, const TableAddress& address,
                  const Names& files, const std::string& op_column) {
  sql::Backend& backend = scratch.backend();
  const Runtime& runtime = backend.runtime();
  ingest::TargetTable table(
      runtime, backend.engine(), backend.catalogs(),
      {.address = address, .key = {.columns = request.key}, .notify = [](const std::string&) {}});
  const auto source =
      ingest::open_files(runtime, backend.catalogs().store(), files,
                         {.op_column = op_column, .notify = request.notify}, table.applied());
  ingest::run(runtime, *source, table, {.batch_interval = std::chrono::hours(24)},
              {.should_stop = [&] { return runtime.cancelled->load(); },
               .report = [](const ingest::Status&) {}});
  runtime.check_cancelled();
}

int64_t bytes_of(Scratch& scratch, TableFormat& table) {
  const TableHealth health =
      measure_health(scratch.backend().runtime(), table, {.versions = false});
  return health.data.bytes + health.logs.bytes;
}

TableDefinition learn_from_files(Scratch& scratch, const Request& request, Workload& workload) {
  const Catalogs& catalogs = scratch.backend().catalogs();
  const TableAddress address = scratch.new_table(kDefaultFormat);
  ingest_files(scratch, request, address, request.data, "");
  const auto loaded = catalogs.find_table(address);
  if (!loaded) fail(ErrorKind::invalid, "{} holds no columns", join(request.data, ", "));
  const std::vector<CommitSummary> load = loaded->history()->recent_commits(1);
  for (const std::string& file : request.changes) {
    ingest_files(scratch, request, address, {file}, request.op_column);
  }

  const auto table = catalogs.open_table(address);
  std::vector<int64_t> commits;
  for (const CommitSummary& commit : row_commits(*table)) {
    if (load.empty() || commit.version > load[0].version) commits.push_back(commit.version);
  }
  workload.source = Source{.table = address, .is_scratch = true};
  if (const auto share = read_update_share(scratch, commits, *workload.source)) {
    workload.update_share = {*share, Origin::files};
  }
  workload.bytes = {bytes_of(scratch, *table), Origin::files};
  return table->definition();
}

Mode mode_of(const Properties& properties) {
  const auto is = [&](const char* key, std::string_view value) {
    return equal_ignoring_case(text_property(properties, key, ""), value);
  };
  const bool masks = is("write.merge.mode", "merge-on-read") ||
                     is("delta.enableDeletionVectors", "true") || is("type", "mor");
  return masks ? Mode::merge_on_read : Mode::copy_on_write;
}

TableDefinition learn_from_table(Scratch& scratch, TableAddress address, TableFormat& table,
                                 Workload& workload) {
  TableDefinition definition = table.definition();
  workload.current_format = table.format_name();
  workload.current_mode = mode_of(definition.properties);
  workload.current_partitioning = sql::spell_partitioning(definition.partitioning);
  workload.bytes = {bytes_of(scratch, table), Origin::table};
  if (address.is_path()) address.format = table.format_name();
  workload.source = Source{.table = std::move(address)};

  const std::vector<CommitSummary> commits = row_commits(table);
  if (const auto gap = usual_gap_seconds(commits)) {
    workload.latency_seconds = {*gap, Origin::history};
  }
  // The first is the load, or else has no version before it to be compared with.
  std::vector<int64_t> versions;
  for (size_t i = 1; i < commits.size(); ++i) versions.push_back(commits[i].version);
  if (const auto share = read_update_share(scratch, versions, *workload.source)) {
    workload.update_share = {*share, Origin::history};
  } else if (!versions.empty()) {
    workload.notes.emplace_back("No change could be read from the table's latest commits.");
  }
  if (workload.current_format == "hudi" && !definition.partitioning.empty()) {
    workload.notes.emplace_back(
        "Hudi keeps a key unique only within a partition. If two partitions may hold the same key, "
        "add the partition columns to --key.");
  }
  return definition;
}

// Beside the table that exists, in the same namespace or directory.
void choose_target(const Catalogs& catalogs, const TableAddress& table, const std::string& location,
                   Workload& workload) {
  std::string path = table.path;
  if (path.ends_with(".json")) path = parent_of(parent_of(table.path));
  for (int attempt = 1;; ++attempt) {
    const std::string suffix = attempt == 1 ? "_new" : formatted("_new{}", attempt);
    TableAddress& target = workload.target;
    if (table.is_path()) {
      target = {.path = path + suffix};
    } else {
      target = table;
      std::string& name = target.name.name;
      name.insert(std::min(name.find('@'), name.size()), suffix);
      if (workload.catalog.value == "unity") workload.location = location + suffix;
    }
    if (!catalogs.find_table(target)) return;
  }
}

std::string catalog_type(const Request& request, const TableAddress& table) {
  if (table.is_path()) return "path";
  const Config config = load_config(request.config);
  const auto found = config.catalogs.find(to_lower(table.catalog));
  return found == config.catalogs.end() ? "sql"
                                        : to_lower(text_property(found->second, "type", "sql"));
}

bool is_simple_column(const Schema& schema, const std::string& name) {
  const auto index = index_of(schema.fields, name);
  return index && !schema.fields[*index].type.is_nested();
}

// As the schema spells them, each once.
Names column_names(const Schema& schema, const Names& names, std::string_view flag) {
  Names spelled;
  for (const std::string& name : names) {
    const Field field = concerning(flag, [&] { return schema.field({&name, 1}); });
    if (field.type.is_nested()) {
      fail(ErrorKind::invalid, "{}: column {} has the type {}, which has no order", flag,
           field.name, to_sql(field.type));
    }
    if (std::ranges::count(spelled, field.name) == 0) spelled.push_back(field.name);
  }
  return spelled;
}

void take_key(const TableDefinition& table, const Request& request, Origin origin,
              Workload& workload) {
  const Schema& schema = workload.schema;
  const auto is_simple = std::bind_front(is_simple_column, std::cref(schema));
  const TableKey own = key_of(table);
  if (!request.key.empty()) {
    workload.key = {column_names(schema, request.key, "--key"), Origin::given};
  } else if (!std::ranges::all_of(own.columns, is_simple)) {
    workload.notes.push_back(
        formatted("The key ({}) is left out, as it is not made of top-level columns.",
                  join(own.columns, ", ")));
  } else if (!own.columns.empty()) {
    workload.key = {column_names(schema, own.columns, "the key"), origin};
  }
  if (!workload.key.value.empty()) workload.order_by = own.order_by;
}

// A table records no queries, but its layout shows which ones its maker expected.
Names layout_columns(const TableDefinition& table) {
  std::vector<ColumnPath> paths;
  for (const PartitionTerm& term : table.partitioning) paths.push_back(term.source);
  paths.insert(paths.end(), table.clustering.begin(), table.clustering.end());
  for (const SortTerm& term : table.sort_order) paths.push_back(term.source);
  Names names;
  for (const ColumnPath& path : paths) {
    if (path.size() == 1 && is_simple_column(table.schema, path[0])) names.push_back(path[0]);
  }
  return column_names(table.schema, names, "the layout");
}

void take_queries(const TableDefinition& table, const Request& request, Workload& workload) {
  Known<Names>& filters = workload.filters;
  if (!request.filters.empty()) {
    filters = {column_names(workload.schema, request.filters, "--filter"), Origin::given};
  } else if (Names names = layout_columns(table);
             !names.empty() && request.queries.value_or(Queries::range) == Queries::range) {
    filters = {std::move(names), Origin::table};
  } else if (request.queries == Queries::lookup) {
    filters = {workload.key.value};
  } else if (request.queries == Queries::range) {
    const std::vector<Field>& fields = workload.schema.fields;
    const auto time = std::ranges::find_if(fields, [](const Field& field) {
      return Transform{.kind = Transform::Kind::day}.accepts(field.type);
    });
    if (time != fields.end()) filters.value = {time->name};
  }
  if (!filters.value.empty()) workload.queries.value = Queries::range;
  take_given(request.queries, workload.queries);
  if (workload.queries.value != Queries::scan && filters.value.empty()) {
    workload.notes.emplace_back("Name the columns that the queries filter on with --filter.");
  }
}

// What a format keeps with a field means nothing to a new table.
void forget_storage(std::vector<Field>& fields) {
  for (Field& field : fields) {
    field.extra.clear();
    field.initial_default = {};
    forget_storage(field.type.children);
  }
}

}  // namespace

bool Workload::is_written_by(std::string_view engine) const {
  return std::ranges::count(writers, engine, &Engine::name) > 0;
}

bool Workload::is_used_by(std::string_view engine) const {
  return is_written_by(engine) || std::ranges::count(readers, engine, &Engine::name) > 0;
}

Workload find_workload(Scratch& scratch, const Request& request) {
  const Catalogs& catalogs = scratch.backend().catalogs();
  const bool is_named = !request.table.empty();
  const TableAddress address = scratch.session().address_of(is_named ? request.table : "new_table");
  Workload workload{.readers = request.readers, .writers = request.writers, .target = address};
  workload.catalog = {catalog_type(request, address), is_named ? Origin::name : Origin::assumed};

  TableDefinition table;
  Origin origin = Origin::given;
  if (is_named && request.columns.empty() && request.data.empty()) {
    table = learn_from_table(scratch, address, *catalogs.open_table(address), workload);
    origin = Origin::table;
    choose_target(catalogs, address, table.location, workload);
  } else if (is_named && catalogs.find_table(address)) {
    fail(ErrorKind::already_exists,
         "{} exists, and has columns and rows of its own; leave out --columns and --data, or name "
         "a new table",
         address.to_string());
  } else if (!request.data.empty()) {
    table = learn_from_files(scratch, request, workload);
    origin = Origin::files;
  } else if (!request.columns.empty()) {
    table = parse_columns(scratch, request.columns);
  } else {
    table = stand_in_columns(request);
    workload.notes.emplace_back("The columns are stand-ins: give yours with --columns or --data.");
  }
  if (!is_named && catalogs.find_table(address)) choose_target(catalogs, address, "", workload);
  if (workload.catalog.value == "unity" && workload.location.empty()) {
    workload.notes.emplace_back(
        "Add a LOCATION: limno creates only external tables in Unity Catalog.");
  }

  workload.schema.fields = table.schema.fields;
  forget_storage(workload.schema.fields);
  workload.constraints = table.constraints;
  take_key(table, request, origin, workload);
  take_queries(table, request, workload);
  if (workload.update_share.origin == Origin::assumed && !workload.key.value.empty()) {
    workload.update_share.value = kUpdateShareOfKeyedTable;
  }
  take_given(request.update_share, workload.update_share);
  take_given(request.latency_seconds, workload.latency_seconds);
  take_given(request.bytes, workload.bytes);
  if (!request.catalog.empty()) workload.catalog = {request.catalog, Origin::given};
  return workload;
}

}  // namespace limno::advise
