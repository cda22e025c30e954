#include "hudi/table_view.h"

#include <algorithm>
#include <ranges>

#include "base/error_context.h"
#include "base/text.h"
#include "base/time.h"
#include "hudi/archive.h"
#include "hudi/metadata/lookups.h"
#include "model/value_text.h"
#include "storage/kept_files.h"

namespace limno::hudi {
namespace {

constexpr const char* kSchemaKey = "schema";
constexpr const char* kSchemaOnReadKey = "latest_schema";

std::shared_ptr<ObjectStore> files_of(const TableState& table) {
  return keeping_files_open(table.directory().store, table.directory().location);
}

void refuse_reassigned_names(const TableState& table) {
  const std::string& newest = table.schema_history_path();
  if (newest.empty()) return;
  const std::string history = table.store().read(newest);
  if (!history.empty() && concerning(newest, [&] { return has_reassigned_names(history); })) {
    fail(ErrorKind::unsupported,
         "columns that were renamed, or dropped and added again, under Hudi's schema-on-read are "
         "not supported");
  }
}

// A block that compacts others takes their place.
void add_block(std::vector<LogBlock>& blocks, LogBlock block) {
  const std::vector<std::string> merged =
      field_list(block.header_value(HeaderKey::compacted_instants));
  const auto is_merged = [&](const LogBlock& other) {
    return std::ranges::count(merged, other.header_value(HeaderKey::instant)) > 0;
  };
  const std::string instant = block.header_value(HeaderKey::instant);
  auto place = std::ranges::find_if(blocks, is_merged);
  if (place == blocks.end() && !merged.empty()) {
    const auto sibling = std::ranges::find_if(std::views::reverse(blocks), [&](const auto& other) {
      return other.header_value(HeaderKey::instant) == instant;
    });
    if (sibling.base() != blocks.begin()) place = sibling.base();
  }
  blocks.insert(place, std::move(block));
  std::erase_if(blocks, is_merged);
}

}  // namespace

CompactionOperation compaction_of(const FileSlice& slice) {
  CompactionOperation operation{.group = slice.group,
                                .base_instant = slice.instant(),
                                .base_file = slice.base ? slice.base->name : ""};
  for (const GroupFile& log : slice.logs) operation.log_files.push_back(log.name);
  return operation;
}

TableView::TableView(TablePtr table, std::optional<TableSchema> schema)
    : table_(std::move(table)),
      files_(files_of(*table_)),
      config_(table_->config()),
      commits_(table_->commits()) {
  schema_ = schema ? *std::move(schema) : find_schema();
  index_commits();
}

TableView::TableView(TablePtr table, std::vector<Instant> commits,
                     std::optional<TableSchema> schema)
    : table_(std::move(table)),
      files_(files_of(*table_)),
      config_(table_->config()),
      commits_(std::move(commits)),
      is_past_(true) {
  check_not_cleaned(*table_, commits_.back().time);
  while (text_property(config_.properties, kReplacedAtKey, "") > commits_.back().time) {
    config_ = config_before(table_->directory(), config_.properties.at(kReplacedAtKey));
  }
  schema_ = schema ? *std::move(schema) : find_schema();
  index_commits();
}

void TableView::index_commits() {
  indexes_ = std::make_shared<metadata::Lookups>(*this, !is_past_);
  matching_ = {.by_id = false, .names = name_mapping_of(with_meta_fields(schema_.schema.fields))};
  for (const Instant& instant : commits_) {
    for (const WriteStat& stat : instant.commit->stats) {
      if (parse_file_name(stat.file_name)) groups_[stat.group].files.push_back({&instant, &stat});
    }
    for (const GroupId& group : instant.commit->replaced) {
      std::string& replaced_at = groups_[group].replaced_at;
      if (replaced_at.empty()) replaced_at = instant.time;
    }
  }
}

TableSchema TableView::find_schema() const {
  refuse_reassigned_names(*table_);
  // A service records the schema that it started with, which a write may have changed since.
  for (const bool services : {false, true}) {
    for (const Instant& instant : std::views::reverse(commits_)) {
      const std::string avro = text_property(instant.commit->extra, kSchemaKey, "");
      if (instant.commit->is_service() == services && avro.starts_with('{')) {
        return read_schema(avro);
      }
    }
  }
  const std::string avro = text_property(config_.properties, kCreateSchemaKey, "");
  if (avro.empty()) fail(ErrorKind::not_found, "it has no columns yet: no commit records any");
  return read_schema(avro);
}

Properties TableView::commit_extra() const {
  Properties extra{{kSchemaKey, schema_.avro}};
  for (const Instant& instant : commits_) {
    const std::string internal = text_property(instant.commit->extra, kSchemaOnReadKey, "");
    if (!internal.empty()) extra[kSchemaOnReadKey] = internal;
  }
  return extra;
}

std::vector<std::string> TableView::partitions() const {
  std::optional<std::vector<std::string>> listed = indexes_->partitions();
  if (!listed) listed = list_directories(table_->directory());
  std::set<std::string> all(listed->begin(), listed->end());
  for (const auto& [group, history] : groups_) {
    if (history.replaced_at.empty() && is_partition_path(group.partition)) {
      all.insert(group.partition);
    }
  }
  return {all.begin(), all.end()};
}

bool TableView::is_visible(const std::string& instant) const {
  return table_->is_committed(instant) && (!is_past_ || instant <= commits_.back().time);
}

const TableView::GroupHistory* TableView::history(const GroupId& group) const {
  const auto found = groups_.find(group);
  return found == groups_.end() ? nullptr : &found->second;
}

std::string TableView::replaced_at(const GroupId& group) const {
  const GroupHistory* known = history(group);
  return known == nullptr ? "" : known->replaced_at;
}

std::string TableView::completion_time(const std::string& instant) const {
  if (const Instant* active = table_->find(instant)) return active->completion_time;
  const std::scoped_lock lock(mutex_);
  if (!archived_from_ || instant < *archived_from_) {
    archived_completions_ = archived_completion_times(*table_, instant);
    archived_from_ = instant;
  }
  const auto found = archived_completions_.find(instant);
  return found == archived_completions_.end() ? instant : found->second;
}

bool TableView::follows(const GroupFile& log, const std::string& instant) const {
  if (log.parts.instant >= instant) return true;
  return config_.has_completion_times() && completion_time(log.parts.instant) >= instant;
}

FileSlice TableView::slice_of(const GroupId& id, const FileGroup& group) const {
  const GroupHistory* known = history(id);
  const auto is_recorded = [&](const GroupFile& file) {
    return known != nullptr && std::ranges::any_of(known->files, [&](const Written& written) {
             return written.stat->file_name == file.name;
           });
  };
  FileSlice slice{.group = id};
  for (const GroupFile& base : group.bases) {
    if (!is_visible(base.parts.instant)) continue;
    // A task that was tried twice leaves two files of one instant.
    const bool is_rival = slice.base && slice.instant() == base.parts.instant;
    if (!is_rival || !is_recorded(*slice.base)) slice.base = base;
  }
  for (const GroupFile& log : group.logs) {
    if (log.parts.is_change_data) continue;
    if (config_.has_completion_times() && !is_visible(log.parts.instant)) continue;
    if (is_past_ && log.parts.instant > commits_.back().time) continue;
    if (!slice.base || follows(log, slice.instant())) slice.logs.push_back(log);
  }
  return slice;
}

void TableView::check_complete(const FileSlice& slice, const GroupHistory& history) const {
  const std::string since = slice.base ? slice.instant() : "";
  for (const Written& written : history.files) {
    const std::string& name = written.stat->file_name;
    const GroupFile file{.name = name, .parts = *parse_file_name(name)};
    const bool is_missing = file.parts.is_log()
                                ? std::ranges::count(slice.logs, name, &GroupFile::name) == 0 &&
                                      follows(file, since) && !file.parts.is_change_data
                                : file.parts.instant > since ||
                                      (file.parts.instant == since && slice.base->name != name);
    if (!is_missing) continue;
    fail(ErrorKind::not_found, "{}, which commit {} wrote, is missing{}",
         path_of(slice.group, name), written.commit->time,
         is_past_ ? "; cleaning has probably removed this version" : "");
  }
}

std::vector<FileSlice> TableView::slices(const std::string& partition) const {
  if (const std::optional<PartitionFiles> indexed = indexes_->files(partition)) {
    try {
      return slices(partition, *indexed);
    } catch (const Error& error) {
      // The directory says whether the file is missing, or only its entry.
      if (error.kind() != ErrorKind::not_found) throw;
    }
  }
  return slices(partition, list_partition(table_->directory(), partition));
}

std::vector<FileSlice> TableView::slices(const std::string& partition,
                                         const PartitionFiles& files) const {
  auto known = groups_.lower_bound({partition, ""});
  bool is_partition = files.has_metadata;
  for (; known != groups_.end() && known->first.partition == partition; ++known) {
    is_partition = true;
    if (known->second.replaced_at.empty() && !files.groups.contains(known->first.file_id)) {
      check_complete({.group = known->first}, known->second);
    }
  }
  std::vector<FileSlice> slices;
  for (const auto& [file_id, group] : files.groups) {
    const GroupId id{partition, file_id};
    if (!is_partition || !replaced_at(id).empty()) continue;
    FileSlice slice = slice_of(id, group);
    if (const GroupHistory* written = history(id)) check_complete(slice, *written);
    if (slice.base || !slice.logs.empty()) slices.push_back(std::move(slice));
  }
  return slices;
}

std::vector<LogBlock> TableView::scan_checked(const FileSlice& slice, const GroupFile& log) const {
  std::vector<Written> writes;
  if (const GroupHistory* known = history(slice.group)) {
    std::ranges::copy_if(known->files, std::back_inserter(writes), [&](const Written& written) {
      return written.stat->file_name == log.name;
    });
  }
  const bool is_one_commit = config_.has_completion_times();
  std::shared_ptr<InputFile> file;
  try {
    file = files_->open(path_of(slice.group, log.name));
  } catch (const Error& error) {
    // A writer that gives up takes its log away. The cleaner takes the base file too.
    const bool was_abandoned = error.kind() == ErrorKind::not_found && !is_one_commit &&
                               writes.empty() && slice.base &&
                               table_->store().stat(path_of(slice.group, slice.base->name));
    if (!was_abandoned) throw;
    return {};
  }

  std::vector<LogBlock> blocks = scan_log(*file);
  bool sound = !is_one_commit || log.parts.instant >= table_->start() ||
               std::ranges::count(blocks, BlockType::corrupt, &LogBlock::type) == 0;
  for (const Written& written : writes) {
    const WriteStat& stat = *written.stat;
    sound = sound && file->size() >= stat.file_bytes &&
            std::ranges::none_of(blocks, [&](const LogBlock& block) {
              return block.type == BlockType::corrupt && block.offset < stat.file_bytes &&
                     block.offset + block.size > stat.log_offset;
            });
  }
  if (!sound) {
    fail(ErrorKind::corrupt, "{} is damaged: a committed block is torn or missing", file->path());
  }
  return blocks;
}

std::vector<LogBlock> TableView::blocks(const FileSlice& slice) const {
  std::vector<std::string> paths;
  for (const GroupFile& log : slice.logs) paths.push_back(path_of(slice.group, log.name));
  files_->will_open(paths);
  std::vector<LogBlock> blocks;
  for (const GroupFile& log : slice.logs) {
    for (LogBlock& block : scan_checked(slice, log)) {
      if (block.type == BlockType::command) {
        std::erase_if(blocks, [&](const LogBlock& victim) {
          return victim.header_value(HeaderKey::instant) ==
                 block.header_value(HeaderKey::target_instant);
        });
      } else if (block.type != BlockType::corrupt && block.type != BlockType::change_data &&
                 is_visible(block.header_value(HeaderKey::instant))) {
        add_block(blocks, std::move(block));
      }
    }
  }
  return blocks;
}

std::string TableView::path_of(const GroupId& group, std::string_view name) const {
  return data_path(table_->directory().location, group.partition, name);
}

DataFile TableView::data_file(const GroupId& group, const GroupFile& file) const {
  DataFile data;
  data.path = path_of(group, file.name);
  data.format = file.parts.is_log()           ? FileFormat::avro
                : file.name.ends_with(".orc") ? FileFormat::orc
                                              : FileFormat::parquet;
  data.size_bytes = file.size;
  data.origin = group.partition;
  return data;
}

std::vector<Instant> commits_until(const TableState& table, const AsOf& as_of) {
  std::vector<Instant> commits = read_archive(table);
  std::erase_if(commits, [](const Instant& instant) { return !instant.commit; });
  commits.insert(commits.end(), table.commits().begin(), table.commits().end());
  std::ranges::sort(commits, {}, &Instant::time);

  const bool by_time = as_of.kind == AsOf::Kind::timestamp;
  const std::string last =
      by_time ? format_instant(floor_div<int64_t>(as_of.number, 1000), table.config().utc_timeline)
              : std::to_string(as_of.number);
  commits.erase(std::ranges::upper_bound(commits, last, {}, &Instant::time), commits.end());
  if (by_time && commits.empty()) {
    fail(ErrorKind::not_found, "it has no commit at or before {}",
         format_value(Value(as_of.number), Type::of(TypeId::timestamptz)));
  }
  if (!by_time && (commits.empty() || commits.back().time != last)) {
    fail(ErrorKind::not_found, "it has no version {}; a version is the instant of a commit", last);
  }
  return commits;
}

}  // namespace limno::hudi
