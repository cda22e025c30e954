#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/runtime.h"
#include "convert/checksum.h"
#include "keys/digest.h"
#include "model/change.h"

namespace limno::convert {

// A task with its deletes resolved.
struct LiveFile {
  ScanTask task;
  // Its path, in one spelling: relative to the table's directory if it lies there.
  std::string name;
  bool is_inside = false;
  Mask mask;
  int64_t rows = 0;  // hidden ones included
  // Of a task of logs, whose rows may change while its files stay.
  Checksum log_rows;

  int64_t live_rows() const { return rows - mask.hidden_count(); }
};

// The files of one version of a table.
struct TableFiles {
  std::shared_ptr<const Snapshot> snapshot;  // null if there is no table
  std::vector<LiveFile> files;

  // As MirrorRole has it.
  std::string state() const;
  int64_t live_rows() const;
  // Reads every column of a file's live rows.
  Checksum checksum(const Runtime& runtime, const LiveFile& file) const;
};

TableFiles list_files(const Runtime& runtime, std::shared_ptr<const Snapshot> snapshot,
                      const std::string& location);

// Gives the primitive fields the types of their counterparts, which may be wider.
void take_types(std::vector<Field>& fields, std::span<const Field> from);

// What one file adds to a state.
Digest digest_of_file(std::string_view name, const Mask& mask);
std::string bytes_of(Digest digest);

}  // namespace limno::convert
