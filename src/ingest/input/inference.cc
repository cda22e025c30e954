#include "ingest/input/inference.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "ingest/input/date_text.h"
#include "ingest/input/evolution.h"
#include "ingest/input/value_reader.h"

namespace limno::ingest {
namespace {

using Kind = Datum::Kind;

// An object with more names than this is no struct but a collection, and is kept as JSON.
constexpr size_t kMostFields = 256;

// What a column's numbers need, if they have one particular decimal separator.
class NumberNeeds {
 public:
  void add(const NumberText& number, bool is_json) {
    whole_digits_ = std::max(whole_digits_, number.whole.size());
    scale_ = std::max(scale_, number.fraction.size());
    has_exponent_ = has_exponent_ || number.has_exponent;
    fits_double_ = fits_double_ && fits_double(number);
    if (number.has_point || number.has_exponent) {
      is_whole_ = false;
    } else if (number.whole.size() > 18 && !parse_integer(number.plain)) {
      fits_int64_ = false;
      // So long a row of digits in a cell is an account's number, or the like.
      is_code_ = is_code_ || !is_json;
    }
    is_code_ = is_code_ || (number.whole.size() > 1 && number.whole.front() == '0');
  }

  void add_non_finite() {
    is_whole_ = false;
    has_exponent_ = true;
  }

  // The first of these that loses no digit.
  Type type() const {
    if (is_whole_ && fits_int64_ && !is_code_) return Type::of(TypeId::int64);
    if (!is_whole_ && fits_double_ && !is_code_) return Type::of(TypeId::float64);
    if (is_code_ || has_exponent_ || whole_digits_ + scale_ > kMaxPrecision) {
      return Type::of(TypeId::string);
    }
    return Type::decimal(kMaxPrecision, static_cast<int32_t>(scale_));
  }

 private:
  size_t whole_digits_ = 0;
  size_t scale_ = 0;
  bool is_whole_ = true;
  bool has_exponent_ = false;
  bool fits_int64_ = true;
  bool fits_double_ = true;
  bool is_code_ = false;
};

// As $12.50, 12,5 % or 3 €.
bool has_unit(std::string_view text) {
  for (const std::string_view unit : {"$", "€", "£", "¥", "%"}) {
    if (!text.starts_with(unit) && !text.ends_with(unit)) continue;
    text = strip(text.substr(text.starts_with(unit) ? unit.size() : 0, text.size() - unit.size()));
    std::string scratch;
    return read_number(text, '.', scratch) || read_number(text, ',', scratch);
  }
  return false;
}

// What the values that are not nested have been.
class Scalars {
 public:
  void add(const Datum& datum, Origin origin, const InputOptions& options) {
    // Enough to know that the column is text, and that this is no surprise.
    constexpr int64_t kEnoughTexts = 100;
    constexpr size_t kLongestNonFinite = 9;
    if (texts_ >= kEnoughTexts) return;
    const std::string_view text = strip(datum.text);
    const bool is_cell = datum.kind == Kind::cell;
    if (is_blank(datum)) {
      has_blank_string_ = has_blank_string_ || !is_cell;
    } else if (datum.kind == Kind::number) {
      add_json_number(text);
    } else if (is_cell && add_number(text, origin, options)) {
      return;
    } else if (datum.kind == Kind::boolean || (is_cell && (equal_ignoring_case(text, "true") ||
                                                           equal_ignoring_case(text, "false")))) {
      ++booleans_;
    } else if (text.size() <= kLongestNonFinite && is_non_finite(text)) {
      ++doubtful_numbers_;
      for (NumberNeeds& needs : needs_) needs.add_non_finite();
    } else if (!add_date(text, origin, options)) {
      if (texts_++ == 0) first_text_ = shown(datum);
      if (is_cell && has_unit(text)) ++amounts_;
    }
  }

  bool empty() const {
    return texts_ + booleans_ + numbers_ + doubtful_numbers_ + dates_ + doubtful_dates_ == 0;
  }
  bool has_blank_string() const { return has_blank_string_; }

  // The decimal separators that these values rule in, if they rule any out.
  Readings evidence() const { return texts_ == 0 && separators_ != kBoth ? separators_ : 0; }

  // `others` is the evidence of all columns.
  Type type(Readings others) const {
    const int64_t all = booleans_ + numbers_ + doubtful_numbers_ + dates_ + doubtful_dates_;
    if (texts_ > 0 || all == 0) return Type::of(TypeId::string);
    if (booleans_ == all) return Type::of(TypeId::boolean);
    if (numbers_ > 0 && numbers_ + doubtful_numbers_ == all && separators_ != 0) {
      const bool by_comma =
          separators_ == kComma || (separators_ == kBoth && others == kComma && follows_others_);
      return needs_[by_comma ? 1 : 0].type();
    }
    if (dates_ > 0 && dates_ + doubtful_dates_ == all && !has_nanos_) {
      return Type::of(has_zone_   ? TypeId::timestamptz
                      : has_time_ ? TypeId::timestamp
                                  : TypeId::date);
    }
    return Type::of(TypeId::string);
  }

