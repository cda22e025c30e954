#include "convert/sync.h"

#include <algorithm>
#include <atomic>
#include <unordered_map>

#include "base/format.h"
#include "base/ids.h"
#include "base/progress.h"
#include "base/text.h"
#include "catalog/mirrors.h"
#include "codec/column_statistics.h"
#include "convert/file_copy.h"
#include "convert/sync_plan.h"
#include "convert/verified_list.h"
#include "model/mirror_files.h"
#include "scan/task_reader.h"
#include "storage/directories.h"
#include "write/data_writer.h"

namespace limno::convert {
namespace {

using Kind = Step::Kind;

class Sync {
 public:
  Sync(const Runtime& runtime, QueryEngine& engine, const Family& family, Outcome& outcome)
      : runtime_(runtime),
        engine_(engine),
        mirror_(family.target),
        store_(*mirror_.directory.store),
        location_(mirror_.directory.location),
        outcome_(outcome),
        target_(mirror_.as_target()),
        source_(read_source(family)),
        owner_(list_files(runtime, source_.snapshot, family.owner.directory.location)),
        before_(list_files(runtime, target_->snapshot(), location_)) {
    const std::optional<MirrorRole> role = target_->role();
    check_untouched(mirror_, role, before_);
    role_ = role.value_or(MirrorRole());
    role_.owner_format = family.owner.format;
    if (formats::mirrors_in_place(mirror_.format) && !role_.borrows_files()) {
      role_.id = id_of_new_mirror();
      is_new_ = true;
    }
    check_metadata_directory_is_free();
    verified_ = read_verified(mirror_, role_.state);
    plan_ = plan_sync(runtime, source_.shape, owner_, before_, role_, verified_, *target_);
    results_.resize(plan_.steps.size());
    count(role != role_);
  }

  std::string owner_state() const { return owner_.state(); }

  void run() {
    // Each file is read once from either side.
    Progress progress(runtime_, 2 * std::ssize(plan_.steps));
    const std::string pins = pin_shared_files();
    try {
      runtime_.threads->parallel_for(plan_.steps.size(), [&](size_t i) {
        take_step(plan_.steps[i], results_[i]);
        progress.advance();
      });
      if (outcome_.commits) commit();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::unknown_outcome) {
        keep_new_files();
      } else if (!pins.empty()) {
        store_.remove_quietly(pins);
      }
      throw;
    }
    keep_new_files();
    outcome_.shared += outcome_.copied - copies_;
    outcome_.copied = copies_;
    if (role_.borrows_files()) renew_pins(mirror_, *target_);
    verify(progress);
  }

 private:
  struct Result {
    Checksum checksum;
    std::vector<DataFile> added;
    std::unique_ptr<NewFiles> written;
  };

  // The first list of pins ends with the id. A conversion that was killed has left that list, and
  // its files then become the mirror's to clear.
  std::string id_of_new_mirror() const {
    std::string id = new_mirror_id();
    const std::vector<std::string> left = pin_lists(store_, location_, mirror_.format);
    return left.empty() ? id : left.front().substr(left.front().size() - id.size());
  }

  // The mirror would take such a file for its own, and delete it.
  void check_metadata_directory_is_free() const {
    for (const LiveFile& file : owner_.files) {
      if (!role_.borrows_files() || !is_metadata_of(mirror_.format, file.name)) continue;
      fail(ErrorKind::unsupported, "{} lies where a table of format {} keeps its metadata",
           file.task.file.path, mirror_.format);
    }
  }

  void count(bool has_new_role) {
    const bool must_copy = plan_.layout.needs_own_files && !is_local(location_);
    outcome_.left_out = source_.left_out;
    outcome_.rows = owner_.live_rows();
    outcome_.removed = std::ssize(plan_.removed);
    outcome_.commits = has_new_role || plan_.layout.is_changed || !plan_.removed.empty();
    for (const Step& step : plan_.steps) {
      const bool is_unchanged = step.kind == Kind::none || step.kind == Kind::check;
      outcome_.commits |= !is_unchanged;
      if (is_unchanged) ++outcome_.unchanged;
      if (step.kind == Kind::share) ++(must_copy ? outcome_.copied : outcome_.shared);
      if (has_new_mask(step)) ++outcome_.masked;
      if (step.kind == Kind::rewrite) {
        outcome_.rewritten.push_back({step.file->task.file.path, step.fit.obstacle});
      }
    }
  }

