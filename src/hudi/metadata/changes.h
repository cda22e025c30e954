#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/runtime.h"
#include "codec/spill_file.h"

namespace limno::hudi::metadata {

// What one commit does to one index, sorted by file group and key. It spills what exceeds its share
// of the memory budget. Not thread-safe.
class Changes {
 public:
  // `entry` is empty for a key that goes. `was_removed` says that the key goes from where it was.
  struct Change {
    size_t group = 0;
    std::string_view key;
    std::string_view entry;
    std::string_view rival;  // another entry that was put for the key
    bool was_removed = false;
  };

  Changes(const Runtime& runtime, size_t groups);

  // Whatever the order of the calls, an entry wins over a removal.
  void put(std::string_view key, std::string_view encoded_entry);
  void remove(std::string_view key) { put(key, {}); }

  // Call it once, last.
  void for_each(const std::function<void(const Change&)>& visit);

 private:
  struct Item {
    uint32_t start = 0;
    uint32_t key_size = 0;  // with the group's number before it
    uint32_t entry_size = 0;
  };
  class Run;

  std::string_view key_of(const Item& item) const;
  std::string_view entry_of(const Item& item) const;
  void sort();
  void spill();

  const Runtime& runtime_;
  size_t groups_;
  Reservation reservation_;
  std::string bytes_;
  std::vector<Item> items_;
  SpillFile file_;
  std::vector<std::vector<SpillFile::Extent>> runs_;
};

}  // namespace limno::hudi::metadata
