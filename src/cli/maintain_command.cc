#include <algorithm>
#include <map>
#include <thread>

#include "base/error_context.h"
#include "base/format.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/monitor.h"
#include "cli/signals.h"
#include "cli/spark_process.h"
#include "maintain/figures.h"
#include "maintain/policy.h"
#include "sql/dialect/parser.h"
#include "sql/dialect/spelling.h"
#include "sql/reflections/refresh.h"
#include "sql/reflections/statements.h"
#include "sql/session.h"
#include "sql/statements/lookup.h"

namespace limno::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr const char* kMaintainExamples = R"(Examples:
  limno maintain shop.sales --dry-run
  limno maintain shop /data/events
  limno maintain local --watch
  limno maintain s3://lake/events --spark yarn)";

// Even a table that has not changed has versions that grow old.
constexpr auto kRevisitTime = 1h;

struct MaintainArguments {
  std::vector<std::string> targets;
  bool dry_run = false;
  bool watch = false;
  std::string spark_master;
};

std::string sql_name(const TableAddress& address) {
  if (address.is_path()) return address.path;
  std::vector<std::string> parts{address.catalog};
  parts.insert(parts.end(), address.name.space.begin(), address.name.space.end());
  parts.push_back(address.name.name);
  return sql::spell_name(parts);
}

// Those at any depth. Nothing if `target` names no namespace or catalog.
std::optional<std::vector<TableAddress>> tables_in(sql::Backend& backend,
                                                   const std::string& target) {
  const std::optional<sql::Name> name = sql::parse_name(target);
  if (!name) return std::nullopt;
  const sql::NamespaceAddress parent = sql::scope_of(backend).namespace_address(*name);
  Catalog& catalog = backend.catalogs().catalog(parent.catalog);
  if (!parent.space.empty() && !catalog.has_namespace(parent.space)) return std::nullopt;
  std::vector<Namespace> spaces = sql::namespaces_below(catalog, parent.space);
  if (!parent.space.empty()) spaces.insert(spaces.begin(), parent.space);
  std::vector<TableAddress> tables;
  for (const Namespace& space : spaces) {
    for (const std::string& table : catalog.list_tables(space)) {
      tables.push_back({.catalog = parent.catalog, .name = {space, table}});
    }
  }
  return tables;
}

class Rounds {
 public:
  Rounds(const Options& options, const MaintainArguments& arguments)
      : session_(options),
        arguments_(arguments),
        driver_(session_, options, std::nullopt),
        spark_(arguments.spark_master) {}

  // Returns how many tables failed.
  int64_t run() {
    failures_ = 0;
    std::map<TableAddress, Watched> earlier = std::exchange(tables_, {});
    for (const std::string& target : arguments_.targets) {
      std::vector<TableAddress> addresses;
      attempt(target, [&] { addresses = find_tables(target); });
      for (const TableAddress& address : addresses) visit(address, earlier);
    }
    last_errors_ = std::exchange(errors_, {});
    return failures_;
  }

 private:
  struct Watched {
    std::optional<Maintainer> maintainer;
    std::optional<int64_t> version;
    Clock::time_point seen;
    std::vector<TableAddress> reflections;
  };

  void visit(const TableAddress& address, std::map<TableAddress, Watched>& earlier) {
    if (tables_.contains(address)) return;
    tables_.insert(earlier.extract(address));
    attempt(sql_name(address), [&] { look_after(address); });
    // Each refresh leaves a version of a reflection's table that must expire one day.
    for (const TableAddress& reflection : tables_[address].reflections) visit(reflection, earlier);
  }

  std::vector<TableAddress> find_tables(const std::string& target) {
    const auto inside = tables_in(session_.backend(), target);
    if (inside && session_.backend().catalogs().find_catalog(target) != nullptr) return *inside;
    const TableAddress address = session_.address_of(target);
    const bool is_table = !inside || session_.backend().catalogs().find_table(address);
    return is_table ? std::vector{address} : *inside;
  }

  // A failure is reported, once while it lasts, and stops nothing else.
  void attempt(const std::string& subject, const std::function<void()>& work) {
    try {
      check_not_stopped();
      work();
      monitor_.reset();
    } catch (const Error& error) {
      monitor_.reset();
      if (error.kind() == ErrorKind::cancelled) throw;
      ++failures_;
      const std::string_view cause = error.what();
      const std::string line = cause.find(subject) != std::string_view::npos
                                   ? formatted("limno: {}\n", cause)
                                   : formatted("limno: {}: {}\n", subject, cause);
      if (errors_.insert(line).second && !last_errors_.contains(line)) write_stderr(line);
    }
  }

  std::shared_ptr<TableFormat> open(const TableAddress& address) {
    if (arguments_.spark_master.empty()) return session_.backend().catalogs().open_table(address);
    return driver_.open_for_rewrites(address, std::bind_front(&SparkProcess::run, &spark_));
  }

