#include "cli/program.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/advise_command.h"
#include "cli/allocator.h"
#include "cli/commands.h"
#include "cli/completions_command.h"
#include "cli/console.h"
#include "cli/convert_command.h"
#include "cli/signals.h"

namespace limno::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

constexpr const char* kExamples = R"(Examples:
  limno sql
  limno sql -c "CREATE TABLE shop.sales AS SELECT * FROM 'sales.csv'"
  limno scan shop.sales --where "total > 100" -o large.parquet
  limno ingest shop.sales changes.csv --key id

`limno COMMAND --help` describes a command. LIMNO_CACHE_DIR moves the cache.
Exit status: 0, 1 for a failure, 2 for a wrong call.)";

// Shows the global flags in the help of each command too, and leaves examples as they are written.
class HelpFormatter final : public CLI::Formatter {
 public:
  HelpFormatter() { enable_footer_formatting(false); }

  std::string make_footer(const CLI::App* app) const override {
    std::string text;
    if (const CLI::App* program = app->get_parent()) {
      text = make_group(kGlobalFlags, /*is_positional=*/false,
                        program->get_options([](const CLI::Option* option) {
                          return option->get_group() == kGlobalFlags;
                        }));
    }
    return text + '\n' + app->get_footer() + '\n';
  }

  static constexpr const char* kGlobalFlags = "GLOBAL OPTIONS";
};

int64_t parse_memory_limit(const std::string& text) {
  try {
    if (const int64_t bytes = parse_size(text); bytes > 0) return bytes;
  } catch (const Error& error) {
    throw CLI::ValidationError("--memory-limit", error.what());
  }
  throw CLI::ValidationError("--memory-limit", "must be more than 0");
}

int64_t parse_threads(const std::string& text) {
  constexpr int64_t kMaxThreads = 4096;
  const int64_t count = parse_integer(text).value_or(0);
  if (count < 1 || count > kMaxThreads) {
    throw CLI::ValidationError("--threads",
                               formatted("\"{}\" is not a number from 1 to {}", text, kMaxThreads));
  }
  return count;
}

void add_global_flags(CLI::App& app, Options& options) {
  const auto add = [&](const char* name, const char* value, const char* description,
                       const std::function<void(const std::string&)>& take) {
    app.add_option_function<std::string>(name, take, description)
        ->type_name(value)
        ->check(not_empty())
        ->take_last()
        ->group(HelpFormatter::kGlobalFlags);
  };
  add("--warehouse", "DIR", "Where the local catalog is (default: ./warehouse)",
      [&](const std::string& text) { options.warehouse = text; });
  add("--config", "FILE", "Other catalogs, and storage settings (default: limno.toml)",
      [&](const std::string& text) { options.config = text; });
  add("--memory-limit", "SIZE", "Such as 4GB (default: 80% of the machine's)",
      [&](const std::string& text) {
        options.memory_limit = parse_memory_limit(text);
        fit_allocators_to(*options.memory_limit);
      });
  add("--threads", "N", "How many to work on (default: one a core)",
      [&](const std::string& text) { options.threads = parse_threads(text); });
  app.add_flag_callback(
         "--no-cache", [&] { options.use_cache = false; }, "Neither read nor write the cache")
      ->group(HelpFormatter::kGlobalFlags);
}

std::string wrong_call_text(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> extra = app.remaining(/*recurse=*/true);
  if (dynamic_cast<const CLI::ExtrasError*>(&error) == nullptr || extra.empty())
    return error.what();
  const std::string& first = extra.front();
  if (first.starts_with('-')) return formatted("there is no flag {}", first);
  if (app.get_subcommands().empty()) return formatted("there is no command {}", first);
  return formatted(
      "the argument {} was not expected{}", first,
      app.got_subcommand("sql") ? "; give statements after -c, or a file of them after -f" : "");
}

// CLI11 would take the next argument as the value, even `--dry-run` or a file to read.
void refuse_empty_values(std::span<char*> arguments) {
  for (const std::string_view argument : arguments) {
    if (argument == "--") return;
    if (argument.starts_with("--") && argument.find_first_of("= \n") == argument.size() - 1 &&
        argument.ends_with('=')) {
      throw CLI::ValidationError(std::string(argument.substr(0, argument.size() - 1)),
                                 "must not be empty");
    }
  }
}

int dispatch(int argc, char** argv) {
  Options options;
  CLI::App app("Queries and changes Apache Iceberg, Delta Lake and Apache Hudi tables.", "limno");
  app.formatter(std::make_shared<HelpFormatter>());
  app.footer(kExamples);
  app.set_version_flag("--version", "limno " LIMNO_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1);
  app.fallthrough();
  add_global_flags(app, options);
  add_sql_command(app, options);
  add_scan_command(app, options);
  add_ingest_command(app, options);
  add_inspect_command(app, options);
  add_maintain_command(app, options);
  add_convert_command(app, options);
  add_advise_command(app, options);
  add_serve_commands(app, options);
  add_completions_command(app);
  if (answer_shell(app, {argv, argv + argc})) return 0;

  try {
    refuse_empty_values({argv, argv + argc});
    app.parse(argc, argv);
    if (!app.get_subcommands().empty()) return 0;
    write_stderr(app.help());
    return kWrongCall;
  } catch (const CLI::CallForVersion& version) {
    write_stdout(std::string(version.what()) + "\n");
    return 0;
  } catch (const CLI::Success&) {
    write_stdout(app.help());
    return 0;
  } catch (const CLI::ParseError& error) {
    const auto commands = app.get_subcommands();
    write_stderr(formatted("limno: {}\nSee `limno {}--help`.\n", wrong_call_text(app, error),
                           commands.empty() ? "" : commands.front()->get_name() + " "));
    return kWrongCall;
  }
}

}  // namespace

CLI::Validator not_empty() {
  return {[](const std::string& value) { return value.empty() ? "must not be empty" : ""; }, ""};
}

int run(int argc, char** argv) {
  reserve_standard_streams();
  catch_stop_signals();
  try {
    return dispatch(argc, argv);
  } catch (const std::exception& error) {
    if (stop_signal() != SIGPIPE) write_stderr(formatted("limno: {}\n", error.what()));
  }
  end_by_stop_signal();
  return kFailure;
}

}  // namespace limno::cli
