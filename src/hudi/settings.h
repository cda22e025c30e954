#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hudi/table_config.h"
#include "model/change.h"

namespace limno::hudi {

enum class CleanPolicy : uint8_t { commits, hours, file_versions };

// The write options that a table's properties set, under Hudi's names and with its defaults.
struct Settings {
  ParquetOptions parquet;
  int64_t max_file_bytes = 0;
  int64_t small_file_bytes = 0;

  int64_t buckets = 0;  // 0 for the Bloom filter index
  std::vector<std::string> bucket_fields;

  bool compacts_inline = true;
  int64_t commits_per_compaction = 0;
  bool cleans_inline = true;
  CleanPolicy clean_policy = CleanPolicy::commits;
  int64_t retained = 0;  // in the policy's unit
  bool archives_inline = true;
  int64_t min_active_commits = 0;
  int64_t max_active_commits = 0;

  int64_t heartbeat_expiry_millis = 0;
};

// Refuses, by name, an option that limno would otherwise have to ignore.
Settings read_settings(const TableConfig& config);

}  // namespace limno::hudi
