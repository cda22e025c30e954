#include "iceberg/mirror_columns.h"

#include <algorithm>
#include <set>

namespace limno::iceberg {
namespace {

// From here up, ids stand for nothing that a file records.
constexpr FieldId kFirstUnstoredId = 1 << 30;

using Names = std::span<const MappedName>;

bool is_promotion(const Type& from, const Type& to) {
  if (from.is_nested() || to.is_nested()) return from.id == to.id;
  if (from.id == TypeId::decimal && to.id == TypeId::decimal) {
    return from.scale == to.scale && from.precision <= to.precision;
  }
  return from == to || (from.id == TypeId::int32 && to.id == TypeId::int64) ||
         (from.id == TypeId::float32 && to.id == TypeId::float64);
}

template <typename Item, typename Test>
const Item* find_in(std::span<const Item> items, const Test& test) {
  const auto found = std::ranges::find_if(items, test);
  return found == items.end() ? nullptr : &*found;
}

const MappedName* with_id(Names names, FieldId id) {
  return find_in(names, [&](const MappedName& entry) { return entry.id == id; });
}

const MappedName* namesake(Names names, const MappedName& wanted) {
  return find_in(names, [&](const MappedName& entry) {
    return std::ranges::find_first_of(entry.names, wanted.names) != entry.names.end();
  });
}

class MirrorNumbering {
 public:
  MirrorNumbering(const MirrorShape& shape, FieldId last_id)
      : by_id_(shape.matching.by_id), last_before_(last_id), last_(last_id) {
    for_each_field(shape.schema.fields, [&](const Field& field) {
      if (field.id < kFirstUnstoredId) last_ = std::max(last_, field.id);
    });
  }

  // Renumbers one level, and returns its mapping.
  std::vector<MappedName> number(Type& type, Names stored, std::span<const Field> before,
                                 Names mapped) {
    std::vector<MappedName> mapping;
    for (size_t i = 0; i < type.children.size(); ++i) {
      Field& field = type.children[i];
      const MappedName* source = with_id(stored, field.id);
      MappedName entry{.names = source != nullptr ? source->names : std::vector{field.name}};
      const Field* old = type.id == TypeId::structure ? predecessor(field, entry, before, mapped)
                         : before.empty()             ? nullptr
                                                      : &before[i];
      if (old != nullptr && (!is_promotion(old->type, field.type) || used_.contains(old->id))) {
        old = nullptr;
      }
      entry.id = field.id = old != nullptr ? old->id : fresh_id(field.id);
      used_.insert(field.id);
      const MappedName* known = with_id(mapped, field.id);
      entry.children = number(field.type, source != nullptr ? Names(source->children) : Names(),
                              old != nullptr ? old->type.children : std::span<const Field>(),
                              known != nullptr ? Names(known->children) : Names());
      mapping.push_back(std::move(entry));
    }
    for (const MappedName& entry : mapped) {
      if (!namesake(mapping, entry) && !used_.contains(entry.id.value_or(0))) {
        mapping.push_back(entry);
      }
    }
    for (const MappedName& entry : stored) {
      if (!namesake(mapping, entry)) mapping.push_back({.id = ++last_, .names = entry.names});
    }
    return mapping;
  }

 private:
  const Field* predecessor(const Field& field, const MappedName& stored_as,
                           std::span<const Field> before, Names mapped) const {
    std::optional<FieldId> id;
    if (const MappedName* known = namesake(mapped, stored_as)) {
      id = known->id;
    } else if (by_id_) {
      id = field.id;
    }
    // A former owner has no mapping.
    return find_in(before, [&](const Field& old) {
      return id ? old.id == *id : !with_id(mapped, old.id) && old.name == stored_as.names.front();
    });
  }

  FieldId fresh_id(FieldId owners) {
    return owners > last_before_ && owners < kFirstUnstoredId ? owners : ++last_;
  }

  bool by_id_;
  FieldId last_before_;
  FieldId last_;
  std::set<FieldId> used_;
};

}  // namespace

MirrorColumns number_columns(const MirrorShape& shape, const MirrorColumns& before) {
  MirrorNumbering numbering(shape, before.last_id);
  Type root = storable_type(Type::structure(shape.schema.fields));
  MirrorColumns columns;
  columns.mapping =
      numbering.number(root, shape.matching.names, before.schema.fields, before.mapping);
  columns.schema.fields = std::move(root.children);
  columns.last_id = before.last_id;
  const std::function<void(Names)> cover = [&](Names names) {
    for (const MappedName& entry : names) {
      columns.last_id = std::max(columns.last_id, entry.id.value_or(0));
      cover(entry.children);
    }
  };
  cover(columns.mapping);
  return columns;
}

}  // namespace limno::iceberg
