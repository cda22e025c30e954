#include "maintain/report.h"

#include "base/time.h"
#include "catalog/stream_tables.h"

namespace limno {

TableReport make_report(const Runtime& runtime, TableFormat& table, const std::string& argument) {
  constexpr size_t kMostCommits = 200;
  TableReport report{
      .name = table.name(),
      .format = std::string(table.format_name()),
      .definition = table.definition(),
      .time = now_millis() * 1000,
      .health = measure_health(runtime, table,
                               {.exact_dead_rows = true, .reclaimable = true, .file_ranges = true}),
      .commits = table.history()->recent_commits(kMostCommits)};
  report.key = key_of(report.definition).columns;
  // From the figures that `limno maintain` goes by, so that the two agree.
  TableHealth estimated = measure_health(runtime, table);
  estimated.reclaimable = report.health.reclaimable;
  report.advice = needed_steps(estimated, argument);
  return report;
}

}  // namespace limno
