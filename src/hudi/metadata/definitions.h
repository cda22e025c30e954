#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "hudi/timeline.h"

// Which indexes a table has: the partitions of its metadata table.
namespace limno::hudi::metadata {

constexpr const char* kIndexesKey = "hoodie.table.metadata.partitions";
constexpr const char* kUnfinishedIndexesKey = "hoodie.table.metadata.partitions.inflight";
constexpr const char* kDefinitionsKey = "hoodie.table.index.defs.path";
constexpr const char* kStatsColumnsKey = "hoodie.metadata.index.column.stats.column.list";
constexpr const char* kMostColumnsKey = "hoodie.metadata.index.column.stats.max.columns.to.index";
constexpr const char* kKeyGroupsKey = "hoodie.metadata.record.index.min.filegroup.count";
constexpr const char* kCompactionIntervalKey = "hoodie.metadata.compact.max.delta.commits";
// In an index's partition marker: the last completion in the metadata table before it was built.
constexpr const char* kBuiltAfterKey = "limno.v1.built-after";

struct IndexKind {
  const char* name;
  const char* file_id_prefix;
  const char* option;  // the property that turns it on and off
};

constexpr IndexKind kFiles{"files", "files-", "hoodie.metadata.enable"};
constexpr IndexKind kColumnStats{"column_stats", "col-stats-",
                                 "hoodie.metadata.index.column.stats.enable"};
constexpr IndexKind kPartitionStats{"partition_stats", "partition-stats-",
                                    "hoodie.metadata.index.partition.stats.enable"};
constexpr IndexKind kBloomFilters{"bloom_filters", "bloom-filters-",
                                  "hoodie.metadata.index.bloom.filter.enable"};
constexpr IndexKind kRecordIndex{"record_index", "record-index-",
                                 "hoodie.metadata.record.index.enable"};
// Those that limno maintains, each after what it needs.
constexpr std::array kIndexKinds{kFiles, kColumnStats, kPartitionStats, kBloomFilters,
                                 kRecordIndex};

// Null for one that limno does not maintain.
const IndexKind* find_kind(std::string_view name);
std::set<std::string> index_names(const TableConfig& config, const char* key = kIndexesKey);
bool has_index(const TableConfig& config, const IndexKind& kind);
// As SQL names it: without the prefix of a secondary or an expression index.
std::string short_name(const std::string& name);

// Whether hoodie.index.type has writers find their keys in the record index.
bool upserts_by_record_index(const TableConfig& config);
// Whether two sets of properties differ in nothing but which indexes have been built.
bool equal_but_for_indexes(Properties a, Properties b);

// Refuses a value of the metadata table's properties that could not be read later.
void check_options(const Properties& properties);
// Refuses, by the index's name, a table with one that a write would leave stale.
void check_indexes(const TableState& table);

// What index.json says of an index.
struct Definition {
  std::string type;
  std::vector<std::string> columns;
  bool is_second_version = false;
  bool is_partitioned = false;
};
std::optional<Definition> read_definition(const TableState& table, const std::string& name);
// Nothing removes it. This keeps `config` in step, which the caller must store.
void write_definition(const TableState& table, TableConfig& config, const std::string& name,
                      const std::optional<Definition>& definition);

}  // namespace limno::hudi::metadata
