#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/runner.h"
#include "cli/shell.h"

namespace limno::cli {
namespace {

constexpr const char* kSqlExamples = R"x(Examples:
  limno sql
  limno sql -c "CREATE TABLE shop.sales (id BIGINT, total DECIMAL(10, 2))"
  limno sql -c "SELECT * FROM shop.sales VERSION AS OF 3" --format csv
  limno sql -f nightly.sql --timer
  echo "SHOW TABLES IN shop" | limno sql --format json)x";

struct SqlArguments {
  // The values of -c and -f, in the order given.
  struct Source {
    std::string value;
    bool is_file = false;
  };
  std::vector<Source> sources;
  std::string format = "table";
  bool timer = false;
};

struct NamedScript {
  std::string text;
  std::string name;  // for messages; empty for -c
};

NamedScript read_script(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  NamedScript script{read_input(path), path == "-" ? "stdin" : path};
  if (script.text.starts_with(kByteOrderMark)) script.text.erase(0, kByteOrderMark.size());
  if (!is_valid_utf8(script.text) || script.text.find('\0') != std::string::npos) {
    fail(ErrorKind::invalid, "{} is not UTF-8 text; nothing was run", script.name);
  }
  return script;
}

void run_sql(const SqlArguments& arguments, const Options& options) {
  // All are read first, so that a mistyped name is found before anything is committed.
  std::vector<NamedScript> scripts;
  for (const auto& [value, is_file] : arguments.sources) {
    scripts.push_back(is_file ? read_script(value) : NamedScript{value, ""});
  }
  const bool is_shell = scripts.empty() && isatty(STDIN_FILENO) == 1;
  if (scripts.empty() && !is_shell) scripts.push_back(read_script("-"));

  Runner runner(options,
                {.format = formats_by_name().at(arguments.format), .timer = arguments.timer});
  if (is_shell) run_shell(runner);
  for (const NamedScript& script : scripts) runner.run_script(script.text, script.name);
}

}  // namespace

void add_sql_command(CLI::App& app, const Options& options) {
  const auto arguments = std::make_shared<SqlArguments>();
  CLI::App* command = app.add_subcommand("sql", "Run SQL from flags or stdin, or start a shell");
  command->footer(kSqlExamples);

  const auto add_source = [&](const char* name, const char* description, bool is_file) {
    const auto take = [arguments, is_file](const std::string& value) {
      arguments->sources.push_back({value, is_file});
    };
    return command->add_option_function<std::string>(name, take, description)->trigger_on_parse();
  };
  add_source("-c", "Statements to run; may be repeated", /*is_file=*/false)->type_name("SQL");
  add_source("-f", "A file of statements, or - for stdin; may be repeated", /*is_file=*/true)
      ->type_name("FILE")
      ->check(not_empty());
  command->add_option("--format", arguments->format, "table (default), csv, json or markdown")
      ->check(CLI::IsMember(formats_by_name()))
      ->option_text("FORMAT");
  command->add_flag("--timer", arguments->timer, "Print each statement's time on stderr");
  command->callback([arguments, &options] { run_sql(*arguments, options); });
}

}  // namespace limno::cli
