#include "advise/design.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/stream_tables.h"
#include "maintain/figures.h"
#include "sql/dialect/spelling.h"

namespace limno::advise {
namespace {

using Names = std::vector<std::string>;

constexpr int64_t kGibibyte = int64_t{1} << 30;
// From these sizes on, a month's and a day's rows of a few years come to a gigabyte or so.
constexpr int64_t kLargeTable = 100 * kGibibyte;
constexpr int64_t kHugeTable = 1024 * kGibibyte;
constexpr size_t kMostOrderColumns = 4;
constexpr int64_t kDeltaColumnsWithStatistics = 32;

bool is_nanoseconds(const Type& type) {
  return type.id == TypeId::timestamp_ns || type.id == TypeId::timestamptz_ns;
}

// Returns whether there were any.
bool drop_rules(std::vector<Field>& fields) {
  bool dropped = false;
  for (Field& field : fields) {
    dropped = drop_rules(field.type.children) || dropped || !field.write_default.is_null() ||
              !field.generated_as.empty();
    field.write_default = {};
    field.generated_as.clear();
  }
  return dropped;
}

struct Allowance {
  bool rules = true;  // defaults, generated columns and constraints
  bool record_index = true;
};

class Designer {
 public:
  Designer(const Workload& workload, const Variant& variant, Allowance allowance)
      : workload_(workload), variant_(variant), allowance_(allowance) {}

  Design run() && {
    define_columns();
    choose_index();
    Names columns = order_columns();
    if (variant_.format == "iceberg") {
      lay_out_iceberg(std::move(columns));
    } else {
      lay_out_directory_table(std::move(columns));
    }
    describe_layout();
    return std::move(design_);
  }

 private:
  TableDefinition& table() { return design_.definition; }
  const Type& type_of(const std::string& name) { return table().schema.field({&name, 1}).type; }
  const Names& key() const { return workload_.key.value; }
  bool is_key(const std::string& name) const { return std::ranges::count(key(), name) > 0; }
  std::string size() const { return format_bytes(workload_.bytes.value); }
  void explain_layout(Basis basis, std::string text) {
    design_.layout.reasons.push_back({basis, std::move(text)});
  }

  void define_columns() {
    Schema schema = workload_.schema;
    for (Field& field : schema.fields) {
      if (variant_.is_iceberg_3) break;
      Type stored = storable_type(variant_.format, field.type);
      if (stored != field.type) {
        design_.notes.push_back(formatted("Column {} becomes {}, as this table cannot hold {}.",
                                          field.name, to_sql(stored), to_sql(field.type)));
      }
      field.type = std::move(stored);
    }
    if (!allowance_.rules && (drop_rules(schema.fields) || !workload_.constraints.empty())) {
      design_.notes.emplace_back(
          "Defaults, generated columns and constraints are left out: this table cannot hold them.");
    }
    table() = stream_table(variant_.format, std::move(schema), {key(), workload_.order_by});
    if (allowance_.rules) table().constraints = workload_.constraints;
    table().location = workload_.location;
    define_mode();

    const auto is_listable = [](const std::string& name) {
      return name.find(',') == std::string::npos && trim(name) == name;
    };
    if (variant_.format == "delta" && !std::ranges::all_of(key(), is_listable)) {
      table().properties.erase("primaryKey");
      design_.notes.emplace_back("The key is not recorded: a property cannot list its names.");
    }
  }

  void define_mode() {
    Properties& properties = table().properties;
    if (variant_.mode == Mode::copy_on_write) {
      std::erase_if(properties, [](const auto& property) {
        return property.first != "primaryKey" && property.first != "preCombineField" &&
               property.first != "hoodie.write.table.version";
      });
      if (variant_.format == "hudi") properties["type"] = "cow";
    }
    if (variant_.format == "iceberg") {
      properties["format-version"] = variant_.is_iceberg_3 ? "3" : "2";
      if (is_upserted_by_flink() && !key().empty()) properties["write.upsert.enabled"] = "true";
    }
  }

