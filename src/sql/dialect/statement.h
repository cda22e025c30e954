#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "catalog/catalog_history.h"
#include "sql/dialect/scope.h"

namespace limno::sql {

// Statements as values. Their names are resolved, and the SQL in them is in DuckDB's dialect.

// Whatever DuckDB runs.
struct EngineStatement {
  std::string sql;
};

struct CreateTable {
  enum class IfExists : uint8_t { fail, skip, replace };

  TableAddress table;
  IfExists if_exists = IfExists::fail;
  bool must_exist = false;  // REPLACE TABLE
  std::string format;       // empty if the statement names none
  TableDefinition definition;
  std::optional<std::string> query;  // it gives the columns, which `definition` then lacks
};

struct DropTable {
  TableAddress table;
  bool if_exists = false;
  bool purge = false;
};

struct RenameTable {
  TableAddress table;
  TableName to;
  bool if_exists = false;
};

struct AlterTable {
  // Requests that take the table's schema to become alterations.
  struct AddColumnIfAbsent {
    AddColumn change;
  };
  struct DropColumnIfPresent {
    DropColumn change;
  };
  struct SetDefault {
    ColumnPath path;
    std::string expression;
  };
  struct DropIdentifierFields {
    std::vector<ColumnPath> paths;
  };
  struct AddCheck {
    Constraint constraint;
  };
  using Action = std::variant<Alteration, AddColumnIfAbsent, DropColumnIfPresent, SetDefault,
                              DropIdentifierFields, AddCheck>;

  TableAddress table;
  bool if_exists = false;
  std::vector<Action> actions;
};

// INSERT OVERWRITE, or an INSERT INTO with a PARTITION clause.
struct Insert {
  struct PartitionColumn {
    std::string name;
    std::optional<std::string> value;  // none if the query gives it
  };

  TableReference table;
  bool overwrite = false;
  std::vector<PartitionColumn> partition;
  std::vector<std::string> columns;
  bool by_name = false;
  std::string query;
};

struct CreateNamespace {
  NamespaceAddress name;
  bool if_not_exists = false;
  Properties properties;
};

struct DropNamespace {
  NamespaceAddress name;
  bool if_exists = false;
  bool cascade = false;
};

struct Use {
  NamespaceAddress name;
};

struct ShowNames {
  enum class Of : uint8_t { catalogs, namespaces, tables };

  Of of = Of::tables;
  NamespaceAddress parent;
  std::string pattern = "*";
};

struct ShowProperties {
  TableAddress table;
  std::optional<std::string> key;
};

struct ShowCreateTable {
  TableAddress table;
};

struct Describe {
  enum class Detail : uint8_t { names, columns, extended };

  TableReference table;
  Detail detail = Detail::columns;
};

struct Call {
  struct Argument {
    std::string name;  // empty if it is given by position
    std::string expression;
  };

  std::string catalog;
  std::string procedure;
  std::vector<Argument> arguments;
};

// CREATE INDEX, DROP INDEX or SHOW INDEXES. The first two are services of those names.
struct IndexStatement {
  std::string name;
  TableAddress table;
  Properties arguments;
};

struct Vacuum {
  TableAddress table;
  std::optional<int64_t> retain_millis;
  bool dry_run = false;
};

struct Optimize {
  TableAddress table;
  bool full = false;
  std::string condition;  // as it was written; may be empty
  std::vector<ColumnPath> zorder;
  bool dry_run = false;
};

constexpr std::string_view kAppIdSetting = "txn_app_id";
constexpr std::string_view kAppVersionSetting = "txn_version";

// SET or RESET of one of those, or of one of Spark's settings.
struct SetSetting {
  std::string key;
  std::optional<std::string> value;
};

// These are about a catalog's branches and tags. An empty name stands for the one that is in use.
struct CreateReference {
  std::string catalog;
  ReferenceKind kind = ReferenceKind::branch;
  std::string name;
  bool if_not_exists = false;
  std::string from;
  std::optional<int64_t> commit;
};

struct DropReference {
  std::string catalog;
  ReferenceKind kind = ReferenceKind::branch;
  std::string name;
  bool if_exists = false;
};

struct UseReference {
  std::string catalog;
  std::string name;
};

struct ListReferences {
  std::string catalog;
  bool only_current = false;
};

struct ShowLog {
  std::string catalog;
  std::string reference;
  int64_t limit = INT64_MAX;
};

struct ShowDiff {
  std::string catalog;
  std::string from;
  std::string to;
};

struct MergeBranch {
  std::string catalog;
  std::string from;
  std::string into;
};

using Statement =
    std::variant<EngineStatement, CreateTable, DropTable, RenameTable, AlterTable, Insert,
                 CreateNamespace, DropNamespace, Use, ShowNames, ShowProperties, ShowCreateTable,
                 Describe, Call, IndexStatement, Vacuum, Optimize, SetSetting, CreateReference,
                 DropReference, UseReference, ListReferences, ShowLog, ShowDiff, MergeBranch>;

}  // namespace limno::sql
