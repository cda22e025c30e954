#include <unistd.h>

#include <cstdlib>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/monitor.h"
#include "maintain/report.h"
#include "sql/dialect/spelling.h"
#include "sql/session.h"
#include "storage/path.h"

namespace limno::cli {
namespace {

constexpr const char* kInspectExamples = R"(Examples:
  limno inspect shop.sales
  limno inspect /data/events --json
  limno inspect shop.sales --html sales.html)";

struct InspectArguments {
  std::string table;
  bool as_json = false;
  std::string page;
};

// As a procedure takes it.
std::string argument_for(const TableAddress& address) {
  if (address.is_path()) return address.path;
  std::vector<std::string> parts{address.catalog};
  parts.insert(parts.end(), address.name.space.begin(), address.name.space.end());
  parts.push_back(address.name.name);
  return sql::spell_name(parts);
}

void inspect(const Options& options, const InspectArguments& arguments) {
  sql::Session session(options);
  sql::Backend& backend = session.backend();
  Monitor monitor(backend);
  const TableAddress address = session.address_of(arguments.table);
  TableReport report = make_report(backend.runtime(), *backend.catalogs().open_table(address),
                                   argument_for(address));
  for (const PartitionTerm& term : report.definition.partitioning) {
    report.partitioning.push_back(sql::spell_partitioning({&term, 1}));
  }
  for (const SortTerm& term : report.definition.sort_order) {
    report.sort_order.push_back(sql::spell_sort_order({&term, 1}));
  }

  if (!arguments.page.empty()) {
    backend.catalogs().store()->replace(absolute_location(arguments.page), report_as_html(report));
  }
  if (arguments.as_json) {
    monitor.print(report_as_json(report));
  } else if (arguments.page.empty()) {
    const bool styled = terminal_width(STDOUT_FILENO) && std::getenv("NO_COLOR") == nullptr;
    monitor.print(report_as_text(report, styled));
  }
}

}  // namespace

void add_inspect_command(CLI::App& app, const Options& options) {
  const auto arguments = std::make_shared<InspectArguments>();
  CLI::App* command = app.add_subcommand("inspect", "Show a table's layout, history and health");
  command->footer(kInspectExamples);
  command->add_option("TABLE", arguments->table, "A name, or a path")
      ->type_name("")
      ->check(not_empty())
      ->required();
  command->add_flag("--json", arguments->as_json, "Print the figures as JSON");
  command->add_option("--html", arguments->page, "Write a page with charts to this local file")
      ->type_name("FILE")
      ->check(not_empty())
      ->check([](const std::string& path) {
        return path.find("://") == std::string::npos ? "" : path + " is not a local path";
      });
  command->callback([arguments, &options] { inspect(options, *arguments); });
}

}  // namespace limno::cli
