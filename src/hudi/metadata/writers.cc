#include "hudi/metadata/writers.h"

#include <algorithm>

#include "base/error.h"
#include "base/format.h"
#include "base/ids.h"
#include "hudi/transaction.h"
#include "storage/requests.h"

namespace limno::hudi::metadata {
namespace {

constexpr size_t kEntryBlockBytes = 8 << 20;

std::string metadata_write_token() {
  return formatted("0-0-{}", 1 + (random_id() % 1'000'000));
}

std::string path_of(const TableState& meta, const GroupId& group, const std::string& name) {
  return data_path(meta.directory().location, group.partition, name);
}

// In version 6 a log is named after its slice, and on some file systems Hudi appends to it.
void erase_shared_logs(const TableState& meta, const GroupId& id, const FileGroup& group,
                       const std::string& time) {
  bool is_left = false;
  for (const GroupFile& log : group.logs) {
    const std::string path = path_of(meta, id, log.name);
    bool has_own = false;
    bool has_others = false;
    for (const LogBlock& block : scan_log(*meta.store().open(path))) {
      if (block.type == BlockType::corrupt) continue;
      (block.header_value(HeaderKey::instant) == time ? has_own : has_others) = true;
    }
    // A log with no sound block is what a killed writer left.
    if (!has_others && (has_own || &log == &group.logs.back())) {
      remove_with_checksum(meta.store(), path);
    }
    is_left = is_left || (has_own && has_others);
  }
  if (!is_left) return;
  DataFileName name = group.logs.back().parts;
  ++name.log_version;
  const BlockHeader header{
      {HeaderKey::instant, time}, {HeaderKey::target_instant, time}, {HeaderKey::command, "0"}};
  meta.store().replace(path_of(meta, id, format_file_name(name)),
                       encode_block(BlockType::command, header, ""));
}

void erase_files(const TableState& meta, const std::string& partition, const Instant& instant) {
  const bool shares_logs = !meta.config().has_completion_times();
  for (const auto& [file_id, group] : list_partition(meta.directory(), partition).groups) {
    const auto is_own = [&](const GroupFile& file) { return file.parts.instant == instant.time; };
    const auto erase_own = [&](const std::vector<GroupFile>& files) {
      for (const GroupFile& file : files) {
        if (!is_own(file)) continue;
        remove_with_checksum(meta.store(), path_of(meta, {partition, file_id}, file.name));
      }
    };
    if (instant.action == kCompaction && std::ranges::any_of(group.logs, is_own)) {
      fail(ErrorKind::unsupported,
           "it cannot be written until Hudi has finished the compaction {} of its metadata table",
           instant.time);
    }
    erase_own(group.bases);
    if (!shares_logs) erase_own(group.logs);
    if (shares_logs && instant.action != kCompaction) {
      erase_shared_logs(meta, {partition, file_id}, group, instant.time);
    }
  }
}

// hudi-rs wants the logs of `files` in their base file's schema, which an earlier release may have
// written. Those differ only inside fields that these entries leave null.
std::string log_schema(const Index& index, const FileSlice& slice) {
  const TableState& meta = index.meta();
  if (slice.group.partition != kFiles.name || !slice.base ||
      !meta.config().has_completion_times()) {
    return entry_schema();
  }
  const auto file = meta.store().open(path_of(meta, slice.group, slice.base->name));
  std::string schema = text_property(HFileReader(file, {0, file->size()}).info(), "schema", "");
  if (schema == entry_schema()) return schema;
  const auto own = avro::parse_schema(entry_schema(), "limno");
  const auto other = avro::parse_schema(schema, file->path());
  const bool fits = std::ranges::equal(own->members, other->members, {}, &avro::Member::name,
                                       &avro::Member::name);
  return fits ? schema : entry_schema();
}

}  // namespace

MetadataCommit::MetadataCommit(TablePtr meta, std::string time, std::string action,
                               std::string_view plan)
    : meta_(std::move(meta)), time_(std::move(time)), action_(std::move(action)) {
  for (const State state : {State::requested, State::inflight}) {
    const std::string path = meta_->timeline_path(instant_file_name(time_, action_, state));
    if (!meta_->store().create_if_absent(path, state == State::requested ? plan : "")) {
      fail(ErrorKind::conflict, "a writer that takes no lock has made {}", path);
    }
  }
}

std::string MetadataCommit::complete(std::string operation, std::vector<WriteStat> stats) const {
  const bool has_times = meta_->config().has_completion_times();
  const std::string completion = has_times ? std::max(meta_->next_time(), time_) : "";
  const std::string path = meta_->timeline_path(instant_file_name(
      time_, action_ == kCompaction ? kCommit : action_, State::completed, completion));
  const Commit commit{.operation = std::move(operation),
                      .extra = {{"schema", committed_schema()}},
                      .stats = std::move(stats)};
  if (!publish(meta_->store(), path, write_commit(commit, false, has_times))) {
    fail(ErrorKind::conflict, "another writer completed {}", path);
  }
  return completion;
}

void erase_instant(const TableState& meta, const Instant& instant) {
  const auto erase = [&](const std::string& name) {
    if (!name.empty()) remove_with_checksum(meta.store(), meta.timeline_path(name));
  };
  erase(instant.completed_file);
  if (instant.is_write()) {
    for (const std::string& partition : meta.store().list_directories(meta.directory().location)) {
      if (is_partition_path(partition)) erase_files(meta, partition, instant);
    }
  }
  remove_traces(meta, instant.time);
  erase(instant.inflight_file);
  erase(instant.requested_file);
}

BaseWriter::BaseWriter(const MetadataCommit& commit, const GroupId& group,
                       const std::string& previous)
    : stat_{.group = group,
            .file_name =
                formatted("{}_{}_{}.hfile", group.file_id, metadata_write_token(), commit.time()),
            .previous_commit = previous},
      file_(commit.meta().store().create(path_of(commit.meta(), group, stat_.file_name))),
      writer_([this](std::string_view bytes) { file_->write(bytes); }) {}

void BaseWriter::add(std::string_view key, std::string_view entry) {
  writer_.add(key, entry);
  keys_.add({&key, 1});
}

WriteStat BaseWriter::finish() {
  Properties summary = keys_.finish();
  writer_.finish({{"schema", entry_schema()},
                  {"minRecordKey", summary[kMinKeyFooter]},
                  {"maxRecordKey", summary[kMaxKeyFooter]},
                  {"bloomFilterTypeCode", summary[kBloomTypeFooter]}},
                 {{"bloomFilter", summary[kBloomFooter]}});
  stat_.writes = writer_.count();
  stat_.file_bytes = file_->size();
  file_->close();
  return stat_;
}

LogWriter::LogWriter(const MetadataCommit& commit, const Index& index, size_t group)
    : commit_(commit), schema_(log_schema(index, index.slices()[group])) {
  const FileSlice& slice = index.slices()[group];
  DataFileName name{slice.group.file_id, commit.time(), 1, metadata_write_token()};
  if (!commit.meta().config().has_completion_times()) {
    name.instant = slice.instant();
    if (!slice.logs.empty()) {
      name.instant = slice.logs.back().parts.instant;
      name.log_version = slice.logs.back().parts.log_version + 1;
    }
  }
  stat_ = {.group = slice.group,
           .file_name = format_file_name(name),
           .previous_commit = slice.instant(),
           .log_version = name.log_version,
           .base_file = slice.base ? slice.base->name : ""};
  file_ = commit.meta().store().create(path_of(commit.meta(), slice.group, stat_.file_name));
}

void LogWriter::add(std::string_view key, std::string_view entry) {
  if (entry.empty()) {
    ++stat_.deletes;
    deletes_.emplace_back(key);
    if (deletes_.size() == kDeletesPerBlock) flush_deletes();
    return;
  }
  ++stat_.writes;
  ++stat_.updates;
  if (!writer_) writer_.emplace([this](std::string_view bytes) { block_ += bytes; });
  writer_->add(key, entry);
  if (block_.size() >= kEntryBlockBytes) flush_entries();
}

void LogWriter::flush_entries() {
  if (!writer_) return;
  writer_->finish({{"schema", schema_}});
  writer_.reset();
  write_block(BlockType::hfile, std::exchange(block_, {}));
}

void LogWriter::flush_deletes() {
  if (deletes_.empty()) return;
  write_block(BlockType::deletes,
              encode_deletes(std::exchange(deletes_, {}), stat_.group.partition));
}

void LogWriter::write_block(BlockType type, std::string_view content) {
  file_->write(encode_block(
      type, {{HeaderKey::instant, commit_.time()}, {HeaderKey::schema, schema_}}, content));
}

WriteStat LogWriter::finish() {
  flush_entries();
  flush_deletes();
  stat_.file_bytes = file_->size();
  file_->close();
  return stat_;
}

void write_empty_log(const MetadataCommit& commit, const GroupId& group) {
  const std::string name = format_file_name({group.file_id, commit.time(), 1, "0-0-0"});
  commit.meta().store().write(
      path_of(commit.meta(), group, name),
      encode_block(BlockType::deletes, {{HeaderKey::instant, commit.time()}},
                   encode_deletes({}, group.partition)));
}

}  // namespace limno::hudi::metadata
