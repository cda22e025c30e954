#include <thread>

#include "iceberg/gzip.h"
#include "iceberg/path_table.h"
#include "iceberg/pointer_operations.h"
#include "iceberg/staging.h"
#include "support/definitions.h"
#include "support/scratch.h"

namespace limno::iceberg {
namespace {

using test::append_file;
using test::count_data_files;
using test::fails_with;
using test::file_names_under;
using test::sales;
using testing::Contains;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;
using testing::UnorderedElementsAre;

// Stands around one commit's atomic step, which it is given to take or not.
using Interference = std::function<bool(const std::function<bool()>& step)>;

bool interfere(Interference& once, const std::function<bool()>& step) {
  return once ? std::exchange(once, nullptr)(step) : step();
}

[[noreturn]] void lose_reply() {
  throw Error(ErrorKind::unknown_outcome, "the reply was lost");
}

class InterferingStore final : public ObjectStore {
 public:
  Interference next;

  bool create_if_absent(const std::string& path, std::string_view bytes) override {
    return interfere(next, [&] { return disk_->create_if_absent(path, bytes); });
  }
  std::shared_ptr<InputFile> open(const std::string& path) override { return disk_->open(path); }
  std::optional<ObjectInfo> stat(const std::string& path) override { return disk_->stat(path); }
  std::unique_ptr<OutputFile> create(const std::string& path) override {
    return disk_->create(path);
  }
  void replace(const std::string& path, std::string_view bytes) override {
    disk_->replace(path, bytes);
  }
  void list(const std::string& directory, Listing depth,
            const std::function<void(const ObjectInfo&)>& visit) override {
    disk_->list(directory, depth, visit);
  }
  void remove(const std::string& path) override { disk_->remove(path); }

 private:
  std::shared_ptr<ObjectStore> disk_ = local_store();
};

class InterferingPointer final : public MetadataPointer {
 public:
  Interference next;

  std::optional<std::string> get() override { return path_; }
  bool swap(const std::optional<std::string>& expected, const std::string& path) override {
    return interfere(next, [&] {
      if (path_ != expected) return false;
      path_ = path;
      return true;
    });
  }

 private:
  std::optional<std::string> path_;
};

SetProperties set_key(const std::string& key) {
  return {{{key, "x"}}};
}

Properties keeping_one_version() {
  return {{"write.metadata.previous-versions-max", "1"},
          {"write.metadata.delete-after-commit.enabled", "true"}};
}

class Tables : public testing::Test {
 protected:
  std::shared_ptr<IcebergTable> open_path(const std::string& name = "t") {
    return find_path_table(runtime_, store_, scratch_.path(name));
  }
  std::shared_ptr<IcebergTable> stage_path(const Properties& properties = {}) {
    return stage_path_table(runtime_, store_, location_, sales(properties), false);
  }
  std::shared_ptr<IcebergTable> open_pointer(Staging staging = {}) {
    const auto operations = pointer_operations(store_, pointer_);
    return std::make_shared<IcebergTable>(
        TableState({.name = "t", .runtime = &runtime_, .store = store_}, operations,
                   operations->load(), std::move(staging)));
  }
  std::shared_ptr<IcebergTable> stage_pointer(const Properties& properties = {}) {
    return open_pointer(stage_definition("t", sales(properties), location_, false));
  }

  std::string metadata_path(const std::string& name) { return location_ + "/metadata/" + name; }
  std::vector<std::string> metadata_files() {
    std::vector<std::string> names = file_names_under(location_);
    std::erase_if(names, [](const std::string& name) { return !name.ends_with(".json"); });
    return names;
  }

