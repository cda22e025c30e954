#include "catalog/locks/zookeeper_session.h"

#include <poll.h>
#include <thrift/transport/TSocket.h>

#include <algorithm>

#include "base/ids.h"
#include "base/retry.h"
#include "base/text.h"
#include "codec/byte_order.h"

namespace limno::locks {
namespace {

namespace wire = apache::thrift;
using std::chrono::milliseconds;
using Status = ZooKeeperSession::Status;

enum Opcode : int32_t { kCreate = 1, kGetData = 4, kSetData = 5, kGetChildren = 8, kClose = -11 };

constexpr int kZooKeeperPort = 2181;
constexpr int32_t kNotification = -1;
constexpr int32_t kConnectionLoss = -4;
constexpr int32_t kBadArguments = -8;
constexpr int32_t kSessionMoved = -118;
constexpr int32_t kAllPermissions = 31;
constexpr int32_t kAnyVersion = -1;
constexpr uint32_t kLongestFrame = 4 << 20;
constexpr int kMostSendings = 5;

std::string number(int32_t value) {
  std::string bytes;
  append_big_endian32(bytes, static_cast<uint32_t>(value));
  return bytes;
}

std::string sized(std::string_view bytes) {
  return number(static_cast<int32_t>(bytes.size())).append(bytes);
}

class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  int32_t number() { return static_cast<int32_t>(read_big_endian32(take(4))); }
  std::string sized() { return take(std::max(number(), 0)); }

  std::string take(size_t count) {
    if (count > rest_.size()) fail(ErrorKind::io, "ZooKeeper's answer is cut short");
    std::string bytes(rest_.substr(0, count));
    rest_.remove_prefix(count);
    return bytes;
  }

 private:
  std::string_view rest_;
};

Status status_of(int32_t code, const std::string& address) {
  for (const Status known :
       {Status::ok, Status::no_node, Status::not_allowed, Status::node_exists, Status::expired}) {
    if (code == static_cast<int32_t>(known)) return known;
  }
  if (code == kBadArguments) fail(ErrorKind::invalid, "ZooKeeper does not allow its lock's path");
  fail(ErrorKind::io, "ZooKeeper at {} answered with the error {}", address, code);
}

}  // namespace

ZooKeeperSession::ZooKeeperSession(const Runtime& runtime, const LockTerms& terms)
    : runtime_(runtime),
      address_(terms.address),
      connect_timeout_(terms.connect_timeout),
      timeout_(terms.lease),
      next_server_(random_id()) {
  // libthrift, whose socket this uses, would print each failure as well as throw it.
  [[maybe_unused]] static const bool is_quiet =
      (wire::GlobalOutput.setOutputFunction([](const char*) {}), true);
  for (const std::string& text : split(address_, ',')) servers_.push_back(parse_server(trim(text)));
  if (servers_.empty()) parse_server("");
  connect();
}

ZooKeeperSession::~ZooKeeperSession() = default;

ZooKeeperSession::Server ZooKeeperSession::parse_server(std::string_view text) {
  int64_t port = kZooKeeperPort;
  if (const size_t colon = text.rfind(':');
      colon != std::string_view::npos && !text.ends_with(']')) {
    port = parse_integer(text.substr(colon + 1)).value_or(0);
    text = text.substr(0, colon);
  }
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  if (text.empty() || port < 1 || port > UINT16_MAX) {
    fail(ErrorKind::invalid,
         "hoodie.write.lock.zookeeper.url must be HOST:PORT, or several with commas between");
  }
  return {std::string(text), static_cast<int>(port)};
}

Status ZooKeeperSession::create(const std::string& path, std::string_view data, Mode mode) {
  const std::string open_to_all =
      number(1) + number(kAllPermissions) + sized("world") + sized("anyone");
  std::string reply;
  return call(kCreate, sized(path) + sized(data) + open_to_all + number(static_cast<int32_t>(mode)),
              reply);
}

Status ZooKeeperSession::children(const std::string& path, std::vector<std::string>& names) {
  std::string reply;
  const Status status = call(kGetChildren, sized(path) + '\0', reply);
  names.clear();
  if (status != Status::ok) return status;
  Fields fields(reply);
  for (int32_t left = fields.number(); left > 0; --left) names.push_back(fields.sized());
  return status;
}

