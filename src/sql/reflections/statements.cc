#include "sql/reflections/statements.h"

#include <algorithm>

#include "base/error_context.h"
#include "base/text.h"
#include "sql/reflections/freshness.h"
#include "sql/reflections/refresh.h"
#include "sql/statements/lookup.h"

namespace limno::sql {
namespace {

// Returns the message of a failure, or nothing.
std::string failure_of(const std::function<void()>& action) {
  try {
    action();
    return {};
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::cancelled) throw;
    return error.what();
  }
}

// Nothing unless the table is there, can be read, and is marked as the source's.
std::optional<TableAddress> find_stored(const Catalogs& catalogs, const TableAddress& address,
                                        const TableFormat& source, const std::string& name) {
  std::optional<TableAddress> found;
  failure_of([&] {
    const TableAddress table = read_reflection(source.definition().properties, name, address).table;
    const auto stored = catalogs.find_table(table);
    if (stored && is_marked(*stored, source)) found = table;
  });
  return found;
}

std::string spell_state(const ReflectionStatus& status) {
  switch (status.state) {
    case ReflectionStatus::State::fresh:
      return "fresh";
    case ReflectionStatus::State::stale:
      return "stale";
    case ReflectionStatus::State::missing:
      return "missing";
    default:
      return "damaged: " + status.damage;
  }
}

Value value_of(std::optional<int64_t> number) {
  return number ? Value(*number) : Value();
}

class Runner {
 public:
  Runner(Backend& backend, Tokens tokens, const Scope& scope)
      : backend_(backend), catalogs_(backend.catalogs()), in_(tokens), scope_(scope) {}

  std::optional<Result> run() {
    if (in_.accept("CREATE REFLECTION")) return create();
    if (in_.accept("DROP REFLECTION")) return drop();
    if (in_.accept("REFRESH REFLECTION")) return refresh_some(in_.name("a reflection's name"));
    if (in_.accept("REFRESH REFLECTIONS")) return refresh_some({});
    if (in_.accept("SHOW REFLECTIONS")) return show();
    return std::nullopt;
  }

 private:
  TableAddress parse_source() {
    in_.expect("ON");
    const Name name = in_.name("a table name");
    if (scope_.is_engine_table(name)) {
      fail(ErrorKind::invalid, "{} is not in a table format, which a reflection needs",
           join(name, "."));
    }
    return scope_.address(name);
  }

  TableAddress address_of(const Name& name, const TableAddress& source) const {
    if (name.size() == 1 && !source.is_path()) {
      return {.catalog = source.catalog, .name = {source.name.space, name[0]}};
    }
    TableAddress address = scope_.address(name);
    if (address.is_path() && address.format != kDefaultFormat) {
      fail(ErrorKind::invalid, "a reflection is an Iceberg table, not a {} one", address.format);
    }
    return address;
  }

  Result create() {
    const bool if_not_exists = in_.accept("IF NOT EXISTS");
    const Name name = in_.name("a reflection's name");
    const TableAddress address = parse_source();
    Reflection reflection = parse_reflection(in_);
    in_.expect_end();
    reflection.table = address_of(name, address);

    const std::shared_ptr<TableFormat> source = catalogs_.open_table(address);
    const std::string key = reflection_property(short_name(reflection.table));
    if (source->definition().properties.contains(key)) {
      const std::string message =
          formatted("{} has a reflection {} already", source->name(), short_name(reflection.table));
      if (!if_not_exists) fail(ErrorKind::already_exists, "{}", message);
      return {.message = message};
    }
    const std::string label = reflection.table.to_string();
    return concerning("cannot create the reflection " + label, [&] {
      const std::string done = refresh(backend_, source, reflection, true);
      const Alteration change =
          SetProperties{{{key, spell_reflection(reflection, address, source->format_name())}}};
      try {
        source->alter({&change, 1});
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::unknown_outcome) {
          failure_of([&] { catalogs_.drop_table(reflection.table, true); });
        }
        throw;
      }
      return Result{.message = formatted("created the reflection {}, {}", label, done)};
    });
  }

  Result drop() {
    const bool if_exists = in_.accept("IF EXISTS");
    const Name given = in_.name("a reflection's name");
    const TableAddress address = parse_source();
    in_.expect_end();

    const std::string name = short_name(address_of(given, address));
    const auto source = if_exists ? catalogs_.find_table(address) : catalogs_.open_table(address);
    if (!source || !source->definition().properties.contains(reflection_property(name))) {
      const std::string message = formatted("{} has no reflection {}", address.to_string(), name);
      if (!if_exists) fail(ErrorKind::not_found, "{}", message);
      return {.message = message};
    }
    const std::optional<TableAddress> stored = find_stored(catalogs_, address, *source, name);
    const Alteration change = UnsetProperties{{reflection_property(name)}};
    source->alter({&change, 1});
    if (stored) catalogs_.drop_table(*stored, true);
    return {.message = formatted("dropped the reflection {} of {}{}", name, source->name(),
                                 stored ? "" : "; no table of its own was found to remove")};
  }

