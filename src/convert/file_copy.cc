#include "convert/file_copy.h"

#include <algorithm>
#include <filesystem>

#include "storage/directories.h"
#include "storage/path.h"

namespace limno::convert {
namespace {

constexpr int64_t kChunkBytes = 8 << 20;

bool try_link(const std::string& from, const std::string& to) {
  if (!is_local(from) || !is_local(to)) return false;
  make_directory(std::string(parent_of(to)));
  std::error_code error;
  const auto real = std::filesystem::canonical(strip_authority(from), error);
  if (!error) std::filesystem::create_hard_link(real, strip_authority(to), error);
  if (!error) sync_name(to);
  return !error;
}

}  // namespace

bool link_or_copy(const Runtime& runtime, ObjectStore& from_store, const std::string& from,
                  ObjectStore& to_store, const std::string& to) {
  if (try_link(from, to)) return false;
  const auto input = from_store.open(from);
  const auto output = to_store.create(to);
  for (int64_t offset = 0; offset < input->size(); offset += kChunkBytes) {
    runtime.check_cancelled();
    output->write(input->read_range(offset, std::min(kChunkBytes, input->size() - offset)));
  }
  output->close();
  return true;
}

}  // namespace limno::convert
