#include "hudi/keyed_rows.h"

#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/error_context.h"
#include "base/format.h"
#include "hudi/merged_slice.h"
#include "model/arrow_types.h"

namespace limno::hudi {
namespace {

// The logs' number and size count too, since the last commit is forgotten once it is archived.
std::string keyed_rows_name(const FileSlice& slice, std::string_view last_commit, size_t more_logs,
                            int64_t bytes) {
  for (const GroupFile& log : slice.logs) bytes += log.size;
  return formatted("{}/{}/{}/{}/{}/{}", slice.group.partition, slice.group.file_id,
                   slice.base ? slice.base->name : "", last_commit, slice.logs.size() + more_logs,
                   bytes);
}

Batch table_columns(const Batch& rows, const Schema& schema) {
  return arrow::RecordBatch::Make(
      to_arrow(schema.fields), rows->num_rows(),
      arrow::ArrayVector(rows->columns().begin(),
                         rows->columns().begin() + std::ssize(schema.fields)));
}

}  // namespace

FileSlice slice_of(const ScanTask& task) {
  if (task.merge) return static_cast<const MergedSlice&>(*task.merge).slice();
  const std::string name(file_name_of(task.file.path));
  const DataFileName parts = parse_file_name(name).value();
  return {.group = {task.file.origin, parts.file_id}, .base = GroupFile{name, parts}};
}

GroupNames::GroupNames(const TableView& view) {
  for (const Instant& instant : view.commits()) {
    for (const WriteStat& stat : instant.commit->stats) last_commits_[stat.group] = instant.time;
  }
}

std::string GroupNames::of(const FileSlice& slice) const {
  const auto last = last_commits_.find(slice.group);
  return keyed_rows_name(
      slice, last == last_commits_.end() || slice.logs.empty() ? "" : last->second, 0, 0);
}

std::string GroupNames::after_log(const FileSlice& slice, const std::string& instant,
                                  int64_t bytes) {
  return keyed_rows_name(slice, instant, 1, bytes);
}

KeyedRows::KeyedRows(const TableView& view, const KeyGenerator& generator, IncomingRows& rows)
    : view_(view), generator_(generator), rows_(rows), names_(view) {}

std::vector<FieldId> KeyedRows::key() const {
  std::vector<FieldId> ids;
  for (const std::string& name : view_.config().key_fields) {
    ids.push_back(named_field(view_.schema().schema, name, "primary key field").id);
  }
  return ids;
}

std::vector<FieldId> KeyedRows::partitioned_key() const {
  std::vector<FieldId> ids = key();
  if (view_.config().generator == GeneratorKind::timestamp) return ids;
  for (const std::string& name : view_.config().partition_fields) {
    const FieldId id = named_field(view_.schema().schema, name, "partition field").id;
    if (std::ranges::count(ids, id) == 0) ids.push_back(id);
  }
  return ids;
}

std::vector<FieldId> KeyedRows::ordering() const {
  const MergeColumns columns(view_, view_.schema().schema);
  std::vector<FieldId> ids;
  for (const Field& field : columns.ordering_fields()) ids.push_back(field.id);
  return ids;
}

std::string KeyedRows::group_of(const ScanTask& task) const {
  return names_.of(slice_of(task));
}

KeyedRows::Group& KeyedRows::group_at(const ScanTask& task) {
  Group*& group = by_task_[&task];
  if (group == nullptr) {
    const FileSlice slice = slice_of(task);
    group = &groups_.try_emplace(slice.group, slice).first->second;
  }
  return *group;
}

// An upsert goes to a group of its partition where its key is live or, failing that, to one where
// it is dead: Hudi's indexes would find it in that base file too.
void KeyedRows::route(int64_t row, std::string_view key, std::optional<std::string_view> partition,
                      std::span<KeyPlace> places, Entries& entries) {
  const Group* home = nullptr;
  const std::string* live_in = nullptr;
  for (const KeyPlace& place : places) {
    const Group& group = group_at(*place.task);
    const std::string& here = group.slice.group.partition;
    if (place.is_live && live_in != nullptr && *live_in != here) {
      fail(ErrorKind::invalid,
           "the record key '{}' has rows in the partitions '{}' and '{}'; if keys are unique only "
           "within a partition, add the partition columns to --key",
           key, *live_in, here);
    }
    if (place.is_live) live_in = &here;
    if (group.slice.group.partition == partition && (home == nullptr || place.is_live)) {
      home = &group;
    }
  }
  if (partition && home == nullptr) entries[std::string(*partition)].push_back({.row = row});

  for (KeyPlace& place : places) {
    Group& group = group_at(*place.task);
    place.stays = &group == home;
    if (!place.stays && !place.is_live) continue;
    std::vector<Entry>& some = entries[group.slice.group.partition];
    auto entry = std::find_if(some.rbegin(), some.rend(), [&](const Entry& earlier) {
      return earlier.row != row || earlier.group == &group;
    });
    if (entry == some.rend() || entry->row != row) {
      some.push_back({row, place.stays ? KeyAction::replace : KeyAction::remove, &group});
      entry = some.rbegin();
    }
    entry->live_rows += place.is_live ? 1 : 0;
    if (entry->live_rows > 1 || (place.stays && !place.is_outranked)) group.is_certain = false;
  }
}

void KeyedRows::apply(const Batch& upserts, const Batch& removals, std::span<KeyPlace> places) {
  concerning(view_.table().directory().table_name, [&] {
    is_used_ = true;
    const Schema& schema = view_.schema().schema;
    const Batch rows =
        concatenate({table_columns(upserts, schema), table_columns(removals, schema)});
    const Column keys = generator_.keys(*rows, 0);
    const Column partitions = generator_.partitions(*upserts);
    Entries entries;
    auto end = places.begin();
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      const auto first = end;
      while (end != places.end() && end->row == row) ++end;
      route(row, text_at(*keys, row),
            row < upserts->num_rows() ? std::optional(text_at(*partitions, row)) : std::nullopt,
            {first, end}, entries);
    }
    // A row may then delete its key, though it came as an upsert.
    if (MergeColumns(view_, schema).deleted(*rows)) {
      for (auto& [id, group] : groups_) group.is_certain = false;
    }

    for (const auto& [partition, some] : entries) {
      std::vector<int64_t> picked;
      arrow::Int32Builder actions;
      arrow::StringBuilder file_ids;
      arrow::Int64Builder counts;
      for (const Entry& entry : some) {
        picked.push_back(entry.row);
        check(actions.Append(static_cast<int32_t>(entry.action)));
        check(entry.group != nullptr ? file_ids.Append(entry.group->slice.group.file_id)
                                     : file_ids.AppendNull());
        check(counts.Append(entry.live_rows));
      }
      arrow::ArrayVector columns = take_rows(rows, picked)->columns();
      columns.insert(columns.end(), {take_rows(keys, picked), unwrap(actions.Finish()),
                                     unwrap(file_ids.Finish()), unwrap(counts.Finish())});
      rows_.add_settled(partition, std::move(columns));
    }
    by_task_.clear();
  });
}

std::set<GroupId> KeyedRows::changed_groups() const {
  std::set<GroupId> ids;
  for (const auto& [id, group] : groups_) ids.insert(id);
  return ids;
}

bool KeyedRows::is_certain(const FileSlice& slice, const GroupNames& names) const {
  const auto group = groups_.find(slice.group);
  return group != groups_.end() && group->second.is_certain &&
         names.of(slice) == names_.of(group->second.slice);
}

void KeyedRows::committed(const std::string& instant, const std::vector<WriteStat>& stats) {
  for (const WriteStat& stat : stats) {
    const FileSlice& slice = groups_.at(stat.group).slice;
    renamed_[names_.of(slice)] = GroupNames::after_log(slice, instant, stat.file_bytes);
  }
}

}  // namespace limno::hudi
