#include <array>

#include "base/error_context.h"
#include "base/format.h"
#include "base/text.h"
#include "maintain/compaction.h"
#include "model/value_text.h"
#include "sql/dialect/parser.h"
#include "sql/statements/procedures.h"
#include "sql/statements/run.h"

namespace limno::sql {
namespace {

using Invocation = Procedure::Invocation;
using Strategy = CompactionOptions::Strategy;

// Those of Delta's OPTIMIZE.
constexpr int64_t kOptimizeMinFiles = 2;
constexpr double kOptimizeDeleteRatio = 0.05;

constexpr int64_t kUsualMaxCommits = 10;
// These say how Spark shares out the work, and change nothing in the table.
constexpr std::array kSparkOptions{
    "max-concurrent-file-group-rewrites", "rewrite-job-order",       "compression-factor",
    "shuffle-partitions-per-file",        "var-length-contribution", "max-output-size"};

// The argument `options`. Each is asked for once, and finish() refuses any other.
class Options {
 public:
  explicit Options(const Value& map) {
    if (map.is_null()) return;
    for (const Value& pair : map.children()) {
      const Value& value = pair.children()[1];
      given_[pair.children()[0].bytes()] = value.is_null() ? "NULL" : value.bytes();
    }
    for (const char* name : kSparkOptions) given_.erase(name);
  }

  std::optional<int64_t> count(const char* name, int64_t least) {
    const Value value = take(name, TypeId::int64, formatted("a whole number from {}", least),
                             [&](const Value& number) { return number.integer() >= least; });
    return value.is_null() ? std::nullopt : std::optional(value.integer());
  }

  double share(const char* name, double fallback) {
    const Value value =
        take(name, TypeId::float64, "above 0 and at most 1",
             [](const Value& number) { return number.real() > 0 && number.real() <= 1; });
    return value.is_null() ? fallback : value.real();
  }

  bool flag(const char* name, bool fallback = false) {
    const Value value =
        take(name, TypeId::boolean, "true or false", [](const Value&) { return true; });
    return value.is_null() ? fallback : value.boolean();
  }

  void finish() const {
    if (given_.empty()) return;
    fail(ErrorKind::unsupported, "the option {} is not supported; there are {}",
         given_.begin()->first, join(known_, ", "));
  }

 private:
  Value take(const char* name, TypeId type, std::string_view expected,
             const std::function<bool(const Value&)>& is_allowed) {
    known_.emplace_back(name);
    const auto entry = given_.extract(name);
    if (!entry) return {};
    const std::optional<Value> value = parse_value(to_lower(trim(entry.mapped())), Type::of(type));
    if (value && !value->is_null() && is_allowed(*value)) return *value;
    fail(ErrorKind::invalid, "the option {} is '{}', but must be {}", name, entry.mapped(),
         expected);
  }