  // Whether "1,2" was taken for a fraction in a file where it might be a list.
  bool has_quoted_decimal_commas() const { return is_comma_separated_ && separators_ == kComma; }

  // Why a column that looks like something else is text, or nothing.
  std::string surprise() const {
    const int64_t typed = std::max({numbers_, dates_, booleans_});
    const char* kind = typed == numbers_ ? "numbers" : typed == dates_ ? "dates" : "booleans";
    if (amounts_ * 2 > texts_) return "its numbers have units, as in " + first_text_;
    if (texts_ > 0) {
      return typed >= texts_ ? formatted("it holds {}, but also {}", kind, first_text_) : "";
    }
    if (separators_ == 0) return "it has both decimal points and decimal commas";
    return has_nanos_ ? "its times are finer than microseconds" : "";
  }

 private:
  static constexpr Readings kBoth = kPoint | kComma;

  void add_json_number(std::string_view text) {
    const auto number = read_number(text, '.', scratch_[0]);
    for (NumberNeeds& needs : needs_) needs.add(*number, /*is_json=*/true);
    ++numbers_;
  }

  bool add_number(std::string_view text, Origin origin, const InputOptions& options) {
    std::array<std::optional<NumberText>, 2> readings;
    const char given = options.decimal_separator[0];
    if (given != ',') readings[0] = read_number(text, '.', scratch_[0]);
    if (given != '.' && (separators_ != kPoint || !readings[0])) {
      const bool is_digits = readings[0] && readings[0]->whole.size() == text.size();
      readings[1] = is_digits ? readings[0] : read_number(text, ',', scratch_[1]);
    }
    if (!readings[0] && !readings[1]) return false;
    bool certain = false;
    for (size_t i = 0; i < readings.size(); ++i) {
      if (!readings[i]) separators_ &= ~(1U << i);
      if (!readings[i]) continue;
      needs_[i].add(*readings[i], /*is_json=*/false);
      certain = certain || !readings[i]->doubtful;
    }
    // With the flag, 1.234 is no longer also 1 and a fraction, and is a number no less.
    certain = certain || (given == ',' && std::ranges::count(text, '.') == 1);
    ++(certain ? numbers_ : doubtful_numbers_);
    is_comma_separated_ = origin == Origin::comma_csv && given == 0;
    if (origin == Origin::comma_csv && readings[0] && readings[0]->has_point)
      follows_others_ = false;
    return true;
  }

  bool add_date(std::string_view text, Origin origin, const InputOptions& options) {
    const auto date = read_date(text);
    if (!date) return false;
    const bool has_zone = date->time && date->time->offset_seconds;
    // Debezium writes no other time as a string, so the rest come from columns of text.
    if (origin == Origin::bare_debezium && !has_zone) return false;
    ++(date->doubtful && options.date_order.empty() ? doubtful_dates_ : dates_);
    has_time_ = has_time_ || date->time;
    has_zone_ = has_zone_ || has_zone;
    has_nanos_ = has_nanos_ || (date->time && date->time->nanos % 1000 != 0);
    return true;
  }

  int64_t texts_ = 0;
  int64_t amounts_ = 0;  // among the texts
  int64_t booleans_ = 0;
  int64_t numbers_ = 0;
  int64_t dates_ = 0;
  // These go with others of their kind, and are text by themselves.
  int64_t doubtful_numbers_ = 0;
  int64_t doubtful_dates_ = 0;

  std::string first_text_;
  bool has_blank_string_ = false;
  Readings separators_ = kBoth;
  bool follows_others_ = true;
  bool is_comma_separated_ = false;
  std::array<NumberNeeds, 2> needs_;
  std::array<std::string, 2> scratch_;
  bool has_time_ = false;
  bool has_zone_ = false;
  bool has_nanos_ = false;
};

}  // namespace

// What has been seen of a column or a field. Of one that the schema has, only new fields count.
class Survey::Profile {
 public:
  Profile(std::string_view name, Type* known) : name_(name), known_(known) {}
  explicit Profile(std::vector<Field>& columns) : columns_(&columns) {}

