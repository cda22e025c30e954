#include <algorithm>

#include "advise/advice.h"
#include "base/text.h"
#include "maintain/figures.h"
#include "maintain/report/grids.h"

namespace limno::advise {
namespace {

using Names = std::vector<std::string>;
using report::grouped;
using report::printable;

std::string or_none(const Names& names) {
  return names.empty() ? "none" : join(names, ", ");
}

Known<std::string> engines_text(const std::vector<const Engine*>& engines) {
  if (engines.empty()) return {"limno"};
  Names titles;
  for (const Engine* engine : engines) titles.emplace_back(engine->title);
  return {join(titles, ", "), Origin::given};
}

std::string_view origin_text(Origin origin) {
  constexpr std::array kTexts{"assumed",          "given",          "from the table",
                              "from its history", "from the files", "from its name"};
  return kTexts.at(static_cast<size_t>(origin));
}

class Page {
 public:
  explicit Page(const Advice& advice) : advice_(advice) {}

  std::string write() && {
    add_workload();
    add_recommendation();
    add_ruled_out();
    if (advice_.measurement) add_measurement(*advice_.measurement);
    const Recommendation& recommendation = advice_.recommendation;
    if (!recommendation.notes.empty()) heading("Notes");
    for (const std::string& note : recommendation.notes) paragraph(2, note);
    heading(recommendation.copy_rows.empty() ? "To run" : "To run, for a copy of the table");
    for (const std::string& statement : {recommendation.create_table, recommendation.copy_rows}) {
      if (statement.empty()) continue;
      for (const std::string& part : split(statement + ";", '\n')) line(part);
    }
    return std::move(out_);
  }

 private:
  void line(std::string_view text) { out_ += printable(text) + '\n'; }

  void heading(std::string_view title) {
    if (!out_.empty()) out_ += '\n';
    line(title);
  }

  void paragraph(size_t indent, const std::string& text) {
    constexpr size_t kWidth = 100;
    std::string row;
    for (const std::string& word : split(text, ' ')) {
      if (!row.empty() && indent + row.size() + 1 + word.size() > kWidth) {
        line(std::string(indent, ' ') + std::exchange(row, ""));
      }
      row += row.empty() ? word : " " + word;
    }
    line(std::string(indent, ' ') + row);
  }

  void add_reasons(size_t indent, const std::vector<Reason>& reasons) {
    for (const Reason& reason : reasons) {
      paragraph(indent, formatted("[{}] {}", name_of(reason.basis), reason.text));
    }
  }

  void add_workload() {
    const Workload& workload = advice_.workload;
    const auto add = [&](const char* label, std::string_view value, Origin origin) {
      line(formatted("  {:<10}{:<28} {}", label, value, origin_text(origin)));
    };
    heading("Workload");
    if (!workload.current_format.empty()) {
      add("now", name_of(Variant{workload.current_format, workload.current_mode}), Origin::table);
    }
    const Known<std::string> readers = engines_text(workload.readers);
    const Known<std::string> writers = engines_text(workload.writers);
    add("readers", readers.value, readers.origin);
    add("writers", writers.value, writers.origin);
    add("updates", format_share(workload.update_share.value) + " of the changes",
        workload.update_share.origin);
    add("latency", format_seconds(workload.latency_seconds.value), workload.latency_seconds.origin);
    add("queries", name_of(workload.queries.value), workload.queries.origin);
    add("filter", or_none(workload.filters.value), workload.filters.origin);
    add("key", or_none(workload.key.value), workload.key.origin);
    add("catalog", workload.catalog.value, workload.catalog.origin);
    add("size", format_bytes(workload.bytes.value), workload.bytes.origin);
  }

  void add_recommendation() {
    const auto add = [&](const char* topic, const Decision& decision) {
      line(formatted("  {:<10}{}", topic, decision.choice));
      add_reasons(12, decision.reasons);
    };
    const Recommendation& recommendation = advice_.recommendation;
    heading("Recommendation (not measured)");
    add("format", recommendation.format);
    add("mode", recommendation.mode);
    add("index", advice_.chosen().design.index);
    add("layout", advice_.chosen().design.layout);
    for (const Decision& step : recommendation.upkeep) add("upkeep", step);
  }

