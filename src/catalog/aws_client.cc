#include "catalog/aws_client.h"

#include <algorithm>
#include <utility>

#include "base/error_context.h"
#include "base/format.h"
#include "codec/json.h"

namespace limno {
namespace {

constexpr RetryPolicy kAwsRetries{.retries = 10,
                                  .min_wait = std::chrono::milliseconds(50),
                                  .max_wait = std::chrono::seconds(10),
                                  .total_timeout = std::chrono::seconds(120)};

struct Failure {
  int status = 0;
  std::string name;
  std::string message;

  bool is(std::initializer_list<std::string_view> names) const {
    return std::ranges::count(names, name) > 0;
  }
  // Most of these come with the status 400.
  bool was_put_off() const {
    return status == 429 || is({"ThrottlingException", "TooManyRequestsException",
                                "RequestLimitExceeded", "ProvisionedThroughputExceededException",
                                "ResourceNotReadyException", "ConcurrentModificationException"});
  }
  bool was_cut_short() const {
    return status == 408 || status >= 500 ||
           is({"InternalServiceException", "OperationTimeoutException",
               "FederationSourceRetryableException"});
  }
};

Failure failure_of(const HttpResponse& response) {
  const Json body = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  const auto text = [&](const char* key) {
    return body.contains(key) && body[key].is_string() ? body[key].get<std::string>() : "";
  };
  // It may be spelled NAMESPACE#NAME:DETAIL.
  std::string name = text_property(response.headers, "x-amzn-errortype", text("__type"));
  name = name.substr(0, name.find(':'));
  return {.status = response.status,
          .name = name.substr(name.find('#') + 1),
          .message = text("Message") + text("message")};
}

// AWS's own words about a signature quote the request, with its session token.
std::string_view credentials_problem(const Failure& failure) {
  if (failure.is({"UnrecognizedClientException", "InvalidClientTokenId"})) {
    return "does not know the access key or the session token";
  }
  if (failure.is({"ExpiredTokenException", "ExpiredToken"})) {
    return "says that the credentials have expired";
  }
  if (failure.name.find("Signature") != std::string::npos) {
    return "refused the signature: the secret key, the region or this machine's clock is wrong";
  }
  return {};
}

[[noreturn]] void fail_with(const Failure& failure, std::string_view service,
                            std::string_view operation, bool may_have_happened) {
  if (const std::string_view problem = credentials_problem(failure); !problem.empty()) {
    fail(ErrorKind::denied, "{} {} ({})", service, problem, failure.name);
  }
  ErrorKind kind = may_have_happened ? ErrorKind::unknown_outcome : ErrorKind::io;
  if (failure.status == 401 || failure.status == 403 || failure.name.starts_with("AccessDenied")) {
    kind = ErrorKind::denied;
  } else if (failure.is({"InvalidInputException", "ValidationException"})) {
    kind = ErrorKind::invalid;
  } else if (failure.is({"EntityNotFoundException"})) {
    kind = ErrorKind::not_found;
  }
  if (failure.name.empty()) {
    fail(kind, "{} answered {} with the status {}", service, operation, failure.status);
  }
  fail(kind, "{} answered {} with {}: {}", service, operation, failure.name, failure.message);
}

}  // namespace

std::string AwsService::endpoint_in(std::string_view region) const {
  return formatted("https://{}.{}.amazonaws.com{}", name, region,
                   region.starts_with("cn-") ? ".cn" : "");
}

AwsClient::AwsClient(const Runtime& runtime, AwsService service, std::string subject,
                     Properties settings)
    : runtime_(runtime),
      service_(service),
      subject_(std::move(subject)),
      settings_(std::move(settings)),
      http_(runtime, {.ca_file = text_property(settings_, "ssl.cabundle", "")}) {}

AwsClient::Reply AwsClient::call(std::string_view operation, const std::string& body, Repeat repeat,
                                 std::initializer_list<std::string_view> expected) {
  return concerning(subject_, [&]() -> Reply {
    const bool is_free = repeat == Repeat::freely;
    for (Backoff backoff(kAwsRetries);;) {
      runtime_.check_cancelled();
      const HttpRequest sent = request(operation, body);
      HttpResponse response = is_free ? http_.send(sent) : http_.send_once(sent);
      if (response.ok()) return {.body = std::move(response.body)};
      const Failure failure = failure_of(response);
      if (failure.is(expected)) return {.error = failure.name};
      // send() has been patient with a transient status already.
      const bool retries =
          is_free ? !response.is_transient() && (failure.was_put_off() || failure.was_cut_short())
                  : failure.was_put_off();
      if (!retries || !backoff.wait()) {
        fail_with(failure, service_.title, operation,
                  !is_free && !retries && failure.was_cut_short());
      }
    }
  });
}

HttpRequest AwsClient::request(std::string_view operation, const std::string& body) {
  {
    const std::scoped_lock lock(mutex_);
    if (!identity_)
      identity_ = std::make_unique<AwsIdentity>(settings_, service_.name, service_.name);
  }
  std::string endpoint = identity_->endpoint();
  if (endpoint.empty()) endpoint = service_.endpoint_in(identity_->region());
  return {
      .method = "POST",
      .url = endpoint + "/",
      .headers = {{"content-type", formatted("application/x-amz-json-{}", service_.json_version)},
                  {"x-amz-target", formatted("{}.{}", service_.target, operation)}},
      .body = body,
      .signing = identity_->signing()};
}

}  // namespace limno
