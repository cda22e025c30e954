#include "catalog/hive/hive_client.h"

#include <arpa/inet.h>
#include <pwd.h>
#include <thrift/TApplicationException.h>
#include <thrift/protocol/TBinaryProtocol.h>
#include <thrift/transport/TBufferTransports.h>
#include <thrift/transport/TSSLSocket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <utility>

#include "base/format.h"
#include "base/retry.h"
#include "base/text.h"
#include "storage/http.h"

namespace limno::hive {
namespace {

namespace wire = apache::thrift;
using Clock = std::chrono::steady_clock;

constexpr int kMetastorePort = 9083;
constexpr int kConnectMillis = 5'000;
constexpr int kGreetingMillis = 20'000;
constexpr int kAnswerMillis = 120'000;
// A call that is sent only once must not meet a connection that has been closed meanwhile.
constexpr std::chrono::seconds kLongestIdle{5};
constexpr RetryPolicy kMetastoreRetries{.retries = 2};

struct Address {
  std::string host;
  int port = kMetastorePort;
};

// A client that only takes locks belongs to no catalog.
std::string subject_of(const CatalogSettings& settings) {
  return settings.name.empty() ? "its lock" : "the catalog " + settings.name;
}

Address parse_uri(std::string_view uri, const std::string& subject) {
  constexpr std::string_view kScheme = "thrift://";
  if (uri.ends_with('/')) uri.remove_suffix(1);
  std::string_view host = uri.starts_with(kScheme) ? uri.substr(kScheme.size()) : "";
  int64_t port = kMetastorePort;
  if (const size_t colon = host.rfind(':');
      colon != std::string_view::npos && !host.ends_with(']')) {
    port = parse_integer(host.substr(colon + 1)).value_or(0);
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || host.find_first_of("@/") != std::string_view::npos || port < 1 ||
      port > UINT16_MAX) {
    fail(ErrorKind::invalid,
         "the uri of {} must be thrift://HOST:PORT, or several with commas between", subject);
  }
  return {std::string(host), static_cast<int>(port)};
}

// libthrift would take a certificate for whatever address a host's name has led to.
class NamesOnly final : public wire::transport::DefaultClientAccessManager {
 public:
  using DefaultClientAccessManager::verify;
  Decision verify(const sockaddr_storage&, const char*, int) noexcept override { return SKIP; }
};

bool is_numeric(const std::string& host) {
  in6_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

std::shared_ptr<wire::transport::TSSLSocketFactory> tls_factory(const std::string& host,
                                                                const Properties& settings) {
  if (!boolean_property(settings, "hive.metastore.use.SSL", false)) return nullptr;
  // Or else the last factory shuts OpenSSL down, under its other users.
  wire::transport::TSSLSocketFactory::setManualOpenSSLInitialization(true);
  auto factory = std::make_shared<wire::transport::TSSLSocketFactory>(wire::transport::SSLTLS);
  factory->authenticate(true);
  if (!is_numeric(host)) factory->access(std::make_shared<NamesOnly>());
  const std::string named = text_property(settings, "ssl.cabundle", "");
  factory->loadTrustedCertificates((named.empty() ? trusted_certificates() : named).c_str());
  return factory;
}

std::string login_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : "limno";
}

}  // namespace

// Its functions throw libthrift's exceptions.
class Client::Connection {
 public:
  Connection(const Address& address, const Properties& settings)
      : name_(formatted("{}:{}", address.host, address.port)),
        tls_(tls_factory(address.host, settings)),
        socket_(tls_ ? tls_->createSocket(address.host, address.port)
                     : std::make_shared<wire::transport::TSocket>(address.host, address.port)),
        transport_(std::make_shared<wire::transport::TBufferedTransport>(socket_)),
        protocol_(transport_) {
    socket_->setConnTimeout(kConnectMillis);
    socket_->setSendTimeout(kGreetingMillis);
    socket_->setRecvTimeout(kGreetingMillis);
    // Whatever else listens on the port is then refused at its first bytes.
    protocol_.setStrict(/*strict_read=*/true, /*strict_write=*/true);
    transport_->open();
  }

  const std::string& name() const { return name_; }
  bool is_fresh() const { return Clock::now() - last_used_ < kLongestIdle; }

  void greet(const std::string& user, const std::vector<std::string>& groups) {
    call("set_ugi", Thrift::structure({{1, Thrift::string(user)}, {2, Thrift::strings(groups)}}));
    socket_->setRecvTimeout(kAnswerMillis);
  }

