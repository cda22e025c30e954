#include "sql/engine/frame_function.h"

#include <arrow/record_batch.h>

#include <atomic>

#include "sql/engine/duck.h"
#include "sql/errors.h"
#include "sql/frame.h"
#include "sql/vectors.h"

namespace limno::sql {
namespace {

struct FrameData final : duckdb::TableFunctionData {
  explicit FrameData(std::shared_ptr<const Frame> bound) : frame(std::move(bound)) {}

  duckdb::unique_ptr<duckdb::FunctionData> Copy() const override {
    return make_uniq<FrameData>(frame);
  }
  bool Equals(const duckdb::FunctionData& other) const override {
    return frame == other.Cast<FrameData>().frame;
  }
  bool SupportStatementCache() const override { return false; }

  std::shared_ptr<const Frame> frame;
};

struct FrameScan final : duckdb::GlobalTableFunctionState {
  idx_t MaxThreads() const override { return std::max<idx_t>(frame->piece_count(), 1); }

  std::shared_ptr<const Frame> frame;
  std::vector<int> positions;
  std::vector<Field> columns;
  std::atomic<size_t> next_piece = 0;
};

struct PieceScan final : duckdb::LocalTableFunctionState {
  size_t piece = 0;
  Batch rows;
  int64_t done = 0;
};

duckdb::unique_ptr<duckdb::FunctionData> bind_frame(ClientContext& /*context*/,
                                                    duckdb::TableFunctionBindInput& input,
                                                    duckdb::vector<LogicalType>& types,
                                                    duckdb::vector<std::string>& names) {
  return inside_duckdb([&] {
    auto frame = Frame::find(input.inputs[0].ToString());
    if (!frame) fail(ErrorKind::not_found, "the frame is gone; give it to this statement too");
    types = types_of(frame->columns());
    names = names_of(frame->columns());
    return make_uniq<FrameData>(std::move(frame));
  });
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> start_frame(
    ClientContext& /*context*/, duckdb::TableFunctionInitInput& input) {
  auto scan = make_uniq<FrameScan>();
  scan->frame = input.bind_data->Cast<FrameData>().frame;
  for (const auto position : input.column_ids) {
    scan->columns.push_back(scan->frame->columns().at(position));
    scan->positions.push_back(static_cast<int>(position));
  }
  return scan;
}

duckdb::unique_ptr<duckdb::LocalTableFunctionState> start_frame_thread(
    duckdb::ExecutionContext& /*context*/, duckdb::TableFunctionInitInput& /*input*/,
    duckdb::GlobalTableFunctionState* /*scan*/) {
  return make_uniq<PieceScan>();
}

void read_frame(ClientContext& /*context*/, duckdb::TableFunctionInput& input, DataChunk& out) {
  auto& scan = input.global_state->Cast<FrameScan>();
  auto& local = input.local_state->Cast<PieceScan>();
  inside_duckdb([&] {
    if (!local.rows || local.done == local.rows->num_rows()) {
      const size_t piece = scan.next_piece++;
      if (piece >= scan.frame->piece_count()) return;
      local.rows = scan.frame->piece(piece, scan.positions);
      local.piece = piece;
      local.done = 0;
    }
    local.done += static_cast<int64_t>(to_chunk(*local.rows, local.done, scan.columns, out));
  });
}

// Lets DuckDB keep the rows in order while several threads read them.
duckdb::OperatorPartitionData place_in_order(ClientContext& /*context*/,
                                             duckdb::TableFunctionGetPartitionInput& input) {
  return duckdb::OperatorPartitionData(input.local_state->Cast<PieceScan>().piece);
}

duckdb::unique_ptr<duckdb::NodeStatistics> count_rows(ClientContext& /*context*/,
                                                      const duckdb::FunctionData* data) {
  const auto count = static_cast<idx_t>(data->Cast<FrameData>().frame->row_count());
  return make_uniq<duckdb::NodeStatistics>(count, count);
}

}  // namespace

duckdb::TableFunction frame_function() {
  duckdb::TableFunction function("limno_frame", {LogicalType::VARCHAR}, read_frame, bind_frame,
                                 start_frame, start_frame_thread);
  function.projection_pushdown = true;
  function.get_partition_data = place_in_order;
  function.cardinality = count_rows;
  return function;
}

}  // namespace limno::sql
