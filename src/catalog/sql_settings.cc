#include "catalog/sql_settings.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error_context.h"
#include "base/text.h"
#include "catalog/catalogs.h"
#include "catalog/postgres_uri.h"
#include "catalog/sql_catalog.h"
#include "iceberg/locations.h"
#include "storage/path.h"
#include "storage/stores.h"

namespace limno {
namespace {

constexpr std::string_view kDatabaseFile = "catalog.db";

std::string user_name() {
  if (const char* name = std::getenv("USER"); name != nullptr && *name != '\0') return name;
  passwd entry{};
  passwd* found = nullptr;
  std::string buffer(4096, '\0');
  ::getpwuid_r(::geteuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(::geteuid());
}

bool strip(std::string_view& text, std::string_view prefix) {
  const bool is_there = text.starts_with(prefix);
  if (is_there) text.remove_prefix(prefix.size());
  return is_there;
}

// What follows "sqlite:". SQLAlchemy puts three slashes before the path, and JDBC none.
std::string sqlite_file(std::string_view text, bool is_jdbc) {
  text = text.substr(0, text.find('?'));
  if ((!is_jdbc && !strip(text, "///")) || text.empty() || text.ends_with(":memory:")) {
    fail(ErrorKind::invalid, "its uri must name a file, as in sqlite:////data/catalog.db");
  }
  return iceberg::real_location(text);
}

void add_pool(CatalogDatabase& database, std::string_view uri, const Properties& settings) {
  const bool is_jdbc = strip(uri, "jdbc:");
  // SQLAlchemy names a driver after a plus.
  const std::string_view system = uri.substr(0, uri.find_first_of("+:"));
  uri.remove_prefix(uri.find(':') + 1);
  if (system == "sqlite") {
    database.file = sqlite_file(uri, is_jdbc);
    database.pool = sqlite_pool(database.file);
    database.is_in_warehouse = database.file == join_path(database.warehouse, kDatabaseFile);
    return;
  }
  if ((system != "postgresql" && system != "postgres") || !strip(uri, "//")) {
    fail(ErrorKind::invalid,
         "its uri must begin with postgresql://, sqlite:///, jdbc:postgresql:// or jdbc:sqlite:");
  }
  PostgresOptions options = parse_postgres_uri(uri, is_jdbc);
  for (const std::string key : {"user", "password"}) {
    options.emplace_back(key, text_property(settings, "jdbc." + key, ""));
  }
  database.pool = postgres_pool("the database of the catalog " + database.name, options);
}

}  // namespace

CatalogDatabase database_of(const CatalogSettings& settings) {
  const std::string uri = settings.required("uri");
  const std::string warehouse = text_property(settings.settings, "warehouse", "");
  CatalogDatabase database{
      .runtime = settings.runtime,
      .name = settings.name,
      .warehouse = warehouse.empty() ? "" : iceberg::real_location(warehouse),
      .author = user_name(),
      .stored_name = text_property(settings.settings, "catalog-name", settings.name)};
  concerning("the catalog " + settings.name, [&] { add_pool(database, uri, settings.settings); });
  return database;
}

CatalogDatabase local_database(const Runtime& runtime, const std::filesystem::path& warehouse) {
  const std::string location = iceberg::real_location(warehouse.native());
  if (!scheme_of(location).empty()) {
    fail(ErrorKind::unsupported,
         "the warehouse {} must be a local directory; a catalog of limno.toml may have one in a "
         "bucket",
         location);
  }
  const std::string file = join_path(location, kDatabaseFile);
  return {.runtime = &runtime,
          .name = std::string(kDefaultCatalog),
          .warehouse = location,
          .author = user_name(),
          .pool = sqlite_pool(file),
          .file = file,
          .stored_name = std::string(kDefaultCatalog),
          .is_in_warehouse = true};
}

std::shared_ptr<Catalog> sql_catalog(CatalogSettings settings) {
  std::shared_ptr<ObjectStore> store = make_store(*settings.runtime, settings.settings);
  return std::make_shared<SqlCatalog>(
      [settings = std::move(settings)] { return database_of(settings); }, std::move(store));
}

}  // namespace limno
