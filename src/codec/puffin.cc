#include "codec/puffin.h"

#include <nlohmann/json.hpp>

#include "codec/byte_order.h"
#include "codec/deletion_vector.h"
#include "model/schema.h"

namespace limno {
namespace {

constexpr std::string_view kPuffinMagic = "PFA1";
constexpr uint32_t kNoFlags = 0;
// A vector is written before its commit has an id or a number.
constexpr int64_t kNotYetKnown = -1;

}  // namespace

PuffinWriter::PuffinWriter(ObjectStore& store, const std::string& path)
    : file_(store.create(path)) {
  file_->write(kPuffinMagic);
}

BlobRange PuffinWriter::add_deletion_vector(const std::string& data_file, const Mask& mask) {
  const std::string frame = encode_vector_frame(mask);
  const BlobRange range{file_->size(), std::ssize(frame)};
  file_->write(frame);
  vectors_.push_back({data_file, mask.hidden_count(), range});
  return range;
}

int64_t PuffinWriter::finish() {
  const std::string payload = footer_payload();
  std::string footer(kPuffinMagic);
  footer += payload;
  append_little_endian32(footer, static_cast<uint32_t>(payload.size()));
  append_little_endian32(footer, kNoFlags);
  footer += kPuffinMagic;
  file_->write(footer);
  const int64_t size = file_->size();
  file_->close();
  return size;
}

std::string PuffinWriter::footer_payload() const {
  nlohmann::json footer;
  footer["properties"]["created-by"] = "limno";
  nlohmann::json& blobs = footer["blobs"] = nlohmann::json::array();
  for (const Vector& vector : vectors_) {
    nlohmann::json& blob = blobs.emplace_back();
    blob["type"] = "deletion-vector-v1";
    blob["fields"].push_back(kPositionColumn);
    blob["snapshot-id"] = kNotYetKnown;
    blob["sequence-number"] = kNotYetKnown;
    blob["offset"] = vector.range.offset;
    blob["length"] = vector.range.length;
    blob["properties"]["referenced-data-file"] = vector.data_file;
    blob["properties"]["cardinality"] = std::to_string(vector.cardinality);
  }
  return footer.dump();
}

}  // namespace limno