  void add(const Datum& datum, Origin origin, const InputOptions& options) {
    if (datum.kind == Kind::null || datum.kind == Kind::unchanged) return;
    if (known_ != nullptr && !(known_->is_nested() && datum.is_nested())) return;
    if (!datum.is_nested()) return scalars_.add(datum, origin, options);

    const bool is_map = known_ != nullptr && known_->id == TypeId::map;
    if (datum.kind == Kind::array || is_map) {
      if (known_ != nullptr &&
          known_->id != (datum.kind == Kind::array ? TypeId::list : TypeId::map)) {
        return;
      }
      if (!element_) {
        element_ = std::make_unique<Profile>(
            "element", known_ != nullptr ? &known_->children.back().type : nullptr);
      }
      for (const Datum& child : datum.children()) element_->add(child, origin, options);
    } else if (known_ == nullptr || known_->id == TypeId::structure) {
      has_objects_ = true;
      size_t position = 0;
      for (const Datum& child : datum.children()) {
        if (child.kind == Kind::omitted) continue;
        if (Profile* profile = member(child.name, position++)) profile->add(child, origin, options);
      }
    }
  }

  void close() { closed_ = true; }

  void extend(const std::string& prefix, bool may_wait, InputContext& context) {
    if (element_) element_->extend(prefix, /*may_wait=*/false, context);
    Readings evidence = 0;
    for (const auto& profile : members_) evidence |= profile->scalars_.evidence();
    // Added last, since it moves the fields that profiles point to.
    std::vector<Field> added;
    for (const auto& profile : members_) {
      const std::string path = prefix + profile->name_;
      if (profile->known_ != nullptr) {
        profile->extend(path + ".", /*may_wait=*/false, context);
      } else if (!may_wait || !profile->has_only_nulls()) {
        added.push_back(new_field(profile->name_, profile->type(evidence, path, context)));
      }
    }
    for (Field& field : added) fields()->push_back(std::move(field));
  }

 private:
  // Null unless the schema has this struct.
  std::vector<Field>* fields() const { return known_ != nullptr ? &known_->children : columns_; }

  Profile* member(std::string_view name, size_t position) {
    if (position < members_.size() && members_[position]->name_ == name) {
      return members_[position].get();
    }
    name = strip(name);
    const std::string folded = to_lower(name);
    if (const auto found = indexes_.find(folded); found != indexes_.end()) {
      return members_[found->second].get();
    }
    if (closed_ || name.empty()) return nullptr;
    if (fields() == nullptr && members_.size() > kMostFields) return nullptr;
    if (members_.size() == kMaxColumns) {
      fail(ErrorKind::invalid, "the input has more than {} columns", kMaxColumns);
    }
    const auto index = fields() != nullptr ? find_column(*fields(), name) : std::nullopt;
    indexes_.emplace(folded, members_.size());
    members_.push_back(
        std::make_unique<Profile>(name, index ? &(*fields())[*index].type : nullptr));
    return members_.back().get();
  }

  bool has_only_nulls() const {
    return scalars_.empty() && !scalars_.has_blank_string() && !has_objects_ && !element_;
  }

  Type type(Readings evidence, const std::string& path, InputContext& context) const {
    if (!has_objects_ && !element_) {
      Type type = scalars_.type(evidence);
      if (const std::string why = scalars_.surprise(); type.id == TypeId::string && !why.empty()) {
        context.notify_once("text " + path, formatted("column {} is STRING: {}", path, why));
      }
      if (type.id != TypeId::string && scalars_.has_quoted_decimal_commas()) {
        context.notify_once(
            "commas " + path,
            formatted(
                "column {} is read with decimal commas; with --decimal-separator . it is text",
                path));
      }
      return type;
    }
    if (scalars_.empty() && !has_objects_) {
      return Type::list({.type = element_->type(0, path + ".element", context)});
    }
    if (!scalars_.empty() || element_ || members_.empty() || members_.size() > kMostFields) {
      return Type::of(TypeId::string);
    }
    std::vector<Field> fields;
    for (const auto& profile : members_) {
      fields.push_back(
          {.name = profile->name_, .type = profile->type(0, path + "." + profile->name_, context)});
    }
    return Type::structure(std::move(fields));
  }

  std::string name_;
  Type* known_ = nullptr;
  std::vector<Field>* columns_ = nullptr;
  bool closed_ = false;

  Scalars scalars_;
  bool has_objects_ = false;
  std::vector<std::unique_ptr<Profile>> members_;
  std::unordered_map<std::string, size_t> indexes_;
  std::unique_ptr<Profile> element_;
};

Survey::Survey(Schema& schema, InputContext& context)
    : schema_(schema), context_(context), row_(std::make_unique<Profile>(schema.fields)) {}

Survey::~Survey() = default;

void Survey::add(const RowImage& row) {
  row_->add(*row.columns, row.origin, context_.options);
}

void Survey::close() {
  row_->close();
}

void Survey::extend(bool may_wait) {
  row_->extend("", may_wait, context_);
}

}  // namespace limno::ingest
