#include "delta/properties.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/error_context.h"
#include "base/memory.h"
#include "base/text.h"

namespace limno::delta {
namespace {

using namespace property;

constexpr std::string_view kCheckpointInterval = "delta.checkpointInterval";
constexpr std::string_view kStatsAsJson = "delta.checkpoint.writeStatsAsJson";
constexpr std::string_view kStatsAsStruct = "delta.checkpoint.writeStatsAsStruct";
constexpr std::string_view kIsolationLevel = "delta.isolationLevel";
constexpr std::string_view kCodec = "delta.parquet.compression.codec";
constexpr std::string_view kTargetFileSize = "delta.targetFileSize";

constexpr std::array kSwitches = {
    kAppendOnly,         kChangeDataFeed, kDeletionVectors, kTypeWidening, kRowTracking,
    kInCommitTimestamps, kStatsAsJson,    kStatsAsStruct,   kLogCleanup,   kRowTrackingSuspended};
constexpr std::array kOthers = {
    kCheckpointPolicy, kColumnMapping, kIndexedColumnCount, kStatsColumns,
    kReaderVersion,    kWriterVersion, kCheckpointInterval, kLogRetention,
    kIsolationLevel,   kCodec,         kTargetFileSize,     kTombstoneRetention};
constexpr std::array kInternal = {kMaxColumnId, kRowIdColumnName, kRowVersionColumnName,
                                  kTimestampsSinceVersion, kTimestampsSinceTime};
// Wishes that a writer is free to pass over, kept for the engines that heed them.
constexpr auto kHints = std::to_array<std::string_view>(
    {"delta.autoOptimize.autoCompact", "delta.autoOptimize.optimizeWrite",
     "delta.checkpointRetentionDuration", "delta.dataSkippingStringPrefixLength",
     "delta.parquet.format.version", "delta.randomizeFilePrefixes", "delta.randomPrefixLength",
     "delta.setTransactionRetentionDuration", "delta.tuneFileSizesForRewrites"});

constexpr int64_t kMillisPerDay = 86'400'000;

bool has_prefix(std::string_view key, std::string_view prefix) {
  return equal_ignoring_case(key.substr(0, prefix.size()), prefix);
}

std::optional<std::string_view> find_known(std::string_view key) {
  using Keys = std::span<const std::string_view>;
  for (const Keys keys : {Keys(kSwitches), Keys(kOthers), Keys(kInternal), Keys(kHints)}) {
    for (const std::string_view known : keys) {
      if (equal_ignoring_case(known, key)) return known;
    }
  }
  return std::nullopt;
}

std::optional<int64_t> unit_millis(std::string_view unit) {
  if (unit.ends_with('s')) unit.remove_suffix(1);
  if (unit == "week") return 7 * kMillisPerDay;
  if (unit == "day") return kMillisPerDay;
  if (unit == "hour") return 3'600'000;
  if (unit == "minute") return 60'000;
  if (unit == "second") return 1000;
  if (unit == "millisecond") return 1;
  if (unit == "microsecond" || unit == "nanosecond") return 0;
  return std::nullopt;
}

// "interval 1 week 2 days"
int64_t duration_property(const Properties& properties, std::string_view key, int64_t fallback) {
  const auto found = properties.find(key);
  if (found == properties.end()) return fallback;
  std::vector<std::string> words = split(to_lower(found->second), ' ');
  std::erase(words, "");
  if (!words.empty() && words[0] == "interval") words.erase(words.begin());
  bool is_valid = !words.empty() && words.size() % 2 == 0;
  Int128 millis = 0;
  for (size_t i = 0; is_valid && i < words.size(); i += 2) {
    const int64_t count = parse_integer(words[i]).value_or(-1);
    const auto unit = unit_millis(words[i + 1]);
    is_valid = count >= 0 && unit;
    millis += Int128{count} * unit.value_or(0);
  }
  if (!is_valid) {
    fail(ErrorKind::invalid,
         "the table property {} is '{}', but must be a time such as 'interval 7 days', in weeks "
         "or smaller units",
         key, found->second);
  }
  return static_cast<int64_t>(std::min<Int128>(millis, INT64_MAX));
}

std::string codec_property(const Properties& properties) {
  std::string codec = choice_property(
      properties, kCodec,
      {"zstd", "snappy", "gzip", "lz4", "lz4_raw", "brotli", "uncompressed", "none"});
  if (codec == "none") return "uncompressed";
  return codec == "lz4_raw" ? "lz4" : codec;
}

int64_t target_size_property(const Properties& properties) {
  const auto found = properties.find(kTargetFileSize);
  if (found == properties.end()) return WriteLayout().target_file_bytes;
  return concerning(formatted("the table property {}", kTargetFileSize),
                    [&] { return std::max<int64_t>(parse_size(found->second), 1); });
}

}  // namespace

Settings read_settings(const Properties& configuration) {
  return {
      .parquet = {.codec = codec_property(configuration)},
      .target_file_bytes = target_size_property(configuration),
      .serializable = choice_property(configuration, kIsolationLevel,
                                      {"serializable", "writeserializable", "snapshotisolation"}) ==
                      "serializable",
      .checkpoint_interval = integer_property(configuration, kCheckpointInterval, 10, 1),
      .v2_checkpoints =
          choice_property(configuration, kCheckpointPolicy, {"classic", "v2"}) == "v2",
      .stats_as_json = boolean_property(configuration, kStatsAsJson, true),
      .stats_as_struct = boolean_property(configuration, kStatsAsStruct, false),
      .tombstone_retention_millis =
          duration_property(configuration, kTombstoneRetention, 7 * kMillisPerDay),
      .cleans_log = boolean_property(configuration, kLogCleanup, true),
      .log_retention_millis = duration_property(configuration, kLogRetention, 30 * kMillisPerDay)};
}

std::string stored_key(const std::string& key) {
  if (has_prefix(key, kConstraintPrefix)) return to_lower(key);
  if (has_prefix(key, kFeaturePrefix)) {
    return std::string(kFeaturePrefix) + key.substr(kFeaturePrefix.size());
  }
  return std::string(find_known(key).value_or(key));
}

void check_settable(const std::string& key, const std::string& value) {
  if (is_internal(key)) fail(ErrorKind::invalid, "the table property {} cannot be set", key);
  if (key.starts_with(kConstraintPrefix)) {
    fail(ErrorKind::invalid, "{} cannot be set; use ALTER TABLE ... ADD CONSTRAINT", key);
  }
  if (key.starts_with(kFeaturePrefix)) {
    choice_property({{key, value}}, key, {"supported", "enabled"});
  } else if (std::ranges::count(kSwitches, key) > 0) {
    boolean_property({{key, value}}, key, false);
  } else if (has_prefix(key, "delta.") && !find_known(key)) {
    fail(ErrorKind::unsupported, "the table property {} is not supported", key);
  }
}

bool is_internal(std::string_view key) {
  return std::ranges::count(kInternal, key) > 0;
}

}  // namespace limno::delta
