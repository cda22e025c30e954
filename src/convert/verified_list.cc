#include "convert/verified_list.h"

#include <cstring>

#include "convert/table_files.h"
#include "model/mirror_files.h"

namespace limno::convert {
namespace {

// The digests follow it, 16 bytes each.
std::string first_line(const std::string& state) {
  return "limno verified 1 " + state + "\n";
}

std::string path_of(const Member& mirror) {
  return join_path(mirror.directory.location, verified_list(mirror.format));
}

}  // namespace

std::set<Digest> read_verified(const Member& mirror, const std::string& state) {
  ObjectStore& store = *mirror.directory.store;
  if (!store.stat(path_of(mirror))) return {};
  const std::string bytes = store.read(path_of(mirror));
  const std::string head = first_line(state);
  if (!bytes.starts_with(head)) return {};
  std::set<Digest> digests;
  for (size_t at = head.size(); at + sizeof(Digest) <= bytes.size(); at += sizeof(Digest)) {
    Digest digest = 0;
    std::memcpy(&digest, bytes.data() + at, sizeof digest);
    digests.insert(digest);
  }
  return digests;
}

void write_verified(const Member& mirror, const std::string& state,
                    const std::set<Digest>& digests) {
  std::string bytes = first_line(state);
  for (const Digest digest : digests) bytes += bytes_of(digest);
  mirror.directory.store->replace(path_of(mirror), bytes);
}

}  // namespace limno::convert