  void add_ruled_out() {
    bool is_first = true;
    for (const Option& option : advice_.options) {
      if (option.obstacles.empty()) continue;
      if (std::exchange(is_first, false)) heading("Ruled out");
      line("  " + name_of(option.variant));
      add_reasons(12, option.obstacles);
    }
  }

  void add_sample(const Measurement& measurement) {
    const SampleSummary& sample = measurement.sample;
    const std::string origin = sample.origin == Origin::assumed
                                   ? formatted("made up from those rows, {} of them updates",
                                               format_share(advice_.workload.update_share.value))
                                   : std::string(origin_text(sample.origin));
    paragraph(2, formatted("A sample of the {} rows: a load of {}, then {} changes in {}, {}.",
                           grouped(sample.source_rows), grouped(sample.loaded_rows),
                           grouped(sample.changes), count_of(sample.commits, "commit"), origin));
  }

  void add_measurement(const Measurement& measurement) {
    const auto row = [&](const Names& cells) {
      const std::string text =
          formatted("  {:<22}{:>10}{:>12}{:>15}{:>11}{:>13}  {}", cells[0], cells[1], cells[2],
                    cells[3], cells[4], cells[5], cells[6]);
      line(text.substr(0, text.find_last_not_of(' ') + 1));
    };
    heading("Measured (by limno, on this machine)");
    add_sample(measurement);
    row({"", "load time", "write time", "bytes written", "scan time", "lookup time", ""});
    int64_t measured = 0;
    for (size_t i = 0; i < advice_.options.size(); ++i) {
      const Option& option = advice_.options[i];
      const Figures& figures = measurement.figures[i];
      if (!figures.refusal.empty()) {
        line(formatted("  {:<22} not measured: {}", name_of(option.variant), figures.refusal));
        continue;
      }
      ++measured;
      std::string remark = option.obstacles.empty() ? "" : "ruled out";
      if (i == advice_.recommendation.option) remark = "recommended";
      row({name_of(option.variant), format_seconds(figures.load_seconds),
           format_seconds(figures.write_seconds), format_bytes(figures.write_bytes),
           format_seconds(figures.scan_seconds),
           figures.lookup_seconds ? format_seconds(*figures.lookup_seconds) : "-", remark});
    }
    paragraph(2,
              formatted("All {} gave the expected {} rows, by count and checksum. Lookups are by "
                        "{}. To take another option, give --using and --mode.",
                        measured, grouped(measurement.sample.final_rows),
                        or_none(measurement.lookup_columns)));
  }

  const Advice& advice_;
  std::string out_;
};

}  // namespace

std::string advice_as_text(const Advice& advice) {
  return Page(advice).write();
}

std::string_view name_of(Mode mode) {
  return mode == Mode::copy_on_write ? "copy-on-write" : "merge-on-read";
}

std::string_view name_of(Queries queries) {
  return std::array{"scan", "range", "lookup"}.at(static_cast<size_t>(queries));
}

std::string_view name_of(Origin origin) {
  return std::array{"assumed", "given", "table", "history", "files", "name"}.at(
      static_cast<size_t>(origin));
}

std::string_view name_of(Basis basis) {
  return std::array{"rule of thumb", "documented", "given"}.at(static_cast<size_t>(basis));
}

std::string name_of(const Variant& variant) {
  return formatted("{} {}", variant.format, name_of(variant.mode));
}

std::string format_seconds(double seconds) {
  constexpr std::array<std::pair<double, const char*>, 4> kUnits{
      {{86400, "d"}, {3600, "h"}, {60, "min"}, {1, "s"}}};
  for (const auto& [length, unit] : kUnits) {
    if (seconds >= 1000 * length) return formatted("{:.0f} {}", seconds / length, unit);
    if (seconds >= length) return formatted("{:.3g} {}", seconds / length, unit);
  }
  return formatted("{:.{}f} ms", seconds * 1000, seconds < 0.01 ? 1 : 0);
}

std::string format_share(double share) {
  return formatted("{:.3g}%", share * 100);
}

}  // namespace limno::advise
