#include "delta/indexed_columns.h"

#include <algorithm>

#include "base/error_context.h"
#include "base/text.h"
#include "delta/domains.h"
#include "delta/properties.h"
#include "delta/protocol.h"
#include "delta/sql_tokens.h"
#include "delta/statistics.h"
#include "model/row_order.h"

namespace limno::delta {
namespace {

constexpr int64_t kUsualIndexedCount = 32;

// A list or a map counts as one.
void add_leaves(const Field& field, std::vector<FieldId>& ids) {
  if (field.type.id != TypeId::structure) return ids.push_back(field.id);
  for (const Field& child : field.type.children) add_leaves(child, ids);
}

}  // namespace

std::vector<FieldId> indexed_columns(const Properties& configuration, const Columns& columns) {
  std::vector<FieldId> ids;
  if (const auto listed = configuration.find(property::kStatsColumns);
      listed != configuration.end()) {
    concerning("the table property " + listed->first, [&] {
      for (const ColumnPath& path : names_in(listed->second)) {
        add_leaves(columns.schema.field(path), ids);
      }
    });
    return ids;
  }
  for (const Field& field : columns.stored()) add_leaves(field, ids);
  const int64_t count =
      integer_property(configuration, property::kIndexedColumnCount, kUsualIndexedCount, -1);
  if (count >= 0 && count < std::ssize(ids)) ids.resize(count);
  return ids;
}

void follow_column(Properties& configuration, const ColumnPath& path,
                   const std::optional<std::string>& new_name) {
  const auto listed = configuration.find(property::kStatsColumns);
  if (listed == configuration.end()) return;
  std::vector<std::string> names;
  for (ColumnPath& entry : names_in(listed->second)) {
    if (is_within(entry, path)) {
      if (!new_name) continue;
      entry[path.size() - 1] = *new_name;
    }
    std::ranges::transform(entry, entry.begin(), spell_name);
    names.push_back(join(entry, "."));
  }
  listed->second = join(names, ",");
}

std::vector<FieldId> clustering_ids(const Header& header, const Columns& columns) {
  std::vector<FieldId> ids;
  for (const ColumnPath& path : clustering_columns(header.domains)) {
    if (const Field* field = columns.physical.find(path)) ids.push_back(field->id);
  }
  return ids;
}

void set_clustering(Header& header, const Columns& columns, std::span<const ColumnPath> keys) {
  if (keys.empty() && !header.domains.contains(kClusteringDomain)) return;
  set_clustering_columns(header.domains,
                         column_paths(columns.physical, bind_clustering(columns.schema, keys)));
}

std::vector<ColumnPath> as_clustering(std::span<const SortTerm> terms) {
  std::vector<ColumnPath> keys;
  for (const SortTerm& term : terms) {
    if (term.transform != Transform() || term.descending || !term.nulls_first) {
      fail(ErrorKind::unsupported, "Delta has no sort order; use CLUSTER BY with plain columns");
    }
    keys.push_back(term.source);
  }
  return keys;
}

void check_clustering(const Header& header, const Columns& columns) {
  if (!supports(header.protocol, feature::kClustering)) return;
  if (!columns.partition_columns.empty()) {
    fail(ErrorKind::invalid, "a Delta table cannot have both partitions and clustering");
  }
  const std::vector<FieldId> indexed = indexed_columns(header.metadata.configuration, columns);
  for (const FieldId id : clustering_ids(header, columns)) {
    const Type& type = columns.schema.find(id)->type;
    if (!has_bounds(type)) {
      fail(ErrorKind::invalid, "cannot cluster by {}, which is of type {}",
           columns.schema.full_name(id), to_sql(type));
    }
    if (std::ranges::count(indexed, id) == 0) {
      fail(ErrorKind::invalid, "the clustering column {} needs statistics; see {} and {}",
           columns.schema.full_name(id), property::kStatsColumns, property::kIndexedColumnCount);
    }
  }
}

void keep_statistics(std::span<const FieldId> indexed, const Columns& columns,
                     WriteLayout& layout) {
  constexpr int32_t kStringPrefixLength = 32;
  for (const FieldId id : indexed) {
    const Type& type = columns.schema.find(id)->type;
    if (type.is_nested()) continue;
    layout.column_stats[id] = {has_bounds(type) ? StatsMode::Kind::bounds : StatsMode::Kind::counts,
                               kStringPrefixLength};
  }
}

}  // namespace limno::delta
