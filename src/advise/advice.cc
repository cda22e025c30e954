#include "advise/advice.h"

#include <algorithm>

#include "base/text.h"
#include "sql/dialect/spelling.h"

namespace limno::advise {
namespace {

using Reasons = std::vector<Reason>;

constexpr std::array kFormats{"iceberg", "delta", "hudi"};
constexpr double kStreamSeconds = 15 * 60;
constexpr double kDaySeconds = 24 * 3600;
constexpr double kManyUpdates = 0.05;
constexpr double kMostlyUpdates = 0.5;

bool is_stream(const Workload& workload) {
  return workload.latency_seconds.value <= kStreamSeconds;
}

Reasons engine_obstacles(const Workload& workload, TableKind kind) {
  Reasons obstacles;
  const Access of_writers = workload.has_updates() ? Access::change : Access::append;
  for (const Engine& engine : engines()) {
    const Access needed = workload.is_written_by(engine.name) ? of_writers : Access::read;
    const Support& support = engine.support(kind);
    if (workload.is_used_by(engine.name) && support.access < needed) {
      obstacles.push_back({Basis::documented, formatted("{} {}.", engine.title, support.limit)});
    }
  }
  return obstacles;
}

// Version 3 shuts engines out for good, so it is taken only for a gain, and where all are known.
void settle_iceberg(const Workload& workload, Option& option) {
  const Reasons of_version_3 = engine_obstacles(workload, TableKind::iceberg_3);
  bool gains = needs_iceberg_3(workload.schema);
  if (option.variant.mode == Mode::copy_on_write) {
    option.obstacles = engine_obstacles(workload, TableKind::iceberg_2_rewritten);
  } else {
    option.obstacles = engine_obstacles(workload, TableKind::iceberg_2_delete_files);
    gains = gains || !workload.readers.empty() || !workload.writers.empty();
    if (of_version_3.empty()) {
      option.obstacles.clear();
    } else if (!option.obstacles.empty()) {
      for (const Reason& reason : of_version_3) {
        if (std::ranges::count(option.obstacles, reason.text, &Reason::text) == 0) {
          option.obstacles.push_back(reason);
        }
      }
    }
  }
  option.variant.is_iceberg_3 = gains && of_version_3.empty();
}

Option weigh(Scratch& scratch, const Workload& workload, const std::string& format, Mode mode) {
  Option option{.variant = {format, mode}};
  const bool masks = mode == Mode::merge_on_read;
  if (format == "iceberg") {
    settle_iceberg(workload, option);
  } else if (format == "delta") {
    option.obstacles =
        engine_obstacles(workload, masks ? TableKind::delta_vectors : TableKind::delta_rewritten);
  } else {
    option.obstacles =
        engine_obstacles(workload, masks ? TableKind::hudi_logs : TableKind::hudi_rewritten);
  }
  const std::string& catalog = workload.catalog.value;
  if (catalog == "unity" && format != "delta") {
    option.obstacles.push_back({Basis::documented, "In Unity Catalog, limno works only on Delta."});
  }
  if (catalog == "rest" && format != "iceberg" && format != workload.current_format) {
    option.obstacles.push_back(
        {Basis::documented, "Not every Iceberg REST catalog lists tables of other formats."});
  }
  Trial trial = try_designs(scratch, workload, option.variant);
  option.design = std::move(trial.design);
  if (!trial.refusal.empty()) {
    option.obstacles.push_back(
        {Basis::documented, formatted("limno cannot create it: {}.", trial.refusal)});
  }
  return option;
}

template <typename T>
struct Wish {
  T value;
  Reason reason;
};

Wish<Mode> wish_for_mode(const Workload& workload, const Request& request) {
  if (request.mode) return {*request.mode, {Basis::given, "--mode asks for it."}};
  const auto wish = [](Mode mode, std::string text) {
    return Wish<Mode>{mode, {Basis::rule_of_thumb, std::move(text)}};
  };
  if (!workload.has_updates()) {
    return wish(Mode::copy_on_write,
                "Rows are only added, which costs the same in both modes, and more engines read "
                "this one.");
  }
  const std::string pace = formatted(
      "Updates and deletes are {} of the changes, with a commit every {}",
      format_share(workload.update_share.value), format_seconds(workload.latency_seconds.value));
  if (is_stream(workload) || (workload.update_share.value >= kManyUpdates &&
                              workload.latency_seconds.value < kDaySeconds)) {
    return wish(Mode::merge_on_read, pace + ": too often to rewrite each file that they touch.");
  }
  return wish(Mode::copy_on_write,
              pace + ": seldom enough to rewrite files, which leaves readers nothing to merge.");
}

// The best first. Every format is among them, unless the user has named one.
std::vector<Wish<std::string>> wishes_for_format(const Workload& workload, const Request& request) {
  if (!request.format.empty()) return {{request.format, {Basis::given, "--using asks for it."}}};
  std::vector<Wish<std::string>> wishes;
  const auto add = [&](std::string format, const char* text) {
    wishes.push_back({std::move(format), {Basis::rule_of_thumb, text}});
  };
  if (!workload.current_format.empty()) {
    add(workload.current_format, "The table has this format, and a move seldom repays its cost.");
  }
  if (workload.is_used_by("databricks")) add("delta", "It is Databricks's own format.");
  if (!workload.key.value.empty() && workload.update_share.value >= kMostlyUpdates &&
      is_stream(workload) && (workload.is_written_by("spark") || workload.is_written_by("flink"))) {
    add("hudi",
        "A stream of mostly updates from Spark or Flink gains from Hudi's index, which leads from "
        "a key to its file.");
  }
  add("iceberg", "Of the formats that fit, the most engines can write this one.");
  add("delta", "Of the formats that fit, the most engines can write this one.");
  add("hudi", "No other format fits.");
  return wishes;
}

[[noreturn]] void fail_to_fit(const std::vector<Option>& options, const Request& request) {
  std::string text;
  for (const Option& option : options) {
    if (!request.format.empty() && option.variant.format != request.format) continue;
    if (request.mode && option.variant.mode != *request.mode) continue;
    text += formatted("\n  {}:", name_of(option.variant));
    for (const Reason& obstacle : option.obstacles) text += " " + obstacle.text;
  }
  fail(ErrorKind::unsupported, "no table fits this workload:{}", text);
}

Recommendation choose(const Workload& workload, const std::vector<Option>& options,
                      const Request& request) {
  const Wish<Mode> wished = wish_for_mode(workload, request);
  std::vector<Wish<Mode>> modes{wished};
  if (!request.mode) {
    modes.push_back(
        {wished.value == Mode::copy_on_write ? Mode::merge_on_read : Mode::copy_on_write,
         {Basis::documented,
          formatted("The workload suits {}, which is ruled out.", name_of(wished.value))}});
  }
  for (const Wish<Mode>& mode : modes) {
    for (const Wish<std::string>& format : wishes_for_format(workload, request)) {
      const auto found = std::ranges::find_if(options, [&](const Option& option) {
        return option.variant.format == format.value && option.variant.mode == mode.value &&
               option.obstacles.empty();
      });
      if (found == options.end()) continue;
      return {.option = static_cast<size_t>(found - options.begin()),
              .format = {format.value, {format.reason}},
              .mode = {std::string(name_of(mode.value)), {mode.reason}}};
    }
  }
  fail_to_fit(options, request);
}

void explain_engines(const Workload& workload, const Variant& variant, Recommendation& result) {
  Reasons& reasons = result.format.reasons;
  if (!workload.readers.empty() || !workload.writers.empty()) {
    reasons.push_back({Basis::documented, "Each engine that was named can do its part."});
  }
  if (variant.is_iceberg_3) {
    reasons.push_back({Basis::rule_of_thumb,
                       variant.mode == Mode::merge_on_read
                           ? "Version 3, whose deletion vectors are cheaper than delete files."
                           : "Version 3, which alone holds the columns as they are."});
  } else if (variant.format == "iceberg") {
    reasons.push_back({Basis::rule_of_thumb, "Version 2, which more engines read than version 3."});
  }

  const std::string& catalog = workload.catalog.value;
  if (workload.is_used_by("athena") && catalog != "glue") {
    result.notes.emplace_back("Athena finds tables only in Glue.");
  }
  if (workload.is_written_by("duckdb") && variant.format == "iceberg" && catalog != "rest") {
    result.notes.emplace_back(
        "DuckDB writes Iceberg only through a REST catalog, such as `limno serve`.");
  }
  if (workload.is_used_by("trino") && variant.format == "hudi" && catalog != "hive") {
    result.notes.emplace_back("Trino finds Hudi tables in a Hive Metastore.");
  }
  if (workload.is_used_by("databricks") && variant.format == "iceberg") {
    result.notes.emplace_back("Databricks reads no Iceberg column of type UUID, FIXED or TIME.");
  }
  if (workload.is_written_by("flink") && workload.has_updates() && workload.key.value.empty()) {
    result.notes.emplace_back("Flink's upserts need a key: give it with --key.");
  }
}

std::string shell_word(const std::string& text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:@-";
  if (text.find_first_not_of(kPlain) == std::string::npos) return text;
  return "'" + join(split(text, '\''), "'\\''") + "'";
}

std::vector<Decision> plan_upkeep(const Workload& workload, const Option& option,
                                  const TableAddress& table) {
  const std::string maintain =
      "limno maintain " + shell_word(table.is_path() ? table.path : sql_name(table));
  const char* work = option.variant.mode == Mode::merge_on_read
                         ? "folds deletes into the files, joins small ones and frees storage"
                         : "joins small files and frees storage";
  std::vector<Decision> steps;
  if (is_stream(workload)) {
    steps.push_back(
        {maintain + " --watch",
         {{Basis::rule_of_thumb,
           formatted("Keep it running, or give `limno ingest` --maintain: it {}.", work)}}});
  } else {
    steps.push_back({maintain, {{Basis::rule_of_thumb, formatted("Run it daily: it {}.", work)}}});
  }
  if (option.variant.format == "iceberg" && workload.has_updates() &&
      workload.is_written_by("flink") && workload.is_used_by("pyiceberg")) {
    steps.back().reasons.push_back({Basis::documented,
                                    "PyIceberg cannot read the equality deletes of Flink's upserts "
                                    "until this converts them."});
  }
  if (!option.design.zorder.empty()) {
    std::vector<ColumnPath> columns;
    for (const std::string& name : option.design.zorder) columns.push_back({name});
    const std::string statement =
        formatted("OPTIMIZE {} ZORDER BY ({})", sql_name(table), sql::spell_clustering(columns));
    steps.push_back({"limno sql -c " + shell_word(statement),
                     {{Basis::rule_of_thumb, "Run it daily: no write keeps this order."}}});
  }
  return steps;
}

Recommendation recommend(const Workload& workload, const std::vector<Option>& options,
                         const Request& request) {
  Recommendation result = choose(workload, options, request);
  const Option& option = options[result.option];
  const std::string& format = option.variant.format;
  TableAddress table = workload.target;
  if (table.is_path()) table.format = format;

  result.notes = workload.notes;
  result.notes.insert(result.notes.end(), option.design.notes.begin(), option.design.notes.end());
  explain_engines(workload, option.variant, result);
  result.upkeep = plan_upkeep(workload, option, table);
  result.create_table = create_statement(table, format, option.design.definition);
  if (!workload.current_format.empty()) {
    result.copy_rows = formatted("INSERT INTO {} BY NAME SELECT * FROM {}", sql_name(table),
                                 sql_name(workload.source->table));
    if (format != workload.current_format) {
      result.notes.emplace_back(
          "`limno convert` changes the format without copying rows, and keeps their layout.");
    } else if (option.variant.mode == workload.current_mode) {
      result.notes.emplace_back(
          "The table has this format and mode already. It needs no copy for the upkeep.");
    }
    const std::string& partitioning = workload.current_partitioning;
    if (!partitioning.empty() &&
        partitioning != sql::spell_partitioning(option.design.definition.partitioning)) {
      result.notes.push_back(formatted(
          "The partitioning by {} is left out: limno recommends partitions only by time, and only "
          "for a large table.",
          partitioning));
    }
  }
  return result;
}

}  // namespace

Advice make_advice(sql::Session& session, const Request& request) {
  Scratch scratch(session);
  Advice advice{.workload = find_workload(scratch, request)};
  for (const char* format : kFormats) {
    for (const Mode mode : {Mode::copy_on_write, Mode::merge_on_read}) {
      advice.options.push_back(weigh(scratch, advice.workload, format, mode));
    }
  }
  advice.recommendation = recommend(advice.workload, advice.options, request);
  if (request.measures) {
    advice.measurement = measure(scratch, advice.workload, advice.options, request.sample_rows);
  }
  return advice;
}

}  // namespace limno::advise
