#include "hudi/metadata/index.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/format.h"
#include "codec/hfile.h"
#include "hudi/java_text.h"
#include "storage/requests.h"

namespace limno::hudi::metadata {
namespace {

constexpr const char* kRemedy =
    "setting hoodie.metadata.enable to false and then to true builds the metadata table anew";

// Every block repeats the schema, and a table has seen few.
std::shared_ptr<const avro::Node> parsed_schema(const std::string& text, const std::string& path) {
  constexpr size_t kMostKept = 8;
  thread_local std::map<std::string, std::shared_ptr<const avro::Node>> kept;
  if (const auto found = kept.find(text); found != kept.end()) return found->second;
  std::shared_ptr<const avro::Node> schema = avro::parse_schema(text, path);
  if (kept.size() == kMostKept) kept.clear();
  return kept[text] = std::move(schema);
}

bool has_completed(const TableState& meta, const std::string& time) {
  const Instant* instant = meta.find(time);
  return instant != nullptr ? !instant->is_pending() : time < meta.start();
}

FileSlice newest_slice(const TableState& meta, GroupId id, const FileGroup& group) {
  FileSlice slice{.group = std::move(id)};
  for (const GroupFile& base : group.bases) {
    const Instant* instant = meta.find(base.parts.instant);
    if (instant == nullptr && base.parts.instant > meta.commits().back().time) {
      fail(ErrorKind::not_found, "the metadata table has no commit for {}", base.name);
    }
    if (instant == nullptr || !instant->is_pending()) slice.base = base;
  }
  for (const GroupFile& log : group.logs) {
    const bool is_own_commit = meta.config().has_completion_times();
    if (is_own_commit && !has_completed(meta, log.parts.instant)) continue;
    const bool is_current = !slice.base || log.parts.instant >= slice.instant() ||
                            (is_own_commit && follows(meta, log.parts.instant, slice.instant()));
    if (is_current) slice.logs.push_back(log);
  }
  if (!slice.base && slice.logs.empty()) {
    fail(ErrorKind::not_found, "the metadata table's file group {} is empty", slice.group.file_id);
  }
  return slice;
}

// A commit from before an index was dropped and built again names files that are rightly gone.
bool precedes_build(const TableState& meta, const FileSlice& slice, const Instant& commit) {
  if (const Instant* first = meta.find(slice.instant())) {
    return first->action == kDeltaCommit && commit.time != first->time &&
           commit.completion_time <= first->completion_time;
  }
  // A build's instant is among the oldest, and so is archived before such commits are.
  const Properties marker = parse_properties(meta.store().read(
      data_path(meta.directory().location, slice.group.partition, kPartitionMetadata)));
  return meta.config().has_completion_times() &&
         text_property(marker, "commitTime", "") == slice.instant() &&
         commit.completion_time <= text_property(marker, kBuiltAfterKey, commit.completion_time);
}

void check_complete(const TableState& meta, const FileSlice& slice) {
  for (const Instant& instant : meta.commits()) {
    for (const WriteStat& stat : instant.commit->stats) {
      const std::optional<DataFileName> name = parse_file_name(stat.file_name);
      if (stat.group != slice.group || !name) continue;
      const auto is_whole = [&](const GroupFile& file) {
        return file.name == stat.file_name && file.size >= stat.file_bytes;
      };
      const bool is_needed = !slice.base || name->instant >= slice.instant();
      if (!is_needed || (slice.base && is_whole(*slice.base)) ||
          std::ranges::any_of(slice.logs, is_whole) || precedes_build(meta, slice, instant)) {
        continue;
      }
      fail(ErrorKind::corrupt, "the metadata table's file {} is missing or cut short; {}",
           stat.file_name, kRemedy);
    }
  }
}

}  // namespace

TablePtr load_metadata(const TableState& table) {
  TableDirectory directory = table.directory();
  directory.location = meta_path(directory.location, "metadata");
  TableConfig config{.version = table.config().version,
                     .merge_on_read = true,
                     .utc_timeline = table.config().utc_timeline,
                     .is_metadata_table = true};
  TablePtr meta = TableState::load_as(directory, std::move(config), table.metadata_seen().get());
  table.note_metadata(meta);
  return meta;
}

const Instant* last_compaction(const TableState& meta) {
  for (const Instant& instant : std::views::reverse(meta.commits())) {
    if (instant.action == kCommit) return &instant;
  }
  return nullptr;
}

bool follows(const TableState& meta, const std::string& time, const std::string& start) {
  const Instant* instant = meta.config().has_completion_times() ? meta.find(time) : nullptr;
  return time >= start ||
         (instant != nullptr && (instant->is_pending() || instant->completion_time >= start));
}

std::vector<FileSlice> index_slices(const TableState& meta, const IndexKind& kind,
                                    const PartitionFiles& files) {
  if (meta.commits().empty() || !files.has_metadata || files.groups.empty()) {
    fail(ErrorKind::not_found, "its index {} is missing from {}; {}", kind.name,
         meta.directory().location, kRemedy);
  }
  std::vector<FileSlice> slices;
  for (const auto& [file_id, group] : files.groups) {
    const std::string expected = formatted("{}{:04}", kind.file_id_prefix, slices.size());
    if (file_id != expected && file_id != expected + "-0") {
      fail(ErrorKind::unsupported,
           "limno does not maintain its index {}, whose file group {} is partitioned or out of "
           "place; DROP INDEX removes it",
           kind.name, file_id);
    }
    slices.push_back(newest_slice(meta, {kind.name, file_id}, group));
    check_complete(meta, slices.back());
  }
  return slices;
}

// A base file, a data block or a delete block.
struct SliceReader::Source {
  std::string instant;
  std::unique_ptr<HFileReader> file;
  std::shared_ptr<const avro::Node> schema;
  bool is_own_schema = false;
  std::vector<std::string> deleted;  // sorted

