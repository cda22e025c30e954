#include "base/text.h"
#include "cli/commands.h"
#include "cli/export.h"

namespace limno::cli {
namespace {

constexpr const char* kScanExamples = R"(Examples:
  limno scan shop.sales
  limno scan shop.sales --columns id,total --where "day >= '2026-01-01'"
  limno scan shop.sales --as-of "2026-01-31 12:00:00" -o january.parquet
  limno scan shop.sales --changes-from 12 -o changes.parquet
  limno scan /data/events --columns _file,_pos,id -o events.jsonl)";

struct ScanArguments {
  std::string table;
  ScanOptions scan;
  std::string output = "-";
};

void choose_columns(const std::string& list, ScanOptions& scan) {
  for (const std::string& name : split(list, ',')) {
    if (trim(name).empty()) throw CLI::ValidationError("--columns", "a name is empty");
    scan.columns.emplace_back(trim(name));
  }
}

}  // namespace

void add_scan_command(CLI::App& app, const Options& options) {
  const auto arguments = std::make_shared<ScanArguments>();
  CLI::App* command = app.add_subcommand("scan", "Write out a table's rows");
  command->footer(kScanExamples);

  const auto add = [&](const char* name, const char* value, std::string& target,
                       const char* description) {
    return command->add_option(name, target, description)->type_name(value)->check(not_empty());
  };
  add("TABLE", "", arguments->table, "A name, a path or a URL")->required();
  command
      ->add_option_function<std::string>(
          "--columns",
          [arguments](const std::string& list) { choose_columns(list, arguments->scan); },
          "Only these columns; hidden ones may be named")
      ->type_name("A,B")
      ->check(not_empty());
  add("--where", "EXPR", arguments->scan.where, "Only rows for which this SQL is true");
  add("--as-of", "VERSION", arguments->scan.as_of, "A version number, a time, a branch or a tag");
  add("--changes-from", "VERSION", arguments->scan.changes_from,
      "The rows that changed from this version on (0: the first), up to --as-of");
  add("-o", "FILE", arguments->output, "A .parquet, .csv or .jsonl file (default: CSV on stdout)")
      ->check([](const std::string& path) { return objection_to_output(path); });

  command->callback([arguments, &options] {
    export_table(options, arguments->table, arguments->scan, arguments->output);
  });
}

}  // namespace limno::cli
