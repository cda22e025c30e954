#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "maintain/expiry.h"
#include "sql/statements/procedures.h"
#include "sql/statements/run.h"

namespace limno::sql {
namespace {

using Invocation = Procedure::Invocation;

// More are deleted all the same, and counted in the message.
constexpr size_t kMostListedFiles = 100'000;

std::optional<int64_t> integer(const Invocation& call, const char* name) {
  const Value& value = call.arguments.at(name);
  return value.is_null() ? std::nullopt : std::optional(value.integer());
}

std::string text(const Invocation& call, const char* name) {
  const Value& value = call.arguments.at(name);
  return value.is_null() ? "" : value.bytes();
}

bool is_true(const Invocation& call, const char* name) {
  return call.arguments.at(name) == Value(true);
}

std::optional<int64_t> older_than(const Invocation& call) {
  const std::optional<int64_t> micros = integer(call, "older_than");
  return micros ? std::optional(floor_div<int64_t>(*micros, 1000)) : std::nullopt;
}

RemovalOptions listing_in(std::vector<Row>& rows, const Properties& settings, bool dry_run) {
  return {.dry_run = dry_run,
          .allows_short_retention = !boolean_property(settings, kRetentionCheck, true),
          .on_removed = [&rows](const std::string& path) {
            if (rows.size() < kMostListedFiles) rows.push_back({Value(path)});
          }};
}

std::vector<Row> expire_snapshots(const Invocation& call) {
  Retention retention{.cutoff_millis = older_than(call),
                      .expires_version_at_cutoff = older_than(call).has_value(),
                      .retain_last = integer(call, "retain_last"),
                      .drops_unused_metadata = is_true(call, "clean_expired_metadata")};
  if (const Value& ids = call.arguments.at("snapshot_ids"); !ids.is_null()) {
    if (ids.children().empty()) fail(ErrorKind::invalid, "snapshot_ids is empty");
    for (const Value& id : ids.children()) {
      if (id.is_null()) fail(ErrorKind::invalid, "snapshot_ids holds a NULL");
      retention.versions.push_back(id.integer());
    }
  }
  const bool dry_run = is_true(call, "dry_run");
  const Freed freed =
      expire_versions(call.backend.runtime(), call.table, retention, {.dry_run = dry_run});
  call.message = describe(freed, dry_run);
  using enum StoredKind;
  Row row;
  for (const StoredKind kind :
       {data, position_deletes, equality_deletes, manifest, manifest_list, statistics}) {
    row.emplace_back(freed.removed.of(kind));
  }
  return {row};
}

std::vector<Row> remove_orphan_files(const Invocation& call) {
  for (const char* name : {"equal_schemes", "equal_authorities", "file_list_view"}) {
    if (call.arguments.at(name).is_null()) continue;
    fail(ErrorKind::unsupported, "remove_orphan_files does not support {}", name);
  }
  OrphanSearch search{.older_than_millis = older_than(call), .directory = text(call, "location")};
  if (search.directory.empty() && !call.arguments.at("location").is_null()) {
    fail(ErrorKind::invalid, "location is empty; leave it out to search the whole table");
  }
  const std::string mode = to_upper(text(call, "prefix_mismatch_mode"));
  if (mode == "IGNORE" || mode == "DELETE") {
    search.on_doubt =
        mode == "IGNORE" ? OrphanSearch::OnDoubt::keep : OrphanSearch::OnDoubt::remove;
  } else if (!mode.empty() && mode != "ERROR") {
    fail(ErrorKind::invalid, "prefix_mismatch_mode is ERROR, IGNORE or DELETE, not {}", mode);
  }
  std::vector<Row> rows;
  const RemovalOptions options = listing_in(rows, call.settings, is_true(call, "dry_run"));
  call.message = describe(remove_orphans(call.backend.runtime(), call.table, search, options),
                          options.dry_run);
  std::ranges::sort(rows);
  return rows;
}

std::vector<Row> run_rewrite_manifests(const Invocation& call) {
  const ManifestRewrite result =
      rewrite_manifests(call.table, integer(call, "spec_id"), is_true(call, "dry_run"));
  return {Row{Value(result.rewritten), Value(result.added)}};
}

struct CleanLimit {
  const char* argument;
  const char* policy;
};

constexpr std::array<CleanLimit, 3> kCleanLimits{
    {{"retain_commits", "KEEP_LATEST_COMMITS"},
     {"hours_retained", "KEEP_LATEST_BY_HOURS"},
     {"file_versions_retained", "KEEP_LATEST_FILE_VERSIONS"}}};

// The one that is named, or else that of the limit that is given; empty for the table's own.
std::string clean_policy(const Invocation& call) {
  std::string policy = to_upper(text(call, "clean_policy"));
  for (const CleanLimit& limit : kCleanLimits) {
    if (!integer(call, limit.argument)) continue;
    if (!policy.empty() && policy != limit.policy) {
      fail(ErrorKind::invalid, "run_clean follows one policy, and {} is not a limit of {}",
           limit.argument, policy);
    }
    policy = limit.policy;
  }
  return policy;
}

// What Hudi's cleaner would keep, on a table of another format.
Retention clean_retention(const Invocation& call) {
  const std::string policy = clean_policy(call);
  const std::optional<int64_t> hours = integer(call, "hours_retained");
  const std::optional<int64_t> commits = integer(call, "retain_commits");
  if (!policy.empty() && policy != "KEEP_LATEST_BY_HOURS" && policy != "KEEP_LATEST_COMMITS") {
    fail(ErrorKind::unsupported, "{}: a {} table is cleaned by commits or by hours",
         call.table.name(), call.table.format_name());
  }
  if (hours.value_or(1) < 1 || commits.value_or(1) < 1) {
    fail(ErrorKind::invalid, "run_clean must retain at least one commit, or one hour");
  }
  Retention retention{.keeps_history = true};
  if (commits) {
    retention.cutoff_millis = now_millis();
    retention.retain_last = *commits + 1;
  } else if (hours) {
    retention.cutoff_millis = now_millis() - (*hours * kHourMillis);
  }
  return retention;
}

std::vector<Row> run_clean(const Invocation& call) {
  const bool dry_run = is_true(call, "dry_run");
  Properties arguments{{"dry_run", dry_run ? "true" : "false"}};
  for (const CleanLimit& limit : kCleanLimits) {
    if (const auto number = integer(call, limit.argument)) {
      arguments[limit.argument] = std::to_string(*number);
    }
  }
  if (const std::string policy = clean_policy(call); !policy.empty()) {
    arguments["clean_policy"] = policy;
  }
  if (const auto report = call.table.run_service("run_clean", arguments, call.backend.engine())) {
    return report->open()();
  }
  const Freed freed = expire_versions(call.backend.runtime(), call.table, clean_retention(call),
                                      {.dry_run = dry_run});
  if (freed.empty()) return {};
  return {Row{Value(), Value(freed.removed.files)}};
}

Field field(const char* name, TypeId type) {
  return {.name = name, .type = Type::of(type)};
}

}  // namespace

std::vector<Procedure> expiry_procedures() {
  using enum TypeId;
  const Field dry_run = field("dry_run", boolean);
  const Field older = field("older_than", timestamptz);
  // These tune Spark, and mean nothing here.
  const Field deletes = field("max_concurrent_deletes", int32);
  const Field streams = field("stream_results", boolean);
  return {
      {"expire_snapshots",
       {older,
        field("retain_last", int32),
        deletes,
        streams,
        {.name = "snapshot_ids", .type = Type::list(field("element", int64))},
        field("clean_expired_metadata", boolean),
        dry_run},
       {field("deleted_data_files_count", int64),
        field("deleted_position_delete_files_count", int64),
        field("deleted_equality_delete_files_count", int64),
        field("deleted_manifest_files_count", int64), field("deleted_manifest_lists_count", int64),
        field("deleted_statistics_files_count", int64)},
       expire_snapshots},
      {"remove_orphan_files",
       {older, field("location", string), dry_run, deletes, field("file_list_view", string),
        field("equal_schemes", string), field("equal_authorities", string),
        field("prefix_mismatch_mode", string), field("prefix_listing", boolean), streams},
       {field("orphan_file_location", string)},
       remove_orphan_files},
      {"rewrite_manifests",
       {field("use_caching", boolean), field("spec_id", int32), dry_run},
       {field("rewritten_manifests_count", int32), field("added_manifests_count", int32)},
       run_rewrite_manifests},
      {"run_clean",
       {field("clean_policy", string), field("retain_commits", int32),
        field("hours_retained", int32), field("file_versions_retained", int32), dry_run},
       {field("instant", string), field("files_deleted", int64)},
       run_clean},
  };
}

Result run(const Context& context, const Vacuum& statement) {
  Backend& backend = context.backend;
  const auto table = backend.catalogs().open_table(statement.table);
  std::vector<Row> rows;
  const Freed freed = vacuum(backend.runtime(), *table, statement.retain_millis,
                             listing_in(rows, context.settings, statement.dry_run));
  std::ranges::sort(rows);
  if (!statement.dry_run) rows = {Row{Value(table->definition().location)}};
  Result result = backend.to_result({{field("path", TypeId::string)}}, rows);
  result.message = describe(freed, statement.dry_run);
  return result;
}

}  // namespace limno::sql
