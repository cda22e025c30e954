#include "sql/backend.h"

#include <duckdb/catalog/catalog_search_path.hpp>
#include <duckdb/main/attached_database.hpp>
#include <duckdb/main/client_data.hpp>
#include <duckdb/main/database_manager.hpp>
#include <duckdb/parser/qualified_name.hpp>
#include <duckdb/parser/statement/copy_statement.hpp>
#include <duckdb/parser/statement/delete_statement.hpp>
#include <duckdb/parser/statement/explain_statement.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/statement/merge_into_statement.hpp>
#include <duckdb/parser/statement/update_statement.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/planner/binder.hpp>

#include "base/format.h"
#include "base/progress.h"
#include "base/text.h"
#include "catalog/locks/queued_table.h"
#include "model/locks.h"
#include "sql/engine/assignments.h"
#include "sql/engine/attached_catalog.h"
#include "sql/engine/database.h"
#include "sql/engine/table_entry.h"
#include "sql/errors.h"
#include "sql/missing_table.h"
#include "sql/reflections/rewrite.h"

namespace limno::sql {
namespace {

using duckdb::SQLStatement;
using duckdb::StatementType;
using StatementPtr = duckdb::unique_ptr<SQLStatement>;

// The table that a statement changes, and how.
struct Target {
  duckdb::QualifiedName name;
  Operation operation = Operation::append;
};

std::optional<Target> target_of(const duckdb::TableRef& table, Operation operation) {
  if (table.type != duckdb::TableReferenceType::BASE_TABLE) return std::nullopt;
  const auto& base = table.Cast<duckdb::BaseTableRef>();
  return Target{{base.catalog_name, base.schema_name, base.table_name}, operation};
}

std::optional<Target> target_of(SQLStatement& statement) {
  switch (statement.type) {
    case StatementType::INSERT_STATEMENT: {
      const auto& insert = statement.Cast<duckdb::InsertStatement>();
      return Target{{insert.catalog, insert.schema, insert.table}};
    }
    case StatementType::COPY_STATEMENT: {
      const duckdb::CopyInfo& copy = *statement.Cast<duckdb::CopyStatement>().info;
      return copy.is_from ? std::optional(Target{{copy.catalog, copy.schema, copy.table}})
                          : std::nullopt;
    }
    case StatementType::UPDATE_STATEMENT:
      return target_of(*statement.Cast<duckdb::UpdateStatement>().table, Operation::update);
    case StatementType::DELETE_STATEMENT:
      return target_of(*statement.Cast<duckdb::DeleteStatement>().table, Operation::delete_);
    case StatementType::MERGE_INTO_STATEMENT:
      return target_of(*statement.Cast<duckdb::MergeIntoStatement>().target, Operation::merge);
    default:
      return std::nullopt;
  }
}

duckdb::ExplainStatement* as_explain(SQLStatement& statement) {
  return statement.type == StatementType::EXPLAIN_STATEMENT
             ? &statement.Cast<duckdb::ExplainStatement>()
             : nullptr;
}

void refuse_extensions(const SQLStatement& statement) {
  switch (statement.type) {
    case StatementType::LOAD_STATEMENT:
    case StatementType::UPDATE_EXTENSIONS_STATEMENT:
      fail(ErrorKind::unsupported, "limno does not install or load DuckDB's extensions");
    case StatementType::ATTACH_STATEMENT:
    case StatementType::DETACH_STATEMENT:
      fail(ErrorKind::unsupported,
           "ATTACH and DETACH are not supported: name catalogs in limno.toml");
    default:
      return;
  }
}

void refuse_on_conflict(const SQLStatement& statement) {
  if (statement.type == StatementType::INSERT_STATEMENT &&
      statement.Cast<duckdb::InsertStatement>().on_conflict_info) {
    fail(ErrorKind::unsupported,
         "ON CONFLICT, OR REPLACE and OR IGNORE are not supported: use MERGE INTO");
  }
}

}  // namespace

class Backend::Impl {
 public:
  explicit Impl(const SessionOptions& options) : database(options) {}

  // Starts a statement, with no table open, and words DuckDB's failures as limno's.
  template <typename Body>
  auto statement(Body body) {
    database.scope().reset();
    database.runtime().check_cancelled();
    try {
      return calling_duckdb(body);
    } catch (const Error&) {
      database.scope().reset();
      throw;
    }
  }

