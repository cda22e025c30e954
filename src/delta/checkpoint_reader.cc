#include "delta/checkpoint_reader.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "base/error_context.h"
#include "codec/file_reader.h"
#include "delta/action_json.h"
#include "delta/checkpoint_schema.h"
#include "delta/struct_stats.h"
#include "model/arrow_types.h"

namespace limno::delta {
namespace {

template <typename T>
constexpr bool kIsCollection =
    std::is_same_v<T, Names> || std::is_same_v<T, TextMap> || std::is_same_v<T, Properties>;

// Where a file has one member of an action, or the action itself.
struct Column {
  std::string_view name;
  int16_t level = 0;       // from which it is not null
  int16_t item_level = 0;  // from which a list or a map is not empty
  // Of a value, of a list's elements, or of a map's keys and values.
  std::vector<LeafCursor> leaves;
  std::vector<Column> members;

  // One whose level shows whether this is null. Null if the file lacks the column.
  LeafCursor* witness() {
    if (!leaves.empty()) return leaves.data();
    for (Column& member : members) {
      if (LeafCursor* found = member.witness()) return found;
    }
    return nullptr;
  }

  bool is_set(int64_t row) {
    LeafCursor* cursor = witness();
    if (cursor == nullptr) return false;
    cursor->seek(row);
    return cursor->level() >= level;
  }

  Column& member(std::string_view member_name) {
    return *std::ranges::find(members, member_name, &Column::name);
  }
};

class ColumnFinder {
 public:
  ColumnFinder(const InputFile& file, const ParquetLayout& layout) : file_(file), layout_(layout) {}

  template <typename T>
  Column action() const {
    return find<T>(T::kName, layout_.root.child(T::kName));
  }

 private:
  template <typename T>
  Column find(std::string_view name, const StoredField* stored) const {
    if constexpr (Optional<T>) {
      return find<typename T::value_type>(name, stored);
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return plain(name, stored);
    } else if constexpr (kIsCollection<T>) {
      return collection(name, stored, std::is_same_v<T, Names> ? 1 : 2);
    } else {
      const bool is_record = stored != nullptr && stored->leaf < 0;
      Column column = is_record ? Column{name, stored->level} : misfit(name, stored);
      const T record;
      T::members(record, [&]<typename Member>(const char* key, const Member&) {
        column.members.push_back(find<Member>(key, is_record ? stored->child(key) : nullptr));
      });
      if (is_record && column.witness() == nullptr) column.leaves = misfit(name, stored).leaves;
      return column;
    }
  }

  Column plain(std::string_view name, const StoredField* stored) const {
    if (stored != nullptr && (stored->leaf < 0 || stored->is_repeated)) wrong_type(name);
    return misfit(name, stored);
  }

  Column collection(std::string_view name, const StoredField* stored, size_t width) const {
    const StoredField* items = stored;
    if (items != nullptr && !items->is_repeated && items->children.size() == 1) {
      items = items->children.data();
    }
    if (items == nullptr || (items->leaf >= 0 && !items->is_repeated)) return misfit(name, stored);
    const std::vector<int> leaves = items->leaves();
    if (!items->is_repeated || leaves.size() != width) wrong_type(name);
    Column column{name, static_cast<int16_t>(items->level - 1), items->level};
    for (const int leaf : leaves) column.leaves.emplace_back(file_, layout_, leaf);
    return column;
  }

  // Only the first leaf. That does for a column of any type that is null throughout, which some
  // writers store as a plain one.
  Column misfit(std::string_view name, const StoredField* stored) const {
    Column column{name};
    if (stored == nullptr || stored->leaves().empty()) return column;
    column.level = stored->level;
    column.leaves.emplace_back(file_, layout_, stored->leaves().front());
    return column;
  }

  [[noreturn]] void wrong_type(std::string_view name) const {
    fail(ErrorKind::corrupt, "{}: the column {} is of the wrong type", file_.path(), name);
  }

