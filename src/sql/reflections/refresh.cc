#include "sql/reflections/refresh.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "maintain/figures.h"
#include "model/table_history.h"
#include "sql/reflections/freshness.h"
#include "sql/reflections/pinned_table.h"
#include "sql/reflections/shape.h"

namespace limno::sql {
namespace {

using ColumnKind = ReflectedColumn::Kind;
using State = ReflectionStatus::State;

// Expired versions and lost files, as against a failure that may pass.
bool is_loss(const Error& error) {
  return error.kind() == ErrorKind::not_found || error.kind() == ErrorKind::corrupt;
}

// Null if there is none.
std::shared_ptr<TableFormat> open_stored(const Catalogs& catalogs, const TableFormat& source,
                                         const Reflection& reflection) {
  std::shared_ptr<TableFormat> stored;
  try {
    stored = catalogs.find_table(reflection.table);
  } catch (const Error& error) {
    if (!is_loss(error)) throw;
    fail(error.kind(), "{}; DROP TABLE {}, and a refresh makes it anew", error.what(),
         spell_address(reflection.table));
  }
  if (stored && !is_marked(*stored, source)) {
    fail(ErrorKind::already_exists, "the table {} exists, and is not a reflection of {}",
         stored->name(), source.name());
  }
  return stored;
}

void check_files(const Snapshot& snapshot) {
  for (const ScanTask& task : snapshot.plan({}).tasks) {
    const std::optional<ObjectInfo> file = snapshot.info().store->stat(task.file.path);
    if (!file || file->size != task.file.size_bytes) {
      fail(ErrorKind::corrupt, "{} is {}", task.file.path, file ? "of another size" : "gone");
    }
  }
}

ReflectionStatus examine(const TableFormat* stored, const std::string& basis,
                         SourceVersion& source) {
  const std::optional<Stamp> stamp = stored != nullptr ? read_stamp(*stored) : std::nullopt;
  if (!stamp) return {.state = State::missing};
  ReflectionStatus status{.source_version = stamp->source_version};
  try {
    const auto snapshot = stored->snapshot(stamped_version(*stored, *stamp));
    check_files(*snapshot);
    status.rows = snapshot->info().row_estimate;
  } catch (const Error& error) {
    if (!is_loss(error)) throw;
    status.state = State::damaged;
    status.damage = error.what();
    return status;
  }
  status.state = stamp->basis == basis && source.has_rows_of(*stamp) ? State::fresh : State::stale;
  return status;
}

// The versions after `version`, up to the latest. A `not_found` error unless it leads there.
std::vector<int64_t> versions_after(const TableFormat& table, std::optional<int64_t> version) {
  const std::optional<int64_t> latest = table.version({});
  if (latest == version) return {};
  const auto history = table.history();
  std::vector<int64_t> ids;
  if (history && latest) {
    const std::unique_ptr<CommitLog> log = history->log(AsOf::version(*latest));
    for (const CommitLog::Version& one : log->versions()) ids.push_back(one.id);
    if (!version && log->is_complete()) return ids;
  }
  const auto found = version ? std::ranges::find(ids, *version) : ids.end();
  if (found == ids.end()) fail(ErrorKind::not_found, "{} has left that version", table.name());
  return {found + 1, ids.end()};
}

// A refresh is not the write that txn_version was set for.
class OutsideTransaction {
 public:
  explicit OutsideTransaction(Backend& backend)
      : next_(backend.next_transaction()), users_(std::exchange(next_, {})) {}
  ~OutsideTransaction() { next_ = std::move(users_); }
  OutsideTransaction(const OutsideTransaction&) = delete;
  OutsideTransaction& operator=(const OutsideTransaction&) = delete;

