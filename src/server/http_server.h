#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "server/connection.h"
#include "server/listener.h"

namespace ebbcache::server {

struct HttpOptions {
  std::size_t threads = 1;
  Limits limits{};
  std::shared_ptr<Clock> clock;
  std::function<std::unique_ptr<Service>()> make_service;  // Called once for each thread.
  TlsContext* tls = nullptr;  // These two are optional, and must outlive the server.
  AccessLog* access_log = nullptr;
};

struct HttpStats {
  std::uint64_t connections = 0;
  std::uint64_t requests = 0;
  std::uint64_t client_errors = 0;
  std::uint64_t server_errors = 0;
  std::uint64_t cut_replies = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t refused = 0;
};

// An event loop for each thread, with the connections spread evenly among them. Thread-safe.
class HttpServer {
 public:
  static Result<std::unique_ptr<HttpServer>> Start(Listener listener, HttpOptions options);
  // Cuts the connections that are left.
  ~HttpServer();

  const Address& address() const { return listener_.address; }
  HttpStats Stats() const;

  // Stops accepting, and lets the requests under way finish. Blocks for at most `patience` of real
  // time, and returns how many connections are still open.
  std::size_t Drain(Duration patience);

 private:
  class Worker;
  HttpServer(Listener listener, HttpOptions options);

  const Listener listener_;
  const HttpOptions options_;
  Quota admitted_;
  Quota turned_away_;  // Connections beyond the limit, which stay only to be told so.
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace ebbcache::server
