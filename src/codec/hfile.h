#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/properties.h"
#include "storage/object_store.h"

// Version 3 of HBase's sorted files, as far as Hudi uses it. Keys are ordered by their bytes.
namespace limno {

// Damage is a `corrupt` error that names the file. Thread-safe.
class HFileReader {
 public:
  struct Block {
    std::string bytes;
    std::vector<std::pair<std::string_view, std::string_view>> entries;
  };

  // A position among the entries. Its reader must outlive it.
  class Cursor {
   public:
    bool at_end() const { return !block_; }
    // These last until the cursor moves.
    std::string_view key() const { return block_->entries[entry_].first; }
    std::string_view value() const { return block_->entries[entry_].second; }
    void next();

   private:
    friend class HFileReader;
    void settle();

    const HFileReader* reader_ = nullptr;
    std::shared_ptr<const Block> block_;
    size_t number_ = 0;
    size_t entry_ = 0;
  };

  // The HFile may be a part of `file`.
  HFileReader(std::shared_ptr<InputFile> file, ByteRange range);

  const std::string& path() const { return file_->path(); }
  // What the writer recorded about the file.
  const Properties& info() const { return info_; }

  // At the first entry whose key is not less than `key`.
  Cursor seek(std::string_view key) const;
  // A hint that these keys, which are sorted, are sought next.
  void will_seek(std::span<const std::string_view> keys) const;

 private:
  struct IndexEntry {
    ByteRange range;
    std::string first_key;  // or any key between that and the block before
  };

  std::string read_block(int64_t& offset, std::string_view magic) const;
  void read_index(std::string_view root, uint64_t count, uint64_t levels);
  size_t block_of(std::string_view key) const;
  std::shared_ptr<const Block> decode(size_t number) const;
  std::shared_ptr<const Block> cached(size_t number) const;

  std::shared_ptr<InputFile> file_;
  ByteRange range_;
  bool is_gzip_ = false;
  bool has_versions_ = false;
  Properties info_;
  std::vector<IndexEntry> index_;

  mutable std::mutex mutex_;
  mutable std::map<size_t, std::shared_ptr<const Block>> cache_;
  mutable size_t cached_bytes_ = 0;
};

// Writes gzip blocks with checksums, under an index of one level.
class HFileWriter {
 public:
  using Sink = std::function<void(std::string_view)>;

  explicit HFileWriter(Sink sink) : sink_(std::move(sink)) {}

  // Keys must ascend.
  void add(std::string_view key, std::string_view value);
  int64_t count() const { return count_; }
  int64_t bytes_written() const { return offset_; }

  void finish(Properties info, const Properties& meta_blocks = {});

 private:
  // Returns the start of an index entry for it.
  std::string write_block(std::string_view magic, std::string_view content);
  void end_data_block();

  Sink sink_;
  std::string block_;
  std::string first_key_;
  std::string last_key_;
  std::string index_;
  std::map<std::string_view, int64_t> last_offsets_;  // by kind of block
  int64_t offset_ = 0;
  int64_t data_blocks_ = 0;
  int64_t count_ = 0;
  int64_t key_bytes_ = 0;
  int64_t value_bytes_ = 0;
  int64_t plain_bytes_ = 0;
};

}  // namespace limno
