#include "catalog/unity/unity_api.h"

#include <utility>

#include "base/format.h"
#include "base/percent.h"
#include "base/text.h"
#include "catalog/rest/service_json.h"
#include "catalog/unity/unity_columns.h"
#include "iceberg/locations.h"
#include "storage/path.h"

namespace limno::remote {
namespace {

constexpr std::string_view kApiPath = "/api/2.1/unity-catalog";
// Databricks pages only when asked to, and max_results=0 leaves the size to the server.
constexpr Paging kUnityPaging{.parameter = "page_token", .next = "next_page_token"};

// Users give the server's address with the API's path or without.
CatalogSettings without_api_path(CatalogSettings settings) {
  std::string uri = settings.required("uri");
  uri.erase(std::min(uri.size(), uri.find(kApiPath)));
  settings.settings["uri"] = uri;
  return settings;
}

bool is_on_disk(const std::string& location) {
  return scheme_of(location).empty() || scheme_of(location) == "file";
}

std::string text_of(JsonMembers& object, const char* key) {
  return object.optional<std::string>(key).value_or("");
}

// Unity Catalog takes URLs, and the server's file: ones are percent-encoded.
std::string as_url(const std::string& location) {
  return scheme_of(location).empty() ? "file://" + percent_encode(location, "~/") : location;
}

std::string from_url(const std::string& url) {
  if (url.empty()) return url;
  return iceberg::real_location(scheme_of(url) == "file" ? percent_decode(url) : url);
}

// account.dfs.core.windows.net, of abfss://container@account.dfs.core.windows.net/table
std::string host_of(const std::string& location) {
  const std::string origin = origin_of(location);
  return origin.substr(origin.find_last_of("@/") + 1);
}

Properties credentials_in(JsonMembers& body, const std::string& location) {
  const Properties aws = take_properties(body, "aws_temp_credentials");
  const Properties azure = take_properties(body, "azure_user_delegation_sas");
  const Properties google = take_properties(body, "gcp_oauth_token");
  const std::optional<int64_t> expiry = body.optional<int64_t>("expiration_time");
  const std::string ends = expiry ? std::to_string(*expiry) : "";
  Properties settings;
  if (!aws.empty()) {
    settings = {{"s3.access-key-id", text_property(aws, "access_key_id", "")},
                {"s3.secret-access-key", text_property(aws, "secret_access_key", "")},
                {"s3.session-token", text_property(aws, "session_token", "")},
                {"s3.session-token-expires-at-ms", ends}};
  } else if (!azure.empty()) {
    settings = {{"adls.sas-token." + host_of(location), text_property(azure, "sas_token", "")},
                {"adls.sas-token-expires-at-ms." + host_of(location), ends}};
  } else if (!google.empty()) {
    settings = {{"gcs.oauth2.token", text_property(google, "oauth_token", "")},
                {"gcs.oauth2.token-expires-at", ends}};
  }
  std::erase_if(settings, [](const auto& entry) { return entry.second.empty(); });
  return settings;
}

// The member "comment", and the others as "properties".
void describe_entry(Json& body, Properties properties) {
  if (const auto comment = properties.extract("comment")) body["comment"] = comment.mapped();
  body["properties"] = properties;
}

}  // namespace

UnityApi::UnityApi(const CatalogSettings& settings)
    : client_(without_api_path(settings), {.path = "/oidc/v1/token", .scope = "all-apis"}),
      base_(client_.uri() + std::string(kApiPath)),
      catalog_(settings.settings.contains("warehouse") ? settings.required("warehouse")
                                                       : settings.name) {}

void UnityApi::check_name(const Namespace& space, const std::optional<std::string>& table) const {
  const auto is_plain = [](const std::string& part) {
    return !part.empty() && is_valid_utf8(part) &&
           part.find_first_of(std::string_view("./ \0", 4)) == std::string::npos;
  };
  if (space.size() != 1 || !is_plain(space.front()) || (table && !is_plain(*table))) {
    fail(ErrorKind::invalid,
         "the catalog {} cannot have that name: Unity Catalog's namespaces have one level, and "
         "its names no dot, slash or space",
         client_.settings().name);
  }
}

bool UnityApi::has_namespace(const Namespace& space) {
  const HttpResponse response = client_.ask({.url = url("schemas", space)});
  if (is_missing(response)) return false;
  client_.check(response, "look for the namespace " + full_name(client_.settings(), space));
  return true;
}

std::vector<Namespace> UnityApi::namespaces_in(const Namespace& parent) {
  if (!parent.empty()) return {};
  const std::string action = formatted("list the schemas of '{}'", catalog_);
  std::vector<Namespace> spaces;
  const auto read = [&](JsonMembers& page) {
    for (Json::object_t& schema : page.list_of<Json::object_t>("schemas")) {
      spaces.push_back({json_as<std::string>(std::move(schema["name"]), "name")});
    }
  };
  const std::string list =
      base_ + "/schemas?max_results=0&catalog_name=" + percent_encode(catalog_);
  if (const auto refusal = read_pages(client_, list, kUnityPaging, action, read)) {
    client_.check(*refusal, action);
  }
  return spaces;
}

bool UnityApi::add_namespace(const Namespace& space, const Properties& properties) {
  const std::string action = "create the namespace " + full_name(client_.settings(), space);
  Json body{{"name", space.front()}, {"catalog_name", catalog_}};
  describe_entry(body, properties);
  const auto response =
      client_.change(post(base_ + "/schemas", body), action, [&] { return has_namespace(space); });
  if (response && is_taken(*response)) return false;
  if (response) client_.check(*response, action);
  return true;
}

bool UnityApi::remove_namespace(const Namespace& space) {
  return client_.remove(url("schemas", space),
                        "drop the namespace " + full_name(client_.settings(), space),
                        [&] { return has_namespace(space); });
}

std::optional<std::vector<std::string>> UnityApi::tables_in(const Namespace& space) {
  const std::string action = "list the tables of " + full_name(client_.settings(), space);
  std::vector<std::string> names;
  const auto read = [&](JsonMembers& page) {
    for (Json::object_t& table : page.list_of<Json::object_t>("tables")) {
      if (table["data_source_format"] != "DELTA") continue;
      names.push_back(json_as<std::string>(std::move(table["name"]), "name"));
    }
  };
  const std::string list =
      formatted("{}/tables?max_results=0&catalog_name={}&schema_name={}", base_,
                percent_encode(catalog_), percent_encode(space.front()));
  if (const auto refusal = read_pages(client_, list, kUnityPaging, action, read)) {
    if (is_missing(*refusal)) return std::nullopt;
    client_.check(*refusal, action);
  }
  return names;
}

std::optional<UnityTable> UnityApi::load(const TableName& name) {
  const HttpResponse response = client_.ask({.url = url(name)});
  if (is_missing(response)) return std::nullopt;
  const std::string action = "load " + full_name(client_.settings(), name);
  return read_answer(client_, response, action, [&](JsonMembers& body) {
    return UnityTable{
        .name = {{body.required<std::string>("schema_name")}, body.required<std::string>("name")},
        .id = text_of(body, "table_id"),
        .type = text_of(body, "table_type"),
        .format = text_of(body, "data_source_format"),
        .location = from_url(text_of(body, "storage_location"))};
  });
}

void UnityApi::add(const TableName& name, const std::string& location,
                   const TableDefinition& definition) {
  const std::string table = full_name(client_.settings(), name);
  Json body{{"name", name.name},
            {"catalog_name", catalog_},
            {"schema_name", name.space.front()},
            {"table_type", "EXTERNAL"},
            {"data_source_format", "DELTA"},
            {"storage_location", as_url(location)},
            {"columns", unity_columns(definition)}};
  describe_entry(body, definition.properties);
  const auto response = client_.add(post(base_ + "/tables", body), "list " + table, [&] {
    const std::optional<UnityTable> found = load(name);
    return found && iceberg::is_same_location(found->location, location);
  });
  if (!response) return;
  if (is_taken(*response)) fail(ErrorKind::already_exists, "the table {} exists already", table);
  client_.check(*response, "list " + table);
}

bool UnityApi::drop(const TableName& name) {
  return client_.remove(url(name), "drop " + full_name(client_.settings(), name),
                        [&] { return load(name).has_value(); });
}

StorageGrant UnityApi::table_grant(const UnityTable& table) {
  const std::string name = full_name(client_.settings(), table.name);
  const auto ask = [&](const char* operation) {
    return client_.ask(post(base_ + "/temporary-table-credentials",
                            {{"table_id", table.id}, {"operation", operation}}));
  };
  if (!table.is_external()) {
    StorageGrant grant =
        is_on_disk(table.location) ? StorageGrant() : read_grant(ask("READ"), table.location);
    grant.read_only_reason = formatted(
        "{} is read-only: it is a managed table, and catalog-managed commits are not supported",
        name);
    return grant;
  }
  if (is_on_disk(table.location)) return {};
  const HttpResponse writing = ask("READ_WRITE");
  if (writing.ok() || writing.is_transient()) return read_grant(writing, table.location);
  StorageGrant grant = read_grant(ask("READ"), table.location);
  if (!grant.config.empty()) {
    grant.read_only_reason = name + " is read-only: its catalog gave credentials only for reading";
  }
  return grant;
}

StorageGrant UnityApi::new_table_grant(const std::string& location) {
  if (is_on_disk(location)) return {};
  const Json body{{"url", location}, {"operation", "PATH_CREATE_TABLE"}};
  return read_grant(client_.ask(post(base_ + "/temporary-path-credentials", body)), location);
}

std::string UnityApi::url(std::string_view kind, const Namespace& space) const {
  return formatted("{}/{}/{}", base_, kind, percent_encode(catalog_ + "." + join(space, ".")));
}

std::string UnityApi::url(const TableName& name) const {
  return url("tables", {name.space.front(), name.name});
}

// Any web server says 404, but only a catalog says what is missing.
bool UnityApi::is_missing(const HttpResponse& response) const {
  if (response.status != 404) return false;
  if (refusal_of(response).type.empty()) {
    fail(ErrorKind::invalid, "the catalog {}: there is no Unity Catalog at {}",
         client_.settings().name, printable_url(client_.uri()));
  }
  return true;
}

StorageGrant UnityApi::read_grant(const HttpResponse& response, const std::string& location) const {
  // The server has no credentials for that bucket, or vends none at all.
  if (response.status == 400 || response.status == 404 || response.status == 501) return {};
  return read_answer(client_, response, "get credentials for " + location, [&](JsonMembers& body) {
    return StorageGrant{.config = credentials_in(body, location)};
  });
}

}  // namespace limno::remote
