#include "hudi/file_names.h"

#include <algorithm>
#include <ctime>

#include "base/format.h"
#include "base/text.h"
#include "base/time.h"

namespace limno::hudi {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// .ID_INSTANT.log.VERSION_TOKEN, perhaps followed by .cdc
std::optional<DataFileName> parse_log_name(std::string_view name) {
  constexpr std::string_view kInfix = ".log.";
  DataFileName parsed{.is_change_data = name.ends_with(".cdc")};
  if (parsed.is_change_data) name.remove_suffix(4);
  const size_t infix = name.find(kInfix);
  const size_t separator = name.rfind('_', infix);
  if (infix == kNowhere || separator == kNowhere) return std::nullopt;
  parsed.file_id = name.substr(1, separator - 1);
  parsed.instant = name.substr(separator + 1, infix - separator - 1);
  const std::string_view tail = name.substr(infix + kInfix.size());
  const size_t token = tail.find('_');
  parsed.log_version = parse_integer(tail.substr(0, token)).value_or(0);
  if (token != kNowhere) parsed.write_token = tail.substr(token + 1);
  // Hadoop's checksum files begin with one more dot and end in .crc.
  if (parsed.log_version <= 0 || tail.find('.') != kNowhere) return std::nullopt;
  return parsed;
}

// ID_TOKEN_INSTANT.parquet
std::optional<DataFileName> parse_base_name(std::string_view name) {
  if (!name.ends_with(".parquet") && !name.ends_with(".orc") && !name.ends_with(".hfile")) {
    return std::nullopt;
  }
  std::vector<std::string> parts = split(name.substr(0, name.rfind('.')), '_');
  if (parts.size() != 3) return std::nullopt;
  return DataFileName{.file_id = parts[0], .instant = parts[2], .write_token = parts[1]};
}

}  // namespace

std::optional<DataFileName> parse_file_name(std::string_view name) {
  auto parsed = name.starts_with('.') ? parse_log_name(name) : parse_base_name(name);
  return parsed && is_instant(parsed->instant) ? parsed : std::nullopt;
}

std::string format_file_name(const DataFileName& name) {
  if (!name.is_log()) {
    return formatted("{}_{}_{}.parquet", name.file_id, name.write_token, name.instant);
  }
  return formatted(".{}_{}.log.{}_{}", name.file_id, name.instant, name.log_version,
                   name.write_token);
}

bool is_partition_path(std::string_view path) {
  return path.empty() || std::ranges::none_of(split(path, '/'), [](const std::string& part) {
           return part.empty() || part == "." || part == ".." || part.starts_with(".hoodie") ||
                  part.find('\0') != kNowhere;
         });
}

bool is_instant(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == kNowhere;
}

std::string format_instant(int64_t millis, bool utc) {
  const std::time_t seconds = floor_div<int64_t>(millis, 1000);
  std::tm time{};
  if (utc) {
    ::gmtime_r(&seconds, &time);
  } else {
    ::localtime_r(&seconds, &time);
  }
  if (time.tm_year > 9999 - 1900) return std::string(17, '9');
  return formatted("{:04}{:02}{:02}{:02}{:02}{:02}{:03}", std::max(time.tm_year + 1900, 0),
                   time.tm_mon + 1, time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec,
                   floor_mod<int64_t>(millis, 1000));
}

std::optional<int64_t> parse_instant(std::string_view text, bool utc) {
  if (!is_instant(text) || text.size() < 14 || text.starts_with('0')) return std::nullopt;
  const auto part = [&](size_t start, size_t length) {
    return static_cast<int>(parse_integer(text.substr(start, length)).value_or(0));
  };
  std::tm time{.tm_sec = part(12, 2),
               .tm_min = part(10, 2),
               .tm_hour = part(8, 2),
               .tm_mday = part(6, 2),
               .tm_mon = part(4, 2) - 1,
               .tm_year = part(0, 4) - 1900,
               .tm_isdst = -1};
  return ((utc ? ::timegm(&time) : std::mktime(&time)) * 1000) + part(14, 3);
}

}  // namespace limno::hudi
