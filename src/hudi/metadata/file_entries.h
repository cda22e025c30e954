#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hudi/metadata/changes.h"
#include "hudi/metadata/index.h"
#include "hudi/metadata/ranges.h"

// The entries of the indexes that describe whole files and partitions.
namespace limno::hudi::metadata {

// By partition and name, with no size for a file that has gone.
using FileNames = std::map<std::string, std::map<std::string, std::optional<int64_t>>>;
void put_names(const FileNames& names, Changes& changes);

// Puts nothing for a base file that has no filter.
void put_filter(const TableView& view, const PartitionFile& file, Changes& changes);

void put_file_ranges(const PartitionFile& file, const std::vector<ColumnRange>& ranges,
                     Changes& changes);

// The ranges of each file of `slices`: from `column_stats`, or else from the file itself.
std::vector<std::vector<ColumnRange>> stored_ranges(const TableView& view,
                                                    const IndexedColumns& columns,
                                                    const Index& file_ranges,
                                                    const std::string& partition,
                                                    const std::vector<FileSlice>& slices);

// `files` holds the ranges of all the partition's live files.
void put_partition_ranges(const IndexedColumns& columns, const std::string& partition,
                          const std::vector<std::vector<ColumnRange>>& files, bool is_tight,
                          Changes& changes);

// The blocks of a log that limno has written and not yet committed.
std::vector<LogBlock> written_blocks(const TableView& view, const WriteStat& stat);

}  // namespace limno::hudi::metadata
