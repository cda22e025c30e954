#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "sql/reflections/freshness.h"
#include "sql/reflections/statements.h"
#include "sql/statements/constraints.h"
#include "sql/statements/register.h"
#include "sql/statements/run.h"

namespace limno::sql {
namespace {

[[noreturn]] void fail_missing(const TableAddress& table) {
  fail(ErrorKind::not_found, "table {} does not exist", table.to_string());
}

Result missing(const TableAddress& table, bool if_exists) {
  if (!if_exists) fail_missing(table);
  return {.message = formatted("{} does not exist", table.to_string())};
}

Result create_table(Backend& backend, const CreateTable& create, std::string_view format) {
  const CreateMode mode = create.if_exists == CreateTable::IfExists::replace
                              ? CreateMode::create_or_replace
                              : CreateMode::create;
  const auto stage = [&] {
    TableDefinition definition = create.definition;
    if (create.query) definition.schema = backend.describe(*create.query);
    return backend.catalogs().stage_table(create.table, format, definition, mode);
  };
  return backend.create(stage, create.query);
}

// As in Spark, a LOCATION and no columns name a table that is there already.
bool registers(const CreateTable& create) {
  return !create.query && create.definition.schema.fields.empty();
}

Result register_location(Backend& backend, const CreateTable& create) {
  const TableDefinition& given = create.definition;
  if (create.table.is_path() || create.if_exists == CreateTable::IfExists::replace ||
      !given.partitioning.empty() || !given.sort_order.empty() || !given.properties.empty() ||
      !given.constraints.empty() || !given.clustering.empty()) {
    fail(ErrorKind::invalid,
         "{} has no column list; to register a table that exists, write just CREATE TABLE name "
         "[USING format] LOCATION 'path'",
         create.table.to_string());
  }
  return {.message =
              adopt(backend.catalogs(), create.table, create.format, given.location).message};
}

// Turns the actions of one ALTER TABLE into alterations.
class Planner {
 public:
  Planner(Backend& backend, const TableFormat& table)
      : backend_(backend), table_(table), schema_(table.definition().schema) {}

  const std::vector<Alteration>& alterations() const { return alterations_; }

  void operator()(const Alteration& alteration) { alterations_.push_back(alteration); }

  void operator()(const AlterTable::AddColumnIfAbsent& add) {
    ColumnPath path = add.change.parent;
    path.push_back(add.change.field.name);
    if (schema_.find(path) == nullptr) alterations_.emplace_back(add.change);
  }

  void operator()(const AlterTable::DropColumnIfPresent& drop) {
    if (schema_.find(drop.change.path) != nullptr) alterations_.emplace_back(drop.change);
  }

  void operator()(const AlterTable::SetDefault& set) {
    const Type type = type_of(set.path);
    try {
      alterations_.emplace_back(
          SetColumnDefault{set.path, backend_.evaluate(set.expression, type)});
    } catch (const Error& error) {
      fail(error.kind(), "the default of column {}: {}", join(set.path, "."), error.what());
    }
  }

  void operator()(const AlterTable::DropIdentifierFields& drop) {
    std::vector<FieldId> kept = schema_.identifier_fields;
    for (const ColumnPath& path : drop.paths) {
      if (std::erase(kept, schema_.field(path).id) == 0) {
        fail(ErrorKind::invalid, "{} is not an identifier field", join(path, "."));
      }
    }
    SetIdentifierFields change;
    for (const FieldId id : kept) {
      ColumnPath& path = change.paths.emplace_back();
      for (const Field* field : schema_.path_to(id)) path.push_back(field->name);
    }
    alterations_.emplace_back(std::move(change));
  }

  void operator()(const AlterTable::AddCheck& add) {
    alterations_.emplace_back(checked_constraint(backend_, table_, add.constraint));
  }

 private:
  // The same statement may have given the column another type.
  Type type_of(const ColumnPath& path) const {
    Type type = schema_.field(path).type;
    for (const Alteration& earlier : alterations_) {
      const auto* change = std::get_if<SetColumnType>(std::get_if<SchemaChange>(&earlier));
      if (change != nullptr && change->path == path) type = change->type;
    }
    return type;
  }

  Backend& backend_;
  const TableFormat& table_;
  Schema schema_;
  std::vector<Alteration> alterations_;
};

}  // namespace

Result run(const Context& context, const CreateTable& create) {
  const bool skips = create.if_exists == CreateTable::IfExists::skip;
  Result skipped{.message = formatted("{} exists already", create.table.to_string())};
  const std::shared_ptr<TableFormat> old =
      create.if_exists == CreateTable::IfExists::fail
          ? nullptr
          : context.backend.catalogs().find_table(create.table);
  if (old && skips) return skipped;
  if (old) refuse_to_replace_reflection(*old);
  if (!old && create.must_exist) fail_missing(create.table);

  std::string_view format = create.format;
  if (format.empty()) format = old ? old->format_name() : kDefaultFormat;
  try {
    if (registers(create)) return register_location(context.backend, create);
    Result result = create_table(context.backend, create, format);
    if (!result.message.empty()) return result;
    result.message = formatted("{} {}", old ? "replaced" : "created", create.table.to_string());
    return result;
  } catch (const Error& error) {
    // Another writer may have created it meanwhile.
    if (skips && error.kind() == ErrorKind::already_exists) return skipped;
    throw;
  }
}

Result run(const Context& context, const DropTable& drop) {
  const Catalogs& catalogs = context.backend.catalogs();
  // A purge leaves no copy of the rows.
  std::vector<TableAddress> reflections;
  if (drop.purge) reflections = reflection_tables(catalogs, drop.table);
  if (!catalogs.drop_table(drop.table, drop.purge)) return missing(drop.table, drop.if_exists);
  const std::string& name = drop.table.name.name;
  const std::string reference = name.substr(std::min(name.rfind('@'), name.size()));
  for (TableAddress& reflection : reflections) {
    reflection.name.name += reference;
    catalogs.drop_table(reflection, true);
  }
  return {.message = formatted("dropped {}", drop.table.to_string())};
}

Result run(const Context& context, const RenameTable& rename) {
  Catalog& catalog = context.backend.catalogs().catalog(rename.table.catalog);
  if (rename.if_exists && !catalog.find_table(rename.table.name))
    return missing(rename.table, true);
  catalog.rename_table(rename.table.name, rename.to);
  const TableAddress renamed{.catalog = rename.table.catalog, .name = rename.to};
  return {.message = formatted("renamed {} to {}", rename.table.to_string(), renamed.to_string())};
}

Result run(const Context& context, const AlterTable& alter) {
  const std::shared_ptr<TableFormat> table = context.backend.catalogs().find_table(alter.table);
  if (!table) return missing(alter.table, alter.if_exists);
  Planner planner(context.backend, *table);
  for (const AlterTable::Action& action : alter.actions) std::visit(planner, action);
  if (planner.alterations().empty()) {
    return {.message = formatted("{} needs no change", table->name())};
  }
  check_rules_survive(context.backend, *table, planner.alterations());
  table->alter(planner.alterations());
  return {.message = formatted("altered {}", table->name())};
}

}  // namespace limno::sql
