#include "delta/mirror.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/format.h"
#include "base/ids.h"
#include "base/retry.h"
#include "base/time.h"
#include "delta/deletion_vectors.h"
#include "delta/domains.h"
#include "delta/indexed_columns.h"
#include "delta/paths.h"
#include "delta/planning.h"
#include "delta/properties.h"
#include "delta/protocol.h"
#include "delta/replay.h"
#include "delta/schema_json.h"
#include "delta/statistics.h"
#include "delta/upkeep.h"
#include "model/mirror_files.h"
#include "storage/clean_up.h"

namespace limno::delta {
namespace {

// The physical names serve only statistics and partition values, and so outlast a rename.
void map_by_id(Type& type) {
  for (Field& field : type.children) {
    if (type.id == TypeId::structure) {
      annotate(field, kColumnIdKey, field.id);
      annotate(field, kPhysicalNameKey, formatted("col-{}", field.id));
    }
    map_by_id(field.type);
  }
}

Features features_for(const Schema& schema, bool by_id) {
  Features features;
  if (by_id) features.emplace(feature::kColumnMapping);
  for_each_field(schema.fields, [&](const Field& field) {
    if (field.required) features.emplace(feature::kInvariants);
    if (field.type.id == TypeId::timestamp) features.emplace(feature::kTimestampNtz);
  });
  return features;
}

// What a former owner asked of its own rows and columns.
void drop_rules(Header& header) {
  std::erase_if(header.metadata.configuration, [](const auto& entry) {
    const std::string& key = entry.first;
    return key.starts_with(property::kConstraintPrefix) || key == property::kAppendOnly ||
           key == property::kStatsColumns || key == property::kColumnMapping;
  });
  header.domains.erase(std::string(kClusteringDomain));
}

WriteLayout mirror_layout(const Header& header, const Columns& columns) {
  const Settings settings = read_settings(header.metadata.configuration);
  WriteLayout layout{.schema = columns.schema,
                     .partitioning = columns.partitioning(),
                     .target_file_bytes = settings.target_file_bytes,
                     .parquet = settings.parquet,
                     .default_stats = {.kind = StatsMode::Kind::none},
                     .stored_columns = columns.stored(),
                     .stores_id = [columns](FieldId id) { return columns.is_stored_id(id); }};
  keep_statistics(indexed_columns(header.metadata.configuration, columns), columns, layout);
  return layout;
}

class DeltaMirror final : public MirrorTarget {
 public:
  explicit DeltaMirror(const TableContext& table)
      : state_(table, load_latest(table, table.committer->list())) {}

  std::shared_ptr<const Snapshot> snapshot() const override {
    return state_.current() ? make_snapshot(state_.current()) : nullptr;
  }

  std::optional<MirrorRole> role() const override {
    if (!state_.current()) return std::nullopt;
    return mirror_role(state_.current()->header.metadata.configuration);
  }

  MirrorLayout prepare(const MirrorShape& shape) override {
    const VersionPtr& old = state_.current();
    if (old) check_writable(old->header.protocol);
    if (shape.partition_columns.size() == shape.schema.fields.size()) {
      fail(ErrorKind::unsupported, "a Delta table needs a column that it is not partitioned by");
    }
    const bool was_mapped = old && old->columns.mapping != ColumnMapping::none;
    const bool by_id = shape.matching.by_id && (shape.needs_ids || was_mapped);
    header_ =
        old ? old->header
            : Header{new_protocol(1, 1, {}), {.id = random_uuid(), .created_time = now_millis()}};
    define(shape, by_id);
    columns_ = read_columns(header_.protocol, header_.metadata);
    return {.files = mirror_layout(header_, columns_),
            .matching = {.by_id = by_id, .names = name_mapping_of(columns_.physical.fields)},
            .is_changed = !old || header_ != old->header,
            .restates_files = old && (columns_.mapping != old->columns.mapping ||
                                      header_.metadata.partition_columns !=
                                          old->header.metadata.partition_columns),
            .can_use_ids = shape.matching.by_id && !by_id};
  }

  void commit(const Change& change, const MirrorRole& role) override {
    Commit commit{.info = {.operation = "CONVERT", .is_blind_append = false}, .header = header_};
    if (state_.current()) commit.info.read_version = state_.current()->number;
    set_role_in(commit.header, role);
    std::vector<std::string> written;
    try {
      list_files(change, store_masks(change, role, commit.header, written), commit);
      if (!state_.commit(std::move(commit))) fail_mirror_changed();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::unknown_outcome) throw;
      remove_all_quietly(*state_.table().store, written);
      throw;
    }
  }