  void look_after(const TableAddress& address) {
    sql::Backend& backend = session_.backend();
    const std::string name = sql_name(address);
    monitor_.emplace(backend);
    const auto table = open(address);
    Watched& watched = tables_[address];
    const bool is_new = !watched.maintainer;
    if (is_new) {
      const auto print = [this, name](const StepOutcome& outcome) { print_step(name, outcome); };
      watched.maintainer.emplace(backend.runtime(), backend.engine(),
                                 Maintainer::Options{name, arguments_.dry_run, print});
    } else if (watched.version == table->version({}) &&
               Clock::now() - watched.seen < kRevisitTime) {
      return;
    }
    watched.version = table->version({});
    watched.seen = Clock::now();
    bool is_idle = watched.maintainer->run(*table).empty();
    // Last, since compaction gives the table other files.
    const std::vector<std::string> reflections =
        sql::reflection_names(table->definition().properties);
    for (const std::string& reflection : reflections) {
      bool is_fresh = false;
      attempt(name, [&] { is_fresh = !refresh(address, reflection); });
      is_idle = is_idle && is_fresh;
      monitor_.emplace(backend);
    }
    watched.reflections.clear();
    if (!reflections.empty())
      watched.reflections = sql::reflection_tables(backend.catalogs(), address);
    if (is_idle && is_new) monitor_->print(name + ": nothing to do\n");
  }

  // Returns whether there was anything to do.
  bool refresh(const TableAddress& address, const std::string& name) {
    sql::Backend& backend = session_.backend();
    const auto source = backend.catalogs().open_table(address);
    const sql::Reflection reflection =
        sql::read_reflection(source->definition().properties, name, address);
    const std::string subject = "the reflection " + sql_name(reflection.table);
    const std::string result = concerning(subject, [&]() -> std::string {
      if (!arguments_.dry_run) return sql::refresh(backend, source, reflection, false);
      const auto state = sql::status_of(backend, *source, reflection).state;
      return state == sql::ReflectionStatus::State::fresh ? "" : "would refresh it";
    });
    if (result.empty()) return false;
    const std::string statement =
        formatted("REFRESH REFLECTION {} ON {}", sql::spell_address(reflection.table),
                  sql::spell_address(address, source->format_name()));
    print_step(sql_name(address), {{.reason = subject + " is behind", .sql = statement}, result});
    return true;
  }

  void print_step(const std::string& table, const StepOutcome& outcome) {
    std::string text = formatted("{}: {}\n  {}\n", table, outcome.step.reason, outcome.result);
    if (arguments_.dry_run) text += formatted("  {};\n", outcome.step.sql);
    monitor_->print(text);
    // One that has printed draws no more progress.
    monitor_.emplace(session_.backend());
  }

  sql::Session session_;
  const MaintainArguments& arguments_;
  jobs::Driver driver_;
  SparkProcess spark_;
  std::optional<Monitor> monitor_;
  std::map<TableAddress, Watched> tables_;
  std::set<std::string> errors_;
  std::set<std::string> last_errors_;
  int64_t failures_ = 0;
};

// Rests nine times as long as a round took, within bounds.
void watch(Rounds& rounds) {
  try {
    while (true) {
      const Clock::time_point start = Clock::now();
      rounds.run();
      const Clock::time_point now = Clock::now();
      const auto next = now + std::clamp<Clock::duration>(9 * (now - start), 1s, 5min);
      for (; Clock::now() < next; std::this_thread::sleep_for(50ms)) check_not_stopped();
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::cancelled || stop_signal() == SIGPIPE) throw;
  }
}

}  // namespace

void add_maintain_command(CLI::App& app, const Options& options) {
  const auto arguments = std::make_shared<MaintainArguments>();
  CLI::App* command = app.add_subcommand("maintain", "Do whatever upkeep tables need");
  command->footer(kMaintainExamples);
  command
      ->add_option("TABLE", arguments->targets, "Names, paths, or namespaces for all their tables")
      ->type_name("")
      ->check(not_empty())
      ->required();
  command->add_flag("--dry-run", arguments->dry_run, "Say what would be done, and change nothing");
  command->add_flag("--watch", arguments->watch, "Keep going until stopped");
  command->add_option("--spark", arguments->spark_master, "Rewrite files on this Spark cluster")
      ->type_name("MASTER")
      ->check(not_empty());

  command->callback([arguments, &options] {
    Rounds rounds(options, *arguments);
    if (arguments->watch) return watch(rounds);
    if (const int64_t failures = rounds.run(); failures > 0) {
      fail(ErrorKind::invalid, "{} could not be maintained", count_of(failures, "table"));
    }
  });
}

}  // namespace limno::cli