  Reply call(const std::string& method, const Thrift& arguments) {
    protocol_.writeMessageBegin(method, wire::protocol::T_CALL, ++sequence_);
    arguments.write(protocol_);
    transport_->flush();

    std::string answered;
    wire::protocol::TMessageType type = wire::protocol::T_REPLY;
    int32_t sequence = 0;
    protocol_.readMessageBegin(answered, type, sequence);
    const Thrift result = Thrift::read_structure(protocol_);
    transport_->readEnd();
    if (type == wire::protocol::T_EXCEPTION) throw wire::TApplicationException(result[1].text());
    if (sequence != sequence_) throw wire::TException("it answered another call");
    last_used_ = Clock::now();
    if (result.ids().empty() || result.ids().front() == 0) return {.value = result[0]};
    return {.exception = result.ids().front(), .message = result.items().front()[1].text()};
  }

 private:
  std::string name_;
  std::shared_ptr<wire::transport::TSSLSocketFactory> tls_;
  std::shared_ptr<wire::transport::TSocket> socket_;
  std::shared_ptr<wire::transport::TBufferedTransport> transport_;
  wire::protocol::TBinaryProtocol protocol_;
  int32_t sequence_ = 0;
  Clock::time_point last_used_;
};

Client::Client(CatalogSettings settings) : settings_(std::move(settings)) {}

Client::~Client() = default;

std::string Client::user() const {
  const std::string ugi = text_property(settings_.settings, "ugi", "");
  return ugi.empty() ? login_name() : ugi.substr(0, ugi.find(':'));
}

Reply Client::call(const std::string& method, Thrift::Fields arguments) {
  for (Backoff backoff(kMetastoreRetries);;) {
    try {
      return call_once(method, arguments);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unknown_outcome) throw;
      if (!backoff.wait()) fail(ErrorKind::io, "{}", error.what());
    }
  }
}

Reply Client::call_once(const std::string& method, Thrift::Fields arguments) {
  std::unique_ptr<Connection> connection = take_connection();
  try {
    Reply reply = connection->call(method, Thrift::structure(arguments));
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(connection));
    return reply;
  } catch (const wire::TException& error) {
    const bool answered = dynamic_cast<const wire::TApplicationException*>(&error) != nullptr;
    const std::scoped_lock lock(mutex_);
    if (!answered) idle_.clear();
    fail(ErrorKind::unknown_outcome, "{}: the Hive Metastore at {} {} {}: {}",
         subject_of(settings_), connection->name(), answered ? "failed in" : "did not answer",
         method, error.what());
  }
}

void Client::fail_with(ErrorKind kind, const std::string& action, const Reply& reply) const {
  const std::string words = to_lower(reply.message);
  const bool is_denied = words.find("permission denied") != std::string::npos ||
                         words.find("accesscontrolexception") != std::string::npos;
  fail(is_denied && kind != ErrorKind::unknown_outcome ? ErrorKind::denied : kind,
       "{}: the Hive Metastore could not {}: {}", subject_of(settings_), action, reply.message);
}

std::unique_ptr<Client::Connection> Client::take_connection() {
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(idle_, [](const auto& connection) { return !connection->is_fresh(); });
    if (!idle_.empty()) {
      std::unique_ptr<Connection> connection = std::move(idle_.back());
      idle_.pop_back();
      return connection;
    }
  }
  return connect();
}

std::unique_ptr<Client::Connection> Client::connect() {
  if (boolean_property(settings_.settings, "hive.kerberos-authentication", false)) {
    fail(ErrorKind::unsupported, "{} asks for Kerberos, which limno does not support",
         subject_of(settings_));
  }
  // libthrift would print each failure as well as throw it.
  [[maybe_unused]] static const bool is_quiet =
      (wire::GlobalOutput.setOutputFunction([](const char*) {}), true);
  std::vector<Address> addresses;
  for (const std::string& uri : split(settings_.required("uri"), ',')) {
    addresses.push_back(parse_uri(trim(uri), subject_of(settings_)));
  }
  std::vector<std::string> groups = split(text_property(settings_.settings, "ugi", ""), ':');
  if (!groups.empty()) groups.erase(groups.begin());

  std::vector<std::string> failures;
  for (size_t first = preferred_uri_, i = 0; i < addresses.size(); ++i) {
    const size_t index = (first + i) % addresses.size();
    std::unique_ptr<Connection> connection;
    try {
      connection = std::make_unique<Connection>(addresses[index], settings_.settings);
      connection->greet(user(), groups);
      preferred_uri_ = index;
      return connection;
    } catch (const wire::TException& error) {
      failures.push_back(formatted(
          "{}:{} ({}{})", addresses[index].host, addresses[index].port, error.what(),
          connection ? "; it may be no metastore, or differ about TLS, or need Kerberos" : ""));
    }
  }
  fail(ErrorKind::io, "{}: cannot reach the Hive Metastore at {}", subject_of(settings_),
       join(failures, " or "));
}

}  // namespace limno::hive