  Properties given_;
  std::vector<std::string> known_;
};

std::shared_ptr<const RowExpression> compile(Backend& backend, const TableFormat& table,
                                             const std::string& condition) {
  return backend.engine().compile(condition, table.definition().schema.fields,
                                  Type::of(TypeId::boolean));
}

// Null if there is none.
std::shared_ptr<const RowExpression> where_of(const Invocation& call) {
  const Value& where = call.arguments.at("where");
  if (where.is_null()) return nullptr;
  return concerning("the argument where", [&] {
    return compile(call.backend, call.table,
                   with_single_quotes(where.bytes(), call.table.definition().schema));
  });
}

bool is_dry_run(const Invocation& call) {
  return call.arguments.at("dry_run") == Value(true);
}

void read_strategy(const Invocation& call, CompactionOptions& options) {
  if (const Value& given = call.arguments.at("strategy"); !given.is_null()) {
    const std::string name = to_lower(given.bytes());
    if (name != "binpack" && name != "sort") {
      fail(ErrorKind::invalid, "there is no strategy {}; there are binpack and sort",
           given.bytes());
    }
    options.strategy = name == "sort" ? Strategy::sort : Strategy::binpack;
  }
  const Value& text = call.arguments.at("sort_order");
  if (text.is_null()) return;
  if (options.strategy == Strategy::binpack) {
    fail(ErrorKind::invalid, "the strategy binpack takes no sort_order");
  }
  RewriteOrder order =
      concerning("the argument sort_order", [&] { return parse_rewrite_order(text.bytes()); });
  options.strategy = order.is_zorder ? Strategy::zorder : Strategy::sort;
  options.sort_order = std::move(order.terms);
}

RewriteResult compact_where(Backend& backend, TableFormat& table, CompactionOptions options) {
  if (options.condition) options.filter = options.condition->pruning_predicate();
  return compact(backend.runtime(), backend.engine(), table, options);
}

std::vector<Field> columns_of(std::initializer_list<std::string_view> names) {
  std::vector<Field> fields;
  for (const std::string_view name : names) {
    fields.push_back(
        {.name = std::string(name),
         .type = Type::of(name.ends_with("bytes_count") ? TypeId::int64 : TypeId::int32)});
  }
  return fields;
}

std::vector<Field> data_result_columns() {
  return columns_of({"rewritten_data_files_count", "added_data_files_count",
                     "rewritten_bytes_count", "failed_data_files_count",
                     "removed_delete_files_count"});
}

// A group that fails is an error, so none is ever counted as failed.
std::vector<Row> data_result(const RewriteResult& result) {
  return {Row{Value(result.rewritten_data_files), Value(result.added_data_files),
              Value(result.rewritten_bytes), Value(0), Value(result.removed_delete_files)}};
}

std::vector<Row> rewrite_data_files(const Invocation& call) {
  CompactionOptions options{.condition = where_of(call), .dry_run = is_dry_run(call)};
  read_strategy(call, options);
  Options given(call.arguments.at("options"));
  options.target_file_bytes = given.count("target-file-size-bytes", 1);
  options.min_file_bytes = given.count("min-file-size-bytes", 0);
  options.max_file_bytes = given.count("max-file-size-bytes", 1);
  options.min_input_files = given.count("min-input-files", 1).value_or(options.min_input_files);
  options.rewrite_all = given.flag("rewrite-all");
  options.delete_files = given.count("delete-file-threshold", 0);
  options.delete_ratio = given.share("delete-ratio-threshold", options.delete_ratio);
  options.max_group_bytes =
      given.count("max-file-group-size-bytes", 1).value_or(options.max_group_bytes);
  const std::optional<int64_t> commits = given.count("partial-progress.max-commits", 1);
  if (given.flag("partial-progress.enabled"))
    options.max_commits = commits.value_or(kUsualMaxCommits);
  const bool drops_dangling = given.flag("remove-dangling-deletes");
  if (!given.flag("use-starting-sequence-number", true)) {
    fail(ErrorKind::unsupported, "the option use-starting-sequence-number can only be true");
  }
  given.finish();

  RewriteResult result = compact_where(call.backend, call.table, options);
  if (drops_dangling) {
    result.removed_delete_files +=
        rewrite_position_deletes(call.backend.runtime(), call.table,
                                 {.dangling_only = true, .dry_run = options.dry_run})
            .removed_delete_files;
  }
  return data_result(result);
}

DeleteRewriteOptions delete_options(const Invocation& call) {
  return {.condition = where_of(call), .dry_run = is_dry_run(call)};
}

std::vector<Row> delete_result(const RewriteResult& result) {
  return {Row{Value(result.removed_delete_files), Value(result.added_delete_files),
              Value(result.rewritten_bytes), Value(result.added_bytes)}};
}

std::vector<Row> rewrite_position_delete_files(const Invocation& call) {
  DeleteRewriteOptions options = delete_options(call);
  Options given(call.arguments.at("options"));
  options.min_input_files = given.count("min-input-files", 1).value_or(options.min_input_files);
  options.rewrite_all = given.flag("rewrite-all");
  given.finish();
  return delete_result(rewrite_position_deletes(call.backend.runtime(), call.table, options));
}

std::vector<Row> convert(const Invocation& call) {
  return delete_result(
      convert_equality_deletes(call.backend.runtime(), call.table, delete_options(call)));
}

}  // namespace

std::vector<Procedure> rewrite_procedures() {
  const auto text = [](const char* name) {
    return Field{.name = name, .type = Type::of(TypeId::string)};
  };
  const Field options{.name = "options", .type = Type::map(text("key"), text("value"))};
  const Field dry_run{.name = "dry_run", .type = Type::of(TypeId::boolean)};
  const std::vector<Field> deletes =
      columns_of({"rewritten_delete_files_count", "added_delete_files_count",
                  "rewritten_bytes_count", "added_bytes_count"});
  return {
      {"rewrite_data_files",
       {text("strategy"), text("sort_order"), options, text("where"), dry_run},
       data_result_columns(),
       rewrite_data_files},
      {"rewrite_position_delete_files",
       {options, text("where"), dry_run},
       deletes,
       rewrite_position_delete_files},
      {"convert_equality_deletes", {text("where"), dry_run}, deletes, convert},
  };
}

Result run(const Context& context, const Optimize& optimize) {
  Backend& backend = context.backend;
  const std::shared_ptr<TableFormat> table = backend.catalogs().open_table(optimize.table);
  CompactionOptions options{.delete_ratio = kOptimizeDeleteRatio,
                            .rewrite_all = optimize.full,
                            .min_input_files = kOptimizeMinFiles,
                            .dry_run = optimize.dry_run};
  if (!optimize.condition.empty()) options.condition = compile(backend, *table, optimize.condition);
  if (!optimize.zorder.empty()) options.strategy = Strategy::zorder;
  for (const ColumnPath& column : optimize.zorder) options.sort_order.push_back({column});
  return backend.to_result({data_result_columns()},
                           data_result(compact_where(backend, *table, std::move(options))));
}

}  // namespace limno::sql
