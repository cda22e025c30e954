#include "delta/checkpoint_writer.h"

#include <algorithm>

#include "base/format.h"
#include "base/ids.h"
#include "base/time.h"
#include "codec/parquet_writer.h"
#include "delta/checkpoint_schema.h"
#include "delta/indexed_columns.h"
#include "delta/paths.h"
#include "delta/protocol.h"
#include "delta/replay.h"
#include "delta/struct_stats.h"
#include "model/arrow_types.h"
#include "storage/directories.h"
#include "storage/drafts.h"

namespace limno::delta {
namespace {

constexpr size_t kBatchRows = 1024;
constexpr int64_t kRowGroupBytes = 16 << 20;

template <typename T>
Value value_of(const T& member) {
  Value::Children children;
  if constexpr (Optional<T>) {
    return member ? value_of(*member) : Value();
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return Value(member);
  } else if constexpr (std::is_same_v<T, Names>) {
    for (const std::string& name : member) children.emplace_back(name);
  } else if constexpr (std::is_same_v<T, TextMap> || std::is_same_v<T, Properties>) {
    for (const auto& [key, text] : member) children.emplace_back(Row{Value(key), value_of(text)});
  } else {
    T::members(member,
               [&](const char*, const auto& inner) { children.push_back(value_of(inner)); });
  }
  return Value(std::move(children));
}

// A checkpoint's adds, with their statistics in the forms that the table asks for.
class CheckpointAdds {
 public:
  CheckpointAdds(const TableVersion& version, const Settings& settings)
      : columns_(version.columns),
        settings_(settings),
        indexed_(Schema{.fields = columns_.stored()}.select(
            indexed_columns(version.header.metadata.configuration, columns_))),
        codec_(indexed_.fields) {}

  Field field() const {
    Field add = action_columns<AddFile>()[0];
    std::vector<Field>& members = add.type.children;
    if (!settings_.stats_as_json) members.pop_back();
    if (!settings_.stats_as_struct) return add;
    members.push_back({.name = kParsedStatsField, .type = codec_.type()});
    if (columns_.partition_columns.empty()) return add;
    members.push_back({.name = "partitionValues_parsed", .type = Type::structure({})});
    for (const size_t position : columns_.partition_columns) {
      const Field& column = columns_.physical.fields[position];
      members.back().type.children.push_back({.name = column.name, .type = column.type});
    }
    return add;
  }

  Value value(const AddFile& file) const {
    Value json_only = value_of(file);
    if (settings_.stats_as_json && !settings_.stats_as_struct) return json_only;
    Row members = json_only.children();
    if (!settings_.stats_as_json) members.pop_back();
    if (settings_.stats_as_struct) {
      members.push_back(file.stats ? codec_.to_value(parse_stats(*file.stats, indexed_.fields))
                                   : Value());
      if (!columns_.partition_columns.empty()) {
        members.emplace_back(columns_.parse_partition(file.partition_values));
      }
    }
    return Value(std::move(members));
  }

 private:
  const Columns& columns_;
  const Settings& settings_;
  Schema indexed_;
  StructStats codec_;
};

// A Parquet file with one action in each row.
class ActionFile {
 public:
  ActionFile(ObjectStore& store, const std::string& path, std::vector<Field> columns,
             const Settings& settings)
      : spec_(spec_for(std::move(columns), settings)), writer_(store, path, spec_) {}

  void write(std::string_view kind, Value action) {
    rows_.emplace_back(spec_.columns.size())[*index_of(spec_.columns, kind)] = std::move(action);
    if (rows_.size() == kBatchRows) flush();
  }
  template <typename T>
  void write(const T& action) {
    write(T::kName, value_of(action));
  }

  DataFile finish() {
    flush();
    return writer_.finish();
  }

 private:
  static ParquetFileSpec spec_for(std::vector<Field> columns, const Settings& settings) {
    FieldId last_id = 0;
    assign_field_ids(columns, last_id);
    return {.columns = std::move(columns),
            .options = {.codec = settings.parquet.codec, .row_group_bytes = kRowGroupBytes},
            .default_stats = {.kind = StatsMode::Kind::none},
            .stores_id = [](FieldId) { return false; }};
  }

