#pragma once

#include <initializer_list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "model/properties.h"
#include "storage/aws_identity.h"

namespace limno {

struct AwsService {
  std::string_view title;   // for messages
  std::string_view name;    // in hosts, signatures and settings
  std::string_view target;  // before each operation's name
  std::string_view json_version;

  std::string endpoint_in(std::string_view region) const;
};

// AWS's JSON protocol, signed. Nothing is looked up before the first call. Thread-safe.
class AwsClient {
 public:
  enum class Repeat : uint8_t {
    freely,
    // Only after an answer that says that it was not carried out. Where it may have been, the error
    // is `unknown_outcome`.
    if_refused,
  };

  struct Reply {
    std::string error;  // one of those expected, or empty
    std::string body;
  };

  // Errors begin with `subject`. The runtime must outlive this.
  AwsClient(const Runtime& runtime, AwsService service, std::string subject, Properties settings);

  // Waits out throttling. An error that is not `expected` is thrown.
  Reply call(std::string_view operation, const std::string& body, Repeat repeat,
             std::initializer_list<std::string_view> expected);

 private:
  HttpRequest request(std::string_view operation, const std::string& body);

  const Runtime& runtime_;
  AwsService service_;
  std::string subject_;
  Properties settings_;
  HttpClient http_;
  std::mutex mutex_;
  std::unique_ptr<AwsIdentity> identity_;
};

}  // namespace limno
