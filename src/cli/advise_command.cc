#include "cli/advise_command.h"

#include <algorithm>
#include <charconv>

#include "advise/advice.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/monitor.h"

namespace limno::cli {
namespace {

using advise::Engine;
using advise::Mode;
using advise::Queries;
using advise::Request;
using Names = std::vector<std::string>;

constexpr const char* kAdviseExamples = R"(Examples:
  limno advise --writers flink --readers trino --updates 30% --latency 1m --key id
  limno advise shop.orders --readers athena --measure
  limno advise shop.new --data orders.csv --changes monday.csv --key id --measure

It changes no table. Trials go to a folder under $TMPDIR, which is then removed.)";

struct AdviseArguments {
  Request request;
  bool as_json = false;
};

// Each parser throws an Error, which becomes a wrong call of its flag.
Names parse_list(const std::string& list) {
  Names names;
  for (const std::string& name : split(list, ',')) {
    if (trim(name).empty()) fail(ErrorKind::invalid, "a name is empty");
    names.emplace_back(trim(name));
  }
  return names;
}

size_t parse_choice(const std::string& text, const Names& choices) {
  const auto found = std::ranges::find(choices, to_lower(text));
  if (found == choices.end()) {
    fail(ErrorKind::invalid, "\"{}\" is not one of {}", text, join(choices, ", "));
  }
  return found - choices.begin();
}

Names engine_names() {
  Names names;
  for (const Engine& engine : advise::engines()) names.emplace_back(engine.name);
  return names;
}

std::vector<const Engine*> parse_engines(const std::string& list) {
  std::vector<const Engine*> engines;
  for (const std::string& name : parse_list(list)) {
    const Engine* engine = &advise::engines()[parse_choice(name, engine_names())];
    if (std::ranges::count(engines, engine) == 0) engines.push_back(engine);
  }
  return engines;
}

// A number and one of the units, from 0 to `most`.
double parse_amount(const std::string& text, const std::map<std::string_view, double>& units,
                    double most, std::string_view expected) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [rest, failure] = std::from_chars(text.data(), end, number);
  const auto unit = units.find(trim({rest, end}));
  if (failure == std::errc() && unit != units.end() && number >= 0 &&
      number * unit->second <= most) {
    return number * unit->second;
  }
  fail(ErrorKind::invalid, "\"{}\" is not {}", text, expected);
}

void advise_on(Options options, AdviseArguments arguments) {
  Request& request = arguments.request;
  if (request.measures && request.data.empty() &&
      (request.table.empty() || !request.columns.empty())) {
    throw CLI::ValidationError("--measure", "it needs rows: a TABLE that exists, or --data");
  }
  request.config = options.config;
  request.notify = [](const std::string& text) { write_stderr(text + "\n"); };
  // Trial tables would fill the cache, and be timed with its help.
  options.use_cache = false;
  sql::Session session(options);
  Monitor monitor(session.backend());
  const advise::Advice advice = advise::make_advice(session, request);
  monitor.print(arguments.as_json ? advice_as_json(advice) : advice_as_text(advice));
}

CLI::Option* add_parsed(CLI::App& command, const char* name, const char* value,
                        const std::string& description,
                        const std::function<void(const std::string&)>& take) {
  const auto parse = [name, take](const std::string& text) {
    try {
      take(text);
    } catch (const Error& error) {
      throw CLI::ValidationError(name, error.what());
    }
  };
  return command.add_option_function<std::string>(name, parse, description)
      ->type_name(value)
      ->check(not_empty());
}

void add_workload_flags(CLI::App& command, Request& request) {
  const auto add = std::bind_front(add_parsed, std::ref(command));
  add("--readers", "A,B", "Engines that read it: " + join(engine_names(), ", "),
      [&](const std::string& list) { request.readers = parse_engines(list); });
  add("--writers", "A,B", "Engines that write it",
      [&](const std::string& list) { request.writers = parse_engines(list); });
  add("--updates", "SHARE", "Of the changes, those that update or delete: 20% or 0.2",
      [&](const std::string& text) {
        request.update_share =
            parse_amount(text, {{"", 1}, {"%", 0.01}}, 1, "a share such as 20% or 0.2");
      });
  add("--latency", "TIME", "Between commits, such as 10s, 5m or 1d", [&](const std::string& text) {
    request.latency_seconds = parse_amount(
        text, {{"ms", 1e-3}, {"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}},
        1e9, "a time such as 10s, 5m or 1d");
  });
  add("--queries", "{scan,range,lookup}", "What most queries are", [&](const std::string& text) {
    request.queries = static_cast<Queries>(parse_choice(text, {"scan", "range", "lookup"}));
  });
  add("--filter", "A,B", "Columns that queries filter on, the most used first",
      [&](const std::string& list) { request.filters = parse_list(list); });
  add("--key", "A,B", "Columns that tell rows apart",
      [&](const std::string& list) { request.key = parse_list(list); });
  add("--catalog", "{sql,rest,glue,hive,unity,path}", "What lists the table",
      [&](const std::string& text) {
        parse_choice(text, {"sql", "rest", "glue", "hive", "unity", "path"});
        request.catalog = to_lower(text);
      });
  add("--size", "SIZE", "What the table will grow to, such as 500GB",
      [&](const std::string& text) { request.bytes = parse_size(text); });
  add("--using", "{iceberg,delta,hudi}", "Take this format", [&](const std::string& text) {
    parse_choice(text, {"iceberg", "delta", "hudi"});
    request.format = to_lower(text);
  });
  add("--mode", "{copy-on-write,merge-on-read}", "Take this write mode",
      [&](const std::string& text) {
        request.mode = static_cast<Mode>(parse_choice(text, {"copy-on-write", "merge-on-read"}));
      });
}

}  // namespace

void add_advise_command(CLI::App& app, const Options& options) {
  const auto arguments = std::make_shared<AdviseArguments>();
  Request& request = arguments->request;
  CLI::App* command =
      app.add_subcommand("advise", "Recommend a format and a layout for a workload");
  command->footer(kAdviseExamples);
  command->add_option("TABLE", request.table, "A table to learn from, or the name for a new one")
      ->type_name("")
      ->check(not_empty());
  add_workload_flags(*command, request);

  const auto add_files = [&](const char* name, Names& files, const char* description) {
    return command->add_option(name, files, description)->type_name("FILE")->check(not_empty());
  };
  CLI::Option* data = add_files("--data", request.data, "Rows of the new table");
  CLI::Option* changes =
      add_files("--changes", request.changes, "Changes to those rows, a file for each commit")
          ->needs(data);
  command->add_option("--op-column", request.op_column, "In those, the column that marks deletes")
      ->type_name("COLUMN")
      ->check(not_empty())
      ->needs(changes);
  command->add_option("--columns", request.columns, "Of the new table, as in CREATE TABLE")
      ->type_name("LIST")
      ->check(not_empty())
      ->excludes(data);
  CLI::Option* measure =
      command->add_flag("--measure", request.measures, "Replay a sample on each format and mode");
  add_parsed(*command, "--sample-rows", "N", "About how many rows to replay (default: 1000000)",
             [&request](const std::string& text) {
               request.sample_rows = parse_integer(text).value_or(0);
               if (request.sample_rows < 1) {
                 fail(ErrorKind::invalid, "\"{}\" is not a number above 0", text);
               }
             })
      ->needs(measure);
  command->add_flag("--json", arguments->as_json, "Print the advice as JSON");
  command->callback([arguments, &options] { advise_on(options, *arguments); });
}

}  // namespace limno::cli
