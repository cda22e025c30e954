#include "codec/spill_file.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/error.h"
#include "model/arrow_types.h"

namespace limno {
namespace {

// Space is used again once all of a block is discarded.
constexpr int64_t kSpillBlockBytes = int64_t{16} << 20;

// Visits each block that the extent lies in, with the number of its bytes there.
template <typename Visit>
void for_each_block(const SpillFile::Extent& extent, const Visit& visit) {
  const int64_t end = extent.offset + extent.size;
  for (int64_t offset = extent.offset; offset < end;) {
    const int64_t block = offset / kSpillBlockBytes;
    const int64_t bytes = std::min(end, (block + 1) * kSpillBlockBytes) - offset;
    visit(block, bytes);
    offset += bytes;
  }
}

}  // namespace

SpillFile::~SpillFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void SpillFile::failed() const {
  fail(ErrorKind::io, "cannot spill rows to {}: {}", directory_.native(),
       std::generic_category().message(errno));
}

SpillFile::Extent SpillFile::allot(const arrow::RecordBatch& batch, int64_t size) {
  const std::scoped_lock lock(mutex_);
  if (descriptor_ < 0) {
    std::error_code ignored;
    std::filesystem::create_directories(directory_, ignored);
    std::string path = directory_ / "limno-rows-XXXXXX";
    descriptor_ = ::mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0) failed();
    ::unlink(path.c_str());
    schema_ = batch.schema();
  }
  if (room_.size < size) room_ = new_room(size);
  const Extent extent{room_.offset, size};
  room_ = {room_.offset + size, room_.size - size};
  for_each_block(extent, [&](int64_t block, int64_t bytes) { used_bytes_[block] += bytes; });
  return extent;
}

SpillFile::Extent SpillFile::new_room(int64_t size) {
  if (size <= kSpillBlockBytes && !free_blocks_.empty()) {
    const int64_t block = free_blocks_.back();
    free_blocks_.pop_back();
    return {block * kSpillBlockBytes, kSpillBlockBytes};
  }
  const int64_t first = std::ssize(used_bytes_);
  const int64_t count = (size + kSpillBlockBytes - 1) / kSpillBlockBytes;
  used_bytes_.resize(first + count);
  return {first * kSpillBlockBytes, count * kSpillBlockBytes};
}

SpillFile::Extent SpillFile::write(const arrow::RecordBatch& batch) {
  const auto bytes =
      unwrap(arrow::ipc::SerializeRecordBatch(batch, arrow::ipc::IpcWriteOptions::Defaults()));
  const Extent extent = allot(batch, bytes->size());
  for (int64_t done = 0; done < extent.size;) {
    const ssize_t count =
        ::pwrite(descriptor_, bytes->data() + done, extent.size - done, extent.offset + done);
    if (count < 0 && errno != EINTR) failed();
    done += std::max<ssize_t>(count, 0);
  }
  return extent;
}

Batch SpillFile::read(const Extent& extent) const {
  const std::shared_ptr<arrow::Buffer> bytes = unwrap(arrow::AllocateBuffer(extent.size));
  for (int64_t done = 0; done < extent.size;) {
    const ssize_t count = ::pread(descriptor_, bytes->mutable_data() + done, extent.size - done,
                                  extent.offset + done);
    if (count == 0 || (count < 0 && errno != EINTR)) failed();
    done += std::max<ssize_t>(count, 0);
  }
  arrow::io::BufferReader input(bytes);
  const arrow::ipc::DictionaryMemo no_dictionaries;
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  return unwrap(arrow::ipc::ReadRecordBatch(schema_, &no_dictionaries, options, &input));
}

void SpillFile::discard(const Extent& extent) {
  const std::scoped_lock lock(mutex_);
  for_each_block(extent, [&](int64_t block, int64_t bytes) {
    used_bytes_[block] -= bytes;
    if (used_bytes_[block] > 0) return;
    if (room_.offset / kSpillBlockBytes == block) room_ = {};
    free_blocks_.push_back(block);
  });
}

}  // namespace limno
