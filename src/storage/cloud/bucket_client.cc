#include "storage/cloud/bucket_client.h"

#include "base/format.h"
#include "base/text.h"

namespace limno {
namespace {

// A host that is down should be reported quickly.
constexpr int kBucketConnectAttempts = 2;

RetryPolicy retries_of(const StoreSettings& settings, MakeBucket make) {
  RetryPolicy policy{.retries = 9,
                     .min_wait = std::chrono::milliseconds(25),
                     .max_wait = std::chrono::seconds(10),
                     .total_timeout = std::chrono::seconds(120)};
  const std::string given = first_setting(settings, {"s3.retry.num-retries"});
  if (make == make_s3_bucket && !given.empty()) {
    policy.retries = parse_integer(given).value_or(-1);
    if (policy.retries < 0) fail(ErrorKind::invalid, "s3.retry.num-retries must be 0 or more");
  }
  return policy;
}

}  // namespace

BucketClient::BucketClient(const Runtime& runtime, std::shared_ptr<RenewedSettings> settings,
                           MakeBucket make, std::string scheme, std::string authority)
    : runtime_(runtime),
      settings_(std::move(settings)),
      make_(make),
      scheme_(std::move(scheme)),
      authority_(std::move(authority)) {}

std::string BucketClient::path_of(std::string_view key) const {
  return formatted("{}://{}/{}", scheme_, authority_, key);
}

void BucketClient::run(std::string_view verb, std::string_view key, Patience patience,
                       const std::function<void(Bucket&)>& request) {
  const auto describe = [&](const Error& error) {
    return formatted("cannot {} {}: {}", verb, path_of(key), error.what());
  };
  try {
    repeat(patience, request);
  } catch (const Fault& fault) {
    throw Fault(fault.cause(), describe(fault));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::cancelled) throw;
    // A catalog that renews credentials may miss its table, which is not a missing object.
    throw Error(error.kind() == ErrorKind::not_found ? ErrorKind::io : error.kind(),
                describe(error));
  }
}

BucketClient::Connection BucketClient::connect() {
  const RenewedSettings::Snapshot settings = settings_->current();
  const std::scoped_lock lock(mutex_);
  if (connection_.settings != settings) {
    connection_ = {settings, make_(*settings, authority_), retries_of(*settings, make_)};
  }
  return connection_;
}

void BucketClient::repeat(Patience patience, const std::function<void(Bucket&)>& request) {
  Connection connection = connect();
  Backoff backoff(connection.retries);
  bool has_renewed = false;
  for (int failed_connects = 0;; connection = connect()) {
    try {
      request(*connection.bucket);
      return;
    } catch (const Fault& fault) {
      if (patience == Patience::none) throw;
      // Not every store says of expired credentials that they have expired.
      if (fault.cause() == Cause::denied && !std::exchange(has_renewed, true) &&
          settings_->renew_after_refusal(connection.settings)) {
        continue;
      }
      const bool may_pass = fault.may_pass() || (fault.cause() == Cause::unreachable &&
                                                 ++failed_connects < kBucketConnectAttempts);
      if (!may_pass) throw;
      if (patience == Patience::until_cancelled) runtime_.check_cancelled();
      if (!backoff.wait()) throw;
    }
  }
}

}  // namespace limno
