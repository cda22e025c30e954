#include "hudi/settings.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"
#include "hudi/metadata/definitions.h"

namespace limno::hudi {
namespace {

constexpr int64_t kMebibyte = 1 << 20;
constexpr int64_t kMillisPerMinute = 60'000;
// More than any table needs, and small enough to multiply.
constexpr int64_t kLargest = 1'000'000'000;

// Hudi 1.0 renamed the cleaner's options.
int64_t renamed_integer(const Properties& properties, std::string_view suffix, int64_t fallback) {
  const int64_t old =
      integer_property(properties, formatted("hoodie.cleaner.{}", suffix), fallback, 1);
  return std::min(integer_property(properties, formatted("hoodie.clean.{}", suffix), old, 1),
                  kLargest);
}

void read_index(const TableConfig& config, Settings& settings) {
  const Properties& properties = config.properties;
  // These find a key in the same file group as the Bloom filter index does.
  const std::string type =
      choice_property(properties, "hoodie.index.type",
                      {"bloom", "simple", "bucket", "record_index", "global_record_level_index"});
  if (type != "bucket") return;
  choice_property(properties, "hoodie.index.bucket.engine", {"simple"});
  if (properties.contains("hoodie.bucket.index.partition.expressions")) {
    fail(ErrorKind::unsupported, "bucket counts that differ by partition are not supported");
  }
  settings.buckets = integer_property(properties, "hoodie.bucket.index.num.buckets", 256, 1);
  settings.bucket_fields =
      field_list(text_property(properties, "hoodie.bucket.index.hash.field", ""));
  const auto is_key = [&](const std::string& field) {
    return std::ranges::count(config.key_fields, field) > 0;
  };
  if (config.key_fields.empty() || !std::ranges::all_of(settings.bucket_fields, is_key)) {
    fail(ErrorKind::invalid, "the bucket index needs a primaryKey that includes its hash fields");
  }
  if (settings.buckets > 99'999'999) fail(ErrorKind::invalid, "there are too many buckets");
}

void read_retention(const Properties& properties, Settings& settings) {
  settings.cleans_inline = boolean_property(properties, "hoodie.clean.automatic", true);
  const std::string policy = choice_property(
      properties,
      properties.contains("hoodie.clean.policy") ? "hoodie.clean.policy" : "hoodie.cleaner.policy",
      {"keep_latest_commits", "keep_latest_by_hours", "keep_latest_file_versions"});
  if (policy == "keep_latest_commits") {
    settings.retained = renamed_integer(properties, "commits.retained", 10);
  } else if (policy == "keep_latest_by_hours") {
    settings.clean_policy = CleanPolicy::hours;
    settings.retained = renamed_integer(properties, "hours.retained", 24);
  } else {
    settings.clean_policy = CleanPolicy::file_versions;
    settings.retained = renamed_integer(properties, "fileversions.retained", 3);
  }

  settings.archives_inline = boolean_property(properties, "hoodie.archive.automatic", true);
  const int64_t least = integer_property(properties, "hoodie.keep.min.commits", 20, 1);
  const int64_t most = integer_property(properties, "hoodie.keep.max.commits", 30, 1);
  // The cleaner works from the active timeline.
  const bool counts_commits = settings.clean_policy == CleanPolicy::commits;
  settings.min_active_commits =
      std::min(std::max(least, counts_commits ? settings.retained + 1 : 0), kLargest);
  settings.max_active_commits =
      settings.min_active_commits + std::clamp<int64_t>(most - least, 1, kLargest);
}

void read_locking(const Properties& properties, Settings& settings) {
  choice_property(properties, "hoodie.write.concurrency.mode",
                  {"single_writer", "optimistic_concurrency_control"});
  const auto bounded = [&](std::string_view key, int64_t fallback, int64_t minimum) {
    return std::min(integer_property(properties, key, fallback, minimum), kLargest);
  };
  settings.heartbeat_expiry_millis =
      bounded("hoodie.client.heartbeat.interval_in_ms", kMillisPerMinute, 10'000) *
      bounded("hoodie.client.heartbeat.tolerable.misses", 2, 2);
}

}  // namespace

Settings read_settings(const TableConfig& config) {
  const Properties& properties = config.properties;
  Settings settings;
  settings.parquet.codec = choice_property(properties, "hoodie.parquet.compression.codec",
                                           {"zstd", "snappy", "gzip", "uncompressed"});
  settings.parquet.row_group_bytes =
      integer_property(properties, "hoodie.parquet.block.size", 120 * kMebibyte, 1);
  settings.parquet.page_bytes =
      integer_property(properties, "hoodie.parquet.page.size", kMebibyte, 1);
  settings.max_file_bytes =
      integer_property(properties, "hoodie.parquet.max.file.size", 120 * kMebibyte, 1);
  settings.small_file_bytes =
      std::min(settings.max_file_bytes,
               integer_property(properties, "hoodie.parquet.small.file.limit", 100 * kMebibyte));
  settings.compacts_inline = boolean_property(properties, "hoodie.compact.inline", true);
  settings.commits_per_compaction =
      integer_property(properties, "hoodie.compact.inline.max.delta.commits", 5, 1);
  read_index(config, settings);
  read_retention(properties, settings);
  read_locking(properties, settings);
  metadata::check_options(properties);
  return settings;
}

}  // namespace limno::hudi
