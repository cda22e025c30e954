#include "hudi/archive.h"

#include <arrow/record_batch.h>

#include "base/error_context.h"
#include "base/format.h"
#include "base/text.h"
#include "codec/file_reader.h"
#include "codec/parquet_writer.h"
#include "hudi/avro_types.h"
#include "hudi/conflicts.h"
#include "hudi/file_groups.h"
#include "hudi/java_text.h"
#include "hudi/log_format.h"
#include "hudi/records.h"
#include "hudi/transaction.h"
#include "model/arrow_types.h"

namespace limno::hudi {
namespace {

constexpr std::string_view kLogPrefix = ".commits_.archive.";
constexpr std::string_view kManifestPrefix = "manifest_";
constexpr std::string_view kVersionFile = "_version_";
constexpr int64_t kManifestsKept = 3;

constexpr std::string_view kEntrySchema = R"({
  "type": "record", "name": "HoodieLSMTimelineInstant", "namespace": "org.apache.hudi.avro.model",
  "fields": [{"name": "instantTime", "type": ["null", "string"], "default": null},
             {"name": "completionTime", "type": ["null", "string"], "default": null},
             {"name": "action", "type": ["null", "string"], "default": null},
             {"name": "metadata", "type": ["null", "bytes"], "default": null},
             {"name": "plan", "type": ["null", "bytes"], "default": null},
             {"name": "version", "type": "int", "default": 1}]})";

constexpr std::string_view kForgottenFile = ".limno/forgotten.properties";
constexpr std::string_view kForgottenTransaction = "transaction.";

struct Archived {
  Instant instant;
  std::string path;           // of the file that holds it
  std::string oldest_spared;  // by a clean
};

using Visit = std::function<void(Archived)>;

std::string oldest_spared(const Json& clean) {
  const std::string earliest = text_member(clean, "earliestCommitToRetain");
  return earliest.empty() ? text_member(clean, "lastCompletedCommitTimestamp") : earliest;
}

// The files whose names begin with `prefix`, by the number that follows.
std::multimap<int64_t, std::string> numbered_files(const TableState& table,
                                                   std::string_view prefix) {
  std::multimap<int64_t, std::string> files;
  table.store().list(table.archive_path(), Listing::shallow, [&](const ObjectInfo& object) {
    const std::string_view name = file_name_of(object.path);
    if (!name.starts_with(prefix)) return;
    const std::string_view rest = name.substr(prefix.size());
    if (const auto number = parse_integer(rest.substr(0, rest.find('_')))) {
      files.emplace(*number, object.path);
    }
  });
  return files;
}

const char* entry_member(const std::string& action) {
  if (action == kClean) return "hoodieCleanMetadata";
  if (action == kRollback) return "hoodieRollbackMetadata";
  return action == kReplaceCommit ? "hoodieReplaceCommitMetadata" : "hoodieCommitMetadata";
}

void visit_entry(const Json& entry, const std::string& path, const Visit& visit) {
  const std::string state = text_member(entry, "actionState");
  if (!state.empty() && state != "COMPLETED") return;
  Instant instant{.time = text_member(entry, "commitTime"),
                  .action = text_member(entry, "actionType"),
                  .state = State::completed,
                  .completion_time = text_member(entry, "stateTransitionTime")};
  if (instant.is_write()) {
    const Json& commit = member(entry, entry_member(instant.action));
    instant.commit =
        std::make_shared<Commit>(read_commit(commit.is_null() ? "" : dump_json(commit), path));
  }
  visit({std::move(instant), path, oldest_spared(member(entry, entry_member(kClean)))});
}

void read_logs(const TableState& table, const Visit& visit) {
  for (const auto& [version, path] : numbered_files(table, kLogPrefix)) {
    const auto file = table.store().open(path);
    for (const LogBlock& block : scan_log(*file)) {
      if (block.type != BlockType::avro) continue;
      const auto schema = avro::parse_schema(block.header_value(HeaderKey::schema), path);
      DatumReader reader(*file, block);
      for (std::string bytes; int64_t count = reader.read_some(bytes); bytes.clear()) {
        avro::Decoder in(bytes, path);
        for (; count > 0; --count) visit_entry(decode_datum(in, *schema), path, visit);
      }
    }
  }
}