  void flush() {
    if (!rows_.empty()) writer_.write(make_batch(rows_, spec_.columns));
    rows_.clear();
  }

  ParquetFileSpec spec_;
  ParquetWriter writer_;
  std::vector<Row> rows_;
};

class CheckpointWriter {
 public:
  CheckpointWriter(const TableVersion& version, const Settings& settings)
      : version_(version),
        settings_(settings),
        store_(*version.table.store),
        is_v2_(settings.v2_checkpoints &&
               supports(version.header.protocol, feature::kV2Checkpoint)),
        adds_(version, settings) {}

  void write() {
    const std::string& location = version_.table.location;
    // No reader may see it unfinished, so it is made under a hidden name, or outside the bucket.
    const std::string draft =
        new_draft_path(is_local(location) ? log_directory(location)
                                          : version_.table.runtime->temp_directory.native());
    ObjectStore& drafts = is_local(location) ? store_ : *local_store();
    std::string bytes;
    try {
      write_draft(drafts, draft);
      bytes = drafts.read(draft);
    } catch (...) {
      drafts.remove_quietly(draft);
      throw;
    }
    drafts.remove_quietly(draft);
    if (!store_.create_if_absent(checkpoint_path(location, version_.number), bytes)) return;
    const std::string hint = last_checkpoint_path(location);
    if (const std::string stale = hadoop_checksum_path(hint); !stale.empty()) store_.remove(stale);
    store_.replace(hint, formatted(R"({{"version":{},"size":{},"numOfAddFiles":{}}})",
                                   version_.number, action_count_, add_count_));
  }

 private:
  std::vector<Field> file_columns() const {
    return {adds_.field(), action_columns<RemoveFile>()[0]};
  }

  void write_draft(ObjectStore& drafts, const std::string& path) {
    std::vector<Field> columns = file_columns();
    const auto append = [&](const std::vector<Field>& more) {
      columns.insert(columns.end(), more.begin(), more.end());
    };
    append(action_columns<Metadata, Protocol, SetTransaction, DomainMetadata>());
    if (is_v2_) append(action_columns<CheckpointMetadata, Sidecar>());

    ActionFile file(drafts, path, std::move(columns), settings_);
    const Header& header = version_.header;
    file.write(header.protocol);
    file.write(header.metadata);
    for (const auto& [app_id, transaction] : version_.transactions) file.write(transaction);
    for (const auto& [name, text] : header.domains) file.write(DomainMetadata{name, text});
    if (is_v2_) {
      file.write(CheckpointMetadata{.version = version_.number});
      file.write(write_sidecar());
    } else {
      write_files(file);
    }
    action_count_ += file.finish().record_count.value_or(0);
  }

  Sidecar write_sidecar() {
    const std::string name = random_uuid() + ".parquet";
    ActionFile file(store_, join_path(sidecar_directory(version_.table.location), name),
                    file_columns(), settings_);
    write_files(file);
    const DataFile written = file.finish();
    action_count_ += written.record_count.value_or(0);
    return {.path = name, .size_bytes = written.size_bytes, .modification_time = now_millis()};
  }

  void write_files(ActionFile& file) {
    const int64_t expired = now_millis() - settings_.tombstone_retention_millis;
    const auto live = [&](AddFile&& add) {
      add.data_change = false;
      file.write(AddFile::kName, adds_.value(add));
      ++add_count_;
    };
    const auto tombstone = [&](RemoveFile&& remove) {
      remove.data_change = false;
      if (remove.deletion_timestamp.value_or(0) > expired) file.write(remove);
    };
    replay(version_, {.live = live, .tombstone = tombstone});
  }

  const TableVersion& version_;
  const Settings& settings_;
  ObjectStore& store_;
  bool is_v2_;
  CheckpointAdds adds_;
  int64_t action_count_ = 0;
  int64_t add_count_ = 0;
};

}  // namespace

void write_checkpoint(const TableVersion& version, const Settings& settings) {
  CheckpointWriter(version, settings).write();
}

}  // namespace limno::delta
