#include "maintain/policy.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"
#include "maintain/figures.h"

namespace limno {
namespace {

using Kind = MaintenanceStep::Kind;

// From how many on a step is due.
constexpr int64_t kSmallFiles = 5;
constexpr int64_t kDeletesForAFile = 5;
constexpr int64_t kManifests = 20;
// With fewer files than this in each, manifests are far below their target size.
constexpr int64_t kFilesInAManifest = 2000;
// Below this, a filter on any clustering column reads most files.
constexpr double kPoorClustering = 0.25;

std::string vacuum_statement(const std::string& table) {
  const bool is_path = table.find('/') != std::string::npos || table.find('.') == std::string::npos;
  return "VACUUM " + (is_path ? quote(table, '\'') : table);
}

bool has_many_logs(const TableHealth& health) {
  return health.logs.files > 0 && health.most_deletes_for_a_file >= kDeletesForAFile;
}

bool is_poorly_clustered(const TableHealth& health) {
  return health.is_clustered && !health.clustering.empty() &&
         std::ranges::all_of(health.clustering, [](const ColumnClustering& column) {
           return column.files >= kSmallFiles && column.quality < kPoorClustering;
         });
}

// Empty if there is none.
std::string reason_to_compact(const TableHealth& health) {
  std::vector<std::string> reasons;
  if (health.most_small_in_a_partition >= kSmallFiles) {
    reasons.push_back(count_of(health.mergeable.files, "small file") + " can be joined");
  }
  if (health.dirty.files > 0) {
    reasons.push_back(formatted("{:.0f}% or more of the rows are dead in {}",
                                TableHealth::kDirtyShare * 100,
                                count_of(health.dirty.files, "file")));
  }
  if (has_many_logs(health)) {
    reasons.push_back(formatted("reading one file takes {} logs", health.most_deletes_for_a_file));
  }
  if (is_poorly_clustered(health)) reasons.emplace_back("files overlap in every clustering column");
  return join(reasons, "; ");
}

}  // namespace

std::string call_statement(std::string_view procedure, const std::string& table,
                           std::string_view more) {
  return formatted("CALL system.{}(table => {}{})", procedure, quote(table, '\''), more);
}

std::vector<MaintenanceStep> needed_steps(const TableHealth& health, const std::string& table) {
  std::vector<MaintenanceStep> steps;
  // First, as it shows which files have many dead rows.
  if (health.equality_deletes.files > 0) {
    steps.push_back({Kind::convert_equality_deletes,
                     formatted("each read must match keys against {}",
                               count_of(health.equality_deletes.files, "equality delete file")),
                     call_statement("convert_equality_deletes", table)});
  }
  if (std::string reason = reason_to_compact(health); !reason.empty()) {
    const std::string options =
        formatted(", options => map('delete-file-threshold', '{}')", kDeletesForAFile);
    steps.push_back(
        {Kind::compact, std::move(reason),
         call_statement("rewrite_data_files", table, has_many_logs(health) ? options : "")});
    if (has_many_logs(health)) steps.back().delete_files = kDeletesForAFile;
  }
  const bool has_many = health.position_deletes.files >= kDeletesForAFile &&
                        health.most_deletes_for_a_file >= kDeletesForAFile;
  if (health.dangling_delete_files > 0 || (has_many && health.equality_deletes.files == 0)) {
    steps.push_back(
        {Kind::rewrite_position_deletes,
         has_many
             ? formatted("reading one file takes {} delete files", health.most_deletes_for_a_file)
             : "no row is left for " + count_of(health.dangling_delete_files, "delete file"),
         call_statement("rewrite_position_delete_files", table)});
  }
  const int64_t manifests = health.manifests.value_or(0);
  const int64_t files = health.data.files + health.delete_files();
  if (manifests >= kManifests && files / manifests < kFilesInAManifest) {
    steps.push_back({Kind::rewrite_manifests,
                     formatted("{} manifests list only {}", manifests, count_of(files, "file")),
                     call_statement("rewrite_manifests", table)});
  }
  if (health.reclaimable && health.reclaimable->files > 0) {
    steps.push_back(
        {Kind::vacuum,
         formatted("{} ({}) can be deleted", count_of(health.reclaimable->files, "file"),
                   format_bytes(health.reclaimable->bytes)),
         vacuum_statement(table)});
  }
  return steps;
}

}  // namespace limno
