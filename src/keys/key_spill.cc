#include "keys/key_spill.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <numeric>

#include "base/error.h"

namespace limno {
namespace {

// Followed by the key's bytes.
struct [[gnu::packed]] Record {
  uint64_t hash = 0;
  int64_t tag = 0;
  uint32_t size = 0;
};

// Repeats a pread or a pwrite until all is moved.
template <typename Transfer>
bool transfer_all(const Transfer& transfer, int descriptor, std::span<char> bytes, int64_t offset) {
  while (!bytes.empty()) {
    const ssize_t moved = transfer(descriptor, bytes.data(), bytes.size(), offset);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    bytes = bytes.subspan(moved);
    offset += moved;
  }
  return true;
}

}  // namespace

KeySpill::KeySpill(std::filesystem::path directory, int level)
    : directory_(std::move(directory)), level_(level) {
  std::error_code ignored;
  std::filesystem::create_directories(directory_, ignored);
  std::string path = directory_ / "keys-XXXXXX";
  descriptor_ = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor_ < 0) failed();
  unlink(path.c_str());
}

KeySpill::~KeySpill() {
  close(descriptor_);
}

void KeySpill::failed() const {
  const std::string reason = std::generic_category().message(errno);
  fail(ErrorKind::io, "keys that exceed the memory limit cannot be spilled to {}: {}",
       directory_.string(), reason);
}

void KeySpill::write(const Keys& keys, size_t source) {
  const auto partition_of = [&](size_t i) {
    return mix_bits(keys.hashes[i] + level_) % kPartitions;
  };
  std::array<size_t, kPartitions> sizes{};
  for (size_t i = 0; i < keys.size(); ++i) {
    sizes[partition_of(i)] += sizeof(Record) + keys.bytes_of(i).size();
  }
  std::array<size_t, kPartitions> ends{};
  std::exclusive_scan(sizes.begin(), sizes.end(), ends.begin(), size_t{0});
  std::string bytes(ends.back() + sizes.back(), '\0');
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::string_view key = keys.bytes_of(i);
    const Record record{
        .hash = keys.hashes[i], .tag = keys.tags[i], .size = static_cast<uint32_t>(key.size())};
    size_t& end = ends[partition_of(i)];
    std::memcpy(&bytes[end], &record, sizeof record);
    end += sizeof record + key.copy(&bytes[end + sizeof record], key.size());
  }

  std::unique_lock lock(mutex_);
  const int64_t offset = size_;
  for (size_t partition = 0; partition < kPartitions; ++partition) {
    if (sizes[partition] == 0) continue;
    chunks_[partition].push_back({.offset = size_, .size = sizes[partition], .source = source});
    size_ += static_cast<int64_t>(sizes[partition]);
  }
  lock.unlock();
  if (!transfer_all(pwrite, descriptor_, bytes, offset)) failed();
}

Keys KeySpill::read_chunks(std::span<const Chunk> chunks) const {
  Keys keys;
  std::string bytes;
  size_t total = 0;
  for (const Chunk& chunk : chunks) total += chunk.size;
  keys.bytes.reserve(total);
  for (const Chunk& chunk : chunks) {
    bytes.resize(chunk.size);
    if (!transfer_all(pread, descriptor_, bytes, chunk.offset)) failed();
    for (std::string_view rest = bytes; !rest.empty();) {
      Record record;
      std::memcpy(&record, rest.data(), sizeof record);
      keys.append(record.hash, record.tag, rest.substr(sizeof record, record.size));
      rest.remove_prefix(sizeof record + record.size);
    }
  }
  return keys;
}

void KeySpill::read(size_t partition, ThreadPool& threads,
                    const std::function<void(const Keys&, size_t source)>& visit) const {
  constexpr size_t kBatchBytes = 128 << 10;
  const std::span<const Chunk> chunks = chunks_[partition];
  std::vector<std::span<const Chunk>> batches;
  for (size_t first = 0, end = 0; first < chunks.size(); first = end) {
    for (size_t bytes = 0; end < chunks.size() && bytes < kBatchBytes &&
                           chunks[end].source == chunks[first].source;) {
      bytes += chunks[end++].size;
    }
    batches.push_back(chunks.subspan(first, end - first));
  }
  threads.parallel_for(
      batches.size(), [&](size_t i) { visit(read_chunks(batches[i]), batches[i].front().source); });
}

}  // namespace limno
