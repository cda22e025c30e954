#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/locks.h"

namespace apache::thrift::transport {
class TSocket;
}

namespace limno::locks {

// The few calls of ZooKeeper's protocol that a mutex needs. When a connection breaks, the session
// moves to another server and the call is sent again. It lasts for as long as calls keep coming.
// Not thread-safe.
class ZooKeeperSession {
 public:
  // ZooKeeper's own numbers. Any other is an error.
  enum class Status : int32_t {
    ok = 0,
    no_node = -101,
    not_allowed = -102,
    node_exists = -110,
    expired = -112,
  };
  enum class Mode : int32_t { persistent = 0, ephemeral_sequential = 3 };

  // Connects to one of the terms' servers. The runtime must outlive this.
  ZooKeeperSession(const Runtime& runtime, const LockTerms& terms);
  // Leaves the session to expire, unless it was closed.
  ~ZooKeeperSession();
  ZooKeeperSession(const ZooKeeperSession&) = delete;
  ZooKeeperSession& operator=(const ZooKeeperSession&) = delete;

  // As the server has set it.
  std::chrono::milliseconds timeout() const { return timeout_; }

  // A sequential node may be made more than once.
  Status create(const std::string& path, std::string_view data, Mode mode);
  Status children(const std::string& path, std::vector<std::string>& names);
  // Also watches the node.
  Status read(const std::string& path, std::string& data);
  Status write(const std::string& path, std::string_view data);
  // Returns early if a watched node may have changed.
  void wait(std::chrono::milliseconds longest) const;
  // Removes its ephemeral nodes.
  void close();

 private:
  struct Server {
    std::string host;
    int port = 0;
  };

  static Server parse_server(std::string_view text);
  void connect();
  void greet(const Server& server);
  Status call(int32_t operation, const std::string& request, std::string& reply);
  void send(const std::string& frame);
  std::string receive();

  const Runtime& runtime_;
  std::string address_;
  std::vector<Server> servers_;
  std::chrono::milliseconds connect_timeout_;
  std::chrono::milliseconds timeout_;
  size_t next_server_;
  std::unique_ptr<apache::thrift::transport::TSocket> socket_;
  // Numbers of eight bytes, which are only ever sent back.
  std::string id_ = std::string(8, '\0');
  std::string last_seen_ = std::string(8, '\0');
  std::string password_ = std::string(16, '\0');
  int32_t calls_ = 0;
  bool has_ended_ = false;
};

}  // namespace limno::locks
