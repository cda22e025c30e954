#pragma once

#include <duckdb/planner/operator/logical_get.hpp>

#include "sql/engine/statement_scope.h"
#include "sql/reflections/binding.h"
#include "sql/reflections/freshness.h"

namespace limno::sql {

using PlanPtr = duckdb::unique_ptr<duckdb::LogicalOperator>;

// The reflections of a table that a statement reads. One that is stale, or that cannot be read for
// whatever reason, is passed over.
class Candidates {
 public:
  struct Candidate {
    Reflection reflection;
    BoundReflection bound;
    // Set by open().
    bool is_tried = false;
    TableEntry* entry = nullptr;
    int64_t rows = 0;
    int64_t source_bytes = 0;
  };

  // This reads nothing.
  Candidates(ClientContext& context, TableEntry& source);

  std::vector<Candidate>& all() { return all_; }
  // Whether it holds the very version of the source that the statement reads.
  bool open(Candidate& candidate);

  // Of some open raw reflections, the one whose files the filters leave the least share of. Null
  // if they leave less of the source. They refer to its columns by position.
  const Candidate* best_pruned(std::span<const Candidate* const> able,
                               const duckdb::vector<ExpressionPtr>& filters) const;

  // All the columns of an open one, with the types of `bound`, under the table index `output`.
  PlanPtr scan(const Candidate& candidate, idx_t scan_index, idx_t output) const;

 private:
  ClientContext& context_;
  StatementScope& scope_;
  std::shared_ptr<TableSource> source_;
  SourceVersion version_;
  std::vector<Candidate> all_;
};

// The position in a raw reflection of a column of the source.
std::optional<idx_t> find_raw_column(const BoundReflection& reflection, idx_t source_position);

}  // namespace limno::sql
