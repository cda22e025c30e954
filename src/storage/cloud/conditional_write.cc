#include "storage/cloud/conditional_write.h"

#include <map>
#include <mutex>

#include "base/format.h"
#include "storage/drafts.h"

namespace limno {
namespace {

// It lies beside the object, since credentials may reach no further.
std::string probe_beside(const std::string& key) {
  return new_probe_key(key.substr(0, key.rfind('/') + 1));
}

// Whether the store refuses to write over an object under a condition that does not hold.
bool honours_condition(BucketClient& client, const std::string& key, bool is_about_version) {
  const std::string probe = probe_beside(key);
  const PutOptions unmet{.expected = is_about_version ? "1" : ""};
  bool is_written = false;
  const auto remove_probe = [&] {
    try {
      if (!is_written) return;
      client.run("remove", probe, Patience::full, [&](Bucket& bucket) { bucket.remove(probe); });
    } catch (const Error&) {
      // A writer that may not delete can still commit.
    }
  };
  try {
    client.run("write", key, Patience::until_cancelled, [&](Bucket& bucket) {
      bucket.put(probe, "first", {});
      is_written = true;
      bucket.put(probe, "second", unmet);
    });
  } catch (const Fault& fault) {
    remove_probe();
    if (fault.cause() == Cause::condition) return true;
    if (fault.cause() == Cause::unsupported && is_written) return false;
    throw;
  } catch (...) {
    remove_probe();
    throw;
  }
  remove_probe();
  return false;
}

struct Verdict {
  std::mutex mutex;
  std::optional<bool> is_honoured;
};

Verdict& verdict_on(const std::string& subject) {
  static std::mutex mutex;
  static auto* const verdicts = new std::map<std::string, Verdict>();
  const std::scoped_lock lock(mutex);
  return (*verdicts)[subject];
}

void require_condition(BucketClient& client, const std::string& key, bool is_about_version) {
  const std::string endpoint = client.ask("write", key, Patience::none,
                                          [](Bucket& bucket) { return bucket.custom_endpoint(); });
  if (endpoint.empty()) return;
  const std::string_view condition = is_about_version ? "If-Match" : "If-None-Match";
  Verdict& verdict = verdict_on(formatted("{} {} {}", endpoint, client.authority(), condition));
  const std::scoped_lock lock(verdict.mutex);
  if (!verdict.is_honoured.has_value()) {
    verdict.is_honoured = honours_condition(client, key, is_about_version);
  }
  if (!*verdict.is_honoured) {
    fail(ErrorKind::unsupported,
         "cannot write {}: this store ignores or lacks conditional writes ({}), so one writer "
         "could undo another's commit; upgrade it, or keep the table in an Iceberg catalog",
         client.path_of(key), condition);
  }
}

class ConditionalWrite {
 public:
  ConditionalWrite(const std::string& key, std::string_view bytes, const std::string& expected,
                   Lifetime lifetime)
      : key_(key),
        bytes_(bytes),
        options_{.token = random_uuid(), .expected = expected},
        lifetime_(lifetime) {}

  bool may_have_landed() const { return is_in_doubt_ || is_refused_; }

  std::optional<std::string> attempt(Bucket& bucket) {
    if (is_in_doubt_ && !is_refused_) {
      if (const auto head = look(bucket); is_ours(head)) return head->version;
    }
    if (!is_refused_) {
      if (auto version = send(bucket)) return version;
    }
    // Also when no reply seems lost, since a proxy on the way may have sent the request twice.
    const std::optional<ObjectHead> head = look(bucket);
    if (is_ours(head)) return head->version;
    if (is_in_doubt_ && !is_surely_lost(bucket, head)) {
      throw Fault(Cause::refused, "a reply was lost, and the object does not show who wrote it");
    }
    return std::nullopt;
  }

 private:
  std::optional<std::string> send(Bucket& bucket) {
    const bool was_in_doubt = std::exchange(is_in_doubt_, true);
    try {
      return bucket.put(key_, bytes_, options_);
    } catch (const Fault& fault) {
      // The connection that could not be made may be the one for libcurl's own second try.
      if (fault.cause() == Cause::transient || fault.cause() == Cause::unreachable) throw;
      is_in_doubt_ = was_in_doubt;
      is_refused_ = fault.cause() == Cause::condition ||
                    (fault.cause() == Cause::missing && !options_.expected->empty());
      if (!is_refused_) throw;
      return std::nullopt;
    } catch (const Error&) {
      // Such as having no credentials: nothing was sent.
      is_in_doubt_ = was_in_doubt;
      throw;
    }
  }

  std::optional<ObjectHead> look(Bucket& bucket) const {
    return unless_missing([&] { return bucket.head(key_); });
  }

  bool is_ours(const std::optional<ObjectHead>& head) const {
    return head && head->token == options_.token;
  }

  // Ours may have been there before this one, or be this one in a store that keeps no metadata.
  bool is_surely_lost(Bucket& bucket, const std::optional<ObjectHead>& head) const {
    if (!head || lifetime_ == Lifetime::replaced) return false;
    return !head->token.empty() || bucket.get(key_, std::nullopt).bytes != bytes_;
  }

  const std::string& key_;
  std::string_view bytes_;
  PutOptions options_;
  Lifetime lifetime_;
  bool is_in_doubt_ = false;
  bool is_refused_ = false;
};

}  // namespace

std::optional<std::string> write_if(BucketClient& client, const std::string& key,
                                    std::string_view bytes, const std::string& expected,
                                    Lifetime lifetime) {
  require_condition(client, key, /*is_about_version=*/!expected.empty());
  ConditionalWrite write(key, bytes, expected, lifetime);
  try {
    return client.ask("write", key, Patience::full,
                      [&](Bucket& bucket) { return write.attempt(bucket); });
  } catch (const Error& error) {
    if (!write.may_have_landed()) throw;
    fail(ErrorKind::unknown_outcome, "{}; it may have been written all the same", error.what());
  }
}

}  // namespace limno