  void set_role(const std::optional<MirrorRole>& role) override {
    Backoff backoff{RetryPolicy()};
    while (true) {
      state_.refresh();
      Commit commit{.info = {.operation = "SET TBLPROPERTIES",
                             .read_version = state_.current()->number,
                             .is_blind_append = true},
                    .header = state_.current()->header};
      set_role_in(commit.header, role);
      if (commit.header == state_.current()->header || state_.commit(std::move(commit))) return;
      if (backoff.wait()) continue;
      fail(ErrorKind::conflict, "other writers committed to {} first {} times",
           state_.table().table_name, backoff.attempts());
    }
  }

  std::shared_ptr<StorageUpkeep> upkeep() override { return make_upkeep(state_); }

 private:
  using Vectors = std::unordered_map<std::string, DeletionVector>;

  void define(const MirrorShape& shape, bool by_id) {
    Metadata& metadata = header_.metadata;
    drop_rules(header_);
    Type root = Type::structure(shape.schema.fields);
    if (by_id) {
      map_by_id(root);
      const int64_t highest = integer_property(metadata.configuration, property::kMaxColumnId, 0);
      metadata.configuration[std::string(property::kColumnMapping)] = "id";
      metadata.configuration[std::string(property::kMaxColumnId)] =
          std::to_string(std::max<int64_t>(highest, shape.schema.highest_field_id()));
    }
    metadata.schema_string = format_schema({.fields = std::move(root.children)});
    metadata.partition_columns.clear();
    for (const size_t position : shape.partition_columns) {
      metadata.partition_columns.push_back(shape.schema.fields[position].name);
    }
    header_.protocol = with_features(header_.protocol, features_for(shape.schema, by_id));
  }

  // By the paths of their data files.
  Vectors store_masks(const Change& change, const MirrorRole& role, Header& header,
                      std::vector<std::string>& written) const {
    std::vector<MaskedFile> masked = change.masked;
    std::erase_if(masked, [](const MaskedFile& file) { return file.mask.empty(); });
    if (masked.empty()) return {};
    header.protocol = with_features(header.protocol, {std::string(feature::kDeletionVectors)});
    header.metadata.configuration[std::string(property::kDeletionVectors)] = "true";
    const TableContext& table = state_.table();
    const std::string directory = mirror_directory(role);
    std::vector<DeletionVector> stored =
        write_vectors(*table.store, join_path(table.location, directory), masked, written);
    Vectors vectors;
    for (size_t i = 0; i < masked.size(); ++i) {
      stored[i].path_or_inline.insert(0, directory);
      vectors.emplace(masked[i].task.file.path, std::move(stored[i]));
    }
    return vectors;
  }

  void list_files(const Change& change, const Vectors& vectors, Commit& commit) const {
    const TableContext& table = state_.table();
    const auto add = [&](AddFile file, const std::string& path, int64_t records) {
      const auto vector = vectors.find(path);
      file.vector.reset();
      if (vector != vectors.end()) file.vector = vector->second;
      file.stats = restate_stats(file.stats, records, file.vector.has_value());
      file.modification_time = now_millis();
      file.data_change = true;
      commit.adds.push_back(std::move(file));
    };
    const std::vector<Field> stored = columns_.stored();
    std::set<std::string> unmasked;
    for (const DataFile& file : change.added) {
      add({.path = relative_uri(table.location, file.path),
           .partition_values = columns_.format_partition(file.partition),
           .size = file.size_bytes,
           .stats = format_stats({file.record_count, std::nullopt, file.stats}, stored)},
          file.path, file.record_count.value_or(0));
      if (!commit.adds.back().vector) unmasked.insert(commit.adds.back().path);
    }

    // By the log's spelling; null for a file that goes.
    std::unordered_map<std::string, const ScanTask*> changed;
    for (const MaskedFile& file : change.masked) changed[file.task.file.origin] = &file.task;
    for (const ScanTask& task : change.removed) changed[task.file.origin] = nullptr;
    if (!state_.current() || changed.empty()) return;
    replay(*state_.current(), {.live = [&](AddFile&& file) {
      const auto found = changed.find(file.path);
      if (found == changed.end()) return;
      // One commit may not remove and add the same thing; the newer entry stands.
      if (file.vector || !unmasked.contains(file.path)) {
        commit.removes.push_back(removal_of(file));
      }
      if (found->second == nullptr) return;
      const int64_t records = count_records(table, file);
      add(std::move(file), found->second->file.path, records);
    }});
  }

  TableState state_;
  Header header_;
  Columns columns_;
};

}  // namespace

void set_role_in(Header& header, const std::optional<MirrorRole>& role) {
  set_mirror_role(header.metadata.configuration, role);
  if (role) {
    header.protocol = with_features(header.protocol, {std::string(kMirrorFeature)});
  } else if (header.protocol.writer_features) {
    std::erase(*header.protocol.writer_features, kMirrorFeature);
  }
}

std::unique_ptr<MirrorTarget> mirror_target(const TableDirectory& directory) {
  return std::make_unique<DeltaMirror>(
      TableContext{directory, directory_committer(directory.store, directory.location)});
}

}  // namespace limno::delta