  // Runs a statement that may write, anew each time that its commit loses a conflict.
  template <typename Body>
  Result rerunning(Body body) {
    std::optional<Backoff> backoff;
    while (true) {
      try {
        return statement(body);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::conflict || is_end_of_wait(error)) throw;
        if (!backoff) backoff.emplace(retry_);
        if (!backoff->wait()) {
          fail(ErrorKind::conflict, "{} (the statement was run {} times)", error.what(),
               backoff->attempts());
        }
      }
    }
  }

  Result execute(const std::string& sql) {
    Result result;
    // DuckDB turns some statements, such as PIVOT, into several.
    auto parts = database.connection().ExtractStatements(sql);
    for (size_t i = 0; i < parts.size(); ++i) {
      result = execute(std::move(parts[i]), i + 1 == parts.size());
    }
    return result;
  }

  TableWriter& begin_write(TableSource& target, Operation operation) {
    auto write = target.resolved.table->begin_write(operation, target.resolved.writable_branch());
    target.writer =
        std::make_unique<TableWriter>(database.runtime(), database.engine(), std::move(write));
    retry_ = target.writer->layout().retry;
    return *target.writer;
  }

  // The result of a write that its application has made before; nothing for any other.
  std::optional<Result> skip_if_repeated(const TableFormat& table) {
    if (!transaction.version) return std::nullopt;
    if (transaction.app_id.empty()) fail(ErrorKind::invalid, "txn_version needs a txn_app_id");
    const std::optional<int64_t> reached = table.transaction_version(transaction.app_id);
    if (reached < transaction.version) return std::nullopt;
    transaction.version.reset();
    return Result{.changed_rows = 0,
                  .message = formatted("skipped: {} has version {} of {} already", table.name(),
                                       reached.value_or(0), transaction.app_id)};
  }

  void commit(TableWriter& writer) {
    if (transaction.version) writer.add_transaction({transaction.app_id, *transaction.version});
    writer.commit();
    transaction.version.reset();
  }

  // Null unless the name is that of a table of limno's.
  TableSource* find_target(duckdb::QualifiedName name) {
    TableSource* source = nullptr;
    in_transaction([&] {
      duckdb::Binder::BindSchemaOrCatalog(database.context(), name.catalog, name.schema);
      const duckdb::EntryLookupInfo lookup(duckdb::CatalogType::TABLE_ENTRY, name.name);
      auto entry = duckdb::Catalog::GetEntry(database.context(), name.catalog, name.schema, lookup,
                                             duckdb::OnEntryNotFound::RETURN_NULL);
      if (entry && is_attached_catalog(entry->ParentCatalog()))
        source = entry->Cast<TableEntry>().source().get();
    });
    return source;
  }

  // If the target's writers queue, waits for the turn of a statement that is about to read it, and
  // opens it anew.
  std::shared_ptr<locks::Turn> wait_for_turn(TableSource*& target,
                                             const duckdb::QualifiedName& name) {
    std::shared_ptr<locks::Turn> turn = locks::take_turn(*target->resolved.table);
    if (!turn) return nullptr;
    database.scope().reset();
    target = find_target(name);
    if (target == nullptr) fail(ErrorKind::conflict, "{} was dropped meanwhile", name.name);
    locks::use_turn(*target->resolved.table, turn);
    return turn;
  }

  // One statement of DuckDB's, run to its end.
  Result run(const std::string& sql) { return run(parse_one(sql), false); }

  StatementPtr parse_one(const std::string& sql) {
    auto parts = database.connection().ExtractStatements(sql);
    if (parts.size() != 1) {
      fail(ErrorKind::unsupported,
           "this query needs several statements; keep its rows in a TEMP table first");
    }
    return std::move(parts[0]);
  }

  void in_transaction(const std::function<void()>& action) {
    database.context().RunFunctionInTransaction([&] { inside_duckdb(action); });
  }

  // DuckDB's message for a missing table knows neither its full name nor what limno's catalogs do.
  [[noreturn]] void raise_failure(const duckdb::ErrorData& error) const {
    const auto& details = error.ExtraInfo();
    if (error.Type() == duckdb::ExceptionType::CATALOG && details.contains("name")) {
      if (const auto missed = database.scope().missed(details.at("name"))) {
        explain_missing(missed->address);
      }
    }
    raise(error);
  }

  void explain_missing(const TableAddress& table) const {
    try {
      database.catalogs().open_table(table);
    } catch (const Error& error) {
      const bool is_here = table.catalog == catalog && table.name.space == space;
      if (error.kind() == ErrorKind::not_found && is_here) {
        throw MissingTable(error.what(), table.name.name);
      }
      throw;
    }
  }

  std::shared_ptr<ClientContext> share_context() {
    return {&database.context(), [held = database.connection().context](ClientContext*) {}};
  }