// Java lists an entry for each state of an instant; those that hold a plan are kept here.
void append_log(const TableState& table, std::span<const Instant> instants) {
  DatumWriter records;
  for (const Instant& instant : instants) {
    const auto add = [&](const std::string& action, const char* state, const char* key,
                         const std::string& file) {
      const std::string path = table.timeline_path(file);
      Json content = decode_record(table.store().read(path), path);
      content.emplace("version", 1);
      records.add(encode_datum({{"commitTime", instant.time},
                                {"actionType", action},
                                {"actionState", state},
                                {"stateTransitionTime", instant.completion_time},
                                {"version", 1},
                                {key, std::move(content)}},
                               Record::archived_entry));
    };
    if (instant.requested_file.ends_with(".compaction.requested")) {
      add(kCompaction, "REQUESTED", "hoodieCompactionPlan", instant.requested_file);
    } else if (instant.requested_file.ends_with(".clean.requested")) {
      add(kClean, "REQUESTED", "hoodieCleanerPlan", instant.requested_file);
    }
    add(instant.action, "COMPLETED", entry_member(instant.action), instant.completed_file);
  }
  const auto files = numbered_files(table, kLogPrefix);
  const int64_t version = files.empty() ? 1 : files.rbegin()->first + 1;
  table.store().replace(
      table.archive_path(formatted("{}{}_1-0-1", kLogPrefix, version)),
      encode_block(BlockType::avro, {{HeaderKey::schema, schema_of(Record::archived_entry)}},
                   records.finish()));
}

struct Manifest {
  int64_t version = 0;
  Json files = Json::array();
};

// Java removes the version file for a moment when it moves on.
int64_t manifest_version(const TableState& table) {
  try {
    const std::string text = table.store().read(table.archive_path(kVersionFile));
    if (const auto version = parse_integer(trim(text))) return *version;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
  }
  const auto files = numbered_files(table, kManifestPrefix);
  return files.empty() ? 0 : files.rbegin()->first;
}

std::string manifest_path(const TableState& table, int64_t version) {
  return table.archive_path(formatted("{}{}", kManifestPrefix, version));
}

Manifest read_manifest(const TableState& table) {
  Manifest manifest{.version = manifest_version(table)};
  if (manifest.version == 0) return manifest;
  const std::string path = manifest_path(table, manifest.version);
  const Json json = decode_record(table.store().read(path), path);
  manifest.files =
      concerning(path, [&] { return json_as<Json::array_t>(member(json, "files"), "files"); });
  return manifest;
}

// Reads the first `width` columns of the files that may hold `earliest` or later instants.
void read_parquet(const TableState& table, size_t width, const std::string& earliest,
                  const std::function<void(std::vector<std::string>, const std::string&)>& visit) {
  std::vector<Field> columns = read_schema(kEntrySchema).schema.fields;
  columns.resize(width);
  const ColumnMatching matching{.by_id = false, .names = name_mapping_of(columns)};
  const Manifest manifest = read_manifest(table);
  for (const Json& entry : manifest.files) {
    const std::string name(file_name_of(text_member(entry, "fileName")));
    const std::vector<std::string> range = split(name, '_');
    if (range.size() == 3 && range[1] < earliest) continue;
    const ContentFile file{.path = table.archive_path(name)};
    FileReader(table.store(), file, columns, matching).for_each_batch([&](const Batch& batch) {
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        std::vector<std::string> values;
        for (size_t i = 0; i < width; ++i) {
          const Value value = value_at(*batch->column(static_cast<int>(i)), row, columns[i].type);
          values.push_back(value.is_null() ? "" : value.bytes());
        }
        visit(std::move(values), file.path);
      }
    });
  }
}

// Hadoop would check new bytes against the checksum of the old.
void replace_archive_file(const TableState& table, std::string_view name, std::string_view bytes) {
  table.store().remove(table.archive_path(formatted(".{}.crc", name)));
  table.store().replace(table.archive_path(name), bytes);
}

void write_next_manifest(const TableState& table, const Manifest& manifest) {
  const int64_t version = manifest.version + 1;
  replace_archive_file(table, file_name_of(manifest_path(table, version)),
                       dump_json({{"files", manifest.files}}));
  replace_archive_file(table, kVersionFile, std::to_string(version));
  remove_with_checksum(table.store(), manifest_path(table, version - kManifestsKept));
}