  const InputFile& file_;
  const ParquetLayout& layout_;
};

template <typename T>
void read_items(Column& column, int64_t row, T& out) {
  if (column.item_level == 0) fail(ErrorKind::corrupt, "\"{}\" is of the wrong type", column.name);
  LeafCursor& first = column.leaves.front();
  LeafCursor& second = column.leaves.back();
  if (first.level() < column.item_level) return;
  second.seek(row);
  for (bool has_more = true; has_more;) {
    std::string key(first.has_value() ? first.text() : "");
    has_more = first.next_in_row();
    if constexpr (std::is_same_v<T, Names>) {
      out.push_back(std::move(key));
    } else {
      std::optional<std::string> value;
      if (second.has_value()) value = second.text();
      if (second.next_in_row() != has_more) {
        fail(ErrorKind::corrupt, "the keys and values of \"{}\" do not pair up", column.name);
      }
      if constexpr (std::is_same_v<T, TextMap>) {
        out.emplace_back(std::move(key), std::move(value));
      } else if (value) {
        out[std::move(key)] = std::move(*value);
      }
    }
  }
}

// The column is_set() in the row.
template <typename T>
void read_cell(Column& column, int64_t row, T& out) {
  if constexpr (Optional<T>) {
    read_cell(column, row, out.emplace());
  } else if constexpr (std::is_arithmetic_v<T>) {
    const int64_t number = column.leaves[0].number();
    out = static_cast<T>(number);
    if (out != number) fail(ErrorKind::corrupt, "\"{}\" is out of range", column.name);
  } else if constexpr (std::is_same_v<T, std::string>) {
    out = column.leaves[0].text();
  } else if constexpr (kIsCollection<T>) {
    read_items(column, row, out);
  } else {
    size_t position = 0;
    T::members(out, [&]<typename Member>(std::string_view name, Member& member) {
      Column& child = column.members[position++];
      if (child.is_set(row)) return read_cell(child, row, member);
      if (!kMayBeAbsent<Member>) fail(ErrorKind::corrupt, "an action has no \"{}\"", name);
    });
  }
}

template <typename T>
T action_at(const InputFile& file, Column& column, int64_t row) {
  T action;
  concerning(file.path(), [&] { read_cell(column, row, action); });
  return action;
}

template <typename T>
void read_all(const InputFile& file, const ParquetLayout& layout, const ActionVisitor& visit) {
  Column column = ColumnFinder(file, layout).action<T>();
  LeafCursor* witness = column.witness();
  if (witness == nullptr) return;
  for (int64_t row = 0; (row = witness->find(row, column.level)) < layout.row_count(); ++row) {
    witness->seek(row);
    visit(action_at<T>(file, column, row));
  }
}

// The column stats_parsed, which is read only as far as it is needed.
class ParsedStats {
 public:
  ParsedStats(std::shared_ptr<InputFile> file, std::span<const Field> columns)
      : file_(std::move(file)), columns_(columns), codec_(columns) {}

  // Rows are asked for in order.
  std::optional<std::string> as_json(int64_t row) {
    if (!is_usable_) return std::nullopt;
    try {
      seek(row);
    } catch (const Error& error) {
      // Writers differ on these types, and statistics are optional.
      if (error.kind() != ErrorKind::corrupt) throw;
      is_usable_ = false;
      return std::nullopt;
    }
    const Value value = value_at(*values_, row - first_row_, codec_.type());
    if (value.is_null()) return std::nullopt;
    return format_stats(codec_.from_value(value), columns_);
  }

 private:
  void seek(int64_t row) {
    if (!reader_) {
      const Field parsed{.name = kParsedStatsField, .type = codec_.type()};
      std::vector<Field> columns = {
          {.name = std::string(AddFile::kName), .type = Type::structure({parsed})}};
      FieldId last_id = 0;
      assign_field_ids(columns, last_id);
      const ColumnMatching matching{.by_id = false, .names = name_mapping_of(columns)};
      reader_ = std::make_unique<FileReader>(file_, FileFormat::parquet, columns, matching);
    }
    if (row >= part_end_) {
      const std::vector<FileReader::Part>& parts = reader_->parts();
      const auto part =
          std::prev(std::ranges::upper_bound(parts, row, {}, &FileReader::Part::first_row));
      batches_ = reader_->read(part - parts.begin());
      values_.reset();
      first_row_ = part->first_row;
      part_end_ = part->first_row + part->row_count;
    }
    while (!values_ || row >= first_row_ + values_->length()) {
      const Batch batch = batches_->next();
      if (values_) first_row_ += values_->length();
      values_ = static_cast<const arrow::StructArray&>(*batch->column(0)).field(0);
    }
  }