  Database database;
  std::string catalog{kDefaultCatalog};
  Namespace space;
  NextTransaction transaction;

 private:
  Result execute(StatementPtr whole, bool is_last) {
    const duckdb::ExplainStatement* explain = as_explain(*whole);
    SQLStatement& statement = explain != nullptr ? *explain->stmt : *whole;
    refuse_extensions(statement);
    const std::optional<Target> target = target_of(statement);
    TableSource* source = target ? find_target(target->name) : nullptr;
    if (!target || source == nullptr) return run(std::move(whole), is_last && !target);

    refuse_on_conflict(statement);
    const bool commits =
        explain == nullptr || explain->explain_type == duckdb::ExplainType::EXPLAIN_ANALYZE;
    const bool reads = commits && target->operation != Operation::append;
    const auto turn = reads ? wait_for_turn(source, target->name) : nullptr;
    if (auto skipped = commits ? skip_if_repeated(*source->resolved.table) : std::nullopt) {
      return *skipped;
    }
    TableWriter& writer = begin_write(*source, target->operation);
    in_transaction([&] { rewrite_assignments(database.context(), statement, source->schema()); });
    Result result = run(std::move(whole), false);
    if (commits) commit(writer);
    source->writer.reset();
    return result;
  }

  Result run(StatementPtr statement, bool may_stream) {
    const StatementType type = statement->type;
    const bool streams = may_stream && type == StatementType::SELECT_STATEMENT;
    std::shared_ptr<duckdb::QueryResult> rows = database.query(std::move(statement), streams);
    if (rows->HasError()) raise_failure(rows->GetErrorObject());

    Result result{.context = share_context()};
    if (rows->properties.return_type == duckdb::StatementReturnType::QUERY_RESULT) {
      result.is_explain = type == StatementType::EXPLAIN_STATEMENT;
      for (std::string& name : rows->names) name = reveal_hidden_names(name);
      result.rows = std::move(rows);
    } else if (rows->properties.return_type == duckdb::StatementReturnType::CHANGED_ROWS) {
      if (const auto count = rows->Fetch(); count && count->size() > 0) {
        result.changed_rows = count->GetValue(0, 0).GetValue<int64_t>();
      }
    }
    return result;
  }

  RetryPolicy retry_;
};

Backend::Backend(const SessionOptions& options)
    : impl_(calling_duckdb([&] { return std::make_unique<Impl>(options); })) {
  use(std::string(kDefaultCatalog), {"default"});
}

Backend::~Backend() = default;

const Runtime& Backend::runtime() const {
  return impl_->database.runtime();
}

const Catalogs& Backend::catalogs() const {
  return impl_->database.catalogs();
}

QueryEngine& Backend::engine() {
  return impl_->database.engine();
}

Result Backend::execute(const std::string& sql) {
  return falling_back_on_sources(impl_->database.context(), [&] {
    return impl_->rerunning([&] { return impl_->execute(sql); });
  });
}

Result Backend::load(const std::string& table, const Load& load) {
  return impl_->rerunning([&] {
    const std::string insert = formatted("INSERT INTO {} {}", table, load.source);
    const duckdb::QualifiedName name = target_of(*impl_->parse_one(insert)).value().name;
    TableSource* target = impl_->find_target(name);
    if (target == nullptr)
      fail(ErrorKind::not_found, "there is no table {}", reveal_hidden_names(table));
    const bool appends = load.replaces == Load::Replaces::nothing;
    const auto turn = appends ? nullptr : impl_->wait_for_turn(target, name);
    if (auto skipped = impl_->skip_if_repeated(*target->resolved.table)) return *skipped;
    TableWriter& writer =
        impl_->begin_write(*target, appends ? Operation::append : Operation::overwrite);
    if (load.replaces == Load::Replaces::everything) writer.remove_everything();
    if (load.replaces == Load::Replaces::written_partitions) writer.replace_written_partitions();
    if (load.replaces == Load::Replaces::matching_rows) {
      impl_->run(formatted("DELETE FROM {} WHERE {}", table, load.condition));
    }
    Result result = impl_->run(insert);
    impl_->commit(writer);
    return result;
  });
}

Result Backend::create(const std::function<std::shared_ptr<TableFormat>()>& stage,
                       const std::optional<std::string>& query) {
  return impl_->rerunning([&] {
    const std::shared_ptr<TableFormat> staged = stage();
    const std::optional<int64_t> version = impl_->transaction.version;
    if (auto skipped = impl_->skip_if_repeated(*staged)) {
      // With no query, the version is that of the write which would have filled the table.
      if (!query) impl_->transaction.version = version;
      return *skipped;
    }
    StatementScope& scope = impl_->database.scope();
    // The query must not read a version older than the one that is replaced.
    scope.reset();
    const TableReference table = scope.adopt(staged);
    TableWriter& writer = impl_->begin_write(*scope.source(table), Operation::append);
    if (!query) {
      writer.commit();
      return Result();
    }
    Result result =
        impl_->run(formatted("INSERT INTO {} SELECT * FROM ({}\n)", to_duckdb_name(table), *query));
    impl_->commit(writer);
    return result;
  });
}