 private:
  NextTransaction& next_;
  NextTransaction users_;
};

class Refresher {
 public:
  Refresher(Backend& backend, std::shared_ptr<TableFormat> source, const Reflection& reflection)
      : backend_(backend),
        outside_(backend),
        reflection_(reflection),
        source_(std::move(source)),
        latest_(*source_, {}),
        shape_(shape_of(backend, reflection, latest_.info())),
        stored_(open_stored(backend.catalogs(), *source_, reflection)) {}

  std::string run(bool fully) {
    const State state =
        fully ? State::missing : examine(stored_.get(), shape_.basis, latest_).state;
    if (state == State::fresh || state == State::stale) {
      try {
        if (auto done = catch_up(read_stamp(*stored_).value(), state)) return std::move(*done);
      } catch (const Error& error) {
        if (!is_loss(error) && error.kind() != ErrorKind::unsupported) throw;
      }
    }
    return "built in full: " + count_of(replace_with(rows_from(source_.sql_name())), "row");
  }

 private:
  // What has become of a table's rows since a version.
  struct Changes {
    std::string rows;  // a table function; empty if there are none
    bool only_inserts = true;
  };

  bool exists(const std::string& rows) {
    return backend_.evaluate(formatted("EXISTS (FROM {})", rows), Type::of(TypeId::boolean))
        .boolean();
  }

  Changes changes_since(const PinnedTable& table, std::optional<int64_t> version) {
    const std::vector<int64_t> later = versions_after(*table, version);
    if (later.empty()) return {};
    const auto end = [&](int64_t id) { return quote(table.sql_name(AsOf::version(id)), '\''); };
    const std::string rows =
        formatted("table_changes({}, {})", end(later.front()), end(later.back()));
    if (!exists(rows)) return {};
    return {rows, !exists(rows + " WHERE _change_type <> 'insert'")};
  }

  // Whether the source's history starts from the stamp's rows, and is told in today's columns.
  bool can_follow(const Stamp& stamp) {
    const std::optional<int64_t> now = source_->version({});
    return stamp.basis == shape_.basis && stamp.source_version && now &&
           SourceVersion(*source_, AsOf::version(*stamp.source_version)).has_rows_of(stamp) &&
           source_->snapshot(AsOf::version(*now))->info().schema == latest_.info().schema;
  }

  // Nothing if it must be built in full.
  std::optional<std::string> catch_up(const Stamp& stamp, State state) {
    const PinnedTable stored(stored_);
    const std::optional<int64_t> base = stored->version({});
    if (state == State::fresh && base == stamp.snapshot) return "";
    const auto own = stored->snapshot({});
    if (digest_of_columns(own->info(), own->info().schema.fields) != stamp.columns ||
        !changes_since(stored, stamp.snapshot).rows.empty()) {
      return std::nullopt;
    }
    if (state == State::stale && !can_follow(stamp)) return std::nullopt;
    const Changes changes =
        state == State::stale ? changes_since(source_, stamp.source_version) : Changes();
    if (!changes.only_inserts) return std::nullopt;

    if (changes.rows.empty()) {
      record(*stored);
      return "no row has changed";
    }
    if (reflection_.is_aggregate) {
      const int64_t rows = replace_with(merged(stored.sql_name(), rows_from(changes.rows)));
      return "added the new rows: " + count_of(rows, "row") + " in all";
    }
    const Result added = backend_.load(stored.sql_name(), {.source = rows_from(changes.rows)});
    // Another refresh may have appended the same rows first.
    if (versions_after(*stored, base).size() != 1) return std::nullopt;
    record(*stored);
    return "added the new rows: " + count_of(added.changed_rows.value_or(0), "row") + " more";
  }

  std::string grouping() const {
    std::vector<std::string> positions;
    for (const ReflectedColumn& column : reflection_.columns) {
      if (column.kind == ColumnKind::value)
        positions.push_back(std::to_string(positions.size() + 1));
    }
    return positions.empty() ? "" : " GROUP BY " + join(positions, ", ");
  }