  // All of them if `given` is empty.
  Result refresh_some(const Name& given) {
    const TableAddress address = parse_source();
    const bool fully = in_.accept("FULL");
    in_.expect_end();

    const std::shared_ptr<TableFormat> source = catalogs_.open_table(address);
    const Properties properties = source->definition().properties;
    std::vector<std::string> lines;
    for (const std::string& name : given.empty()
                                       ? reflection_names(properties)
                                       : std::vector{short_name(address_of(given, address))}) {
      const Reflection reflection = read_reflection(properties, name, address);
      const std::string label = reflection.table.to_string();
      const std::string done = concerning("cannot refresh the reflection " + label, [&] {
        return refresh(backend_, source, reflection, fully);
      });
      lines.push_back(formatted("{}: {}", label, done.empty() ? "fresh already" : done));
    }
    return {.message = lines.empty() ? source->name() + " has no reflections" : join(lines, "\n")};
  }

  void add_rows(const TableAddress& address, const TableFormat& source, std::vector<Row>& rows) {
    const Properties properties = source.definition().properties;
    for (const std::string& name : reflection_names(properties)) {
      std::optional<Reflection> reflection;
      ReflectionStatus status;
      const std::string failure = failure_of([&] {
        reflection = read_reflection(properties, name, address);
        status = status_of(backend_, source, *reflection);
      });
      rows.push_back({Value(reflection ? reflection->table.to_string() : name),
                      Value(source.name()),
                      reflection ? Value(reflection->is_aggregate ? "aggregate" : "raw") : Value(),
                      Value(failure.empty() ? spell_state(status) : "unusable: " + failure),
                      value_of(status.source_version), value_of(status.rows),
                      reflection ? Value(reflection->clauses) : Value()});
    }
  }

  Result show() {
    std::vector<Row> rows;
    if (in_.at("ON")) {
      const TableAddress address = parse_source();
      in_.expect_end();
      add_rows(address, *catalogs_.open_table(address), rows);
    } else {
      NamespaceAddress parent = scope_.current;
      if (in_.accept("IN")) parent = scope_.namespace_address(in_.name("a namespace"));
      in_.expect_end();
      if (parent.space.empty()) parent.space = scope_.default_namespace(parent.catalog);
      check_namespace(catalogs_, parent);
      for (const std::string& table : catalogs_.catalog(parent.catalog).list_tables(parent.space)) {
        const TableAddress address{.catalog = parent.catalog, .name = {parent.space, table}};
        // One table that cannot be opened, perhaps a reflection's own, hides no other's.
        failure_of([&] { add_rows(address, *catalogs_.open_table(address), rows); });
      }
    }
    const Type text = Type::of(TypeId::string);
    const Type number = Type::of(TypeId::int64);
    Schema schema{.fields = {{.name = "name", .type = text},
                             {.name = "source", .type = text},
                             {.name = "type", .type = text},
                             {.name = "state", .type = text},
                             {.name = "source_version", .type = number},
                             {.name = "rows", .type = number},
                             {.name = "definition", .type = text}}};
    FieldId last_id = 0;
    assign_field_ids(schema.fields, last_id);
    return backend_.to_result(schema, rows);
  }

  Backend& backend_;
  const Catalogs& catalogs_;
  Cursor in_;
  const Scope& scope_;
};

}  // namespace

std::optional<Result> run_reflection_statement(Backend& backend, std::string_view text,
                                               const Scope& scope) {
  // Most statements are spared being cut into tokens twice.
  constexpr std::string_view kWord = "reflection";
  const auto folded = [](char c) { return static_cast<char>(c | 0x20); };
  if (std::ranges::search(text, kWord, {}, folded).empty()) return std::nullopt;

  std::vector<Token> tokens = tokenize(text);
  while (!tokens.empty() && tokens.back().is(";")) tokens.pop_back();
  return Runner(backend, tokens, scope).run();
}

std::vector<TableAddress> reflection_tables(const Catalogs& catalogs, const TableAddress& source) {
  std::vector<TableAddress> tables;
  failure_of([&] {
    const std::shared_ptr<TableFormat> table = catalogs.open_table(source);
    for (const std::string& name : reflection_names(table->definition().properties)) {
      if (auto stored = find_stored(catalogs, source, *table, name)) tables.push_back(*stored);
    }
  });
  return tables;
}

}  // namespace limno::sql