  static Source of(std::string instant, std::shared_ptr<InputFile> input, ByteRange range,
                   std::string schema) {
    auto file = std::make_unique<HFileReader>(std::move(input), range);
    if (schema.empty()) schema = text_property(file->info(), "schema", "");
    auto parsed = parsed_schema(schema, file->path());
    return {std::move(instant), std::move(file), std::move(parsed), schema == entry_schema()};
  }
};

class SliceReader::Position {
 public:
  Position(const Source& source, std::string_view key)
      : source_(&source),
        cursor_(source.file ? source.file->seek(key) : HFileReader::Cursor()),
        deleted_(std::ranges::lower_bound(source.deleted, key, std::less()), source.deleted.end()) {
  }

  bool at_end() const { return cursor_.at_end() && deleted_.empty(); }
  std::string_view key() const { return deleted_.empty() ? cursor_.key() : deleted_.front(); }
  bool is_at(std::string_view sought) const { return !at_end() && key() == sought; }
  bool can_be_copied() const { return source_->is_own_schema; }
  std::string_view bytes() const { return cursor_.value(); }

  void apply_to(std::optional<Entry>& entry) const {
    if (!deleted_.empty()) return entry.reset();
    merge_entry(entry, decode_entry(bytes(), *source_->schema, source_->file->path()));
  }

  void next() {
    if (deleted_.empty()) return cursor_.next();
    deleted_ = deleted_.subspan(1);
  }

