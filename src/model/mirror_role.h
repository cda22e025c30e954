#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "model/alteration.h"

// A mirror shows the rows of a table of another format, its owner. Only conversion changes it, and
// its properties say so.
namespace limno {

// In place of the owner's format, for a directory of plain files.
constexpr std::string_view kPlainParquet = "parquet";

struct MirrorRole {
  std::string owner_format;
  // Names the directory of the files that only the mirror uses. Empty if the owner's files are not
  // in the mirror's directory.
  std::string id;
  // A digest of its files and masks as conversion left them. Empty for an owner that has begun to
  // hand over, and may still have rows that no other table has.
  std::string state;

  bool borrows_files() const { return !id.empty(); }
  bool operator==(const MirrorRole&) const = default;
};

// Nothing for a table that is no mirror.
std::optional<MirrorRole> mirror_role(const Properties& properties);
void set_mirror_role(Properties& properties, const std::optional<MirrorRole>& role);

// `format` is the table's own.
void refuse_if_mirror(const Properties& properties, std::string_view format);
// Lets through changes of those properties that do not protect the owner.
void refuse_if_mirror(const Properties& properties, std::string_view format,
                      std::span<const Alteration> alterations);

}  // namespace limno
