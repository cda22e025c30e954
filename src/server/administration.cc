#include "server/administration.h"

#include <algorithm>
#include <cctype>

#include "base/format.h"
#include "base/text.h"
#include "catalog/catalog_names.h"
#include "server/secrets.h"
#include "server/server_rows.h"

namespace limno::server {
namespace {

using Access = CatalogRows::Access;

constexpr size_t kMaxPrincipalBytes = 128;
constexpr const char* kFirstPrincipal = "root";
constexpr const char* kFirstRole = "admin";

void in_transaction(ServedCatalog& catalog, const std::function<void(ServerRows&)>& work) {
  CatalogRows rows(catalog.database(), Access::write);
  ServerRows own(rows, catalog.database());
  own.create_tables();
  work(own);
  rows.commit();
}

void check_name(const std::string& name, std::string_view what) {
  if (is_principal_name(name)) return;
  fail(ErrorKind::invalid, "the name of a {} is up to {} letters, digits and _-.@", what,
       kMaxPrincipalBytes);
}

void require_principal(ServerRows& rows, const std::string& name) {
  if (!rows.principal(name)) fail(ErrorKind::not_found, "there is no principal {}", name);
}

std::string give_secret(ServerRows& rows, const std::string& name) {
  const std::string secret = new_secret();
  rows.set_secret(name, hash_secret(secret));
  return name + ":" + secret;
}

CatalogEntry table_named(ServedCatalog& catalog, const std::string& name) {
  std::vector<CatalogEntry> entries = CatalogRows(catalog.database(), Access::read).entries();
  std::erase_if(entries,
                [&](const CatalogEntry& entry) { return dotted_name(name_of(entry)) != name; });
  if (entries.empty()) fail(ErrorKind::not_found, "there is no table or view {}", name);
  if (entries.size() > 1) {
    fail(ErrorKind::invalid, "{} could be the table {} or the table {}; rename one of them", name,
         entries[0].name, entries[1].name);
  }
  return std::move(entries.front());
}

Grant grant_on(ServedCatalog& catalog, const GrantTarget& target) {
  if (target.table.empty()) {
    if (!target.space.empty()) check_namespace(split(target.space, '.'));
    return {.name = target.space};
  }
  Grant grant{.name = target.table,
              .identity = catalog.identity_of(table_named(catalog, target.table))};
  if (grant.identity.empty()) {
    fail(ErrorKind::unsupported,
         "{} has no id by which to tell it from a later table of that name; grant on its namespace",
         target.table);
  }
  return grant;
}

using TableNames = std::map<std::string, std::string>;

// By identity, the names on main of the tables that those grants are on.
TableNames granted_tables(ServedCatalog& catalog, const std::vector<Grant>& grants) {
  const Caller everyone{.grants = grants};
  TableNames names;
  const std::vector<CatalogEntry> entries = CatalogRows(catalog.database(), Access::read).entries();
  for (const CatalogEntry& entry : entries) {
    if (!everyone.has_table_grant(entry.directory)) continue;
    names.emplace(catalog.identity_of(entry), dotted_name(name_of(entry)));
  }
  return names;
}

// A table that has been dropped has only the name under which it was granted.
const std::string& table_of(const Grant& grant, const TableNames& names) {
  const auto now = names.find(grant.identity);
  return now == names.end() ? grant.name : now->second;
}

std::string describe_target(const Grant& grant, const TableNames& names) {
  if (grant.identity.empty()) return grant.name.empty() ? "the catalog" : "namespace " + grant.name;
  return "table " + table_of(grant, names) + (names.contains(grant.identity) ? "" : " (dropped)");
}

}  // namespace

bool is_principal_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxPrincipalBytes &&
         std::ranges::all_of(name, [](char c) {
           return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
                  std::string_view("_-.@").find(c) != std::string_view::npos;
         });
}

std::string add_principal(ServedCatalog& catalog, const std::string& name) {
  check_name(name, "principal");
  std::string credential;
  in_transaction(catalog, [&](ServerRows& rows) {
    if (rows.principal(name)) {
      fail(ErrorKind::already_exists, "the principal {} exists already", name);
    }
    credential = give_secret(rows, name);
  });
  return credential;
}

std::string rotate_secret(ServedCatalog& catalog, const std::string& name) {
  std::string credential;
  in_transaction(catalog, [&](ServerRows& rows) {
    require_principal(rows, name);
    credential = give_secret(rows, name);
  });
  return credential;
}