  std::shared_ptr<InputFile> file_;
  std::span<const Field> columns_;
  StructStats codec_;
  bool is_usable_ = true;
  std::unique_ptr<FileReader> reader_;
  std::unique_ptr<BatchSource> batches_;
  int64_t part_end_ = 0;
  std::shared_ptr<arrow::Array> values_;
  int64_t first_row_ = 0;
};

void read_json(ObjectStore& store, const std::string& path, Wanted wanted,
               const ActionVisitor& visit) {
  const std::string text = store.read(path);
  concerning(path, [&] { read_json_actions(text, wanted, visit); });
}

}  // namespace

struct AddCursor::State {
  std::shared_ptr<InputFile> file;
  Column add;
  // Another view of the adds, so that asking for one decodes no long strings.
  Column presence;
  Column* partition_values = nullptr;
  Column* stats = nullptr;
  std::optional<ParsedStats> parsed;
  std::optional<std::string> restated;
};

AddCursor::AddCursor(std::shared_ptr<InputFile> file, const ParquetLayout& layout,
                     std::span<const Field> stats_columns)
    : state_(std::make_unique<State>(std::move(file))) {
  State& state = *state_;
  const ColumnFinder finder(*state.file, layout);
  state.add = finder.action<AddFile>();
  state.presence = finder.action<AddFile>();
  if (Column& flag = state.presence.member("dataChange"); flag.witness() != nullptr) {
    state.presence.leaves = std::move(flag.leaves);
  }
  state.partition_values = &state.add.member("partitionValues");
  state.stats = &state.add.member("stats");
  const StoredField* stored = layout.root.child(AddFile::kName);
  if (stored != nullptr && stored->child(kParsedStatsField) != nullptr) {
    state.parsed.emplace(state.file, stats_columns);
  }
}

AddCursor::~AddCursor() = default;

bool AddCursor::has_struct_stats() const {
  return state_->parsed.has_value();
}

bool AddCursor::is_add(int64_t row) {
  return state_->presence.is_set(row);
}

AddFile AddCursor::file(int64_t row) {
  auto add = action_at<AddFile>(*state_->file, state_->add, row);
  if (!add.stats && state_->parsed) add.stats = state_->parsed->as_json(row);
  return add;
}

void AddCursor::read_partition_values(int64_t row, TextMap& values) {
  values.clear();
  if (state_->partition_values->is_set(row)) read_items(*state_->partition_values, row, values);
}

std::optional<std::string_view> AddCursor::stats(int64_t row) {
  if (state_->stats->is_set(row)) return state_->stats->leaves[0].text();
  if (state_->parsed) state_->restated = state_->parsed->as_json(row);
  return state_->restated;
}

void read_checkpoint_state(ObjectStore& store, const std::string& path,
                           const ActionVisitor& visit) {
  if (path.ends_with(".json")) return read_json(store, path, Wanted::others, visit);
  const std::shared_ptr<InputFile> file = store.open(path);
  const ParquetLayout layout = read_parquet_layout(*file);
  read_all<Protocol>(*file, layout, visit);
  read_all<Metadata>(*file, layout, visit);
  read_all<SetTransaction>(*file, layout, visit);
  read_all<DomainMetadata>(*file, layout, visit);
  read_all<Sidecar>(*file, layout, visit);
}

void read_checkpoint_files(ObjectStore& store, const std::string& path, bool with_removes,
                           std::span<const Field> stats_columns, const ActionVisitor& visit) {
  if (path.ends_with(".json")) {
    return read_json(store, path, Wanted::files, [&](Action&& action) {
      if (with_removes || std::holds_alternative<AddFile>(action)) visit(std::move(action));
    });
  }
  const std::shared_ptr<InputFile> file = store.open(path);
  const ParquetLayout layout = read_parquet_layout(*file);
  AddCursor adds(file, layout, stats_columns);
  for (int64_t row = 0; row < layout.row_count(); ++row) {
    if (adds.is_add(row)) visit(adds.file(row));
  }
  if (with_removes) read_all<RemoveFile>(*file, layout, visit);
}

}  // namespace limno::delta
