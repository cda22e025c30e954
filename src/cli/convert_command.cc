#include "cli/convert_command.h"

#include "cli/monitor.h"
#include "convert/convert.h"
#include "sql/session.h"

namespace limno::cli {
namespace {

constexpr const char* kConvertExamples = R"(Examples:
  limno convert shop.sales --to delta --dry-run
  limno convert /data/events --to iceberg
  limno convert /data/events --to iceberg --own)";

struct ConvertArguments {
  std::string table;
  convert::Request request;
};

void run_conversion(const Options& options, ConvertArguments& arguments) {
  sql::Session session(options);
  sql::Backend& backend = session.backend();
  Monitor monitor(backend);
  convert::Request& request = arguments.request;
  request.table = session.address_of(arguments.table);
  monitor.print(convert::describe(
      request, convert::convert(backend.runtime(), backend.engine(), backend.catalogs(), request)));
}

}  // namespace

void add_convert_command(CLI::App& app, const Options& options) {
  const auto arguments = std::make_shared<ConvertArguments>();
  convert::Request& request = arguments->request;
  CLI::App* command =
      app.add_subcommand("convert", "Show a table in another format, over the same files");
  command->footer(kConvertExamples);
  command->add_option("TABLE", arguments->table, "A name, a path, or a directory of Parquet files")
      ->type_name("")
      ->check(not_empty())
      ->required();
  command->add_option("--to", request.format, "The mirror's format")
      ->type_name("FORMAT")
      ->transform(CLI::IsMember({"iceberg", "delta", "hudi"}, CLI::ignore_case))
      ->required();
  command->add_flag("--own", request.takes_ownership,
                    "Make the mirror the owner: it takes the writes from now on");
  command->add_flag("--dry-run", request.dry_run,
                    "Change nothing, and say which files would be rewritten and why");
  command->callback([arguments, &options] { run_conversion(options, *arguments); });
}

}  // namespace limno::cli