  static bool has_new_mask(const Step& step) {
    return step.kind == Kind::mask || (step.kind == Kind::share && !step.file->mask.empty());
  }

  // Before they are read, so that the owner's upkeep leaves them until the commit. Returns the
  // list.
  std::string pin_shared_files() const {
    if (!role_.borrows_files() || !outcome_.commits) return {};
    std::vector<std::string> names;
    for (const Step& step : plan_.steps) {
      if (step.kind == Kind::share && step.file->is_inside) names.push_back(step.file->name);
    }
    return pin_files(store_, location_, mirror_.format, names, is_new_ ? role_.id : "");
  }

  void take_step(const Step& step, Result& result) {
    if (step.kind == Kind::none) return;
    if (step.kind == Kind::share) return share(step, result);
    if (step.kind == Kind::rewrite) return rewrite(step, result);
    result.checksum = owner_.checksum(runtime_, *step.file);
  }

  std::unique_ptr<BatchSource> read(const LiveFile& file, const Mask& mask) const {
    return read_task(runtime_, source_.snapshot->info(), file.task, plan_.columns, mask);
  }

  // Statistics come from the rows, as the owner's may be missing, cut or rounded.
  void share(const Step& step, Result& result) {
    const LiveFile& file = *step.file;
    const WriteLayout& layout = plan_.layout.files;
    StatsCollector stats(layout.schema.fields, layout.default_stats, layout.column_stats);
    const auto batches = read(file, {});
    int64_t position = 0;
    while (const Batch batch = batches->next()) {
      stats.add(*batch);
      result.checksum.add(*batch, file.mask, position);
      position += batch->num_rows();
    }
    ObjectStore& owners = *source_.snapshot->info().store;
    const std::string& path = file.task.file.path;
    DataFile& added = result.added.emplace_back();
    added.path = file.is_inside ? join_path(location_, file.name) : path;
    added.size_bytes = owners.open(path)->size();
    added.record_count = position;
    added.spec_id = layout.partitioning.id;
    added.partition = step.fit.partition;
    added.stats = stats.finish();
    if (!plan_.layout.needs_own_files) return;
    added.path = target_->new_path(added.partition, step.key());
    if (link_or_copy(runtime_, owners, path, store_, added.path)) ++copies_;
  }

  // Hudi's readers, and a search for *.parquet, would take a file of that name for the owner's.
  std::string new_path(const Partition& partition, const std::string& key) const {
    if (plan_.layout.needs_own_files) return target_->new_path(partition, key);
    return formatted("{}/{}/{}-{}.pq", location_, mirror_directory(role_), key, random_id());
  }

  void rewrite(const Step& step, Result& result) const {
    const WriteLayout& layout = plan_.layout.files;
    result.written = std::make_unique<NewFiles>(
        mirror_.directory.store, layout,
        [this, key = step.key()](const Partition& partition) { return new_path(partition, key); });
    DataWriter writer(runtime_, engine_, layout, *result.written);
    DataWriter::Buffer& buffer = writer.new_buffer();
    const auto batches = read(*step.file, step.file->mask);
    while (const Batch batch = batches->next()) {
      result.checksum.add(*batch);
      buffer.add(batch);
    }
    writer.finish();
    result.added = result.written->list();
  }

  void keep_new_files() {
    for (const Result& result : results_) {
      if (result.written) result.written->keep();
    }
  }

  void commit() {
    Change change;
    Digest state = 0;
    TableArea area(location_);
    for (const LiveFile* file : plan_.removed) change.removed.push_back(file->task);
    for (size_t i = 0; i < plan_.steps.size(); ++i) {
      const Step& step = plan_.steps[i];
      const Mask& mask = step.file->mask;
      for (const LiveFile* held : step.held) {
        if (has_new_mask(step)) change.masked.push_back({held->task, mask});
        state += digest_of_file(held->name, has_new_mask(step) ? mask : held->mask);
      }
      for (DataFile& file : results_[i].added) {
        if (has_new_mask(step)) change.masked.push_back({{.file = file}, mask});
        state += digest_of_file(area.relative(file.path).value_or(file.path),
                                has_new_mask(step) ? mask : Mask());
        change.added.push_back(std::move(file));
      }
    }
    role_.state = to_hex(bytes_of(state));
    runtime_.check_cancelled();
    target_->commit(change, role_);
  }