  // The query that reflects the rows of `table`.
  std::string rows_from(const std::string& table) const {
    std::vector<std::string> columns;
    for (const ReflectedColumn& column : reflection_.columns) {
      std::string value =
          formatted("{}({}\n)", column.kind == ColumnKind::value ? "" : function_of(column.kind),
                    column.kind == ColumnKind::rows ? "*" : column.expression);
      // In a union with the stored rows, a HUGEINT could become a DOUBLE.
      const Type& type = shape_.schema.fields[columns.size()].type;
      if (type.id == TypeId::decimal) value = formatted("CAST({} AS {})", value, to_sql(type));
      columns.push_back(std::move(value));
    }
    const std::string rows = formatted("SELECT {} FROM {} AS source", join(columns, ", "), table);
    // No row of the source, no group.
    return reflection_.is_aggregate ? rows + grouping() + " HAVING count(*) > 0" : rows;
  }

  std::string merged(const std::string& stored, const std::string& new_rows) const {
    std::vector<std::string> columns;
    for (const auto& [kind, expression, name] : reflection_.columns) {
      const bool is_extreme = kind == ColumnKind::min || kind == ColumnKind::max;
      const std::string function = function_of(is_extreme ? kind : ColumnKind::sum);
      columns.push_back(
          formatted("{}({})", kind == ColumnKind::value ? "" : function, quote(name, '"')));
    }
    return formatted("SELECT {} FROM (FROM {} UNION ALL ({})){}", join(columns, ", "), stored,
                     new_rows, grouping());
  }

  // Returns how many rows it has then.
  int64_t replace_with(const std::string& query) {
    TableDefinition definition{.schema = shape_.schema,
                               .partitioning = reflection_.partitioning,
                               .sort_order = reflection_.sort_order,
                               .properties = mark_of(*source_)};
    for_each_field(shape_.schema.fields, [&](const Field& field) {
      if (field.type.id == TypeId::timestamp_ns) definition.properties["format-version"] = "3";
    });
    std::shared_ptr<TableFormat> staged;
    const auto stage = [&] {
      const CreateMode mode = stored_ ? CreateMode::create_or_replace : CreateMode::create;
      return staged = backend_.catalogs().stage_table(reflection_.table, kDefaultFormat, definition,
                                                      mode);
    };
    const int64_t rows = backend_.create(stage, query).changed_rows.value_or(0);
    if (staged->snapshot({})->info().row_estimate != rows) {
      fail(ErrorKind::conflict, "another writer changed {} meanwhile", staged->name());
    }
    record(*staged);
    return rows;
  }

  // Stamps the version that `stored` is at.
  void record(const TableFormat& stored) {
    const auto snapshot = stored.snapshot({});
    Stamp stamp = latest_.new_stamp();
    stamp.basis = shape_.basis;
    stamp.snapshot = stored.version({});
    stamp.columns = digest_of_columns(snapshot->info(), snapshot->info().schema.fields);
    Properties properties = to_properties(stamp);
    properties.merge(mark_of(*source_));
    const Alteration change = SetProperties{std::move(properties)};
    backend_.catalogs().open_table(reflection_.table)->alter({&change, 1});
  }

  Backend& backend_;
  OutsideTransaction outside_;
  const Reflection& reflection_;
  PinnedTable source_;
  SourceVersion latest_;
  ReflectionShape shape_;
  std::shared_ptr<TableFormat> stored_;  // null if there is no such table yet
};

}  // namespace

ReflectionStatus status_of(Backend& backend, const TableFormat& source,
                           const Reflection& reflection) {
  SourceVersion latest(source, {});
  const std::string basis = shape_of(backend, reflection, latest.info()).basis;
  return examine(open_stored(backend.catalogs(), source, reflection).get(), basis, latest);
}

std::string refresh(Backend& backend, std::shared_ptr<TableFormat> source,
                    const Reflection& reflection, bool fully) {
  return Refresher(backend, std::move(source), reflection).run(fully);
}

}  // namespace limno::sql
