#include "delta/protocol.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "delta/mirror.h"

namespace limno::delta {
namespace {

// The versions from which features are listed by name.
constexpr int32_t kListingReader = 3;
constexpr int32_t kListingWriter = 7;
// What every engine starts from, so that appendOnly and NOT NULL need no upgrade.
constexpr int32_t kUsualWriter = 2;

struct Known {
  std::string_view name;
  int32_t reader_version;
  int32_t writer_version;
  std::string_view needs = {};
};

// Identity columns, defaults and variants are here because they ask nothing of a table that has no
// such column. One that has is refused with its schema.
constexpr auto kKnown = std::to_array<Known>({
    {feature::kAppendOnly, 1, 2},
    {feature::kInvariants, 1, 2},
    {feature::kCheckConstraints, 1, 3},
    {feature::kChangeDataFeed, 1, 4},
    {feature::kGeneratedColumns, 1, 4},
    {feature::kColumnMapping, 2, 5},
    {feature::kIdentityColumns, 1, 6},
    {feature::kColumnDefaults, 1, 7},
    {feature::kDomainMetadata, 1, 7},
    {feature::kRowTracking, 1, 7, feature::kDomainMetadata},
    {feature::kClustering, 1, 7, feature::kDomainMetadata},
    {feature::kInCommitTimestamp, 1, 7},
    {kMirrorFeature, 1, 7},
    {feature::kDeletionVectors, 3, 7},
    {feature::kTimestampNtz, 3, 7},
    {feature::kTypeWidening, 3, 7},
    {"typeWidening-preview", 3, 7},
    {feature::kV2Checkpoint, 3, 7},
    {"vacuumProtocolCheck", 3, 7},
    {feature::kVariantType, 3, 7},
    {"variantType-preview", 3, 7},
    {"variantShredding", 3, 7, feature::kVariantType},
    {"variantShredding-preview", 3, 7},
});

const Known* find_feature(std::string_view name) {
  const auto* found = std::ranges::find(kKnown, name, &Known::name);
  return found == kKnown.end() ? nullptr : found;
}

const Known& known(std::string_view name) {
  const Known* found = find_feature(name);
  if (found == nullptr) fail(ErrorKind::unsupported, "the feature {} is not supported", name);
  return *found;
}

void check_known(std::string_view role, int32_t version, int32_t highest,
                 const std::optional<Names>& features) {
  if (version < 1 || version > highest) {
    fail(ErrorKind::unsupported, "it needs {} version {} of the Delta protocol; limno has 1 to {}",
         role, version, highest);
  }
  Names unknown = features.value_or(Names());
  std::erase_if(unknown, [](const std::string& name) { return find_feature(name) != nullptr; });
  if (!unknown.empty()) {
    fail(ErrorKind::unsupported, "it needs the {} feature{} {}, which limno does not support", role,
         unknown.size() > 1 ? "s" : "", join(unknown, ", "));
  }
}

Protocol lowest(int32_t reader_version, int32_t writer_version, Features features) {
  for (const std::string& name : Features(features)) {
    const Known& one = known(name);
    if (!one.needs.empty()) features.emplace(one.needs);
    reader_version = std::max(reader_version, one.reader_version);
    writer_version = std::max(writer_version, one.writer_version);
  }
  if (reader_version == kListingReader) writer_version = kListingWriter;
  // Readers and writers must agree on column mapping, the one feature that both imply by version.
  const Known& mapping = known(feature::kColumnMapping);
  if (reader_version == mapping.reader_version) {
    features.emplace(mapping.name);
    writer_version = std::max(writer_version, mapping.writer_version);
  }
  Protocol protocol{reader_version, writer_version};
  if (writer_version == kListingWriter) {
    protocol.writer_features.emplace(features.begin(), features.end());
  }
  if (reader_version == kListingReader) {
    protocol.reader_features = protocol.writer_features;
    std::erase_if(*protocol.reader_features,
                  [](const std::string& name) { return known(name).reader_version == 1; });
  }
  return protocol;
}

}  // namespace

Features features_of(const Protocol& protocol) {
  Features features;
  for (const auto* listed : {&protocol.reader_features, &protocol.writer_features}) {
    if (*listed) features.insert((*listed)->begin(), (*listed)->end());
  }
  for (const Known& one : kKnown) {
    const bool by_writer = protocol.writer_version < kListingWriter && one.reader_version == 1 &&
                           one.writer_version <= protocol.writer_version;
    const bool by_reader = one.reader_version == 2 && protocol.reader_version == 2;
    if (by_writer || by_reader) features.emplace(one.name);
  }
  return features;
}

bool supports(const Protocol& protocol, std::string_view feature) {
  const Features features = features_of(protocol);
  return features.contains(feature) || features.contains(std::string(feature) + "-preview");
}

void check_readable(const Protocol& protocol) {
  check_known("reader", protocol.reader_version, kListingReader, protocol.reader_features);
}

void check_writable(const Protocol& protocol) {
  check_known("writer", protocol.writer_version, kListingWriter, protocol.writer_features);
}

Protocol with_features(const Protocol& protocol, const Features& needed) {
  const Features before = features_of(protocol);
  Features features = before;
  for (const std::string& name : needed) {
    if (!supports(protocol, name)) features.insert(name);
  }
  if (features == before) return protocol;
  return lowest(protocol.reader_version, protocol.writer_version, std::move(features));
}

Protocol new_protocol(int64_t reader_version, int64_t writer_version, const Features& needed) {
  return lowest(static_cast<int32_t>(reader_version),
                std::max(static_cast<int32_t>(writer_version), kUsualWriter), needed);
}

Protocol with_versions(const Protocol& protocol, int64_t reader_version, int64_t writer_version) {
  if (reader_version > kListingReader || writer_version > kListingWriter) {
    fail(ErrorKind::unsupported, "limno has reader versions up to {} and writer versions up to {}",
         kListingReader, kListingWriter);
  }
  if (reader_version <= protocol.reader_version && writer_version <= protocol.writer_version) {
    return protocol;
  }
  return lowest(std::max(protocol.reader_version, static_cast<int32_t>(reader_version)),
                std::max(protocol.writer_version, static_cast<int32_t>(writer_version)),
                features_of(protocol));
}

}  // namespace limno::delta
