#include "convert/separate_owner.h"

#include "catalog/formats.h"
#include "catalog/mirrors.h"
#include "catalog/table_directory.h"
#include "convert/sync.h"
#include "scan/task_reader.h"
#include "write/table_writer.h"

namespace limno::convert {
namespace {

const DirectoryFormat& format_of(const Member& member) {
  return *formats::directory_format(member.format, member.directory.table_name);
}

std::shared_ptr<TableFormat> stage(const Member& target, const MirrorShape& shape) {
  if (holds_files(*target.directory.store, target.directory.location)) {
    fail(ErrorKind::already_exists, "the new owner needs {} to itself, but that holds files",
         target.directory.location);
  }
  TableDefinition definition{.schema = shape.schema};
  for (const size_t position : shape.partition_columns) {
    definition.partitioning.push_back({.source = {shape.schema.fields[position].name}});
  }
  return formats::stage(format_of(target), target.directory, definition, /*replace=*/false);
}

Checksum copy_rows(const Runtime& runtime, QueryEngine& engine, const Source& source,
                   TableFormat& table) {
  TableWriter writer(runtime, engine, table.begin_write(Operation::append, {}));
  std::vector<Field> columns = source.snapshot->info().schema.fields;
  take_types(columns, writer.layout().schema.fields);
  Checksum checksum;
  {
    const auto lane = writer.new_lane();
    const auto batches = read_snapshot(runtime, source.snapshot, std::move(columns), nullptr);
    while (const Batch batch = batches->next()) {
      checksum.add(*batch);
      lane->insert(batch);
    }
  }
  writer.commit();
  return checksum;
}

Checksum checksum_of(const Runtime& runtime, const std::shared_ptr<const Snapshot>& snapshot) {
  Checksum checksum;
  const auto batches = read_snapshot(runtime, snapshot, snapshot->info().schema.fields, nullptr);
  while (const Batch batch = batches->next()) checksum.add(*batch);
  return checksum;
}

}  // namespace

void plan_separate_owner(const Runtime& runtime, const Family& family, Outcome& outcome) {
  const Source source = read_source(family);
  const Member& target = family.target;
  if (target.table) {
    check_untouched(target, target.role,
                    list_files(runtime, target.table->snapshot({}), target.directory.location));
  } else {
    stage(target, source.shape);
  }
  outcome.commits = true;
  outcome.left_out = source.left_out;
  for (const ScanTask& task : source.snapshot->plan({}).tasks) {
    outcome.rewritten.push_back(
        {task.file.path, "Hudi changes rows by record keys, which its own files hold"});
  }
}

void write_separate_owner(const Runtime& runtime, QueryEngine& engine, const Family& family,
                          Outcome& outcome) {
  const Source source = read_source(family);
  const Member& target = family.target;
  if (target.table) formats::purge_unshared(format_of(target), target.directory);
  const std::shared_ptr<TableFormat> table = stage(target, source.shape);
  try {
    const Checksum written = copy_rows(runtime, engine, source, *table);
    if (checksum_of(runtime, format_of(target).open(target.directory)->snapshot({})) != written) {
      fail(ErrorKind::invalid, "its {} rows do not read back alike from a table of format {}",
           written.rows, target.format);
    }
    outcome.rows = outcome.checked_rows = written.rows;
  } catch (...) {
    try {
      format_of(target).purge(target.directory);
    } catch (const Error& error) {
      fail(ErrorKind::unknown_outcome, "the new owner in {} failed, and was not removed: {}",
           target.directory.location, error.what());
    }
    throw;
  }
}

}  // namespace limno::convert
