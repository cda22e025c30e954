// libFuzzer's entry point, for the target that $LIMNO_FUZZ_TARGET names. A parser may refuse its
// input with an Error. Any other end is a finding.

#include <arrow/record_batch.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>

#include "base/text.h"
#include "catalog/formats.h"
#include "codec/deletion_vector.h"
#include "codec/hfile.h"
#include "codec/json.h"
#include "delta/expressions.h"
#include "hudi/memory_files.h"
#include "hudi/metadata/entries.h"
#include "hudi/records.h"
#include "iceberg/commit_json.h"
#include "iceberg/metadata_json.h"
#include "ingest/input/file_source.h"
#include "model/value_text.h"
#include "scan/task_reader.h"
#include "server/view_metadata.h"
#include "sql/dialect/parser.h"

namespace limno {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

const Runtime& runtime() {
  static const Runtime runtime{.memory = std::make_shared<FixedBudget>(256 << 20),
                               .threads = std::make_shared<ThreadPool>(1),
                               .temp_directory = variable("LIMNO_FUZZ_TABLE") + ".spill"};
  return runtime;
}

// Puts the input in the place of $LIMNO_FUZZ_FILE.
std::string saved(std::string_view bytes) {
  std::string path = variable("LIMNO_FUZZ_FILE");
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

// Reads the table that the file is a part of, whole and by a filter on its first column.
void read_table(std::string_view bytes) {
  saved(bytes);
  const auto table = formats::open({&runtime(), local_store(), variable("LIMNO_FUZZ_TABLE")});
  if (!table) fail(ErrorKind::not_found, "there is no table");
  table->definition();
  const std::shared_ptr<const Snapshot> snapshot = table->snapshot({});
  const std::vector<Field>& fields = snapshot->info().schema.fields;
  const auto batches = read_snapshot(runtime(), snapshot, fields, nullptr);
  while (const Batch batch = batches->next()) {
    if (!batch->ValidateFull().ok()) std::abort();
  }
  if (fields.empty() || fields[0].type.id != TypeId::int32) return;
  snapshot->plan(
      {.filter = {
           .op = Predicate::Op::eq, .field_id = fields[0].id, .values = {Value(int64_t{4})}}});
}

void read_avro(std::string_view bytes) {
  hudi::decode_record(std::string(bytes), "input");
}

void read_vector(std::string_view bytes) {
  const Mask mask = decode_vector_payload(bytes, "input");
  if (decode_vector_frame(encode_vector_frame(mask), "output") != mask) std::abort();
}

void read_hfile(std::string_view bytes) {
  static const auto schema = avro::parse_schema(hudi::metadata::entry_schema(), "limno");
  const HFileReader file(hudi::memory_file("input", std::string(bytes)), {0, std::ssize(bytes)});
  std::optional<hudi::metadata::Entry> merged;
  for (HFileReader::Cursor at = file.seek(""); !at.at_end(); at.next()) {
    file.seek(at.key());
    hudi::metadata::merge_entry(merged, hudi::metadata::decode_entry(at.value(), *schema, "input"));
  }
}

void read_records(std::string_view bytes) {
  const auto source = ingest::open_files(runtime(), local_store(), {saved(bytes)}, {}, {});
  const ingest::Demand demand{4, std::chrono::steady_clock::time_point::max()};
  ingest::Target target;
  while (const std::optional<ingest::Records> records = source->next(target, demand)) {
    if (records->rows && !records->rows->ValidateFull().ok()) std::abort();
    target.schema = records->schema;
    FieldId last_id = 0;
    assign_field_ids(target.schema.fields, last_id);
  }
}

void read_sql(std::string_view text) {
  static const sql::Scope scope{
      .catalogs = {"local"},
      .current = {"local", {"default"}},
      .is_engine_catalog = [](const std::string& name) { return name == "temp"; },
      .is_temporary = [](const std::string& name) { return name == "scratch"; },
      .evaluate = [](const std::string& constant,
                     const Type& type) { return parse_value(constant, type).value_or(Value()); }};
  sql::parse_statement(text, scope);
}

void read_constraint(std::string_view text) {
  static const Schema schema{.fields = {{1, "id", Type::of(TypeId::int32)},
                                        {2, "zone", Type::of(TypeId::string)},
                                        {3, "day", Type::of(TypeId::date)}}};
  delta::condition_to_spark(delta::condition_from_spark(text, schema), schema);
}

// What the server would store of a commit, it must be able to read.
void read_commit(std::string_view text) {
  static const iceberg::TableMetadata base =
      iceberg::parse_carried_metadata(local_store()->read(variable("LIMNO_FUZZ_FILE")), "base");
  const iceberg::Commit commit = iceberg::commit_from_json(text);
  iceberg::first_unmet(commit.requirements, &base);
  const std::string json = iceberg::metadata_to_json(iceberg::apply_updates(&base, commit.updates));
  try {
    iceberg::parse_carried_metadata(json, "output");
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    std::abort();
  }
}

void read_view_updates(std::string_view text) {
  server::apply_view_updates({}, json_as<Json::array_t>(parse_json(text), "updates"));
}

const std::map<std::string, void (*)(std::string_view)> kTargets{
    {"avro", read_avro},   {"commit", read_commit},   {"constraint", read_constraint},
    {"hfile", read_hfile}, {"records", read_records}, {"sql", read_sql},
    {"table", read_table}, {"vector", read_vector},   {"view", read_view_updates},
};

}  // namespace
}  // namespace limno

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto target = limno::kTargets.at(limno::variable("LIMNO_FUZZ_TARGET"));
  static const bool shows_refusals = !limno::variable("LIMNO_FUZZ_REFUSALS").empty();
  try {
    target({data, size});
  } catch (const limno::Error& error) {
    if (shows_refusals) std::cout << error.what() << '\n';
  }
  return 0;
}
