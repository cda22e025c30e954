#pragma once

#include <optional>
#include <string>
#include <unordered_set>

#include "hudi/metadata/changes.h"
#include "hudi/metadata/index.h"

// Keeping `record_index`, which gives each record key of the whole table one file group.
namespace limno::hudi::metadata {

// Whether some key comes, goes or changes its file group.
bool moves_keys(const Commit& commit);

// `view` is from before the commit.
void add_key_changes(const ViewPtr& view, const std::string& time, const Commit& commit,
                     Changes& changes);
// Puts all the live keys of a slice.
void add_keys(const ViewPtr& view, const FileSlice& slice, Changes& changes);

// Refuses a key that would be in two file groups. Not thread-safe.
class KeyChecker {
 public:
  // `index` is null while it is being built.
  KeyChecker(ViewPtr view, const Index* index, std::string time);

  // False if the index says so already.
  bool is_news(const Changes::Change& change);

 private:
  bool holds(const GroupId& group, std::string_view key);
  Entry decode(std::string_view entry) const;

  ViewPtr view_;
  const Index* index_;
  std::string time_;
  bool is_overtaken_ = false;
  std::shared_ptr<const avro::Node> schema_;
  std::optional<GroupId> read_group_;
  std::unordered_set<std::string> read_keys_;
};

}  // namespace limno::hudi::metadata
