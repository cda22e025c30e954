#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace limno {

// Later releases may add members at the end, so set them by name.
struct Options {
  // The directory of the `local` catalog. The first write creates it.
  std::filesystem::path warehouse = "warehouse";
  std::optional<int64_t> memory_limit;  // bytes; by default 80% of the machine's
  std::optional<int64_t> threads;       // by default one a core
  // Whether metadata and resolved deletes are kept. Results are the same either way.
  bool use_cache = true;
  // The file that names other catalogs and gives storage settings. By default it is $LIMNO_CONFIG,
  // or else the first limno.toml in the current directory or in ~/.config/limno.
  std::optional<std::filesystem::path> config;
};

}  // namespace limno
