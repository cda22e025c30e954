#include <algorithm>
#include <chrono>
#include <map>

#include "advise/sample.h"
#include "base/text.h"

namespace limno::advise {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

constexpr size_t kScans = 3;
constexpr int64_t kLookups = 5;

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Counts what is written below a directory, though later commits may remove it.
class WrittenBytes {
 public:
  explicit WrittenBytes(fs::path directory) : directory_(std::move(directory)) {}

  int64_t since_last_time() {
    int64_t bytes = 0;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(directory_)) {
      if (!entry.is_regular_file()) continue;
      const auto size = static_cast<int64_t>(entry.file_size());
      bytes += std::max<int64_t>(size - std::exchange(sizes_[entry.path()], size), 0);
    }
    return bytes;
  }

 private:
  fs::path directory_;
  std::map<fs::path, int64_t> sizes_;
};

// A filter, and a digest of the rows that should pass it.
struct Question {
  std::string condition;
  std::string answer;
};

// The filters of lookups, or else the key, or else the first column that has an order.
Names lookup_columns(const Workload& workload) {
  const Names& filters = workload.filters.value;
  if (workload.queries.value == Queries::lookup && !filters.empty()) return filters;
  if (!workload.key.value.empty()) return workload.key.value;
  if (!filters.empty()) return filters;
  for (const Field& field : workload.schema.fields) {
    if (!field.type.is_nested()) return {field.name};
  }
  return {};
}

class Replay {
 public:
  Replay(Scratch& scratch, const Sample& sample) : scratch_(scratch), sample_(sample) {
    scans_.assign(kScans, {"true", digest(kExpectedTable, "true")});
    for (const std::string& condition : lookup_conditions()) {
      lookups_.push_back({condition, digest(kExpectedTable, condition)});
    }
  }

  Figures run(const Variant& variant) {
    const Trial trial = try_designs(scratch_, sample_.workload, variant);
    if (!trial.refusal.empty()) return {.refusal = trial.refusal};
    Figures figures;
    try {
      write(trial.table, figures);
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
      return {.refusal = refusal_text(error, trial.table)};
    }
    figures.scan_seconds = ask(trial.table, variant, scans_);
    if (!lookups_.empty()) figures.lookup_seconds = ask(trial.table, variant, lookups_);
    fs::remove_all(trial.table.path);
    return figures;
  }

  // So that the first option does not pay for what the process does only once.
  void warm_up(const Variant& variant) {
    const Trial trial = try_designs(scratch_, sample_.workload, variant);
    if (!trial.refusal.empty()) return;
    scratch_.run(append(sql_name(trial.table), "0") + " LIMIT 1000");
    digest(sql_name(trial.table), "true");
  }

 private:
  // It reads every column.
  std::string digest(std::string_view table, const std::string& condition) {
    return scratch_.text(
        formatted("SELECT count(*) || ' rows with the checksum ' || coalesce(sum(hash({})), 0) "
                  "FROM {} WHERE {}",
                  sample_.columns, table, condition));
  }

  // With literals, as a user's lookups have.
  Names lookup_conditions() {
    Names terms;
    for (const std::string& name : lookup_columns(sample_.workload)) {
      terms.push_back(
          formatted("'{0} = ''' || replace(CAST({0} AS VARCHAR), '''', '''''') || ''''", name));
    }
    if (terms.empty()) return {};
    return scratch_.texts(
        formatted("SELECT list(filter_text) FROM (SELECT {} AS filter_text FROM {} WHERE NOT "
                  "contains(filter_text, chr(0)) ORDER BY hash(filter_text) LIMIT {})",
                  join(terms, " || ' AND ' || "), kExpectedTable, kLookups));
  }

  std::string append(const std::string& table, const std::string& step) const {
    return formatted("INSERT INTO {} SELECT {} FROM {} WHERE step = {}", table, sample_.columns,
                     kStepsTable, step);
  }

  std::string merge(const std::string& table, const std::string& step) const {
    Names values;
    Names assignments;
    for (const Field& field : sample_.workload.schema.fields) {
      values.push_back("s." + field.name);
      assignments.push_back(formatted("{0} = s.{0}", field.name));
    }
    return formatted(
        "MERGE INTO {} AS t USING (SELECT * FROM {} WHERE step = {}) AS s ON {}"
        " WHEN MATCHED AND s.gone THEN DELETE WHEN MATCHED THEN UPDATE SET {}"
        " WHEN NOT MATCHED AND NOT s.gone THEN INSERT ({}) VALUES ({})",
        table, kStepsTable, step, same_key(sample_.workload, "t", "s"), join(assignments, ", "),
        sample_.columns, join(values, ", "));
  }

  void write(const TableAddress& address, Figures& figures) {
    const std::string table = sql_name(address);
    WrittenBytes written(address.path);
    figures.load_seconds = seconds_of([&] { scratch_.run(append(table, "0")); });
    figures.load_bytes = written.since_last_time();
    for (const std::string& step : sample_.steps) {
      const std::string statement = sample_.only_appends ? append(table, step) : merge(table, step);
      figures.write_seconds += seconds_of([&] { scratch_.run(statement); });
      figures.write_bytes += written.since_last_time();
    }
  }

  // Returns the median time.
  double ask(const TableAddress& table, const Variant& variant,
             const std::vector<Question>& questions) {
    std::vector<double> times;
    for (const Question& question : questions) {
      std::string answer;
      times.push_back(seconds_of([&] { answer = digest(sql_name(table), question.condition); }));
      if (answer != question.answer) {
        fail(ErrorKind::internal,
             "the answers differ, so no figure is given: where {}, {} has {} and should have {}",
             question.condition, name_of(variant), answer, question.answer);
      }
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

  Scratch& scratch_;
  const Sample& sample_;
  std::vector<Question> scans_;
  std::vector<Question> lookups_;
};

}  // namespace

Measurement measure(Scratch& scratch, const Workload& workload, const std::vector<Option>& options,
                    int64_t sample_rows) {
  const Sample sample = take_sample(scratch, workload, sample_rows);
  Measurement measurement{.sample = sample.summary, .lookup_columns = lookup_columns(workload)};
  Replay replay(scratch, sample);
  replay.warm_up(options.front().variant);
  for (const Option& option : options) measurement.figures.push_back(replay.run(option.variant));
  return measurement;
}

}  // namespace limno::advise
