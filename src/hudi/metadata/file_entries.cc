#include "hudi/metadata/file_entries.h"

#include <algorithm>
#include <ranges>

#include "codec/file_reader.h"
#include "hudi/bloom_filter.h"

namespace limno::hudi::metadata {

void put_names(const FileNames& names, Changes& changes) {
  Entry partitions{.kind = EntryKind::partitions};
  for (const auto& [partition, files] : names) {
    if (partition == kPartitionsKey) {
      fail(ErrorKind::invalid, "a metadata table cannot list a partition named {}", partition);
    }
    const auto is_there = [](const auto& file) { return file.second.has_value(); };
    if (files.empty() || std::ranges::any_of(files, is_there)) {
      partitions.names[partition_name(partition)] = 0;
    }
    changes.put(partition_name(partition),
                encode_entry({.kind = EntryKind::files, .names = files}));
  }
  changes.put(kPartitionsKey, encode_entry(partitions));
}

void put_filter(const TableView& view, const PartitionFile& file, Changes& changes) {
  const FileReader reader(view.files()->open(view.path_of({file.partition, ""}, file.name)),
                          FileFormat::parquet, {}, view.matching());
  std::optional<std::string> filter = reader.footer_value(kBloomFooter);
  if (!filter) return;
  changes.put(filter_key(file),
              encode_entry({.kind = EntryKind::bloom_filter,
                            .filter = *std::move(filter),
                            .filter_type = reader.footer_value(kBloomTypeFooter).value_or("SIMPLE"),
                            .filter_instant = parse_file_name(file.name).value().instant}));
}

void put_file_ranges(const PartitionFile& file, const std::vector<ColumnRange>& ranges,
                     Changes& changes) {
  for (const ColumnRange& range : ranges) {
    changes.put(range_key(range.column, file),
                encode_entry({.kind = EntryKind::column_stats, .range = range}));
  }
}

std::vector<std::vector<ColumnRange>> stored_ranges(const TableView& view,
                                                    const IndexedColumns& columns,
                                                    const Index& file_ranges,
                                                    const std::string& partition,
                                                    const std::vector<FileSlice>& slices) {
  const size_t count = columns.all().size();
  std::map<std::string, std::map<size_t, ColumnRange>> known;
  for (size_t i = 0; i < count && !slices.empty(); ++i) {
    file_ranges.scan(range_key(columns.all()[i].name, partition),
                     [&](std::string_view, const Entry& entry) {
                       if (auto range = columns.converted(i, entry.range)) {
                         known[entry.range.owner][i] = *std::move(range);
                       }
                     });
  }
  std::vector<std::vector<ColumnRange>> files;
  const auto add = [&](const FileSlice& slice, const GroupFile& file) {
    std::vector<ColumnRange>& ranges = files.emplace_back();
    std::map<size_t, ColumnRange>& found = known[file.name];
    const auto is_missing = [&](size_t i) {
      return columns.all()[i].is_declared && !found.contains(i);
    };
    if (std::ranges::none_of(std::views::iota(size_t{0}, count), is_missing)) {
      for (size_t i = 0; i < count; ++i) ranges.push_back(std::move(found[i]));
    } else if (file.parts.is_log()) {
      ranges = columns.of_log({partition, file.name},
                              view.blocks({.group = slice.group, .logs = {file}}));
    } else {
      ranges = columns.of_base_file({partition, file.name});
    }
  };
  for (const FileSlice& slice : slices) {
    if (slice.base) add(slice, *slice.base);
    for (const GroupFile& log : slice.logs) add(slice, log);
  }
  return files;
}

void put_partition_ranges(const IndexedColumns& columns, const std::string& partition,
                          const std::vector<std::vector<ColumnRange>>& files, bool is_tight,
                          Changes& changes) {
  for (size_t i = 0; i < columns.all().size(); ++i) {
    if (!columns.all()[i].is_declared) continue;
    Entry entry{.kind = EntryKind::partition_stats,
                .range = columns.empty_range(i, partition_name(partition))};
    entry.range.is_tight = is_tight;
    for (const std::vector<ColumnRange>& ranges : files) entry.range.widen(ranges[i]);
    const std::string key = range_key(entry.range.column, partition);
    if (!files.empty()) {
      changes.put(key, encode_entry(entry));
    } else if (is_tight) {
      changes.remove(key);
    }
  }
}

std::vector<LogBlock> written_blocks(const TableView& view, const WriteStat& stat) {
  return scan_log(*view.files()->open(view.path_of(stat.group, stat.file_name)));
}

}  // namespace limno::hudi::metadata
