#include "codec/hfile.h"

#include <random>

#include "base/format.h"
#include "support/scratch.h"

namespace limno {
namespace {

using Entries = std::map<std::string, std::string>;

std::string encoded(const Entries& entries) {
  std::string bytes;
  HFileWriter writer([&](std::string_view more) { bytes += more; });
  for (const auto& [key, value] : entries) writer.add(key, value);
  writer.finish({{"note", "kept"}}, {{"extra", "a block"}});
  return bytes;
}

class HFile : public testing::Test {
 protected:
  std::unique_ptr<HFileReader> open(const std::string& bytes) const {
    const std::string path = scratch_.path(random_uuid());
    local_store()->write(path, "before" + bytes + "after");
    return std::make_unique<HFileReader>(local_store()->open(path),
                                         ByteRange{6, std::ssize(bytes)});
  }

  static Entries all_of(const HFileReader& reader) {
    Entries entries;
    for (auto at = reader.seek(""); !at.at_end(); at.next()) entries.emplace(at.key(), at.value());
    return entries;
  }

  test::Scratch scratch_;
};

TEST_F(HFile, SeeksAsAnOrderedMapDoes) {
  std::mt19937 random(7);
  const auto some_key = [&] {
    return formatted("{}é{}", random() % 5000, std::string(random() % 300, 'k'));
  };
  for (const int count : {0, 1, 3000}) {
    Entries entries;
    while (std::ssize(entries) < count) entries[some_key()] = std::string(random() % 200, 'v');
    const auto reader = open(encoded(entries));
    EXPECT_EQ(reader->info().at("note"), "kept");
    EXPECT_EQ(all_of(*reader), entries);
    for (int i = 0; i < 500; ++i) {
      const std::string key = some_key();
      const auto expected = entries.lower_bound(key);
      const HFileReader::Cursor found = reader->seek(key);
      ASSERT_EQ(found.at_end(), expected == entries.end());
      EXPECT_TRUE(found.at_end() || found.key() == expected->first);
    }
  }
}

TEST_F(HFile, ADamagedByteIsAnErrorOrChangesNothing) {
  const Entries entries{{"a", "1"}, {"b", "2"}};
  const std::string bytes = encoded(entries);
  for (size_t i = 0; i < bytes.size() - 4000; ++i) {
    std::string damaged = bytes;
    damaged[i] = static_cast<char>(damaged[i] ^ 0x41);
    try {
      EXPECT_EQ(all_of(*open(damaged)), entries) << i;
    } catch (const Error& error) {
      EXPECT_THAT(error.kind(), testing::AnyOf(ErrorKind::corrupt, ErrorKind::unsupported)) << i;
    }
  }
}

TEST_F(HFile, RefusesKeysThatItCannotHold) {
  HFileWriter writer([](std::string_view) {});
  writer.add("b", "");
  EXPECT_TRUE(test::fails_with(ErrorKind::corrupt, "out of order", [&] { writer.add("a", ""); }));
  EXPECT_TRUE(test::fails_with(ErrorKind::invalid, "longer than",
                               [&] { writer.add(std::string(40'000, 'c'), ""); }));
}

}  // namespace
}  // namespace limno
