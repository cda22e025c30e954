#include "model/widening.h"

#include "base/error.h"
#include "base/time.h"

namespace limno {
namespace {

int32_t whole_digits(const Type& type) {
  switch (type.id) {
    case TypeId::int8:
      return 3;
    case TypeId::int16:
      return 5;
    case TypeId::int32:
      return 10;
    case TypeId::int64:
      return 19;
    default:
      return type.precision - type.scale;
  }
}

}  // namespace

bool widens_to(const Type& from, const Type& to) {
  if (from == to || from.id == TypeId::unknown) return true;
  if (to.is_integer()) return from.is_integer() && from.id < to.id;
  switch (to.id) {
    case TypeId::float64:
      return from.id == TypeId::float32 || (from.is_integer() && from.id != TypeId::int64);
    case TypeId::decimal:
      return (from.is_integer() || from.id == TypeId::decimal) && from.scale <= to.scale &&
             whole_digits(from) <= whole_digits(to);
    case TypeId::timestamp:
    case TypeId::timestamp_ns:
      return from.id == TypeId::date;
    default:
      return false;
  }
}

Value widen(const Value& value, const Type& from, const Type& to) {
  if (value.is_null()) return value;
  if (to.id == TypeId::decimal) {
    Int128 unscaled = from.is_integer() ? value.integer() : value.unscaled();
    for (int32_t scale = from.scale; scale < to.scale; ++scale) unscaled *= 10;
    return Value(unscaled);
  }
  if (from.is_integer() && to.is_floating()) return Value(static_cast<double>(value.integer()));
  if (from.id != TypeId::date || to.id == TypeId::date) return value;
  int64_t ticks = 0;
  const int64_t ticks_per_day = kMicrosPerDay * (to.id == TypeId::timestamp_ns ? 1000 : 1);
  if (__builtin_mul_overflow(value.integer(), ticks_per_day, &ticks)) {
    fail(ErrorKind::invalid, "day {} is outside the range of {}", value.integer(), to_sql(to));
  }
  return Value(ticks);
}

}  // namespace limno
