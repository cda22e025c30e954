#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/format.h"
#include "base/ids.h"
#include "base/percent.h"
#include "base/text.h"
#include "base/time.h"
#include "storage/cloud/bucket.h"
#include "storage/cloud/google_token.h"
#include "storage/cloud/settings.h"
#include "storage/cloud/shared_http.h"

namespace limno {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kGoogle = "https://storage.googleapis.com";
constexpr int kResumeIncomplete = 308;

[[noreturn]] void fail_to_understand() {
  // The request may have taken effect.
  throw Fault(Cause::transient, "the answer is not that of Cloud Storage's JSON API");
}

template <typename Read>
auto read_json(const HttpResponse& response, const Read& read) {
  try {
    return read(Json::parse(response.body));
  } catch (const Json::exception&) {
    fail_to_understand();
  }
}

// As in 2026-01-02T03:04:05.678Z, or with an offset in place of the Z.
int64_t parse_time(const std::string& text) {
  std::istringstream in(text);
  CivilDate date;
  int hours = 0;
  int minutes = 0;
  double seconds = 0;
  char mark = 0;
  in >> date.year >> mark >> date.month >> mark >> date.day >> mark;
  in >> hours >> mark >> minutes >> mark >> seconds >> mark;
  int64_t total = (((days_from_civil(date) * 24) + hours) * 60) + minutes;
  if (const char sign = mark; sign != 'Z' && (in >> hours >> mark >> minutes)) {
    total += (sign == '-' ? 1 : -1) * ((hours * 60) + minutes);
  }
  if (!in) fail_to_understand();
  return (total * 60'000) + std::llround(seconds * 1000);
}

// 64-bit numbers come as text.
ObjectHead gcs_head(const Json& object) {
  const std::optional<int64_t> size = parse_integer(object.value("size", "0"));
  if (!size) fail_to_understand();
  return {.size = *size,
          .modified_millis = parse_time(object.at("updated")),
          .version = object.value("generation", ""),
          .token = object.value("metadata", Json::object()).value(kWriteTokenName, "")};
}

std::string description_of(const std::string& key, const std::string& token) {
  if (!is_valid_utf8(key)) fail(ErrorKind::invalid, "the name is not UTF-8");
  Json object{{"name", key}};
  if (!token.empty()) object["metadata"][kWriteTokenName] = token;
  return object.dump();
}

std::string message_of(const HttpResponse& response) {
  const Json answer = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  const Json::json_pointer message("/error/message");
  // A download's errors are plain text.
  if (!answer.contains(message) || !answer[message].is_string()) return response.body;
  return answer[message];
}

size_t count_of(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; ++at) ++count;
  return count;
}

class GcsBucket final : public Bucket {
 public:
  GcsBucket(const StoreSettings& settings, std::string name)
      : name_(std::move(name)),
        endpoint_(as_endpoint(first_setting(settings, {"gcs.service.host"}))),
        token_(first_setting(settings, {"gcs.oauth2.token"})),
        token_expires_millis_(
            parse_integer(first_setting(settings, {"gcs.oauth2.token-expires-at"}))),
        key_file_(first_setting(settings, {"gcs.json-key-file-path"})),
        certificates_(certificates_of(settings)) {
    const std::string emulator = as_endpoint(first_variable({"STORAGE_EMULATOR_HOST"}), "http");
    const bool is_emulated = endpoint_.empty() && !emulator.empty();
    is_anonymous_ = flag_setting(settings, "gcs.no-auth").value_or(is_emulated);
    if (endpoint_.empty()) endpoint_ = is_emulated ? emulator : kGoogle;
  }

  // The parts of a resumable upload go in order.
  BucketLimits limits() const override {
    return {.removals_per_request = 100, .parallel_parts = 1};
  }
  std::string custom_endpoint() const override { return endpoint_ == kGoogle ? "" : endpoint_; }

  ObjectHead head(const std::string& key) override {
    return read_json(send({.url = endpoint_ + path_of(key)}), gcs_head);
  }

  Fetched get(const std::string& key, std::optional<ByteRange> range) override {
    // Or else an object that is marked as gzip would be unpacked.
    HttpRequest request{.url = formatted("{}/download{}?alt=media", endpoint_, path_of(key)),
                        .headers = {{"accept-encoding", "gzip"}}};
    if (range) request.headers["range"] = range_header(*range);
    HttpResponse response = send(std::move(request));
    Fetched fetched{.head = {.version = header_of(response, "x-goog-generation")},
                    .bytes = std::move(response.body)};
    place(fetched, header_of(response, "content-range"));
    return fetched;
  }

  std::string put(const std::string& key, std::string_view bytes,
                  const PutOptions& options) override {
    const std::string boundary = random_uuid();
    HttpRequest request{.method = "POST",
                        .url = upload_url("multipart", key),
                        .headers = {{"content-type", "multipart/related; boundary=" + boundary}}};
    if (const std::optional<std::string>& version = options.expected) {
      request.url += "&ifGenerationMatch=" + (version->empty() ? "0" : percent_encode(*version));
    }
    request.body = formatted(
        "--{0}\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n{1}\r\n"
        "--{0}\r\nContent-Type: application/octet-stream\r\n\r\n",
        boundary, description_of(key, options.token));
    request.body.append(bytes).append("\r\n--" + boundary + "--\r\n");
    return read_json(send(std::move(request)), gcs_head).version;
  }

