#include "server/privileges.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace limno::server {
namespace {

// As they are stored, in the order of the enumeration.
constexpr std::array<std::string_view, 6> kNames = {"read", "write",    "create",
                                                    "drop", "register", "any"};

bool is_in_scope(const Namespace& inner, const Namespace& outer) {
  return inner.size() >= outer.size() && std::equal(outer.begin(), outer.end(), inner.begin());
}

Namespace namespace_of(const Grant& grant) {
  return grant.name.empty() ? Namespace() : split(grant.name, '.');
}

}  // namespace

std::string_view name_of(Privilege privilege) {
  return kNames.at(static_cast<size_t>(privilege));
}

std::vector<Privilege> grantable_privileges() {
  return {Privilege::read, Privilege::write, Privilege::create, Privilege::drop,
          Privilege::register_files};
}

std::optional<Privilege> privilege_named(std::string_view name) {
  for (const Privilege privilege : grantable_privileges()) {
    if (name == name_of(privilege)) return privilege;
  }
  return std::nullopt;
}

bool Grant::gives(Privilege wanted) const {
  return wanted == privilege || wanted == Privilege::any ||
         (wanted == Privilege::read && privilege == Privilege::write);
}

Caller Caller::with_every_privilege(std::string name) {
  Caller caller{.name = std::move(name)};
  for (const Privilege privilege : grantable_privileges()) {
    caller.grants.push_back({.privilege = privilege});
  }
  return caller;
}

bool Caller::may(Privilege wanted, const Namespace& space) const {
  return std::ranges::any_of(grants, [&](const Grant& grant) {
    return grant.identity.empty() && grant.gives(wanted) && is_in_scope(space, namespace_of(grant));
  });
}

bool Caller::may_on_table(Privilege wanted, const std::string& identity) const {
  return !identity.empty() && std::ranges::any_of(grants, [&](const Grant& grant) {
    return grant.identity == identity && grant.gives(wanted);
  });
}

bool Caller::has_grant_below(const Namespace& space) const {
  return std::ranges::any_of(grants, [&](const Grant& grant) {
    return grant.identity.empty() && is_in_scope(namespace_of(grant), space);
  });
}

bool Caller::has_table_grant(std::string_view identity_prefix) const {
  return std::ranges::any_of(grants, [&](const Grant& grant) {
    return !grant.identity.empty() && grant.identity.starts_with(identity_prefix);
  });
}

}  // namespace limno::server