void remove_principal(ServedCatalog& catalog, const std::string& name) {
  in_transaction(catalog, [&](ServerRows& rows) {
    require_principal(rows, name);
    rows.remove_principal(name);
  });
}

void assign_role(ServedCatalog& catalog, const std::string& role, const std::string& principal) {
  check_name(role, "role");
  in_transaction(catalog, [&](ServerRows& rows) {
    require_principal(rows, principal);
    rows.add(Membership{role, principal});
  });
}

void unassign_role(ServedCatalog& catalog, const std::string& role, const std::string& principal) {
  in_transaction(catalog, [&](ServerRows& rows) {
    if (rows.remove(Membership{role, principal})) return;
    fail(ErrorKind::not_found, "{} does not have the role {}", principal, role);
  });
}

void grant(ServedCatalog& catalog, const std::string& role,
           const std::vector<Privilege>& privileges, const GrantTarget& target) {
  check_name(role, "role");
  const Grant on = grant_on(catalog, target);
  in_transaction(catalog, [&](ServerRows& rows) {
    for (const Privilege privilege : privileges)
      rows.add(Grant{role, privilege, on.name, on.identity});
  });
}

void revoke(ServedCatalog& catalog, const std::string& role,
            const std::vector<Privilege>& privileges, const GrantTarget& target) {
  std::vector<Grant> grants;
  in_transaction(catalog, [&](ServerRows& rows) { grants = rows.grants(); });
  const TableNames names = target.table.empty() ? TableNames() : granted_tables(catalog, grants);
  const auto is_meant = [&](const Grant& grant) {
    if (grant.identity.empty()) return target.table.empty() && grant.name == target.space;
    return table_of(grant, names) == target.table;
  };
  in_transaction(catalog, [&](ServerRows& rows) {
    bool removed = false;
    for (const Grant& grant : grants) {
      if (grant.role == role && std::ranges::count(privileges, grant.privilege) > 0 &&
          is_meant(grant)) {
        removed |= rows.remove(grant);
      }
    }
    if (removed) return;
    fail(ErrorKind::not_found, "the role {} has no such grant; `limno access list` shows them",
         role);
  });
}

std::string describe_access(ServedCatalog& catalog) {
  std::string text;
  std::vector<Grant> grants;
  {
    CatalogRows rows(catalog.database(), Access::read);
    ServerRows own(rows, catalog.database());
    if (!own.has_tables()) return text;
    grants = own.grants();
    std::map<std::string, std::vector<std::string>> roles;
    for (const Membership& one : own.memberships()) roles[one.principal].push_back(one.role);
    for (const std::string& name : own.principals()) {
      text += formatted("principal {}: {}\n", name,
                        roles.contains(name) ? join(roles[name], ", ") : "no role");
    }
  }
  const TableNames names = granted_tables(catalog, grants);
  for (const Grant& grant : grants) {
    text += formatted("role {}: {} on {}\n", grant.role, name_of(grant.privilege),
                      describe_target(grant, names));
  }
  return text;
}

FirstStart prepare_database(ServedCatalog& catalog, bool wants_principal,
                            const std::optional<std::string>& credential) {
  const size_t colon = credential ? credential->find(':') : 0;
  const std::string name = credential ? credential->substr(0, colon) : kFirstPrincipal;
  if (credential && (colon >= credential->size() - 1 || !is_principal_name(name))) {
    fail(ErrorKind::invalid,
         "LIMNO_ROOT_CREDENTIAL must be ID:SECRET, with an id of letters, digits and _-.@");
  }
  const std::string secret = credential ? credential->substr(colon + 1) : new_secret();

  FirstStart start;
  in_transaction(catalog, [&](ServerRows& rows) {
    start.signing_key = rows.signing_key();
    if (!wants_principal) return;
    if (!rows.principals().empty()) {
      start.ignored_credential =
          credential &&
          !matches_hash(secret, rows.principal(name).value_or(Principal()).secret_hash);
      return;
    }
    rows.set_secret(name, hash_secret(secret));
    rows.add(Membership{kFirstRole, name});
    for (const Privilege privilege : grantable_privileges()) rows.add(Grant{kFirstRole, privilege});
    if (!credential) start.generated_credential = name + ":" + secret;
  });
  return start;
}

}  // namespace limno::server
