#include "hudi/hudi_snapshot.h"

#include <algorithm>
#include <mutex>

#include "base/error_context.h"
#include "codec/file_reader.h"
#include "hudi/merged_slice.h"
#include "hudi/metadata/lookups.h"
#include "hudi/partition_paths.h"
#include "hudi/slice_description.h"
#include "model/shared_work.h"
#include "storage/requests.h"

namespace limno::hudi {
namespace {

class HudiSnapshot final : public Snapshot, public PortableMerges {
 public:
  HudiSnapshot(ViewPtr view, Reading reading)
      : view_(std::move(view)),
        reading_(reading),
        info_{.table_name = view_->table().directory().table_name,
              .schema = view_->schema().schema,
              .hidden_columns = meta_fields(),
              .matching = view_->matching(),
              .store = view_->files()} {
    info_.hidden_columns.push_back(hidden_column(kFileColumn));
    info_.hidden_columns.push_back(hidden_column(kPositionColumn));
  }

  const SnapshotInfo& info() const override { return info_; }

  Plan plan(const PlanRequest& request) const override {
    if (reading_ == Reading::nothing) return {};
    const std::scoped_lock lock(planning_);
    std::vector<Listed>& partitions = this->partitions();
    std::vector<Plan> parts(partitions.size());
    concerning(info_.table_name, [&] {
      // A base file may still hold a key that the record index has forgotten.
      const Located located =
          reading_ == Reading::merged ? view_->indexes().locate(request.filter) : std::nullopt;
      overlap_requests(
          location(), partitions.size(),
          [&](size_t i) { parts[i] = plan_partition(partitions[i], request.filter, located); },
          view_->runtime().threads.get());
    });
    Plan plan;
    for (Plan& part : parts) {
      std::ranges::move(part.tasks, std::back_inserter(plan.tasks));
      plan.files_skipped += part.files_skipped;
    }
    return plan;
  }

  std::string describe(const LogMerge& merge) const override {
    return describe_slice(*view_, static_cast<const MergedSlice&>(merge).slice());
  }

  std::shared_ptr<const LogMerge> restore(std::string_view description) const override {
    return concerning(info_.table_name, [&] {
      return std::make_shared<MergedSlice>(view_, restore_slice(*view_, description));
    });
  }

 private:
  using Located = std::optional<metadata::Lookups::Located>;

  // A statement plans more than once, and lists only the first time.
  struct Listed {
    std::string partition;
    std::optional<std::vector<FileSlice>> slices;
  };

  const std::string& location() const { return view_->table().directory().location; }

  std::vector<Listed>& partitions() const {
    if (!partitions_) {
      std::vector<Listed> listed;
      for (std::string& partition : view_->partitions()) listed.push_back({std::move(partition)});
      partitions_ = std::move(listed);
    }
    return *partitions_;
  }

  // A writer must see the group in which a log has deleted a key, which still belongs there.
  static bool may_hold_keys(const Located& located, const FileSlice& slice) {
    return !located || located->groups.contains(slice.group) ||
           (located->lacks_a_key && !slice.logs.empty());
  }

  bool may_hold_keys(const Located& located, const std::string& partition) const {
    if (!located || (located->lacks_a_key && view_->config().merge_on_read)) return true;
    const auto first = located->groups.lower_bound({partition, ""});
    return first != located->groups.end() && first->partition == partition;
  }

  static bool may_match(const Predicate& filter, std::vector<ColumnStats> bounds,
                        const std::vector<ColumnStats>& facts) {
    bounds.insert(bounds.end(), facts.begin(), facts.end());
    return filter.may_match(bounds);
  }

  Plan plan_partition(Listed& listed, const Predicate& filter, const Located& located) const {
    view_->runtime().check_cancelled();
    const std::vector<ColumnStats> facts = partition_facts(*view_, listed.partition);
    if (!filter.may_match(facts) || !may_hold_keys(located, listed.partition)) return {};
    const bool matches_entirely = filter.must_match(facts);
    std::vector<FieldId> columns = matches_entirely ? std::vector<FieldId>() : filter.fields();
    std::erase_if(columns, [&](FieldId id) {
      return std::ranges::count(facts, id, &ColumnStats::field_id) > 0;
    });
    const metadata::Lookups& indexes = view_->indexes();
    if (!may_match(filter, indexes.partition_bounds(listed.partition, columns), facts)) return {};
    if (!listed.slices) {
      listed.slices = view_->slices(listed.partition);
      std::ranges::stable_sort(*listed.slices, {}, &FileSlice::instant);
    }
    const std::vector<FileSlice>& slices = *listed.slices;
    auto bounds = indexes.file_bounds(listed.partition, columns);
    const auto is_candidate = [&](const FileSlice& slice) {
      return slice.base && may_hold_keys(located, slice) &&
             may_match(filter, bounds[slice.base->name], facts);
    };
    if (!matches_entirely) {
      std::vector<std::string> paths;
      for (const FileSlice& slice : slices) {
        if (is_candidate(slice)) paths.push_back(view_->path_of(slice.group, slice.base->name));
      }
      info_.store->will_open(paths);
    }
    Plan plan;
    for (const FileSlice& slice : slices) {
      ScanTask task{.matches_entirely = matches_entirely};
      if (!slice.logs.empty() && may_hold_keys(located, slice) && reading_ == Reading::merged) {
        task.merge = std::make_shared<MergedSlice>(view_, slice);
      }
      if (slice.base) {
        task.file = view_->data_file(slice.group, *slice.base);
        // The logs' task holds every row that they change, so it stays whatever the footer says.
        if (is_candidate(slice) &&
            (matches_entirely || footer_may_match(task.file, filter, facts))) {
          plan.tasks.push_back(task);
        } else {
          ++plan.files_skipped;
        }
      }
      if (task.merge) {
        task.file = view_->data_file(slice.group, slice.logs.back());
        task.is_log = true;
        plan.tasks.push_back(std::move(task));
      }
    }
    return plan;
  }

  bool footer_may_match(DataFile& file, const Predicate& filter,
                        const std::vector<ColumnStats>& facts) const {
    const FileReader reader(*info_.store, file, {}, info_.matching);
    file.record_count = reader.row_count();
    for (size_t part = 0; part < reader.parts().size(); ++part) {
      std::vector<ColumnStats> stats = facts;
      for (const FieldId id : filter.fields()) {
        const Field* field = info_.schema.find(id);
        if (field != nullptr && std::ranges::count(facts, id, &ColumnStats::field_id) == 0) {
          stats.push_back(reader.stats(part, *field));
        }
      }
      if (filter.may_match(stats)) return true;
    }
    return false;
  }

  ViewPtr view_;
  Reading reading_;
  SnapshotInfo info_;
  mutable std::mutex planning_;
  mutable std::optional<std::vector<Listed>> partitions_;
};

}  // namespace

std::shared_ptr<const Snapshot> make_snapshot(ViewPtr view, Reading reading) {
  return std::make_shared<HudiSnapshot>(std::move(view), reading);
}

}  // namespace limno::hudi
