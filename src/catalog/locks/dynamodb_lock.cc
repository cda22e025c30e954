#include <algorithm>
#include <regex>
#include <utility>

#include "base/ids.h"
#include "base/text.h"
#include "catalog/aws_client.h"
#include "catalog/locks/claim.h"
#include "catalog/locks/services.h"
#include "codec/json.h"
#include "storage/cloud/settings.h"

// The lock is an item, whose holder keeps changing its version. Once another writer has seen the
// same version for the item's lease, it may take the item; so no two clocks are compared.
namespace limno::locks {
namespace {

using std::chrono::milliseconds;

constexpr AwsService kDynamoDb{"DynamoDB", "dynamodb", "DynamoDB_20120810", "1.0"};
constexpr std::string_view kRefused = "ConditionalCheckFailedException";
constexpr std::string_view kNoTable = "ResourceNotFoundException";
constexpr std::chrono::minutes kTableCreation{2};
constexpr int64_t kLongestLeaseMillis = int64_t{1} << 40;

// The region becomes part of a host's name, and an ARN would name another account's table.
void check_names(const LockTerms& terms) {
  const auto matches = [](const std::string& text, const char* pattern) {
    return text.size() <= 255 && std::regex_match(text, std::regex(pattern));
  };
  if (!matches(terms.region, "[a-z]{2,4}(-[a-z]+)+-[0-9]+")) {
    fail(ErrorKind::invalid, "hoodie.write.lock.dynamodb.region is not a region of AWS");
  }
  if (!matches(terms.container, "[-A-Za-z0-9_.]{3,}")) {
    fail(ErrorKind::invalid, "hoodie.write.lock.dynamodb.table is not the name of a table");
  }
}

// A request shows its key's id and its session token to whoever receives it.
void check_endpoint(const LockTerms& terms, const Properties& settings) {
  const std::string named = as_endpoint(terms.address);
  if (named.empty() || named == kDynamoDb.endpoint_in(terms.region) ||
      named == AwsIdentity(settings, kDynamoDb.name, kDynamoDb.name).endpoint()) {
    return;
  }
  fail(ErrorKind::denied,
       "its properties put its lock at {}, where limno sends your AWS credentials only if you say "
       "so: set dynamodb.endpoint under [storage] in limno.toml, or AWS_ENDPOINT_URL_DYNAMODB",
       printable_url(named));
}

Json text_value(const std::string& text) {
  return Json::object({{"S", text}});
}

struct LockItem {
  std::string owner;
  std::string version;
  milliseconds lease{};
  bool is_released = false;
};

// Each write holds for its own result too, so that it can be sent again after a lost reply.
class DynamoDbClaim final : public Claim {
 public:
  DynamoDbClaim(LockTerms terms, Properties settings)
      : terms_(std::move(terms)),
        owner_(formatted("{}, {}", this_writer(), random_uuid())),
        client_(never_cancelled_, kDynamoDb, "its lock", std::move(settings)) {}

  milliseconds lease() const override { return terms_.lease; }

  bool renew() override {
    return write(
        "UpdateItem",
        {{"Key", key()},
         {"UpdateExpression", "SET recordVersionNumber = :next"},
         {"ConditionExpression", "ownerName = :owner AND attribute_not_exists(isReleased)"}},
        {{":next", text_value(random_uuid())}});
  }

  void release() override {
    write("DeleteItem", {{"Key", key()}, {"ConditionExpression", "ownerName = :owner"}},
          Json::object());
  }

  // Returns a time before the write that took it. As in Java, the wait is longer by the holder's
  // lease, without which a dead holder could not be outlasted.
  Clock::time_point acquire(const Runtime& runtime) {
    Backoff backoff({.retries = INT64_MAX,
                     .max_wait = milliseconds(250),
                     .total_timeout = milliseconds::max()});
    std::string watched;
    Clock::time_point watched_since;
    Clock::time_point start;
    while (true) {
      const Clock::time_point asked = Clock::now();
      const std::optional<LockItem> found = read(runtime);
      if (found && std::exchange(watched, found->version) != found->version) {
        watched_since = Clock::now();
      }
      // The first answer may be slow to come, and no lease is watched until it has.
      if (backoff.attempts() == 1) start = Clock::now();
      const bool is_free = !found || found->is_released || found->owner == owner_ ||
                           asked - watched_since > found->lease;
      if (is_free && put_over(found ? found->version : "none")) return asked;
      if (!is_free && (!terms_.wait || asked - start > *terms_.wait + found->lease + kSlack)) {
        fail_locked(formatted("{} in the DynamoDB table {}", terms_.name, terms_.container),
                    found->owner);
      }
      runtime.check_cancelled();
      backoff.wait();
    }
  }