  test::Scratch scratch_;
  Runtime runtime_ = scratch_.runtime();
  std::string location_ = scratch_.path("t");
  std::shared_ptr<InterferingStore> store_ = std::make_shared<InterferingStore>();
  std::shared_ptr<InterferingPointer> pointer_ = std::make_shared<InterferingPointer>();
};

// Runs for tables at a path, and for those that a catalog points to.
class MetadataSwaps : public Tables, public testing::WithParamInterface<bool> {
 protected:
  std::shared_ptr<IcebergTable> stage(const Properties& properties = {}) {
    return GetParam() ? stage_path(properties) : stage_pointer(properties);
  }
  std::shared_ptr<IcebergTable> open() { return GetParam() ? open_path() : open_pointer(); }
  Interference& next() { return GetParam() ? store_->next : pointer_->next; }
};

INSTANTIATE_TEST_SUITE_P(, MetadataSwaps, testing::Bool(),
                         [](const auto& info) { return info.param ? "Path" : "Catalog"; });

TEST_P(MetadataSwaps, ALostRaceIsRetriedAndLeavesNoFile) {
  test::commit_empty(*stage());
  next() = [&](const auto& step) {
    append_file(*open());
    return step();
  };
  append_file(*open());
  EXPECT_EQ(count_data_files(*open()), 2);
  EXPECT_EQ(metadata_files().size(), 3);
}

TEST_P(MetadataSwaps, ALostReplyIsResolvedByLooking) {
  const Interference unanswered = [](const auto& step) -> bool {
    step();
    lose_reply();
  };
  next() = unanswered;
  test::commit_empty(*stage());
  next() = unanswered;
  append_file(*open());
  EXPECT_EQ(count_data_files(*open()), 1);
  EXPECT_EQ(metadata_files().size(), 2);
}

TEST_P(MetadataSwaps, ALostReplyIsResolvedBehindLaterCommits) {
  test::commit_empty(*stage());
  next() = [&](const auto& step) -> bool {
    step();
    append_file(*open());
    lose_reply();
  };
  test::alter(*open(), AddColumn{.field = test::column("once", TypeId::int32)});
  EXPECT_EQ(open()->definition().schema.fields.size(), 4);
}

TEST_P(MetadataSwaps, ALostReplyToALostRaceIsRetried) {
  test::commit_empty(*stage());
  next() = [&](const auto& /*step*/) -> bool {
    append_file(*open());
    lose_reply();
  };
  append_file(*open());
  EXPECT_EQ(count_data_files(*open()), 2);
}

TEST_P(MetadataSwaps, OneThatMayStillLandIsUnknownAndKeepsItsFiles) {
  test::commit_empty(*stage());
  next() = [](const auto& /*step*/) -> bool { lose_reply(); };
  EXPECT_TRUE(
      fails_with(ErrorKind::unknown_outcome, "reply was lost", [&] { append_file(*open()); }));
  EXPECT_THAT(file_names_under(location_), Contains(StartsWith("snap-")));
  EXPECT_EQ(metadata_files().size(), GetParam() ? 1 : 2);
}

TEST_P(MetadataSwaps, OldVersionsAreRemovedIfTheTableSaysSo) {
  const auto table = stage(keeping_one_version());
  for (int i = 0; i < 4; ++i) append_file(*table);
  EXPECT_EQ(open()->state().metadata()->metadata_log.size(), 1);
  EXPECT_EQ(metadata_files().size(), 2);
}

TEST_P(MetadataSwaps, AVersionThatCameAndWentIsStillALostRace) {
  test::commit_empty(*stage(keeping_one_version()));
  next() = [&](const auto& step) {
    for (int i = 0; i < 3; ++i) append_file(*open());
    return step();
  };
  append_file(*open());
  EXPECT_EQ(count_data_files(*open()), 4);
}

TEST_P(MetadataSwaps, MetadataIsCompressedIfTheTableSaysSo) {
  test::commit_empty(*stage({{"write.metadata.compression-codec", "gzip"}}));
  append_file(*open());
  const std::string path = open()->state().metadata_file();
  EXPECT_THAT(path, EndsWith(".gz.metadata.json"));
  EXPECT_TRUE(is_gzip(store_->read(path)));
  EXPECT_EQ(count_data_files(*open()), 1);
}

TEST_F(Tables, RivalsAtAPathContendForOneNameWhileTheCodecChanges) {
  test::commit_empty(*stage_path());
  store_->next = [&](const auto& step) {
    test::alter(*open_path(), SetProperties{{{"write.metadata.compression-codec", "gzip"}}});
    return step();
  };
  test::alter(*open_path(), set_key("ours"));
  EXPECT_THAT(metadata_files(),
              UnorderedElementsAre("v1.metadata.json", "v2.metadata.json", "v3.gz.metadata.json"));
}

TEST_F(Tables, EightWritersAtAPathLoseNoCommit) {
  test::commit_empty(*stage_path());
  std::vector<std::jthread> writers;
  writers.reserve(8);
  for (int writer = 0; writer < 8; ++writer) {
    writers.emplace_back([&] {
      for (int i = 0; i < 3; ++i) append_file(*open_path());
    });
  }
  writers.clear();
  EXPECT_EQ(count_data_files(*open_path()), 24);
}

TEST_F(Tables, MetadataGoesWhereTheTableSaysAndOpensFromThere) {
  const auto table = stage_pointer({{"write.metadata.path", scratch_.path("apart")}});
  append_file(*table);
  const std::string path = table->state().metadata_file();
  EXPECT_THAT(path, StartsWith(scratch_.path("apart/00000-")));
  EXPECT_FALSE(find_path_table(runtime_, store_, path)->state().context().relocation.moved());
}

TEST_F(Tables, TheHintIsWrittenButOnlyAHint) {
  const auto table = stage_path();
  for (int i = 0; i < 11; ++i) test::alter(*table, set_key(std::to_string(i)));
  const std::string hint = metadata_path("version-hint.text");
  EXPECT_EQ(store_->read(hint), "11");
  for (const char* stale : {"2\n", "", "junk"}) {
    store_->replace(hint, stale);
    EXPECT_THAT(open_path()->state().metadata_file(), EndsWith("/v11.metadata.json"));
  }
  store_->replace(hint, "12");
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, "version 12", [&] { open_path(); }));
}

