#include "sql/reflections/freshness.h"

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "keys/digest.h"
#include "model/shared_work.h"
#include "model/value_text.h"

namespace limno::sql {
namespace {

constexpr const char* kSource = "limno.v1.reflects.source";
constexpr const char* kSourceId = "limno.v1.reflects.source-id";
constexpr const char* kSourceVersion = "limno.v1.reflects.source-version";
constexpr const char* kSourceFiles = "limno.v1.reflects.source-files";
constexpr const char* kSourceBytes = "limno.v1.reflects.source-bytes";
constexpr const char* kBasis = "limno.v1.reflects.basis";
constexpr const char* kSnapshot = "limno.v1.reflects.snapshot-id";
constexpr const char* kColumns = "limno.v1.reflects.columns";

std::string spell_digest(Digest digest) {
  return formatted("{:016x}{:016x}", static_cast<uint64_t>(digest >> 64),
                   static_cast<uint64_t>(digest));
}

std::string spell_version(std::optional<int64_t> version) {
  return version ? std::to_string(*version) : "none";
}

std::string identity_of(const TableFormat& table) {
  const std::string id = table.snapshot({})->info().table_id;
  return id.empty() ? table.definition().location : id;
}

void add_value(Digester& digest, const Value& value, const Type& type) {
  digest.add(int64_t{value.is_null()});
  if (!value.is_null() && !type.is_nested()) digest.add(format_value(value, type));
}

void add_field(Digester& digest, const Field& field, std::span<const MappedName> stored_names) {
  digest.add(field.id).add(field.name).add(to_sql(field.type));
  add_value(digest, field.initial_default, field.type);
  std::span<const MappedName> inner;
  for (const MappedName& stored : stored_names) {
    if (stored.id != field.id) continue;
    digest.add(join(stored.names, "\n"));
    inner = stored.children;
  }
  for (const Field& child : field.type.children) add_field(digest, child, inner);
}

// Digests a snapshot's tasks.
class TaskDigester {
 public:
  explicit TaskDigester(const Snapshot& snapshot) : snapshot_(snapshot) {}

  Digest operator()(const ScanTask& task) {
    Digester digest;
    digest.add(task.file.path).add(task.file.size_bytes);
    for (const auto& [id, value] : task.constants) {
      if (const Field* field = snapshot_.info().schema.find(id)) {
        add_value(digest.add(field->name), value, field->type);
      }
    }
    digest.add(of_files(task.position_deletes));
    for (const auto& deletes : task.equality_deletes) {
      const auto [known, is_new] = equality_deletes_.try_emplace(deletes.get());
      if (is_new) known->second = of_files(deletes->files);
      digest.add(known->second).add(task.file.sequence_number);
    }
    if (task.merge)
      digest.add(dynamic_cast<const PortableMerges&>(snapshot_).describe(*task.merge));
    return digest.finish();
  }

 private:
  static std::string of_files(std::span<const DeleteFile> files) {
    Digest sum = 0;
    for (const DeleteFile& file : files) {
      sum += Digester().add(file.path).add(file.offset).add(file.inline_vector).finish();
    }
    return files.empty() ? "" : spell_digest(sum);
  }

  const Snapshot& snapshot_;
  std::map<const EqualityDeletes*, std::string> equality_deletes_;
};

}  // namespace

Properties to_properties(const Stamp& stamp) {
  return {{kBasis, stamp.basis},
          {kSourceVersion, spell_version(stamp.source_version)},
          {kSourceFiles, stamp.source_files},
          {kSourceBytes, std::to_string(stamp.source_bytes)},
          {kSnapshot, spell_version(stamp.snapshot)},
          {kColumns, stamp.columns}};
}

std::optional<Stamp> read_stamp(const TableFormat& reflection) {
  const Properties properties = reflection.definition().properties;
  for (const auto& [key, value] : to_properties({})) {
    if (!properties.contains(key)) return std::nullopt;
  }
  return Stamp{.basis = properties.at(kBasis),
               .source_version = parse_integer(properties.at(kSourceVersion)),
               .source_files = properties.at(kSourceFiles),
               .source_bytes = parse_integer(properties.at(kSourceBytes)).value_or(0),
               .snapshot = parse_integer(properties.at(kSnapshot)),
               .columns = properties.at(kColumns)};
}

Properties mark_of(const TableFormat& source) {
  return {{kSource, source.name()}, {kSourceId, identity_of(source)}};
}

void refuse_to_replace_reflection(const TableFormat& table) {
  const std::string source = text_property(table.definition().properties, kSource, "");
  if (source.empty()) return;
  fail(ErrorKind::invalid, "cannot replace {}: it is a reflection of {}; drop it first",
       table.name(), source);
}

bool is_marked(const TableFormat& reflection, const TableFormat& source) {
  const Properties properties = reflection.definition().properties;
  return text_property(properties, kSource, "") == source.name() ||
         text_property(properties, kSourceId, "") == identity_of(source);
}

AsOf stamped_version(const TableFormat& reflection, const Stamp& stamp) {
  const bool has_moved = reflection.version({}) != stamp.snapshot;
  if (has_moved && !stamp.snapshot) {
    fail(ErrorKind::corrupt, "rows have been written to {}", reflection.name());
  }
  AsOf version = has_moved ? AsOf::version(*stamp.snapshot) : AsOf();
  const auto snapshot = reflection.snapshot(version);
  if (digest_of_columns(snapshot->info(), snapshot->info().schema.fields) != stamp.columns) {
    fail(ErrorKind::corrupt, "the columns of {} have been changed", reflection.name());
  }
  return version;
}

std::string digest_of_columns(const SnapshotInfo& table, std::span<const Field> columns) {
  Digester digest;
  for (const Field& column : columns) add_field(digest, column, table.matching.names);
  return spell_digest(digest.finish());
}

std::string hex_digest(std::string_view text) {
  return spell_digest(digest_of(text));
}

SourceVersion::SourceVersion(const TableFormat& table, AsOf as_of,
                             std::shared_ptr<const Snapshot> snapshot)
    : table_(table), as_of_(std::move(as_of)), snapshot_(std::move(snapshot)) {}

SourceVersion::SourceVersion(const TableFormat& table, const AsOf& as_of)
    : SourceVersion(table, as_of, table.snapshot(as_of)) {}

bool SourceVersion::has_rows_of(const Stamp& stamp) {
  // Only Iceberg's random numbers name their rows for good. Delta's come again in a directory that
  // was put back from a backup, and a Hudi commit may land behind the latest.
  if (table_.format_name() == "iceberg" && table_.version(as_of_) == stamp.source_version) {
    return true;
  }
  list_files();
  return files_ == stamp.source_files;
}

Stamp SourceVersion::new_stamp() {
  list_files();
  return {.source_version = table_.version(as_of_), .source_files = files_, .source_bytes = bytes_};
}

void SourceVersion::list_files() {
  if (!files_.empty()) return;
  const Plan plan = snapshot_->plan({});
  TaskDigester digest(*snapshot_);
  Digest sum = 0;
  for (const ScanTask& task : plan.tasks) {
    sum += digest(task);
    bytes_ += task.file.size_bytes;
  }
  files_ = spell_digest(sum);
}

}  // namespace limno::sql