  bool is_upserted_by_flink() const {
    return workload_.has_updates() && workload_.is_written_by("flink");
  }

  void choose_index() {
    Decision& index = design_.index;
    Properties& properties = table().properties;
    if (variant_.format != "hudi") {
      index = {"none",
               {{Basis::documented,
                 "The format has no index of keys. Files are skipped by their least and greatest "
                 "values, so the layout does that work."}}};
    } else if (key().empty()) {
      index = {"none", {{Basis::documented, "Hudi indexes a key, and the table has none."}}};
    } else if (is_upserted_by_flink()) {
      const int64_t buckets = std::clamp<int64_t>(workload_.bytes.value / kGibibyte, 4, 4096);
      properties["hoodie.bucket.index.num.buckets"] = std::to_string(buckets);
      index = {"BUCKET",
               {{Basis::rule_of_thumb,
                 formatted("A stream finds a key's file by its hash, with no lookup. {} buckets "
                           "allow about 1 GiB each; their number is fixed, so give --size the size "
                           "that the table will reach.",
                           buckets)}}};
    } else if (allowance_.record_index && workload_.has_updates() &&
               workload_.bytes.value >= kLargeTable) {
      index = {"RECORD_INDEX",
               {{Basis::rule_of_thumb,
                 formatted("At {}, looking a key up costs less than testing every file's filter.",
                           size())}}};
    } else {
      index = {"BLOOM",
               {{Basis::rule_of_thumb,
                 "Each file's own filter and key range need no upkeep and no sizing."}}};
    }
    if (index.choice != "none") properties["hoodie.index.type"] = index.choice;
  }

  Names order_columns() {
    Names columns = workload_.filters.value;
    const bool serves_updates = columns.empty() && workload_.has_updates();
    if (serves_updates) columns = key();
    // Delta keeps no bounds of these, and few filters on them would skip a file.
    std::erase_if(columns, [&](const std::string& name) {
      const TypeId type = type_of(name).id;
      return type == TypeId::boolean || type == TypeId::binary || type == TypeId::fixed;
    });
    if (columns.size() > kMostOrderColumns) columns.resize(kMostOrderColumns);
    if (columns.empty()) {
      explain_layout(Basis::rule_of_thumb,
                     "No filter is known that would skip files, so ordering the rows would only "
                     "slow the writes.");
    } else if (serves_updates) {
      explain_layout(Basis::rule_of_thumb,
                     "Files that hold separate ranges of the key let an update skip most of them.");
    } else {
      explain_layout(Basis::rule_of_thumb,
                     formatted("Queries filter on {}; rows that are close in those should share "
                               "files.",
                               join(columns, ", ")));
    }
    return columns;
  }

  bool is_worth_partitioning(int64_t from_bytes) {
    if (workload_.bytes.value >= from_bytes) return true;
    explain_layout(Basis::rule_of_thumb,
                   formatted("No partitions: at {} they would make small files.", size()));
    return false;
  }

  void partition(Names& columns, Names::iterator column, Transform transform) {
    table().partitioning.push_back({.source = {*column}, .transform = std::move(transform)});
    explain_layout(
        Basis::rule_of_thumb,
        formatted("At {}, such partitions of a few years' rows hold a gigabyte or more.", size()));
    columns.erase(column);
  }

  void cluster(const Names& columns) {
    for (const std::string& name : columns) table().clustering.push_back({name});
  }

