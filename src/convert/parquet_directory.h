#pragma once

#include <memory>
#include <vector>

#include "model/directory_format.h"

namespace limno::convert {

struct ParquetDirectory {
  // Has every column of any file, and then those that directories called NAME=VALUE give. A file's
  // `origin` is the time of its last change, since it may be overwritten.
  std::shared_ptr<const Snapshot> snapshot;
  std::vector<size_t> partition_columns;
};

// Passes over empty and hidden files, and the metadata of the `mirrors`' formats. Any other file
// that is not Parquet is an error, as is a directory with no file.
ParquetDirectory read_parquet_directory(const TableDirectory& directory,
                                        std::span<const std::string> mirrors);

}  // namespace limno::convert