TEST_F(Tables, ADamagedNewestVersionIsNotPassedOver) {
  test::commit_empty(*stage_path());
  store_->write(metadata_path("v2.metadata.json"), R"({"format-ver)");
  EXPECT_TRUE(fails_with(ErrorKind::corrupt, "v2.metadata.json", [&] { open_path(); }));
}

TEST_F(Tables, AnAmbiguousNewestVersionIsSaidToBe) {
  test::commit_empty(*stage_pointer());
  append_file(*open_pointer());
  std::filesystem::copy_file(*pointer_->get(), metadata_path("00001-rival.metadata.json"));
  EXPECT_TRUE(fails_with(ErrorKind::invalid, "00001-rival.metadata.json", [&] { open_path(); }));
}

TEST_F(Tables, TwoTablesInOneDirectoryAreAmbiguous) {
  test::commit_empty(*stage_pointer());
  append_file(*open_pointer());
  pointer_ = std::make_shared<InterferingPointer>();
  test::commit_empty(*stage_pointer());
  EXPECT_TRUE(fails_with(ErrorKind::invalid, "ambiguous", [&] { open_path(); }));
}

TEST_F(Tables, OneThatACatalogTookOverIsReadFromItsNewestAndNotWritten) {
  test::commit_empty(*stage_path());
  pointer_->swap(std::nullopt, metadata_path("v1.metadata.json"));
  append_file(*open_pointer());
  EXPECT_EQ(count_data_files(*open_path()), 1);
  EXPECT_TRUE(
      fails_with(ErrorKind::unsupported, "a catalog owns", [&] { append_file(*open_path()); }));
}

TEST_F(Tables, AMetadataFileOpensReadOnlyAsThatVersion) {
  const auto table = stage_path();
  append_file(*table);
  append_file(*table);
  const auto first = open_path("t/metadata/v1.metadata.json");
  EXPECT_EQ(count_data_files(*first), 1);
  EXPECT_TRUE(
      fails_with(ErrorKind::unsupported, "read-only", [&] { test::alter(*first, set_key("k")); }));
  EXPECT_EQ(open_path("t/metadata/v9.metadata.json"), nullptr);
  EXPECT_EQ(open_path("nowhere"), nullptr);
}

TEST_F(Tables, AMovedOneOpensReadOnlyFromWhereItIs) {
  append_file(*stage_path());
  std::filesystem::rename(location_, scratch_.path("moved"));
  const auto moved = open_path("moved");
  EXPECT_THAT(moved->snapshot({})->plan({}).tasks.at(0).file.path, HasSubstr("/moved/data/"));
  EXPECT_TRUE(fails_with(ErrorKind::unsupported, "moved from", [&] { append_file(*moved); }));
  EXPECT_FALSE(std::filesystem::exists(location_));
}

TEST_F(Tables, ALinkToOneIsNotAMove) {
  append_file(*stage_path());
  std::filesystem::create_directory_symlink(location_, scratch_.path("link"));
  append_file(*open_path("link"));
  EXPECT_EQ(count_data_files(*open_path()), 2);
}

TEST_F(Tables, AWriteNeverLandsInAnotherTableAtTheSamePath) {
  test::commit_empty(*stage_path());
  const auto old = open_path();
  std::filesystem::remove_all(location_);
  test::commit_empty(*stage_path());
  EXPECT_TRUE(fails_with(ErrorKind::conflict, "another table", [&] { append_file(*old); }));
}

}  // namespace
}  // namespace limno::iceberg