void append_parquet(const TableState& table, std::span<const Instant> instants) {
  Manifest manifest = read_manifest(table);
  const std::string name =
      formatted("{}_{}_0.parquet", instants.front().time, instants.back().time);
  for (const Json& entry : manifest.files) {
    if (text_member(entry, "fileName") == name) return;
  }
  const ParquetFileSpec spec{
      .columns = read_schema(kEntrySchema).schema.fields,
      .options = {.codec = "gzip"},
      .default_stats = {.kind = StatsMode::Kind::none},
      .footer_metadata = {{"parquet.avro.schema", std::string(kEntrySchema)}},
      .stores_id = [](FieldId) { return false; }};
  table.store().remove(table.archive_path(name));
  table.store().remove(table.archive_path("." + name + ".crc"));
  ParquetWriter writer(table.store(), table.archive_path(name), spec);
  const auto or_null = [](std::string bytes) {
    return bytes.empty() ? Value() : Value(std::move(bytes));
  };
  for (const Instant& instant : instants) {
    const Row row{Value(instant.time),
                  Value(instant.completion_time),
                  Value(instant.action),
                  or_null(table.store().read(table.timeline_path(instant.completed_file))),
                  or_null(instant.action == kRollback ? "" : table.read_plan(instant)),
                  Value(1)};
    writer.write(make_batch({&row, 1}, spec.columns));
  }
  manifest.files.push_back({{"fileName", name}, {"fileLen", writer.finish().size_bytes}});
  write_next_manifest(table, manifest);
}

// Another process may prune or merge its files meanwhile, and `start` is then called again.
void visit_archive(const TableState& table, const std::function<void()>& start,
                   const Visit& visit) {
  constexpr int kAttempts = 5;
  const auto visit_row = [&](std::vector<std::string> values, const std::string& path) {
    Archived one{.instant = {.time = values[0],
                             .action = values[2],
                             .state = State::completed,
                             .completion_time = values[1]},
                 .path = path};
    if (one.instant.is_write()) {
      one.instant.commit = std::make_shared<Commit>(read_commit(std::move(values[3]), path));
    } else if (one.instant.action == kClean && !values[3].empty()) {
      one.oldest_spared = oldest_spared(decode_record(std::move(values[3]), path));
    }
    visit(std::move(one));
  };
  for (int attempt = 1;; ++attempt) {
    try {
      start();
      if (!table.config().has_completion_times()) return read_logs(table, visit);
      return read_parquet(table, 4, "", visit_row);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found || attempt == kAttempts) throw;
    }
  }
}

void write_forgotten(const TableState& table, const Forgotten& forgotten) {
  Properties properties{{"version", "1"}, {"through", forgotten.through}};
  for (const auto& [app_id, version] : forgotten.transactions) {
    properties[std::string(kForgottenTransaction) + app_id] = std::to_string(version);
  }
  table.store().replace(meta_path(table.directory().location, kForgottenFile),
                        format_properties(properties));
}

}  // namespace

std::vector<Instant> read_archive(const TableState& table) {
  std::map<std::string, Instant> by_time;
  const Visit keep = [&](Archived one) {
    Instant& instant = one.instant;
    // An instant is archived first and removed afterwards.
    if (instant.action == kSavepoint || table.find(instant.time) != nullptr) return;
    if (instant.is_write() && instant.time >= table.start()) return;
    const std::string time = instant.time;
    by_time.insert_or_assign(time, std::move(instant));
  };
  visit_archive(table, [&] { by_time.clear(); }, keep);
  std::vector<Instant> instants;
  instants.reserve(by_time.size());
  for (auto& entry : by_time) instants.push_back(std::move(entry.second));
  return instants;
}

std::map<std::string, std::string> archived_completion_times(const TableState& table,
                                                             const std::string& earliest) {
  std::map<std::string, std::string> times;
  read_parquet(table, 2, earliest, [&](std::vector<std::string> values, const std::string&) {
    times[values[0]] = std::move(values[1]);
  });
  return times;
}

