#include "advise/sample.h"

#include <algorithm>
#include <cmath>

#include "advise/history.h"
#include "base/text.h"
#include "catalog/stream_tables.h"

namespace limno::advise {
namespace {

using Names = std::vector<std::string>;

// Both have the columns of the steps. Here `gone` marks every old row, that of an update too.
constexpr std::string_view kRowsTable = "limno_advise_rows";
constexpr std::string_view kChangesTable = "limno_advise_changes";

constexpr int64_t kMadeUpCommits = 5;
constexpr int64_t kRowsForEachMadeUpChange = 100;

std::string plain_name(const Schema& schema, const std::string& name) {
  return formatted("c{}", index_of(schema.fields, name).value());
}

Type bare_type(Type type) {
  for (Field& child : type.children) {
    child = {.name = child.name, .type = bare_type(child.type), .required = child.required};
  }
  return type;
}

Workload in_common_terms(const Workload& own) {
  Workload common = own;
  for (Field& field : common.schema.fields) {
    // Hudi has the fewest types.
    field = {.name = plain_name(own.schema, field.name),
             .type = storable_type("hudi", bare_type(field.type))};
  }
  for (std::string& name : common.key.value) name = plain_name(own.schema, name);
  for (std::string& name : common.filters.value) name = plain_name(own.schema, name);
  common.constraints.clear();
  // The changes that are replayed have won already.
  common.order_by.clear();
  common.bytes.value = 0;
  return common;
}

std::string quoted_list(Names names) {
  for (std::string& name : names) name = quote(name, '"');
  return join(names, ", ");
}

Names names_of(const Schema& schema) {
  Names names;
  for (const Field& field : schema.fields) names.push_back(field.name);
  return names;
}

class Sampler {
 public:
  Sampler(Scratch& scratch, const Workload& workload)
      : scratch_(scratch),
        own_(workload),
        source_(workload.source.value()),
        own_columns_(quoted_list(names_of(workload.schema))),
        sample_{.workload = in_common_terms(workload)},
        key_(join(sample_.workload.key.value, ", ")) {
    sample_.columns = join(names_of(sample_.workload.schema), ", ");
  }

  Sample run(int64_t most_rows) && {
    SampleSummary& summary = sample_.summary;
    summary.source_rows = count(sql_name(source_.table));
    const std::string picked =
        formatted("hash({}) % {} = 0", key_.empty() ? own_columns_ : quoted_list(own_.key.value),
                  (std::max<int64_t>(summary.source_rows - 1, 0) / most_rows) + 1);
    create_tables();
    scratch_.run(formatted("INSERT INTO {} SELECT 0, false, {} FROM {} WHERE {}", kRowsTable,
                           own_columns_, sql_name(source_.table), picked));
    if (read_changes(picked)) {
      summary.origin = source_.is_scratch ? Origin::files : Origin::history;
      undo_changes();
    } else {
      make_up_changes();
    }
    check_key();
    settle();
    return std::move(sample_);
  }

 private:
  int64_t count(std::string_view rows) {
    return scratch_.number(formatted("SELECT count(*) FROM {}", rows));
  }

  void require_key() const {
    if (sample_.only_appends || !key_.empty()) return;
    fail(ErrorKind::invalid,
         "--measure needs a key to replay updates and deletes; name its columns with --key");
  }

  // They take their types from a table, so that their rows hash as those of a table do.
  void create_tables() {
    const TableAddress shape = scratch_.new_table(kDefaultFormat);
    scratch_.run(create_statement(shape, shape.format, {.schema = sample_.workload.schema}));
    for (const std::string_view name : {kRowsTable, kChangesTable, kStepsTable}) {
      scratch_.run(formatted("CREATE TEMP TABLE {} AS SELECT 0 AS step, false AS gone, * FROM {}",
                             name, sql_name(shape)));
    }
  }

  // Returns whether the sample has any.
  bool read_changes(const std::string& picked) {
    if (source_.commits.empty()) return false;
    sample_.only_appends = source_.only_appends;
    require_key();
    Names versions;
    for (const int64_t version : source_.commits) versions.push_back(std::to_string(version));
    scratch_.run(
        formatted("INSERT INTO {0} SELECT list_position([{1}], _commit_version), {2}, {3} FROM {4}"
                  " WHERE {5} AND _commit_version IN ({1})",
                  kChangesTable, join(versions, ", "), kIsOldRow, own_columns_,
                  changes_since(source_, source_.commits.front()), picked));
    return count(kChangesTable) > 0;
  }