  ListPage list(const ListQuery& query) override {
    std::string url = formatted("{}/storage/v1/b/{}/o?prefix={}&fields={}", endpoint_, name_,
                                percent_encode(query.prefix),
                                percent_encode("items(name,size,updated),prefixes,nextPageToken"));
    if (query.depth == Listing::shallow) url += "&delimiter=%2F";
    if (!query.after.empty()) url += "&startOffset=" + percent_encode(query.after);
    if (!query.page.empty()) url += "&pageToken=" + percent_encode(query.page);
    return read_json(send({.url = url}, /*is_about_bucket=*/true), [](const Json& answer) {
      ListPage page{.prefixes = answer.value("prefixes", std::vector<std::string>()),
                    .next = answer.value("nextPageToken", "")};
      for (const Json& object : answer.value("items", Json::array())) {
        const ObjectHead head = gcs_head(object);
        page.objects.push_back({object.at("name"), head.size, head.modified_millis});
      }
      return page;
    });
  }

  void remove(const std::string& key) override {
    send({.method = "DELETE", .url = endpoint_ + path_of(key)});
  }

  std::vector<std::string> remove_batch(std::span<const std::string> keys) override {
    const std::string boundary = random_uuid();
    HttpRequest request{.method = "POST",
                        .url = endpoint_ + "/batch/storage/v1",
                        .headers = {{"content-type", "multipart/mixed; boundary=" + boundary}}};
    for (size_t i = 0; i < keys.size(); ++i) {
      request.body += formatted(
          "--{}\r\nContent-Type: application/http\r\nContent-ID: <limno+{}>\r\n\r\n"
          "DELETE {} HTTP/1.1\r\n\r\n\r\n",
          boundary, i, path_of(keys[i]));
    }
    request.body += formatted("--{}--\r\n", boundary);
    if (count_of(send(std::move(request)).body, "\nHTTP/1.1 20") == keys.size()) return {};
    return {keys.begin(), keys.end()};
  }

  std::string begin_upload(const Upload& upload) override {
    const HttpRequest request{.method = "POST",
                              .url = upload_url("resumable", upload.key),
                              .headers = {{"content-type", "application/json; charset=UTF-8"}},
                              .body = description_of(upload.key, upload.token)};
    std::string session = header_of(send(request, /*is_about_bucket=*/true), "location");
    if (session.empty()) fail_to_understand();
    return session;
  }

  // The session's URL is its own credential. Bytes that it has already are ignored, so a part is
  // sent again whole.
  std::string upload_part(const Upload& upload, const UploadPart& part) override {
    const int64_t end = part.offset + std::ssize(part.bytes);
    const std::string range =
        formatted("bytes {}-{}/{}", part.offset, end - 1, part.is_last ? std::to_string(end) : "*");
    const HttpResponse response = send_shared({.method = "PUT",
                                               .url = upload.id,
                                               .headers = {{"content-range", range}},
                                               .body = part.bytes},
                                              certificates_);
    if (response.status == kResumeIncomplete) {
      if (!part.is_last && header_of(response, "range").ends_with(formatted("-{}", end - 1))) {
        return {};
      }
      throw Fault(Cause::transient, "the store did not keep all that was sent");
    }
    if (!response.ok()) throw fault_of(response, /*is_about_bucket=*/false);
    if (!part.is_last || read_json(response, gcs_head).size != end) {
      throw Fault(Cause::refused, "the store ended the upload at another size");
    }
    return {};
  }

  // The last part has done it.
  void finish_upload(const Upload& /*upload*/, std::span<const std::string> /*receipts*/) override {
  }

  void abort_upload(const Upload& upload) override {
    const HttpResponse response =
        send_shared({.method = "DELETE", .url = upload.id, .headers = {{"content-length", "0"}}},
                    certificates_);
    // Success is 499.
    if (response.is_transient()) throw fault_of(response, /*is_about_bucket=*/false);
  }

 private:
  std::string path_of(const std::string& key) const {
    return formatted("/storage/v1/b/{}/o/{}", name_, percent_encode(key));
  }

  std::string upload_url(std::string_view type, const std::string& key) const {
    return formatted("{}/upload/storage/v1/b/{}/o?uploadType={}&name={}", endpoint_, name_, type,
                     percent_encode(key));
  }

  HttpResponse send(HttpRequest request, bool is_about_bucket = false) const {
    if (!token_.empty() || !is_anonymous_) {
      request.headers["authorization"] =
          "Bearer " + (token_.empty() ? google_token(key_file_, certificates_) : token_);
    }
    HttpResponse response = send_shared(request, certificates_);
    if (!response.ok()) throw fault_of(response, is_about_bucket);
    return response;
  }

  Fault fault_of(const HttpResponse& response, bool is_about_bucket) const {
    const std::string message = message_of(response);
    if (response.status == 404 &&
        (is_about_bucket || message.find("bucket does not exist") != std::string::npos)) {
      return no_such_bucket(name_);
    }
    if (response.status == 401 && (!token_.empty() || !is_anonymous_)) {
      if (token_expires_millis_ && *token_expires_millis_ <= now_millis()) {
        return expired_credentials("HTTP 401");
      }
      return {Cause::denied, "the token is wrong, or has expired (HTTP 401)"};
    }
    return fault_of_status(response.status, "", message);
  }

  const std::string name_;
  std::string endpoint_;
  const std::string token_;
  const std::optional<int64_t> token_expires_millis_;
  const std::string key_file_;
  const std::string certificates_;
  bool is_anonymous_ = false;
};

}  // namespace

std::unique_ptr<Bucket> make_gcs_bucket(const StoreSettings& settings,
                                        const std::string& authority) {
  if (!is_bucket_name(authority)) fail(ErrorKind::invalid, "that is not the name of a bucket");
  return std::make_unique<GcsBucket>(settings, authority);
}

}  // namespace limno
