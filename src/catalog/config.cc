#include "catalog/config.h"

#include <toml++/toml.h>
#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "catalog/rest/cloud_settings.h"
#include "storage/object_store.h"

namespace limno {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kConfigFile = "limno.toml";

std::string environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

std::optional<fs::path> default_file() {
  if (std::string named = environment("LIMNO_CONFIG"); !named.empty()) return named;
  fs::path settings = environment("XDG_CONFIG_HOME");
  if (settings.empty()) settings = fs::path(environment("HOME")) / ".config";
  for (const fs::path& file : {fs::path(kConfigFile), settings / "limno" / kConfigFile}) {
    std::error_code unreadable;
    if (fs::exists(file, unreadable)) return file;
  }
  return std::nullopt;
}

class ConfigReader {
 public:
  explicit ConfigReader(const fs::path& file) : file_(file.native()) {}

  Config read() const {
    const toml::table root = parse();
    for (const auto& [key, node] : root) {
      if (key != "storage" && key != "catalogs") {
        fail_at(node, formatted("{} is neither [storage] nor [catalogs.NAME]", key.str()));
      }
    }
    Config config;
    if (const toml::node* storage = root.get("storage")) {
      flatten(table_of(*storage, "storage"), "", config.storage);
    }
    if (const toml::node* catalogs = root.get("catalogs")) {
      for (const auto& [key, node] : table_of(*catalogs, "catalogs")) {
        add_catalog(to_lower(key.str()), node, config);
      }
    }
    return config;
  }

 private:
  toml::table parse() const {
    try {
      return toml::parse(local_store()->read(fs::absolute(file_)));
    } catch (const toml::parse_error& error) {
      // The parser's own description quotes the text, which may be a secret.
      fail(ErrorKind::invalid, "{} is not valid TOML at line {}, column {}", file_,
           error.source().begin.line, error.source().begin.column);
    }
  }

  [[noreturn]] void fail_at(const toml::node& node, const std::string& problem) const {
    fail(ErrorKind::invalid, "{} line {}: {}", file_, node.source().begin.line, problem);
  }

  const toml::table& table_of(const toml::node& node, const std::string& name) const {
    if (!node.is_table()) fail_at(node, formatted("{0} must be a section, as in [{0}]", name));
    return *node.as_table();
  }

  void add_catalog(const std::string& name, const toml::node& node, Config& config) const {
    const auto is_plain = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '-';
    };
    if (name.empty() || !std::ranges::all_of(name, is_plain)) {
      fail_at(node, "a catalog's name is made of letters, digits, _ and -");
    }
    for (const std::string_view taken :
         {"local", "iceberg", "delta", "hudi", "main", "memory", "system", "temp"}) {
      if (name == taken) fail_at(node, formatted("a catalog cannot be called {}", name));
    }
    Properties own;
    flatten(table_of(node, "catalogs." + name), "", own);
    Properties settings = config.storage;
    remote::lay_over(settings, own);
    if (!config.catalogs.emplace(name, std::move(settings)).second) {
      fail_at(node, formatted("there are two catalogs called {}", name));
    }
  }

  void flatten(const toml::table& table, const std::string& prefix, Properties& into) const {
    for (const auto& [name, node] : table) {
      const std::string key = prefix + std::string(name.str());
      // "s3.region" and s3.region are two keys to TOML.
      if (!node.is_table() && into.contains(key)) fail_at(node, key + " is set twice");
      if (const toml::table* inner = node.as_table()) {
        flatten(*inner, key + ".", into);
      } else if (const auto* text = node.as_string()) {
        into[key] = expand(text->get(), node);
      } else if (const auto* number = node.as_integer()) {
        into[key] = std::to_string(number->get());
      } else if (const auto* flag = node.as_boolean()) {
        into[key] = flag->get() ? "true" : "false";
      } else {
        fail_at(node, formatted("{} must be text, a whole number, true or false", key));
      }
    }
  }

  // A variable that is not set is empty, so that it stops only the catalog that needs it.
  std::string expand(std::string_view text, const toml::node& node) const {
    std::string expanded;
    for (size_t start = 0; (start = text.find("${")) != std::string_view::npos;) {
      const size_t end = text.find('}', start);
      if (end == std::string_view::npos) fail_at(node, "a ${ has no closing brace");
      expanded.append(text.substr(0, start));
      expanded += environment(std::string(text.substr(start + 2, end - start - 2)));
      text.remove_prefix(end + 1);
    }
    return expanded.append(text);
  }

  std::string file_;
};

}  // namespace

Config load_config(const std::optional<fs::path>& file) {
  const std::optional<fs::path> chosen = file ? file : default_file();
  return chosen ? ConfigReader(*chosen).read() : Config();
}

}  // namespace limno
