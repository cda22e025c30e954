#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/column_matching.h"
#include "storage/object_store.h"

namespace limno::convert {

// A column as a Parquet file's footer declares it. A list has one child and a map two.
struct StoredColumn {
  enum class Spelling : uint8_t {
    usual,
    old_timestamp,  // INT96 or milliseconds, which most readers convert
    unusual,        // such as an unsigned integer, for which `type` is the next wider one
  };

  std::string name;
  std::optional<FieldId> id;
  Type type;  // without children
  Spelling spelling = Spelling::usual;
  std::vector<StoredColumn> children;
};

struct Footer {
  std::vector<StoredColumn> columns;
  int64_t rows = 0;
};

// Every error names the file.
Footer read_footer(ObjectStore& store, const std::string& path);

// The same columns, each with the id of the field that it holds under `matching`, or none.
std::vector<FileColumn> matched(const Footer& footer, const ColumnMatching& matching,
                                std::string_view path);

}  // namespace limno::convert
