#include "convert/sync_plan.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/ids.h"
#include "base/text.h"
#include "model/mirror_files.h"
#include "storage/requests.h"

namespace limno::convert {
namespace {

constexpr size_t kKeyLength = 36;

using Kind = Step::Kind;

void add_fields(Digester& digester, std::span<const Field> fields) {
  digester.add(std::ssize(fields));
  for_each_field(fields, [&](const Field& field) {
    digester.add(field.id).add(field.name).add(to_sql(field.type)).add(field.required ? 1 : 0);
  });
}

void add_names(Digester& digester, std::span<const MappedName> names) {
  digester.add(std::ssize(names));
  for (const MappedName& entry : names) {
    digester.add(entry.id.value_or(-1)).add(join(entry.names, "\n"));
    add_names(digester, entry.children);
  }
}

// All that decides, beside a file itself, which rows each side reads from it.
std::string digest_of_layouts(const MirrorShape& shape, const MirrorLayout& layout) {
  Digester digester;
  add_fields(digester, shape.schema.fields);
  add_names(digester.add(shape.matching.by_id ? 1 : 0), shape.matching.names);
  add_fields(digester, layout.files.schema.fields);
  add_fields(digester, layout.files.stored_columns);
  for (const PartitionField& field : layout.files.partitioning.fields) {
    digester.add(field.source_id);
  }
  return bytes_of(digester.add(layout.files.partitioning.id).finish());
}

// A mask cannot bring back a row that a delete file for several data files hides.
bool can_take_mask(const LiveFile& held, const Mask& mask) {
  const auto is_shared = [](const DeleteFile& file) { return file.referenced_file.empty(); };
  return (held.mask - mask).empty() ||
         (held.task.equality_deletes.empty() &&
          std::ranges::none_of(held.task.position_deletes, is_shared));
}

class Planner {
 public:
  Planner(const Runtime& runtime, const TableFiles& owner, const TableFiles& mirror,
          const MirrorRole& role, const std::set<Digest>& verified)
      : runtime_(runtime), owner_(owner), mirror_(mirror), verified_(verified) {
    for (const LiveFile& file : mirror.files) held_[label_of(file, role)].push_back(&file);
  }

  SyncPlan plan(const MirrorShape& shape, MirrorTarget& target) const {
    const SnapshotInfo& info = owner_.snapshot->info();
    SyncPlan plan{.layout = target.prepare(shape), .columns = info.schema.fields};
    take_types(plan.columns, plan.layout.files.schema.fields);
    std::unordered_set<std::string_view> names;
    for (const LiveFile& file : owner_.files) {
      if (!names.insert(file.name).second) {
        fail(ErrorKind::unsupported, "it lists {} twice", file.task.file.path);
      }
      if (file.live_rows() > 0) plan.steps.push_back({&file});
    }
    const std::string layouts = digest_of_layouts(shape, plan.layout);
    const bool is_plain = shape.format == kPlainParquet;
    const auto choose_step = [&](size_t i) {
      runtime_.check_cancelled();
      identify(plan.steps[i], layouts, is_plain);
      choose(plan.steps[i], plan, is_plain);
    };
    overlap_requests(plan.steps.empty() ? "" : plan.steps[0].file->task.file.path,
                     plan.steps.size(), choose_step, runtime_.threads.get());

    std::unordered_set<const LiveFile*> staying;
    for (const Step& step : plan.steps) staying.insert(step.held.begin(), step.held.end());
    for (const LiveFile& file : mirror_.files) {
      if (!staying.contains(&file)) plan.removed.push_back(&file);
    }
    return plan;
  }

 private:
  static void identify(Step& step, const std::string& layouts, bool is_plain) {
    const LiveFile& file = *step.file;
    step.identity = Digester()
                        .add(file.name)
                        .add(file.task.file.size_bytes)
                        .add(is_plain ? file.task.file.origin : "")
                        .add(file.rows)
                        .add(static_cast<int64_t>(file.log_rows.sum))
                        .finish();
    step.version = Digester()
                       .add(bytes_of(step.identity))
                       .add(bytes_of(digest_of_file({}, file.mask)))
                       .add(layouts)
                       .finish();
  }

  std::vector<const LiveFile*> held_as(const std::string& label) const {
    const auto found = held_.find(label);
    return found == held_.end() ? std::vector<const LiveFile*>() : found->second;
  }

  void choose(Step& step, const SyncPlan& plan, bool is_plain) const {
    const LiveFile& file = *step.file;
    const MirrorLayout& layout = plan.layout;
    const bool is_verified = verified_.contains(step.version);
    if (!layout.restates_files) {
      step.held = held_as(step.key());
      if (step.held.empty() && is_verified) step.held = held_as(file.name);
      step.kind = is_verified ? Kind::none : Kind::check;
      if (!step.held.empty()) return;
    }
    step.fit = find_fit(runtime_, owner_.snapshot->info(), plan.columns, file, layout);
    step.kind = step.fit.obstacle.empty() ? Kind::share : Kind::rewrite;
    const std::vector<const LiveFile*> held = held_as(file.name);
    if (step.kind == Kind::rewrite || layout.restates_files || held.size() != 1) return;

    // A plain file may have been overwritten, which leaves the mirror's statistics wrong.
    if (is_plain && !verified_.contains(step.identity)) return;
    const DataFile& entry = held[0]->task.file;
    if (entry.spec_id != layout.files.partitioning.id || entry.partition != step.fit.partition ||
        !can_take_mask(*held[0], file.mask)) {
      return;
    }
    step.held = held;
    step.kind = held[0]->mask == file.mask ? Kind::check : Kind::mask;
  }

  const Runtime& runtime_;
  const TableFiles& owner_;
  const TableFiles& mirror_;
  const std::set<Digest>& verified_;
  std::unordered_map<std::string, std::vector<const LiveFile*>> held_;
};

}  // namespace

std::string Step::key() const {
  return format_uuid(bytes_of(version));
}

SyncPlan plan_sync(const Runtime& runtime, MirrorShape shape, const TableFiles& owner,
                   const TableFiles& mirror, const MirrorRole& role,
                   const std::set<Digest>& verified, MirrorTarget& target) {
  const Planner planner(runtime, owner, mirror, role, verified);
  SyncPlan plan = planner.plan(shape, target);
  shape.needs_ids =
      plan.layout.can_use_ids &&
      std::ranges::any_of(plan.steps, [](const Step& step) { return step.fit.wants_ids; });
  if (shape.needs_ids) plan = planner.plan(shape, target);
  return plan;
}

std::string label_of(const LiveFile& file, const MirrorRole& role) {
  const bool is_own = !role.borrows_files() || file.name.starts_with(mirror_directory(role) + "/");
  return is_own ? std::string(file_name_of(file.name).substr(0, kKeyLength)) : file.name;
}

}  // namespace limno::convert
