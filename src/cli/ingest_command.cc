#include <algorithm>
#include <charconv>

#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/ingest_progress.h"
#include "cli/ingest_upkeep.h"
#include "cli/input_flags.h"
#include "cli/signals.h"
#include "ingest/input/file_source.h"
#include "ingest/kafka_source.h"
#include "sql/session.h"

namespace limno::cli {
namespace {

constexpr const char* kIngestExamples = R"(Examples:
  limno ingest shop.events logs/*.jsonl.gz
  limno ingest shop.orders changes.csv --key id --op-column op --order-by changed
  limno ingest shop.orders kafka://localhost:9092/db.public.orders --using delta
  limno ingest shop.orders kafka://broker:9093/orders --kafka-config client.properties

A rerun carries on where the table had got to. SIGINT and SIGTERM finish the batch.)";

struct IngestArguments {
  std::string table;
  std::vector<std::string> sources;
  ingest::TableOptions target;
  ingest::InputOptions input;
  ingest::Pace pace;
  std::string kafka_config;
  std::vector<std::string> kafka_settings;
  bool until_end = false;
  bool maintains = false;
};

std::vector<std::string> parse_names(const char* flag, const std::string& list) {
  std::vector<std::string> names;
  for (const std::string& name : split(list, ',')) {
    if (trim(name).empty()) throw CLI::ValidationError(flag, "a name is empty");
    names.emplace_back(trim(name));
  }
  return names;
}

std::chrono::milliseconds parse_interval(const std::string& text) {
  constexpr double kLongestMillis = 1e12;
  static const std::map<std::string, double, std::less<>> millis{
      {"ms", 1}, {"", 1e3}, {"s", 1e3}, {"m", 6e4}, {"min", 6e4}, {"h", 3.6e6}};
  double number = 0;
  const char* end = text.data() + text.size();
  const auto unit = millis.find(trim({std::from_chars(text.data(), end, number).ptr, end}));
  const double result = unit == millis.end() ? 0 : number * unit->second;
  if (result >= 1 && result <= kLongestMillis) {
    return std::chrono::milliseconds(static_cast<int64_t>(result));
  }
  throw CLI::ValidationError("--batch-interval",
                             formatted("\"{}\" is not a time such as 500ms, 10s or 5m", text));
}

// The setting itself is never shown, as it may be a password.
void add_setting(std::string_view line, std::string_view place, Properties& settings) {
  const size_t equals = line.find('=');
  if (equals == std::string_view::npos) fail(ErrorKind::invalid, "{} is not KEY=VALUE", place);
  settings[std::string(trim(line.substr(0, equals)))] = trim(line.substr(equals + 1));
}

ingest::KafkaOptions kafka_options(const IngestArguments& arguments) {
  ingest::KafkaOptions kafka{.stops_at_end = arguments.until_end};
  if (!arguments.kafka_config.empty()) {
    int64_t number = 0;
    for (const std::string& line : split(read_input(arguments.kafka_config), '\n')) {
      ++number;
      if (trim(line).empty() || trim(line).starts_with('#')) continue;
      add_setting(line, formatted("{} line {}", arguments.kafka_config, number), kafka.settings);
    }
  }
  for (const std::string& setting : arguments.kafka_settings) {
    add_setting(setting, "a --kafka-option", kafka.settings);
  }
  return kafka;
}

bool reads_kafka(const IngestArguments& arguments) {
  const bool is_kafka = std::ranges::any_of(arguments.sources, [](const std::string& name) {
    return name.starts_with(ingest::kKafkaScheme);
  });
  if (is_kafka && arguments.sources.size() > 1) {
    throw CLI::ValidationError("SOURCE", "a Kafka topic must be the only one");
  }
  if (!is_kafka && (!arguments.kafka_config.empty() || !arguments.kafka_settings.empty())) {
    throw CLI::ValidationError("SOURCE", "there are Kafka options, but no kafka:// topic");
  }
  return is_kafka;
}

void run_ingest(const Options& options, IngestArguments arguments) {
  const bool is_kafka = reads_kafka(arguments);
  sql::Session session(options);
  sql::Backend& backend = session.backend();
  IngestProgress progress;
  arguments.target.address = session.address_of(arguments.table);
  arguments.target.notify =
      arguments.input.notify = [&](const std::string& text) { progress.say(text); };
  arguments.target.reads_again = arguments.input.force;
  const std::string name = arguments.target.address.to_string();
  ingest::TargetTable table(backend.runtime(), backend.engine(), backend.catalogs(),
                            arguments.target);
  const auto source = is_kafka
                          ? ingest::open_kafka(arguments.sources.front(), kafka_options(arguments),
                                               arguments.input, table.applied())
                          : ingest::open_files(backend.runtime(), backend.catalogs().store(),
                                               arguments.sources, arguments.input, table.applied());
  IngestUpkeep upkeep(backend, table, progress);
  ingest::Hooks hooks{.should_stop = [] { return stop_signal() != 0; },
                      .report = [&](const ingest::Status& now) { progress.update(now); }};
  if (arguments.maintains) hooks.after_commit = [&] { upkeep.after_commit(); };
  try {
    ingest::run(backend.runtime(), *source, table, arguments.pace, hooks);
  } catch (const Error&) {
    if (progress.has_committed()) progress.sum_up(name);
    throw;
  }
  progress.sum_up(name);
  // A signal is how a stream that has no end is meant to be stopped.
  const bool is_endless = is_kafka ? !arguments.until_end : arguments.sources.back() == "-";
  if (!is_endless && stop_signal() != 0) {
    fail(ErrorKind::cancelled, "stopped; {}",
         arguments.input.force
             ? "a rerun without --force finishes what was begun, and any later file still needs it"
             : "the same command carries on from here");
  }
}

}  // namespace

void add_ingest_command(CLI::App& app, const Options& options) {
  const auto arguments = std::make_shared<IngestArguments>();
  CLI::App* command =
      app.add_subcommand("ingest", "Apply files or a change stream to a table, exactly once");
  command->footer(kIngestExamples);
  command
      ->add_option("TABLE", arguments->table, "A name, a path or a URL; created if it is missing")
      ->type_name("")
      ->check(not_empty())
      ->required();
  command
      ->add_option("SOURCE", arguments->sources,
                   "Files, directories or globs, local or in a bucket; - for stdin, or "
                   "kafka://HOST:PORT/TOPIC")
      ->type_name("")
      ->check(not_empty())
      ->required();

  const auto add = [&](const char* name, const char* value, const char* description,
                       const std::function<void(const std::string&)>& take) {
    return command->add_option_function<std::string>(name, take, description)
        ->type_name(value)
        ->check(not_empty());
  };
  ingest::TableOptions& target = arguments->target;
  ingest::Pace& pace = arguments->pace;
  add("--key", "A,B", "Upsert by these columns (default: the table's key; else append)",
      [&target](const std::string& list) { target.key.columns = parse_names("--key", list); });
  add("--order-by", "COLUMN", "Of two versions of a key, the greater here wins",
      [&target](const std::string& list) {
        target.key.order_by = parse_names("--order-by", list);
      });
  add("--using", "FORMAT", "For a missing table: iceberg (default), delta or hudi",
      [&target](const std::string& name) {
        if (!is_format_name(name)) {
          throw CLI::ValidationError("--using", name + " is not iceberg, delta or hudi");
        }
        target.format = to_lower(name);
      });
  add("--deletes", "KIND", "position (default), or equality: Iceberg's, which read nothing",
      [&target](const std::string& kind) {
        if (kind != "position" && kind != "equality") {
          throw CLI::ValidationError("--deletes", kind + " is not position or equality");
        }
        target.deletes = kind == "equality" ? ingest::Deletes::equality : ingest::Deletes::position;
      });
  command->add_flag_callback(
      "--no-evolve", [&target] { target.may_evolve = false; },
      "Refuse new columns and wider types");
  add("--batch-rows", "N", "Commit after this many records (default: 1000000)",
      [&pace](const std::string& text) {
        pace.batch_rows = parse_integer(text).value_or(0);
        if (pace.batch_rows < 1) {
          throw CLI::ValidationError("--batch-rows",
                                     formatted("\"{}\" is not a number above 0", text));
        }
      });
  add("--batch-interval", "TIME", "Or this long after a batch's first record (default: 10s)",
      [&pace](const std::string& text) { pace.batch_interval = parse_interval(text); });
  command->add_flag("--maintain", arguments->maintains, "Compact and expire between batches");
  add_input_flags(*command, arguments->input);

  constexpr const char* kKafkaFlags = "KAFKA";
  command->add_flag("--until-end", arguments->until_end, "Stop at the topic's current end")
      ->group(kKafkaFlags);
  command
      ->add_option("--kafka-option", arguments->kafka_settings,
                   "A librdkafka setting, such as security.protocol=SASL_SSL")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false)
      ->group(kKafkaFlags);
  command->add_option("--kafka-config", arguments->kafka_config, "A file of such settings")
      ->type_name("FILE")
      ->check(not_empty())
      ->group(kKafkaFlags);

  command->callback([arguments, &options] { run_ingest(options, *arguments); });
}

}  // namespace limno::cli
