#pragma once

#include <memory>

#include "sql/table_reference.h"

namespace limno::sql {

// While it lives, statements can name a table that is open already. They all see it as it is,
// whatever other writers have committed since.
class PinnedTable {
 public:
  explicit PinnedTable(std::shared_ptr<TableFormat> table);
  ~PinnedTable();
  PinnedTable(const PinnedTable&) = delete;
  PinnedTable& operator=(const PinnedTable&) = delete;

  // Null for any other address.
  static std::shared_ptr<TableFormat> find(const TableAddress& address);

  const TableFormat* operator->() const { return table_.get(); }
  const TableFormat& operator*() const { return *table_; }
  // In DuckDB's dialect.
  std::string sql_name(const AsOf& as_of = {}) const;

 private:
  std::shared_ptr<TableFormat> table_;
  TableAddress address_;
};

}  // namespace limno::sql
