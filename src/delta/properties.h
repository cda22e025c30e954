#pragma once

#include <array>
#include <string>
#include <string_view>

#include "model/change.h"

namespace limno::delta {

namespace property {
constexpr std::string_view kAppendOnly = "delta.appendOnly";
constexpr std::string_view kChangeDataFeed = "delta.enableChangeDataFeed";
constexpr std::string_view kDeletionVectors = "delta.enableDeletionVectors";
constexpr std::string_view kTypeWidening = "delta.enableTypeWidening";
constexpr std::string_view kCheckpointPolicy = "delta.checkpointPolicy";
constexpr std::string_view kColumnMapping = "delta.columnMapping.mode";
constexpr std::string_view kMaxColumnId = "delta.columnMapping.maxColumnId";
constexpr std::string_view kIndexedColumnCount = "delta.dataSkippingNumIndexedCols";
constexpr std::string_view kStatsColumns = "delta.dataSkippingStatsColumns";
constexpr std::string_view kRowTracking = "delta.enableRowTracking";
constexpr std::string_view kRowTrackingSuspended = "delta.rowTrackingSuspended";
constexpr std::string_view kRowIdColumnName = "delta.rowTracking.materializedRowIdColumnName";
constexpr std::string_view kRowVersionColumnName =
    "delta.rowTracking.materializedRowCommitVersionColumnName";
constexpr std::string_view kInCommitTimestamps = "delta.enableInCommitTimestamps";
constexpr std::string_view kTimestampsSinceVersion = "delta.inCommitTimestampEnablementVersion";
constexpr std::string_view kTimestampsSinceTime = "delta.inCommitTimestampEnablementTimestamp";
constexpr std::string_view kTombstoneRetention = "delta.deletedFileRetentionDuration";
constexpr std::string_view kLogRetention = "delta.logRetentionDuration";
constexpr std::string_view kLogCleanup = "delta.enableExpiredLogCleanup";
// They protect the versions that a replacement or a restore leaves behind, and so outlive it.
constexpr std::array kRetention = {kTombstoneRetention, kLogRetention, kLogCleanup};
constexpr std::string_view kConstraintPrefix = "delta.constraints.";
// These stand for the protocol and the description, and are not stored as properties.
constexpr std::string_view kReaderVersion = "delta.minReaderVersion";
constexpr std::string_view kWriterVersion = "delta.minWriterVersion";
constexpr std::string_view kFeaturePrefix = "delta.feature.";
constexpr std::string_view kComment = "comment";
}  // namespace property

// What a table's properties ask of a writer.
struct Settings {
  ParquetOptions parquet;
  int64_t target_file_bytes = 0;
  // Otherwise a concurrent blind append is never a conflict.
  bool serializable = true;

  int64_t checkpoint_interval = 0;
  bool v2_checkpoints = false;
  bool stats_as_json = true;
  bool stats_as_struct = false;
  int64_t tombstone_retention_millis = 0;
  bool cleans_log = true;
  int64_t log_retention_millis = 0;
};

// A value that cannot be read is an error that names its key.
Settings read_settings(const Properties& configuration);

// A key that a user gives, in the case in which it is stored.
std::string stored_key(const std::string& key);
// Refuses a property that is not the user's to set, or that limno would not honour.
void check_settable(const std::string& key, const std::string& value);
// Whether writers keep it for themselves.
bool is_internal(std::string_view key);

}  // namespace limno::delta