  // The load is worked out from today's rows, as an earlier version may have other columns.
  void undo_changes() {
    const Workload& workload = sample_.workload;
    if (key_.empty()) {
      scratch_.run(formatted(
          "INSERT INTO {0} SELECT 0, false, * FROM (SELECT {1} FROM {2} EXCEPT ALL SELECT {1} FROM "
          "{3}) UNION ALL SELECT * FROM {3}",
          kStepsTable, sample_.columns, kRowsTable, kChangesTable));
      return;
    }
    scratch_.run(formatted("INSERT INTO {} SELECT r.* FROM {} AS r ANTI JOIN {} AS c ON {}",
                           kStepsTable, kRowsTable, kChangesTable, same_key(workload, "r", "c")));
    scratch_.run(
        formatted("INSERT INTO {} SELECT 0, false, {} FROM {} QUALIFY gone AND step = min(step) "
                  "OVER (PARTITION BY {})",
                  kStepsTable, sample_.columns, kChangesTable, key_));
    // An old row is a delete unless its commit has a new row with that key.
    scratch_.run(
        formatted("INSERT INTO {} SELECT * FROM {} QUALIFY gone = bool_and(gone) OVER (PARTITION "
                  "BY step, {})",
                  kStepsTable, kChangesTable, key_));
  }

  // Inserts are rows that the load leaves out, and an update gives a row the values of another.
  void make_up_changes() {
    const int64_t rows = count(kRowsTable);
    if (rows < 2 * kMadeUpCommits) {
      fail(ErrorKind::invalid,
           "--measure needs some changes, or at least {} rows to make them from; the sample has {}",
           2 * kMadeUpCommits, rows);
    }
    const int64_t changes = kMadeUpCommits * std::max<int64_t>(rows / kRowsForEachMadeUpChange, 1);
    const auto updates =
        static_cast<int64_t>(std::ceil(static_cast<double>(changes) * own_.update_share.value));
    sample_.only_appends = updates == 0;
    require_key();
    Names updated;
    for (const std::string& name : names_of(sample_.workload.schema)) {
      const bool is_key = std::ranges::count(sample_.workload.key.value, name) > 0;
      updated.push_back((is_key ? "r." : "other.") + name);
    }
    scratch_.run(formatted(
        "INSERT INTO {0} WITH numbered AS MATERIALIZED (SELECT rowid AS place,"
        " row_number() OVER (ORDER BY hash({1}, 1)) - 1 AS n, {1} FROM {2})"
        " SELECT step, false, {1} FROM (SELECT CASE WHEN n >= {3} AND n < {4} THEN n % {5} + 1"
        " ELSE 0 END AS step, * FROM numbered UNION ALL SELECT r.n % {5} + 1, r.place, r.n, {6}"
        " FROM numbered AS r JOIN numbered AS other ON other.n = r.n + 1 WHERE r.n < {3})"
        " ORDER BY place",
        kStepsTable, sample_.columns, kRowsTable, updates, changes, kMadeUpCommits,
        join(updated, ", ")));
  }

  void check_key() {
    if (key_.empty()) return;
    const std::string own_key = join(own_.key.value, ", ");
    if (count(formatted("{} WHERE {} IS NULL", kStepsTable,
                        join(sample_.workload.key.value, " IS NULL OR "))) > 0) {
      fail(ErrorKind::invalid, "the key ({}) is null in some rows; give another with --key",
           own_key);
    }
    if (count(formatted("(SELECT 1 FROM {} GROUP BY {}{} HAVING count(*) > 1)", kStepsTable,
                        sample_.only_appends ? "" : "step, ", key_)) > 0) {
      fail(ErrorKind::invalid, "several rows have the same key ({}); give another with --key",
           own_key);
    }
  }

  void settle() {
    scratch_.run(formatted("DROP TABLE {}", kRowsTable));
    scratch_.run(formatted("DROP TABLE {}", kChangesTable));
    scratch_.run(formatted(
        "CREATE TEMP TABLE {} AS SELECT {} FROM {} {}", kExpectedTable, sample_.columns,
        kStepsTable,
        sample_.only_appends
            ? ""
            : formatted("QUALIFY NOT gone AND step = max(step) OVER (PARTITION BY {})", key_)));
    sample_.steps = scratch_.texts(
        formatted("SELECT list(DISTINCT step ORDER BY step) FROM {} WHERE step > 0", kStepsTable));
    SampleSummary& summary = sample_.summary;
    summary.commits = std::ssize(sample_.steps);
    summary.loaded_rows = count(formatted("{} WHERE step = 0", kStepsTable));
    summary.changes = count(kStepsTable) - summary.loaded_rows;
    summary.final_rows = count(kExpectedTable);
  }

  Scratch& scratch_;
  const Workload& own_;
  const Source& source_;
  std::string own_columns_;
  Sample sample_;
  std::string key_;  // the sample's, with commas
};

}  // namespace

Sample take_sample(Scratch& scratch, const Workload& workload, int64_t most_rows) {
  return Sampler(scratch, workload).run(most_rows);
}

std::string same_key(const Workload& workload, std::string_view left, std::string_view right) {
  Names terms;
  for (const std::string& name : workload.key.value) {
    terms.push_back(formatted("{0}.{2} = {1}.{2}", left, right, name));
  }
  return join(terms, " AND ");
}

}  // namespace limno::advise