  [[noreturn]] void fail_different(std::string_view what) const {
    fail(ErrorKind::corrupt,
         "the mirror {}.{} was written, but {}; do not use it; its owner is as it was",
         mirror_.format, quote(location_, '`'), what);
  }

  // Through the mirror's own metadata, as any reader would.
  void verify(Progress& progress) {
    const TableFiles after =
        outcome_.commits ? list_files(runtime_, target_->snapshot(), location_) : before_;
    if (after.state() != role_.state)
      fail_different("it lists other files or masks than it should");
    if (after.live_rows() != outcome_.rows) {
      fail_different(formatted("it has {} rows, not {}", after.live_rows(), outcome_.rows));
    }
    std::unordered_multimap<std::string, const LiveFile*> files;
    for (const LiveFile& file : after.files) files.emplace(label_of(file, role_), &file);
    runtime_.threads->parallel_for(plan_.steps.size(), [&](size_t i) {
      const Step& step = plan_.steps[i];
      progress.advance();
      if (step.kind == Kind::none) return;
      Checksum found;
      auto [first, end] =
          files.equal_range(files.contains(step.key()) ? step.key() : step.file->name);
      for (; first != end; ++first) found += after.checksum(runtime_, *first->second);
      if (found == results_[i].checksum) return;
      fail_different(
          formatted("its checksum of the rows of {} differs", step.file->task.file.path));
    });

    std::set<Digest> verified;
    for (size_t i = 0; i < plan_.steps.size(); ++i) {
      outcome_.checked_rows += results_[i].checksum.rows;
      verified.insert({plan_.steps[i].identity, plan_.steps[i].version});
    }
    if (outcome_.commits || verified != verified_) write_verified(mirror_, role_.state, verified);
  }

  const Runtime& runtime_;
  QueryEngine& engine_;
  const Member& mirror_;
  ObjectStore& store_;
  const std::string& location_;
  Outcome& outcome_;
  std::unique_ptr<MirrorTarget> target_;
  Source source_;
  TableFiles owner_;
  TableFiles before_;
  MirrorRole role_;
  bool is_new_ = false;
  std::set<Digest> verified_;
  SyncPlan plan_;
  std::vector<Result> results_;  // one for each step
  std::atomic<int64_t> copies_ = 0;
};

}  // namespace

std::string sync(const Runtime& runtime, QueryEngine& engine, const Family& family, bool dry_run,
                 Outcome& outcome) {
  Sync work(runtime, engine, family, outcome);
  if (!dry_run) work.run();
  return work.owner_state();
}

void check_untouched(const Member& mirror, const std::optional<MirrorRole>& role,
                     const TableFiles& files) {
  if (!files.snapshot) return;
  if (!role) fail_mirror_changed();
  if (role->state.empty() ? files.files.empty() : role->state == files.state()) return;
  fail(ErrorKind::conflict,
       "another engine has written to the mirror {0}.{1}, and converting would undo that; copy the "
       "rows that you need from it, then run DROP TABLE {0}.{1} PURGE",
       mirror.format, quote(mirror.directory.location, '`'));
}

void renew_pins(const Member& mirror, MirrorTarget& table) {
  ObjectStore& store = *mirror.directory.store;
  const std::string& location = mirror.directory.location;
  const std::vector<std::string> earlier = pin_lists(store, location, mirror.format);
  TableArea area(location);
  std::set<std::string> names;
  table.upkeep()->for_each_used_file([&](const std::string& path) {
    std::optional<std::string> name = area.relative(path);
    if (name && !is_metadata_of(mirror.format, *name)) names.insert(*std::move(name));
  });
  pin_files(store, location, mirror.format, std::vector(names.begin(), names.end()));
  for (const std::string& list : earlier) store.remove(list);
}

std::string new_mirror_id() {
  return to_hex(random_uuid_bytes().substr(0, 6));
}

}  // namespace limno::convert
