#include <limits>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "sql/dialect/grammar.h"
#include "sql/dialect/translate.h"

namespace limno::sql {
namespace {

std::optional<Transform::Kind> transform_kind(const Token& word) {
  using enum Transform::Kind;
  if (word.is("identity")) return identity;
  if (word.is("bucket")) return bucket;
  if (word.is("truncate")) return truncate;
  if (word.is_any({"year", "years"})) return year;
  if (word.is_any({"month", "months"})) return month;
  if (word.is_any({"day", "days", "date"})) return day;
  if (word.is_any({"hour", "hours", "date_hour"})) return hour;
  if (word.is("void")) return void_;
  return std::nullopt;
}

// Spark writes the number first and Trino writes it last.
void parse_numbered_arguments(Cursor& in, PartitionTerm& term) {
  const bool column_first = in.peek().is_name();
  if (column_first) {
    term.source = in.name("a column name");
    in.expect(",");
  }
  const bool is_bucket = term.transform.kind == Transform::Kind::bucket;
  term.transform.parameter = static_cast<int32_t>(in.integer(
      is_bucket ? "a number of buckets" : "a width", 1, std::numeric_limits<int32_t>::max()));
  if (!column_first) {
    in.expect(",");
    term.source = in.name("a column name");
  }
}

PartitionTerm parse_transformed_column(Cursor& in) {
  if (!in.at("(", 1)) return {.source = in.name("a column name or a transform")};
  const std::optional<Transform::Kind> kind = transform_kind(in.peek());
  if (!kind) in.unexpected("a transform (year, month, day, hour, bucket or truncate)");
  in.next();
  in.expect("(");
  PartitionTerm term{.transform = {.kind = *kind}};
  if (kind == Transform::Kind::bucket || kind == Transform::Kind::truncate) {
    parse_numbered_arguments(in, term);
  } else {
    term.source = in.name("a column name");
  }
  in.expect(")");
  return term;
}

std::string parse_property_value(Cursor& in) {
  if (in.peek().kind == Token::Kind::word) return in.next().value();
  const size_t start = in.position();
  if (in.at("-")) in.next();
  if (in.peek().kind != Token::Kind::number) return in.string("a value in quotes");
  in.next();
  return std::string(source_of(in.since(start)));
}

Field& field_in(std::vector<Field>& fields, const std::string& name) {
  const std::optional<size_t> index = index_of(fields, name);
  if (!index) fail(ErrorKind::not_found, "the PRIMARY KEY names {}, which is not a column", name);
  return fields[*index];
}

// Makes a key column required, with the structs around it.
FieldId require(Schema& schema, const ColumnPath& path) {
  std::vector<Field>* level = &schema.fields;
  FieldId id = 0;
  for (const std::string& name : path) {
    Field& field = field_in(*level, name);
    field.required = true;
    id = field.id;
    level = &field.type.children;
  }
  return id;
}

class CreateParser {
 public:
  CreateParser(Cursor& in, const Scope& scope, CreateTable& create)
      : in_(in), scope_(scope), create_(create), definition_(create.definition) {}

  void parse() {
    if (in_.at("(")) in_.bracketed_list([&] { table_element(); });
    while (clause()) {
    }
    if (seen_.contains("CLUSTER BY") && seen_.contains("WRITE ORDERED BY")) {
      fail_at(in_.behind(), ErrorKind::invalid,
              "CLUSTER BY and WRITE ORDERED BY exclude each other");
    }
    if (in_.accept("AS")) {
      query();
    } else if (definition_.schema.fields.empty() && definition_.location.empty()) {
      in_.unexpected("a column list");
    }

    FieldId last_id = 0;
    assign_field_ids(definition_.schema.fields, last_id);
    for (const ColumnPath& path : key_) {
      definition_.schema.identifier_fields.push_back(require(definition_.schema, path));
    }
  }

 private:
  // Notes that the clause before the cursor has been given.
  void once(std::string_view clause) {
    if (!seen_.insert(clause).second) {
      fail_at(in_.behind(), ErrorKind::invalid, formatted("{} is given twice", clause));
    }
  }

  bool accept_once(std::string_view clause) {
    if (!in_.accept(clause)) return false;
    once(clause);
    return true;
  }

  bool at_constraint(size_t ahead) const {
    return in_.at("PRIMARY KEY (", ahead) || in_.at("FOREIGN KEY (", ahead) ||
           in_.at("UNIQUE (", ahead);
  }

  void add_constraint(Constraint constraint) {
    std::vector<Constraint>& all = definition_.constraints;
    if (constraint.name.empty()) constraint.name = formatted("check_{}", all.size() + 1);
    for (const Constraint& other : all) {
      if (!equal_ignoring_case(other.name, constraint.name)) continue;
      fail_at(in_.behind(), ErrorKind::invalid,
              formatted("two constraints are called {}", constraint.name));
    }
    all.push_back(std::move(constraint));
  }

