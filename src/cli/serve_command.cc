#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "catalog/catalogs.h"
#include "cli/access_command.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/signals.h"
#include "server/server.h"

namespace limno::cli {
namespace {

constexpr const char* kServeExamples = R"(Examples:
  limno serve
  limno serve --catalog lake --listen 0.0.0.0:443 --tls-cert cert.pem --tls-key key.pem

The first principal is LIMNO_ROOT_CREDENTIAL=ID:SECRET, or else is made and printed once.
`limno access` adds others.)";

constexpr std::chrono::milliseconds kStopCheck{100};
constexpr int64_t kLongestTokenLifetime = 365 * 24 * 3600;

struct ServeArguments {
  std::string catalog{kDefaultCatalog};
  std::string address = "127.0.0.1:8181";
  std::string audit_log;
  int64_t token_seconds = 3600;
  server::ServerSettings settings;
};

void read_address(const std::string& address, server::Listen& listen) {
  const size_t colon = address.rfind(':');
  const int64_t port = parse_integer(address.substr(colon + 1)).value_or(-1);
  if (colon == std::string::npos || colon == 0 || port < 0 || port > UINT16_MAX) {
    throw CLI::ValidationError("--listen", formatted("\"{}\" is not HOST:PORT", address));
  }
  const bool is_bracketed = address.starts_with('[') && address[colon - 1] == ']';
  listen.host = is_bracketed ? address.substr(1, colon - 2) : address.substr(0, colon);
  listen.port = static_cast<int>(port);
}

// The file is opened for each line, so that it can be rotated without telling the server.
bool append_to(const std::string& path, std::string_view text) {
  const int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return false;
  const bool is_whole = write(file, text.data(), text.size()) == std::ssize(text);
  return close(file) == 0 && is_whole;
}

std::function<void(std::string_view)> audit_writer(const std::string& path) {
  if (path.empty()) return write_stderr;
  if (!append_to(path, ""))
    fail(ErrorKind::io, "cannot write to {}: {}", path, std::strerror(errno));
  return [path](std::string_view line) {
    if (!append_to(path, line)) write_stderr(line);
  };
}

void announce(const server::Server& running, const ServeArguments& arguments) {
  const server::FirstStart& start = running.first_start();
  if (!start.generated_credential.empty()) {
    write_stderr("limno: the first principal's credential follows; it is not shown again\n");
    write_stdout(start.generated_credential + "\n");
  }
  if (start.ignored_credential) {
    write_stderr("limno: LIMNO_ROOT_CREDENTIAL is ignored: the catalog has principals already\n");
  }
  if (!arguments.settings.authenticates) {
    write_stderr("limno: authentication is off: whoever can connect may do anything\n");
  }
  write_stderr(
      formatted("limno: serving the catalog {} at {}\n", arguments.catalog, running.url()));
}

void serve(const Options& options, ServeArguments& arguments) {
  server::ServerSettings& settings = arguments.settings;
  read_address(arguments.address, settings.listen);
  settings.token_lifetime = std::chrono::seconds(arguments.token_seconds);
  settings.audit = audit_writer(arguments.audit_log);
  if (const char* credential = std::getenv("LIMNO_ROOT_CREDENTIAL"))
    settings.root_credential = credential;

  server::ServedCatalog catalog(options, arguments.catalog);
  const server::Server running(catalog, settings);
  announce(running, arguments);
  while (stop_signal() == 0) {
    if (!running.is_running())
      fail(ErrorKind::io, "cannot accept connections at {}", running.url());
    std::this_thread::sleep_for(kStopCheck);
  }
}

void add_serve_command(CLI::App& app, const Options& options) {
  const auto arguments = std::make_shared<ServeArguments>();
  server::ServerSettings& settings = arguments->settings;
  CLI::App* command =
      app.add_subcommand("serve", "Share a catalog with other engines, over Iceberg's REST API");
  command->footer(kServeExamples);
  const auto add = [&](const char* name, const char* value, auto& into, const char* description) {
    return command->add_option(name, into, description)->type_name(value)->check(not_empty());
  };
  add_catalog_flag(*command, arguments->catalog);
  add("--listen", "HOST:PORT", arguments->address, "Port 0 takes any (default: 127.0.0.1:8181)");
  CLI::Option* certificate =
      add("--tls-cert", "FILE", settings.listen.certificate, "Serve HTTPS with this PEM chain");
  add("--tls-key", "FILE", settings.listen.key, "The certificate's private key")
      ->needs(certificate);
  certificate->needs("--tls-key");
  add("--allow-location", "ROOT", settings.roots, "Also let tables lie below this path or URL")
      ->allow_extra_args(false);
  add("--vend-role", "ARN", settings.role_arn, "Vend S3 credentials by assuming this role");
  add("--token-lifetime", "SECONDS", arguments->token_seconds, "Of a token (default: 3600)")
      ->check(CLI::Range(int64_t{1}, kLongestTokenLifetime).description(""));
  add("--audit-log", "FILE", arguments->audit_log,
      "Append a line for each request (default: stderr)");
  command->add_flag_callback(
      "--no-auth", [arguments] { arguments->settings.authenticates = false; },
      "Let whoever can connect do anything");
  command->callback([arguments, &options] { serve(options, *arguments); });
}

}  // namespace

void add_serve_commands(CLI::App& app, const Options& options) {
  add_serve_command(app, options);
  add_access_command(app, options);
}

}  // namespace limno::cli