bool is_archivable(const TableState& table, const Instant& instant) {
  return table.config().has_completion_times() || instant.is_write() || instant.action == kClean ||
         instant.action == kRollback;
}

void move_to_archive(const TableState& table, std::span<const Instant> instants) {
  if (table.config().has_completion_times()) {
    append_parquet(table, instants);
  } else {
    append_log(table, instants);
  }
  overlap_requests(table.directory().location, instants.size(),
                   [&](size_t i) { remove_traces(table, instants[i].time); });
  // Oldest first, and the completed file last, so that what is left is always a sound timeline.
  Removals removals(table.store());
  for (const Instant& instant : instants) {
    for (const std::string& name : {instant.requested_file, instant.inflight_file}) {
      if (!name.empty()) remove_with_checksum(removals, table.timeline_path(name));
    }
    removals.flush();
    if (instant.completed_file.empty()) continue;
    remove_with_checksum(table.store(), table.timeline_path(instant.completed_file));
  }
}

Forgotten read_forgotten(const TableState& table) {
  const std::string path = meta_path(table.directory().location, kForgottenFile);
  if (!table.store().stat(path)) return {};
  const Properties properties = parse_properties(table.store().read(path));
  Forgotten forgotten{.through = text_property(properties, "through", "")};
  if (text_property(properties, "version", "") != "1" || !is_instant(forgotten.through)) {
    fail(ErrorKind::corrupt, "{} is damaged, or of a newer limno", path);
  }
  for (const auto& [key, value] : properties) {
    if (!key.starts_with(kForgottenTransaction)) continue;
    forgotten.transactions[key.substr(kForgottenTransaction.size())] =
        integer_property(properties, key, 0);
  }
  return forgotten;
}

int64_t prune_archive(const TableState& table, const std::string& limit, FileRemover& remover) {
  struct File {
    std::string last;
    int64_t commits = 0;
    AppVersions transactions;
  };
  std::map<std::string, File> files;
  const Visit note = [&](const Archived& one) {
    File& file = files[one.path];
    file.last = std::max(file.last, one.instant.time);
    if (one.instant.commit) ++file.commits;
    add_app_versions({&one.instant, 1}, file.transactions);
  };
  visit_archive(table, [&] { files.clear(); }, note);
  std::string bound;
  for (const auto& [path, file] : files) bound = std::max(bound, file.last);
  bound = std::min(bound, limit);
  std::erase_if(files, [&](const auto& entry) {
    return entry.second.last >= bound || !remover.find(entry.first);
  });
  if (files.empty()) return 0;

  Forgotten forgotten = read_forgotten(table);
  int64_t commits = 0;
  for (const auto& [path, file] : files) {
    commits += file.commits;
    forgotten.through = std::max(forgotten.through, file.last);
    merge_app_versions(file.transactions, forgotten.transactions);
  }
  if (!remover.is_dry_run()) write_forgotten(table, forgotten);
  if (!remover.is_dry_run() && table.config().has_completion_times()) {
    Manifest manifest = read_manifest(table);
    std::erase_if(manifest.files.get_ref<Json::array_t&>(), [&](const Json& entry) {
      return files.contains(table.archive_path(file_name_of(text_member(entry, "fileName"))));
    });
    write_next_manifest(table, manifest);
  }
  for (const auto& [path, file] : files) remover.remove(path, StoredKind::other);
  return commits;
}

void check_not_cleaned(const TableState& table, const std::string& version) {
  const std::string forgotten = read_forgotten(table).through;
  if (forgotten.empty()) return;
  std::string oldest = forgotten;
  for (const Instant& instant : table.instants()) {
    if (instant.action == kSavepoint && instant.time == version) return;
    if (instant.action != kClean) continue;
    const CleanPlan plan = read_clean_plan(table.read_plan(instant), instant.requested_file);
    oldest = std::max(oldest,
                      plan.earliest_retained.empty() ? plan.last_commit : plan.earliest_retained);
  }
  visit_archive(
      table, [] {}, [&](const Archived& one) { oldest = std::max(oldest, one.oldest_spared); });
  if (version >= oldest) return;
  fail(ErrorKind::not_found, "version {} has expired: cleaning kept only those from {} on", version,
       oldest);
}

}  // namespace limno::hudi