  void table_element() {
    if (in_.at("CHECK (", in_.at("CONSTRAINT") ? 2 : 0)) {
      add_constraint(parse_check(in_));
      return;
    }
    if (in_.at("CONSTRAINT") && at_constraint(2)) {
      in_.next();
      in_.next();
    }
    if (!at_constraint(0)) {
      column();
    } else if (accept_once("PRIMARY KEY")) {
      in_.bracketed_list([&] { key_.push_back(in_.name("a column name")); });
      in_.accept("NOT ENFORCED");
    } else {
      fail_at(in_.peek(), ErrorKind::unsupported,
              formatted("{} constraints are not supported", to_upper(in_.peek().text)));
    }
  }

  const Field& column() {
    auto [field, is_key, constraints] = parse_column(in_, scope_, in_.identifier("a column name"));
    for (Constraint& constraint : constraints) add_constraint(std::move(constraint));
    if (is_key) {
      once("PRIMARY KEY");
      key_.push_back({field.name});
    }
    return definition_.schema.fields.emplace_back(std::move(field));
  }

  // Hive declares a partition column here, with its type.
  PartitionTerm partition_term() {
    if (in_.peek(1).kind == Token::Kind::word && !in_.at("AS", 1)) {
      return {.source = {column().name}};
    }
    return parse_partition_term(in_);
  }

  void format() {
    const Token& token = in_.peek();
    const std::string named = to_lower(in_.identifier("a table format"));
    if (!create_.format.empty() && create_.format != named) {
      fail_at(token, ErrorKind::invalid,
              formatted("the path says {}, but USING says {}", create_.format, named));
    }
    create_.format = named;
  }

  bool clause() {
    if (accept_once("USING")) {
      format();
    } else if (accept_once("PARTITIONED BY")) {
      in_.bracketed_list([&] { definition_.partitioning.push_back(partition_term()); });
    } else if (accept_once("WRITE ORDERED BY")) {
      definition_.sort_order = parse_sort_terms(in_);
    } else if (accept_once("CLUSTER BY")) {
      definition_.clustering = parse_clustering(in_);
    } else if (accept_once("COMMENT")) {
      definition_.properties["comment"] = in_.string("the comment, in quotes");
    } else if (accept_once("LOCATION")) {
      definition_.location = in_.path();
    } else if (accept_once("TBLPROPERTIES") || accept_once("OPTIONS")) {
      parse_properties(in_, definition_.properties);
    } else {
      return false;
    }
    return true;
  }

  void query() {
    if (!definition_.schema.fields.empty()) {
      fail_at(in_.behind(), ErrorKind::invalid,
              "a table takes its columns from a list or from a query, not from both");
    }
    if (in_.at_end()) in_.unexpected("a query");
    create_.query = translate(in_.take_rest(), scope_);
  }

  Cursor& in_;
  const Scope& scope_;
  CreateTable& create_;
  TableDefinition& definition_;
  std::vector<ColumnPath> key_;
  std::set<std::string_view> seen_;
};

}  // namespace

PartitionTerm parse_partition_term(Cursor& in) {
  PartitionTerm term = parse_transformed_column(in);
  if (in.accept("AS")) term.name = in.identifier("a name for the partition field");
  return term;
}

std::vector<SortTerm> parse_sort_terms(Cursor& in) {
  std::vector<SortTerm> terms;
  in.any_list([&] {
    const PartitionTerm column = parse_transformed_column(in);
    const bool descending = !in.accept("ASC") && in.accept("DESC");
    const bool nulls_first = in.accept("NULLS FIRST") || (!in.accept("NULLS LAST") && !descending);
    terms.push_back({column.source, column.transform, descending, nulls_first});
  });
  return terms;
}

std::vector<ColumnPath> parse_clustering(Cursor& in) {
  std::vector<ColumnPath> columns;
  if (in.accept("NONE")) return columns;
  in.bracketed_list([&] { columns.push_back(in.name("a column name")); });
  return columns;
}

std::string parse_property_key(Cursor& in) {
  if (in.peek().kind == Token::Kind::string) return in.next().value();
  return join(in.name("a property name in quotes"), ".");
}

void parse_properties(Cursor& in, Properties& properties) {
  in.bracketed_list([&] {
    const Token& token = in.peek();
    const std::string key = parse_property_key(in);
    in.accept("=");
    if (!properties.emplace(key, parse_property_value(in)).second) {
      fail_at(token, ErrorKind::invalid, formatted("the property {} is given twice", key));
    }
  });
}

std::optional<Statement> parse_create_table(Cursor& in, const Scope& scope, CreateTable create) {
  if (in.accept("IF NOT EXISTS")) {
    if (create.if_exists == CreateTable::IfExists::replace) {
      fail_at(in.behind(3), ErrorKind::invalid, "REPLACE and IF NOT EXISTS exclude each other");
    }
    create.if_exists = CreateTable::IfExists::skip;
  }
  const Name name = in.name("a table name");
  if (scope.is_in_engine(name)) return std::nullopt;
  create.table = scope.address(name);
  create.format = create.table.format;
  CreateParser(in, scope, create).parse();
  return create;
}

}  // namespace limno::sql