Status ZooKeeperSession::read(const std::string& path, std::string& data) {
  std::string reply;
  const Status status = call(kGetData, sized(path) + '\1', reply);
  data = status == Status::ok ? Fields(reply).sized() : "";
  return status;
}

Status ZooKeeperSession::write(const std::string& path, std::string_view data) {
  std::string reply;
  return call(kSetData, sized(path) + sized(data) + number(kAnyVersion), reply);
}

void ZooKeeperSession::wait(milliseconds longest) const {
  if (!socket_) return;
  pollfd arrival{.fd = socket_->getSocketFD(), .events = POLLIN};
  ::poll(&arrival, 1, static_cast<int>(longest.count()));
}

void ZooKeeperSession::close() {
  std::string reply;
  call(kClose, "", reply);
  has_ended_ = true;
}

// It goes round the servers for a while, since they turn clients away during an election.
void ZooKeeperSession::connect() {
  Backoff backoff(
      {.retries = INT64_MAX, .max_wait = milliseconds(500), .total_timeout = connect_timeout_});
  while (true) {
    std::string failure;
    for (size_t i = 0; i < servers_.size(); ++i) {
      try {
        return greet(servers_[next_server_++ % servers_.size()]);
      } catch (const wire::TException& error) {
        failure = error.what();
      } catch (const Error& error) {
        failure = error.what();
      }
      socket_.reset();
      runtime_.check_cancelled();
    }
    if (backoff.wait()) continue;
    fail(ErrorKind::io, "cannot reach ZooKeeper at {}, which keeps its lock ({})", address_,
         failure);
  }
}

void ZooKeeperSession::greet(const Server& server) {
  const auto set_patience = [&](milliseconds patience) {
    const int millis = static_cast<int>(std::max<int64_t>(patience.count(), 1));
    socket_->setConnTimeout(millis);
    socket_->setSendTimeout(millis);
    socket_->setRecvTimeout(millis);
  };
  socket_ = std::make_unique<wire::transport::TSocket>(server.host, server.port);
  set_patience(connect_timeout_ / std::ssize(servers_));
  socket_->open();
  // The protocol's version comes first, and last that a read-only server will not do.
  send(number(0) + last_seen_ + number(static_cast<int32_t>(timeout_.count())) + id_ +
       sized(password_) + '\0');
  const std::string answer = receive();
  Fields fields(answer);
  fields.number();
  const milliseconds granted(fields.number());
  has_ended_ = granted.count() <= 0;
  if (has_ended_) return;
  timeout_ = granted;
  id_ = fields.take(8);
  password_ = fields.sized();
  // That leaves time to move to another server.
  set_patience(timeout_ / 2);
}

Status ZooKeeperSession::call(int32_t operation, const std::string& request, std::string& reply) {
  for (int sending = 1; sending <= kMostSendings; ++sending) {
    if (!socket_ && !has_ended_) connect();
    if (has_ended_) return Status::expired;
    try {
      send(number(++calls_) + number(operation) + request);
      std::string frame = receive();
      while (Fields(frame).number() == kNotification) frame = receive();
      Fields fields(frame);
      if (fields.number() != calls_) throw wire::TException("it answered another call");
      last_seen_ = std::max(last_seen_, fields.take(8));
      const int32_t code = fields.number();
      reply = fields.rest();
      if (code != kConnectionLoss && code != kSessionMoved) return status_of(code, address_);
    } catch (const wire::TException&) {
      // The session may well outlive its connection.
    }
    socket_.reset();
  }
  fail(ErrorKind::io,
       "ZooKeeper at {} keeps dropping the connection; it may need SASL, which limno lacks",
       address_);
}

void ZooKeeperSession::send(const std::string& frame) {
  const std::string bytes = sized(frame);
  socket_->write(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

std::string ZooKeeperSession::receive() {
  const auto read_all = [&](uint32_t size) {
    std::string bytes(size, '\0');
    wire::transport::readAll(*socket_, reinterpret_cast<uint8_t*>(bytes.data()), size);
    return bytes;
  };
  const uint32_t size = read_big_endian32(read_all(4));
  if (size > kLongestFrame) throw wire::TException("it is no ZooKeeper, or needs TLS");
  return read_all(size);
}

}  // namespace limno::locks
