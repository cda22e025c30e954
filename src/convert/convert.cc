#include "convert/convert.h"

#include <filesystem>

#include "base/error_context.h"
#include "catalog/mirrors.h"
#include "convert/conversion_lock.h"
#include "convert/family.h"
#include "convert/separate_owner.h"
#include "convert/sync.h"
#include "model/mirror_files.h"
#include "storage/directories.h"
#include "storage/path.h"

namespace limno::convert {
namespace {

void make_owner(const Member& member) {
  member.as_target()->set_role(std::nullopt);
  forget_mirror(*member.directory.store, member.directory.location, member.format);
}

class Conversion {
 public:
  Conversion(const Runtime& runtime, QueryEngine& engine, const Catalogs& catalogs,
             const Request& request)
      : runtime_(runtime), engine_(engine), catalogs_(catalogs), request_(request) {}

  Outcome run() {
    Family family = look();
    const std::string& location = family.owner.directory.location;
    // The lock would make the directory.
    if (!family.owner.table && is_local(location) &&
        !std::filesystem::exists(strip_authority(location))) {
      fail(ErrorKind::not_found, "there is no table and no Parquet file there");
    }
    if (!request_.dry_run) {
      lock_.emplace(family.owner.directory);
      family = look();
    }
    outcome_.location = family.target.directory.location;
    if (family.owner.format == request_.format) {
      stay_owner(family.owner);
      return outcome_;
    }
    if (!request_.takes_ownership) {
      sync(runtime_, engine_, family, request_.dry_run, outcome_);
      return outcome_;
    }
    check_may_hand_over(family.owner);
    outcome_.names_former_owner =
        !request_.table.is_path() &&
        catalogs_.open_table(request_.table)->format_name() == family.owner.format;
    // The long part of the work comes before the owner's writers are stopped.
    if (formats::mirrors_in_place(request_.format)) {
      sync(runtime_, engine_, family, request_.dry_run, outcome_);
    } else {
      plan_separate_owner(runtime_, family, outcome_);
    }
    if (!request_.dry_run) hand_over(family.owner);
    return outcome_;
  }

 private:
  Family look() const { return find_family(runtime_, catalogs_, request_.table, request_.format); }

  // It may have been left without its last step by a handover to it, or from it.
  void stay_owner(const Member& owner) {
    if (!request_.takes_ownership) {
      fail(ErrorKind::invalid, "its owner is of format {} already", owner.format);
    }
    outcome_.was_owner = !owner.role;
    if (request_.dry_run) return;
    if (owner.role) return make_owner(owner);
    forget_mirror(*owner.directory.store, owner.directory.location, owner.format);
  }

  static void check_may_hand_over(const Member& owner) {
    const auto upkeep = owner.table ? owner.table->upkeep() : nullptr;
    if (!upkeep) return;
    if (const std::string holder = upkeep->other_holder(); !holder.empty()) {
      fail(ErrorKind::invalid,
           "it is also {}, whose files a new owner would delete; drop it there, or drop that "
           "branch or tag",
           holder);
    }
    if (!upkeep->shares_files()) return;
    fail(ErrorKind::invalid,
         "it says that other tables use its files, which a new owner would delete; unset its "
         "property gc.enabled if none does");
  }

  // At no time can both be written, and each step can be taken up again after a crash.
  void hand_over(const Member& owner) {
    const bool is_in_place = formats::mirrors_in_place(request_.format);
    MirrorRole role{.owner_format = request_.format, .id = is_in_place ? new_mirror_id() : ""};
    if (owner.table) owner.as_target()->set_role(role);
    try {
      const Family family = look();
      if (!is_in_place) return write_separate_owner(runtime_, engine_, family, outcome_);
      role.state = catch_up(family);
      lock_->check_held();
      if (owner.table) {
        const std::unique_ptr<MirrorTarget> retiring = family.owner.as_target();
        renew_pins(family.owner, *retiring);
        retiring->set_role(role);
      }
    } catch (const Error& error) {
      if (owner.table && (is_in_place || error.kind() != ErrorKind::unknown_outcome)) undo(owner);
      throw;
    }
    make_owner(look().target);
  }

  // With what was committed before the writers stopped. Returns the state of the owner's files.
  std::string catch_up(const Family& family) {
    Outcome last;
    std::string state = sync(runtime_, engine_, family, false, last);
    outcome_.commits |= last.commits;
    outcome_.rows = last.rows;
    outcome_.checked_rows += last.checked_rows;
    return state;
  }

  // Whoever holds the lock now may be further on.
  void undo(const Member& owner) const {
    lock_->check_held();
    const bool was_cancelled = runtime_.cancelled->exchange(false);
    make_owner(owner);
    if (was_cancelled) *runtime_.cancelled = true;
  }

  const Runtime& runtime_;
  QueryEngine& engine_;
  const Catalogs& catalogs_;
  const Request& request_;
  std::optional<ConversionLock> lock_;
  Outcome outcome_;
};

}  // namespace

Outcome convert(const Runtime& runtime, QueryEngine& engine, const Catalogs& catalogs,
                const Request& request) {
  return concerning("cannot convert " + request.table.to_string(),
                    [&] { return Conversion(runtime, engine, catalogs, request).run(); });
}

}  // namespace limno::convert