  void lay_out_iceberg(Names columns) {
    const Transform transform{.kind = workload_.bytes.value >= kHugeTable ? Transform::Kind::day
                                                                          : Transform::Kind::month};
    const auto time = std::ranges::find_if(
        columns, [&](const std::string& name) { return transform.accepts(type_of(name)); });
    if (time != columns.end() && is_worth_partitioning(kLargeTable)) {
      if (is_upserted_by_flink() && !is_key(*time)) {
        explain_layout(
            Basis::documented,
            formatted("No partitions: Flink's upserts would need {} in the key.", *time));
      } else {
        partition(columns, time, transform);
      }
    }
    if (columns.size() > 1 &&
        workload_.writers.size() == (workload_.is_written_by("limno") ? 1U : 0U)) {
      cluster(columns);
      return;
    }
    if (columns.size() > 1) {
      explain_layout(Basis::documented,
                     "A sort order, which favours its first column: on Iceberg, CLUSTER BY is "
                     "limno's own and other writers ignore it.");
    }
    for (const std::string& name : columns) table().sort_order.push_back({.source = {name}});
  }

  // Delta and Hudi partition by a column's own values, so only a date will do.
  void lay_out_directory_table(Names columns) {
    if (design_.index.choice == "BUCKET") {
      design_.layout.reasons = {
          {Basis::documented,
           "The bucket index fixes the file of each row, so none can be moved."}};
      return;
    }
    const bool is_delta = variant_.format == "delta";
    const auto unable =
        std::ranges::find(workload_.writers, false, &Engine::writes_clustered_delta);
    const bool can_cluster = !is_delta || unable == workload_.writers.end();
    const auto date = std::ranges::find_if(
        columns, [&](const std::string& name) { return type_of(name).id == TypeId::date; });
    // Delta's clustering excludes partitions, and Hudi would keep a key unique only within each.
    const bool may_partition =
        date != columns.end() && (is_delta ? !can_cluster : key().empty() || is_key(*date));
    if (may_partition && is_worth_partitioning(kHugeTable)) partition(columns, date, {});
    if (columns.empty()) return;

    if (can_cluster) {
      cluster(columns);
    } else {
      design_.zorder = columns;
      explain_layout(Basis::documented,
                     formatted("{} documents no writes to Delta tables that have CLUSTER BY.",
                               (*unable)->title));
    }
    int64_t leaves = 0;
    for_each_field(table().schema.fields,
                   [&](const Field& field) { leaves += field.type.is_nested() ? 0 : 1; });
    if (is_delta && leaves > kDeltaColumnsWithStatistics) {
      table().properties["delta.dataSkippingNumIndexedCols"] = "-1";
    }
  }

  void describe_layout() {
    Names parts;
    if (!table().partitioning.empty()) {
      parts.push_back("partitioned by " + sql::spell_partitioning(table().partitioning));
    }
    if (!table().clustering.empty()) {
      parts.push_back("clustered by " + sql::spell_clustering(table().clustering));
    }
    Names sorted;
    for (const SortTerm& term : table().sort_order) sorted.push_back(sql::spell_name(term.source));
    if (!sorted.empty()) parts.push_back("sorted by " + join(sorted, ", "));
    if (!design_.zorder.empty()) parts.push_back("Z-ordered by " + join(design_.zorder, ", "));
    design_.layout.choice = parts.empty() ? "none" : join(parts, "; ");
  }

  const Workload& workload_;
  const Variant& variant_;
  Allowance allowance_;
  Design design_;
};

}  // namespace

bool needs_iceberg_3(const Schema& schema) {
  bool needs = false;
  for_each_field(schema.fields, [&](const Field& field) {
    needs = needs || is_nanoseconds(field.type) || field.type.id == TypeId::unknown ||
            !field.write_default.is_null();
  });
  return needs;
}

Trial try_designs(Scratch& scratch, const Workload& workload, const Variant& variant) {
  Trial trial;
  // The best first. Each of the others does without something that a format may refuse.
  for (const Allowance allowance : {Allowance{}, Allowance{false, true}, Allowance{false, false}}) {
    trial = {Designer(workload, variant, allowance).run(), scratch.new_table(variant.format)};
    try {
      scratch.run(create_statement(trial.table, variant.format, trial.design.definition));
      break;
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
      trial.refusal = refusal_text(error, trial.table);
    }
  }
  return trial;
}

}  // namespace limno::advise
