#include "storage/cloud/google_token.h"

#include <jwt-cpp/traits/nlohmann-json/defaults.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "base/format.h"
#include "base/percent.h"
#include "base/text.h"
#include "base/time.h"
#include "storage/cloud/fault.h"
#include "storage/cloud/settings.h"
#include "storage/cloud/shared_http.h"

namespace limno {
namespace {

using Json = nlohmann::json;

constexpr int64_t kTokenRenewAheadMillis = 225'000;
constexpr std::string_view kNoCredentials =
    "no Google credentials were found: set GOOGLE_APPLICATION_CREDENTIALS, or run "
    "`gcloud auth application-default login`";

struct Token {
  std::string text;
  int64_t renew_millis = 0;
};

std::string text_at(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

Json parse_quietly(const std::string& text) {
  return Json::parse(text, nullptr, /*allow_exceptions=*/false);
}

std::string default_key_file() {
  if (auto named = first_variable({"GOOGLE_APPLICATION_CREDENTIALS"}); !named.empty()) return named;
  std::filesystem::path file = first_variable({"CLOUDSDK_CONFIG"});
  if (file.empty()) file = first_variable({"HOME"}) + "/.config/gcloud";
  file /= "application_default_credentials.json";
  std::error_code unreadable;
  return std::filesystem::exists(file, unreadable) ? file.native() : "";
}

Token token_in(const HttpResponse& response) {
  if (response.is_transient()) throw fault_of_status(response.status, "", "it gave no token");
  const Json answer = parse_quietly(response.body);
  const std::string text = text_at(answer, "access_token");
  if (!response.ok() || text.empty()) {
    throw Fault(Cause::denied, formatted("the Google key is wrong, revoked or expired (HTTP {} {})",
                                         response.status, text_at(answer, "error").substr(0, 40)));
  }
  const auto life = answer.find("expires_in");
  const int64_t millis = 1000 * (life != answer.end() && life->is_number() ? life->get<int>() : 0L);
  return {text, now_millis() + millis - std::min(millis / 2, kTokenRenewAheadMillis)};
}

std::string signed_assertion(const Json& key, const std::string& audience,
                             const std::string& file) {
  const auto now = std::chrono::system_clock::now();
  try {
    return jwt::create()
        .set_type("JWT")
        .set_key_id(text_at(key, "private_key_id"))
        .set_issuer(text_at(key, "client_email"))
        .set_audience(audience)
        .set_issued_at(now)
        .set_expires_at(now + std::chrono::hours(1))
        .set_payload_claim("scope", "https://www.googleapis.com/auth/devstorage.read_write")
        .sign(jwt::algorithm::rs256("", text_at(key, "private_key")));
  } catch (const std::system_error&) {
    fail(ErrorKind::invalid, "the private key in {} is damaged", file);
  }
}

Token token_for_key(const std::string& file, const std::string& certificates) {
  const Json key = parse_quietly(local_store()->read(std::filesystem::absolute(file)));
  HttpRequest request{.method = "POST",
                      .url = text_at(key, "token_uri"),
                      .headers = {{"content-type", "application/x-www-form-urlencoded"}}};
  if (request.url.empty()) request.url = "https://oauth2.googleapis.com/token";
  const std::string type = text_at(key, "type");
  if (type == "service_account") {
    request.body = formatted("grant_type={}&assertion={}",
                             percent_encode("urn:ietf:params:oauth:grant-type:jwt-bearer"),
                             signed_assertion(key, request.url, file));
  } else if (type == "authorized_user") {
    request.body = "grant_type=refresh_token";
    for (const char* name : {"client_id", "client_secret", "refresh_token"}) {
      request.body += formatted("&{}={}", name, percent_encode(text_at(key, name)));
    }
  } else if (type.empty()) {
    fail(ErrorKind::invalid, "{} is not a file of Google credentials", file);
  } else {
    fail(ErrorKind::unsupported,
         "Google credentials of the type {} are not supported; set gcs.oauth2.token", type);
  }
  return token_in(send_shared(request, certificates));
}

Token token_of_this_machine() {
  if (equal_ignoring_case(first_variable({"NO_GCE_CHECK"}), "true")) {
    throw Fault(Cause::denied, std::string(kNoCredentials));
  }
  const std::string host = first_variable({"GCE_METADATA_HOST"});
  const HttpRequest request{
      .url = formatted("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                       host.empty() ? "metadata.google.internal" : host),
      .headers = {{"metadata-flavor", "Google"}}};
  try {
    const HttpResponse response = send_shared(request, "");
    if (response.ok() || response.is_transient()) return token_in(response);
  } catch (const Fault& fault) {
    if (fault.cause() != Cause::unreachable) throw;
  }
  throw Fault(Cause::denied, std::string(kNoCredentials));
}

}  // namespace

std::string google_token(const std::string& key_file, const std::string& certificates) {
  static std::mutex mutex;
  static auto* const tokens = new std::map<std::string, Token>();
  const std::string file = key_file.empty() ? default_key_file() : key_file;
  const std::scoped_lock lock(mutex);
  Token& token = (*tokens)[file];
  if (now_millis() >= token.renew_millis) {
    token = file.empty() ? token_of_this_machine() : token_for_key(file, certificates);
  }
  return token.text;
}

}  // namespace limno