 private:
  const Source* source_;
  HFileReader::Cursor cursor_;
  std::span<const std::string> deleted_;
};

SliceReader::SliceReader(const TableState& table, const TableState& meta, const FileSlice& slice) {
  std::vector<std::string> paths;
  const auto add_path = [&](const GroupFile& file) {
    paths.push_back(data_path(meta.directory().location, slice.group.partition, file.name));
  };
  std::ranges::for_each(slice.logs, add_path);
  if (slice.base) add_path(*slice.base);
  meta.store().will_open(paths);
  if (slice.base) {
    const std::shared_ptr<InputFile> file = meta.store().open(paths.back());
    sources_.push_back(Source::of("", file, {0, file->size()}, ""));
  }
  for (const GroupFile& log : slice.logs) add_log(table, meta, slice, log);
}

SliceReader::~SliceReader() = default;

void SliceReader::add_log(const TableState& table, const TableState& meta, const FileSlice& slice,
                          const GroupFile& log) {
  const std::shared_ptr<InputFile> file =
      meta.store().open(data_path(meta.directory().location, slice.group.partition, log.name));
  const auto has_failed = [](const Instant& instant) {
    return instant.is_pending() || instant.action == kRollback;
  };
  for (const LogBlock& block : scan_log(*file)) {
    const std::string& time = block.header_value(HeaderKey::instant);
    const Instant* described = table.find(time);
    if (block.type == BlockType::corrupt) {
      // In version 6, a write that failed leaves its logs.
      if (meta.config().has_completion_times() ||
          std::ranges::none_of(meta.instants(), has_failed)) {
        fail(ErrorKind::corrupt, "{} is damaged; {}", file->path(), kRemedy);
      }
    } else if (block.type == BlockType::command) {
      std::erase_if(sources_, [&](const Source& source) {
        return !source.instant.empty() &&
               source.instant == block.header_value(HeaderKey::target_instant);
      });
    } else if (!has_completed(meta, time) || (described != nullptr && described->is_pending()) ||
               !block.header_value(HeaderKey::compacted_instants).empty()) {
      // A block that compacts others says no more than they do.
      continue;
    } else if (block.type == BlockType::hfile) {
      sources_.push_back(Source::of(time, file, {block.offset, block.size},
                                    block.header_value(HeaderKey::schema)));
    } else if (block.type == BlockType::deletes) {
      Source source{.instant = time};
      for (DeletedKey& one : read_deletes(*file, block))
        source.deleted.push_back(std::move(one.key));
      std::ranges::sort(source.deleted);
      if (!source.deleted.empty()) sources_.push_back(std::move(source));
    } else {
      fail(ErrorKind::unsupported, "{}: the metadata table's blocks must be HFiles", file->path());
    }
  }
}

bool SliceReader::has_changes() const {
  return !sources_.empty() && !sources_.back().instant.empty();
}

void SliceReader::will_find(std::span<const std::string_view> sorted_keys) const {
  for (const Source& source : sources_) {
    if (source.file) source.file->will_seek(sorted_keys);
  }
}

std::optional<Entry> SliceReader::find(std::string_view key) const {
  std::optional<Entry> entry;
  for (const Source& source : sources_) {
    if (const Position position(source, key); position.is_at(key)) position.apply_to(entry);
  }
  return entry;
}

bool SliceReader::has_changed_after(std::string_view key, const std::string& time) const {
  return std::ranges::any_of(sources_, [&](const Source& source) {
    return source.instant > time && Position(source, key).is_at(key);
  });
}

void SliceReader::scan(std::string_view prefix, const Visit& visit,
                       const VisitBytes& unchanged) const {
  std::vector<Position> positions;
  positions.reserve(sources_.size());
  for (const Source& source : sources_) positions.emplace_back(source, prefix);
  for (std::string key;;) {
    std::erase_if(positions,
                  [&](const Position& at) { return at.at_end() || !at.key().starts_with(prefix); });
    if (positions.empty()) return;
    Position& first = *std::ranges::min_element(positions, {}, &Position::key);
    key = first.key();
    const auto is_here = [&](const Position& at) { return at.is_at(key); };
    if (unchanged && first.can_be_copied() && std::ranges::count_if(positions, is_here) == 1) {
      unchanged(key, first.bytes());
      first.next();
      continue;
    }
    std::optional<Entry> entry;
    for (Position& at : positions) {
      for (; at.is_at(key); at.next()) at.apply_to(entry);
    }
    if (entry) visit(key, *std::move(entry));
  }
}

Index::Index(TablePtr table, TablePtr meta, const IndexKind& kind)
    : table_(std::move(table)),
      meta_(std::move(meta)),
      kind_(kind),
      files_(list_partition(meta_->directory(), kind.name)),
      slices_(index_slices(*meta_, kind, files_)),
      readers_(slices_.size()) {}

const SliceReader& Index::group(size_t number) const {
  {
    const std::scoped_lock lock(mutex_);
    if (readers_[number]) return *readers_[number];
  }
  auto reader = std::make_unique<SliceReader>(*table_, *meta_, slices_[number]);
  const std::scoped_lock lock(mutex_);
  if (!readers_[number]) readers_[number] = std::move(reader);
  return *readers_[number];
}

const SliceReader& Index::group_of(std::string_view key) const {
  return group(group_of_key(key, slices_.size()));
}

void Index::scan(std::string_view prefix, const SliceReader::Visit& visit) const {
  for (size_t i = 0; i < slices_.size(); ++i) group(i).scan(prefix, visit);
}

}  // namespace limno::hudi::metadata