 private:
  static constexpr std::chrono::seconds kSlack{1};

  Json key() const { return Json::object({{"key", text_value(terms_.name)}}); }

  AwsClient::Reply call(std::string_view operation, Json request, std::string_view expected) {
    request["TableName"] = terms_.container;
    return client_.call(operation, dump_json(request), AwsClient::Repeat::freely, {expected});
  }

  // False if the condition does not hold.
  bool write(std::string_view operation, Json request, Json values) {
    values[":owner"] = text_value(owner_);
    request["ExpressionAttributeValues"] = std::move(values);
    return call(operation, std::move(request), kRefused).error.empty();
  }

  bool put_over(const std::string& version) {
    Json item = key();
    item["ownerName"] = text_value(owner_);
    item["leaseDuration"] = text_value(std::to_string(terms_.lease.count()));
    item["recordVersionNumber"] = text_value(random_uuid());
    return write(
        "PutItem",
        {{"Item", item},
         {"ConditionExpression",
          "attribute_not_exists(#key) OR recordVersionNumber = :seen OR ownerName = :owner"},
         {"ExpressionAttributeNames", Json::object({{"#key", "key"}})}},
        {{":seen", text_value(version)}});
  }

  // A table that is being created is not found either.
  std::optional<LockItem> read(const Runtime& runtime) {
    for (Backoff backoff({.retries = INT64_MAX, .total_timeout = kTableCreation});;) {
      const AwsClient::Reply reply =
          call("GetItem", {{"Key", key()}, {"ConsistentRead", true}}, kNoTable);
      if (reply.error.empty()) return parse(reply.body);
      if (backoff.attempts() == 1) create_table();
      runtime.check_cancelled();
      if (!backoff.wait()) {
        fail(ErrorKind::io, "the DynamoDB table {} has not become active", terms_.container);
      }
    }
  }

  // An item that is no lock is never written over, nor quoted.
  std::optional<LockItem> parse(const std::string& body) const {
    const Json item = JsonMembers(parse_json(body), "DynamoDB's answer").take("Item");
    if (item.is_null()) return std::nullopt;
    const auto text = [&](const char* name) {
      const bool is_text =
          item.contains(name) && item[name].contains("S") && item[name]["S"].is_string();
      return is_text ? item[name]["S"].get<std::string>() : "";
    };
    const int64_t lease = parse_integer(text("leaseDuration")).value_or(-1);
    if (lease < 0 || text("ownerName").empty() || text("recordVersionNumber").empty()) {
      fail(ErrorKind::invalid, "the item {} of the DynamoDB table {} is not a lock", terms_.name,
           terms_.container);
    }
    return LockItem{text("ownerName"), text("recordVersionNumber"),
                    milliseconds(std::min(lease, kLongestLeaseMillis)),
                    item.contains("isReleased")};
  }

  void create_table() {
    const auto about_key = [](const char* name, const char* value) {
      return Json::array({Json::object({{"AttributeName", "key"}, {name, value}})});
    };
    call("CreateTable",
         {{"KeySchema", about_key("KeyType", "HASH")},
          {"AttributeDefinitions", about_key("AttributeType", "S")},
          {"BillingMode", "PAY_PER_REQUEST"}},
         "ResourceInUseException");
  }

  LockTerms terms_;
  std::string owner_;
  // An interrupted writer still has to release its lock.
  Runtime never_cancelled_;
  AwsClient client_;
};

}  // namespace

std::unique_ptr<HeldLock> dynamodb_lock(const Runtime& runtime, const LockTerms& terms,
                                        Properties settings) {
  check_names(terms);
  settings["dynamodb.region"] = terms.region;
  check_endpoint(terms, settings);
  auto claim = std::make_unique<DynamoDbClaim>(terms, std::move(settings));
  const Clock::time_point since = claim->acquire(runtime);
  return keep(std::move(claim), since);
}

}  // namespace limno::locks
