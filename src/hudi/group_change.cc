#include "hudi/group_change.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <array>

#include "hudi/slice_files.h"
#include "keys/key_table.h"

namespace limno::hudi {

class GroupChange::Resolver {
 public:
  Resolver(GroupChange& change, bool is_certain)
      : change_(change),
        reads_slice_(change.slice_ && !is_certain),
        runtime_(change.view_.runtime()),
        incoming_columns_(change.view_, change.view_.schema().schema),
        stored_columns_(change.view_),
        reservation_(*runtime_.memory),
        incoming_ordering_(runtime_, incoming_columns_),
        stored_ordering_{OrderingValues(runtime_, stored_columns_),
                         OrderingValues(runtime_, stored_columns_)},
        table_(runtime_, [this](size_t source, std::span<const KeyMatch> found) {
          matches_[source].insert(matches_[source].end(), found.begin(), found.end());
        }) {}

  void run() {
    for (const Piece& piece : change_.pieces_) add(piece.read());
    if (reads_slice_) match_stored_rows(*change_.slice_);
    change_.effects_.reserve(keys_.size());
    for (const Key& key : keys_) change_.effects_.push_back(decide(key));
    change_.dropped_base_rows_ = dropped(kBase);
    change_.dropped_log_rows_ = dropped(kLogs);
  }

 private:
  enum Source : uint8_t { kBase, kLogs };
  static constexpr int64_t kBytesPerKey = 32;

  struct Key {
    KeyAction action = KeyAction::upsert;
    int32_t changed_rows = 0;
    int32_t live_rows = 0;
    bool is_awaited = false;  // it was seen in this group, and has not been found there yet
    bool is_tombstone = false;
    bool loses_to_live_row = false;
    bool loses_to_dead_row = false;
  };

  void add(const SettledRows& rows) {
    reservation_.resize((std::ssize(keys_) + rows.size()) * kBytesPerKey,
                        "the changes to a file group");
    if (reads_slice_) {
      table_.add(numbered_keys(rows.keys(), std::ssize(keys_)));
      incoming_ordering_.append(incoming_columns_.ordering(*rows.batch()), rows.size());
    }
    const Column deleted = incoming_columns_.deleted(*rows.batch());
    for (int64_t row = 0; row < rows.size(); ++row) {
      const auto changed_rows = static_cast<int32_t>(rows.changed_rows(row));
      keys_.push_back({.action = rows.action(row),
                       .changed_rows = changed_rows,
                       .live_rows = reads_slice_ ? 0 : changed_rows,
                       .is_awaited = reads_slice_ && !rows.file_id(row).empty(),
                       .is_tombstone = is_true_at(deleted, row)});
    }
  }

  void match_stored_rows(const MergedSlice& slice) {
    const auto prober = [&](Source source) {
      return [this, source](const Batch& batch, int64_t first) {
        table_.probe(numbered_keys(batch->column(0), first), source);
        stored_ordering_[source].append(stored_columns_.ordering(*batch), batch->num_rows());
      };
    };
    superseded_ = slice.superseded();
    read_base_file(change_.view_, slice.slice(), stored_columns_.fields(), prober(kBase));
    for_each_batch(*slice.read_logs(stored_columns_.fields()), prober(kLogs));
    table_.finish();

    for (const Source source : {kBase, kLogs}) {
      for (const auto& [position, number] : matches_[source]) {
        Key& key = keys_[number];
        const bool loses = incoming_ordering_.at(number) < stored_ordering_[source].at(position);
        key.is_awaited = false;
        if (is_live(source, position)) ++key.live_rows;
        (is_live(source, position) ? key.loses_to_live_row : key.loses_to_dead_row) |= loses;
      }
    }
  }

  bool is_live(Source source, int64_t position) const {
    return source == kLogs || !superseded_.hides(position);
  }

  [[noreturn]] void refuse(const Key& key, std::string_view problem) const {
    int64_t row = &key - keys_.data();
    auto piece = change_.pieces_.begin();
    for (; row >= piece->read().size(); ++piece) row -= piece->read().size();
    fail(ErrorKind::invalid, "the record key '{}' in partition '{}' {}; nothing was committed",
         text_at(*piece->read().keys(), row), change_.slice_->slice().group.partition, problem);
  }

  Effect decide(const Key& key) {
    if (key.action == KeyAction::move && key.live_rows > 0) {
      refuse(key, "belongs to another row, which the updated one would overwrite");
    }
    if (key.changed_rows > 0 && key.live_rows > key.changed_rows) {
      refuse(key, "is shared by rows of which the statement changes only some");
    }
    if (key.action == KeyAction::upsert && key.loses_to_live_row) return Effect::none;
    // Hudi applies a log record to only one of the rows that share its key.
    change_.needs_base_file_ |= key.live_rows > 1;
    if (key.action == KeyAction::remove || key.is_tombstone) {
      change_.deletes_ += key.live_rows;
      return key.live_rows > 0 ? Effect::erase : Effect::none;
    }
    change_.needs_base_file_ |= key.loses_to_live_row || key.loses_to_dead_row || key.is_awaited;
    ++(key.live_rows > 0 ? change_.updates_ : change_.inserts_);
    return Effect::write;
  }

  Mask dropped(Source source) const {
    MaskBuilder positions;
    for (const auto& [position, number] : matches_[source]) {
      if (change_.effects_[number] != Effect::none) positions.add(position);
    }
    return positions.finish();
  }

  GroupChange& change_;
  bool reads_slice_;
  const Runtime& runtime_;
  MergeColumns incoming_columns_;
  MergeColumns stored_columns_;
  Reservation reservation_;
  OrderingValues incoming_ordering_;
  std::array<OrderingValues, 2> stored_ordering_;
  std::array<std::vector<KeyMatch>, 2> matches_;
  KeyTable table_;
  std::vector<Key> keys_;
  Mask superseded_;
};

GroupChange::GroupChange(const TableView& view, SlicePtr slice, std::vector<Piece> pieces,
                         bool is_certain)
    : view_(view), slice_(std::move(slice)), pieces_(std::move(pieces)) {
  if (!pieces_.empty()) Resolver(*this, is_certain).run();
}

void GroupChange::for_each_piece(
    const std::function<void(const SettledRows&, const std::vector<std::string_view>&)>& visit)
    const {
  auto effect = effects_.begin();
  for (const Piece& piece : pieces_) {
    const SettledRows rows = piece.read();
    std::vector<int64_t> written;
    std::vector<std::string_view> erased;
    for (int64_t row = 0; row < rows.size(); ++row, ++effect) {
      if (*effect == Effect::write) written.push_back(row);
      if (*effect == Effect::erase) erased.push_back(text_at(*rows.keys(), row));
    }
    visit(SettledRows(take_rows(rows.batch(), written)), erased);
  }
}

void GroupChange::write_to(BaseFileWriter& file) const {
  if (slice_) {
    slice_->read_live(
        file.copied_fields(), [&](const Batch& rows) { file.copy(rows); }, dropped_base_rows_,
        dropped_log_rows_);
  }
  for_each_piece([&](const SettledRows& written, const std::vector<std::string_view>&) {
    file.add(*written.batch(), written.keys());
  });
}

void GroupChange::write_to(LogFileWriter& file) const {
  for_each_piece([&](const SettledRows& written, const std::vector<std::string_view>& erased) {
    file.add(*written.batch(), written.keys());
    for (const std::string_view key : erased) file.remove(key);
  });
}

void GroupChange::count_in(WriteStat& stat) const {
  stat.inserts += inserts_;
  stat.updates += updates_;
  stat.deletes += deletes_;
}

}  // namespace limno::hudi