NextTransaction& Backend::next_transaction() {
  return impl_->transaction;
}

Schema Backend::describe(const std::string& query) {
  return impl_->statement([&] {
    const auto prepared = impl_->database.connection().Prepare(impl_->parse_one(query));
    if (prepared->HasError()) impl_->raise_failure(prepared->GetErrorObject());
    Schema schema;
    for (const std::string& name : prepared->GetNames()) {
      schema.fields.push_back(
          {.name = name, .type = from_duckdb(prepared->GetTypes()[schema.fields.size()], name)});
    }
    FieldId last_id = 0;
    assign_field_ids(schema.fields, last_id);
    return schema;
  });
}

Value Backend::evaluate(const std::string& expression, const Type& type) {
  return impl_->statement([&] {
    const Result result =
        impl_->run(formatted("SELECT CAST(({}\n) AS {})", expression, to_duckdb(type).ToString()));
    const auto row = result.rows->Fetch();
    if (!row || row->size() != 1) fail(ErrorKind::invalid, "{} is not one value", expression);
    return from_duckdb(row->GetValue(0, 0), type);
  });
}

Result Backend::to_result(const Schema& schema, const std::vector<Row>& rows) {
  return calling_duckdb([&] {
    duckdb::Allocator& allocator = duckdb::Allocator::DefaultAllocator();
    auto collection = make_uniq<duckdb::ColumnDataCollection>(allocator, types_of(schema.fields));
    DataChunk chunk;
    chunk.Initialize(allocator, collection->Types());
    for (const Row& row : rows) {
      chunk.Reset();
      for (size_t i = 0; i < row.size(); ++i)
        chunk.SetValue(i, 0, to_duckdb(row[i], schema.fields.at(i).type));
      chunk.SetCardinality(1);
      collection->Append(chunk);
    }
    return Result{
        .rows = std::make_shared<duckdb::MaterializedQueryResult>(
            StatementType::SELECT_STATEMENT, duckdb::StatementProperties(), names_of(schema.fields),
            std::move(collection), impl_->database.context().GetClientProperties()),
        .context = impl_->share_context()};
  });
}

void Backend::use(const std::string& catalog, const Namespace& space) {
  calling_duckdb([&] {
    impl_->in_transaction([&] {
      duckdb::ClientData::Get(impl_->database.context())
          .catalog_search_path->Set({catalog, join(space, {&kPartSeparator, 1})},
                                    duckdb::CatalogSetPathType::SET_SCHEMA);
    });
  });
  impl_->catalog = catalog;
  impl_->space = space;
}

const std::string& Backend::current_catalog() const {
  return impl_->catalog;
}

const Namespace& Backend::current_namespace() const {
  return impl_->space;
}

bool Backend::is_engine_catalog(const std::string& name) {
  bool found = false;
  calling_duckdb([&] {
    impl_->in_transaction([&] {
      auto catalog = duckdb::Catalog::GetCatalogEntry(impl_->database.context(), name);
      found = !name.empty() && catalog && !is_attached_catalog(*catalog);
    });
  });
  return found;
}

bool Backend::is_temporary(const std::string& name) {
  bool found = false;
  calling_duckdb([&] {
    impl_->in_transaction([&] {
      const duckdb::EntryLookupInfo lookup(duckdb::CatalogType::TABLE_ENTRY, name);
      found = duckdb::Catalog::GetEntry(impl_->database.context(), TEMP_CATALOG, DEFAULT_SCHEMA,
                                        lookup, duckdb::OnEntryNotFound::RETURN_NULL) != nullptr;
    });
  });
  return found;
}

void Backend::clear_interrupt() {
  runtime().cancelled->store(false);
  impl_->database.pipes().forget();
}

void Backend::interrupt() {
  runtime().cancelled->store(true);
  impl_->database.context().Interrupt();
}

std::optional<double> Backend::progress() const {
  if (const std::optional<double> own = progress_of(runtime())) return own;
  const double percent = impl_->database.context().GetQueryProgress().GetPercentage();
  return percent < 0 ? std::nullopt : std::optional(percent / 100);
}

}  // namespace limno::sql
