#include "catalog/merge_plan.h"

#include <set>

#include "base/text.h"

namespace limno {
namespace {

enum class Verdict : uint8_t { keep, take, conflict };

// For an item that only one side has, `other` being the side without it.
enum class Absence : uint8_t { never_had_it, dropped_it, dropped_an_older_version };

Absence absence_of(const Item& item, const MergeSide& other) {
  if (other.has_seen(item.changed)) return Absence::dropped_it;
  return other.has_seen(item.born) ? Absence::dropped_an_older_version : Absence::never_had_it;
}

Verdict judge(const ItemChange& change, const MergeSide& source, const MergeSide& target) {
  if (change.before && change.after) {
    if (target.has_seen(change.after->changed)) return Verdict::keep;
    // Where both did the same, sharing a stamp lets either go on without a conflict.
    const bool follows = source.has_seen(change.before->changed) || !change.changes_content();
    return follows ? Verdict::take : Verdict::conflict;
  }
  const Absence absence =
      change.after ? absence_of(*change.after, target) : absence_of(*change.before, source);
  if (absence == Absence::dropped_an_older_version) return Verdict::conflict;
  const bool is_news = absence == (change.after ? Absence::never_had_it : Absence::dropped_it);
  return is_news ? Verdict::take : Verdict::keep;
}

// As when both sides have renamed a table. Under two names, each would delete the other's files.
void refuse_second_names(MergePlan& plan, const MergeSide& source, const MergeSide& target) {
  Items merged = target.items;
  for (const ItemChange& change : plan.changes) apply(merged, change.key, change.after);
  std::set<std::string> homes_of_target;
  for (const auto& [key, item] : merged) {
    const std::optional<Item> theirs = find_item(source.items, key);
    if (item.is_table() && (!theirs || theirs->home != item.home))
      homes_of_target.insert(item.home);
  }
  for (const ItemChange& change : plan.changes) {
    const bool is_new =
        change.after && (!change.before || change.before->home != change.after->home);
    if (is_new && homes_of_target.contains(change.after->home)) plan.conflicts.push_back(change);
  }
}

// As when each side has made a table, and SQL would take the two names for one.
void refuse_like_names(MergePlan& plan, const MergeSide& source, const MergeSide& target) {
  const auto folded = [](const ItemKey& key) {
    return ItemKey{to_lower(key.space), to_lower(key.name)};
  };
  std::set<ItemKey> only_targets;
  for (const auto& [key, item] : target.items) {
    if (item.is_table() && !source.items.contains(key)) only_targets.insert(key);
  }
  for (const ItemChange& change : plan.changes) only_targets.erase(change.key);
  std::set<ItemKey> taken;
  for (const ItemKey& key : only_targets) taken.insert(folded(key));
  for (const ItemChange& change : plan.changes) {
    if (!change.before && taken.contains(folded(change.key))) plan.conflicts.push_back(change);
  }
}

}  // namespace

bool MergeSide::has_seen(const Stamp& stamp) const {
  const auto mark = seen.find(stamp.origin);
  return stamp.origin == origin || (mark != seen.end() && mark->second >= stamp.commit);
}

MergePlan plan_merge(const MergeSide& source, const MergeSide& target) {
  std::set<ItemKey> keys;
  for (const Items* items : {&source.items, &target.items}) {
    for (const auto& [key, item] : *items) keys.insert(key);
  }
  MergePlan plan;
  for (const ItemKey& key : keys) {
    ItemChange change{
        .key = key, .before = find_item(target.items, key), .after = find_item(source.items, key)};
    const Verdict verdict = judge(change, source, target);
    if (verdict == Verdict::keep) continue;
    (verdict == Verdict::take ? plan.changes : plan.conflicts).push_back(std::move(change));
  }
  refuse_second_names(plan, source, target);
  refuse_like_names(plan, source, target);
  return plan;
}

}  // namespace limno
