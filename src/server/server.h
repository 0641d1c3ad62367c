// The S3 endpoint and the admin port, in front of one ObjectCache.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "server/endpoint.h"
#include "server/http_server.h"
#include "server/metrics.h"

namespace ebbcache::server {

struct ServerOptions {
  std::size_t threads = 1;
  ClientKeys keys{};
  bool allow_anonymous = false;
  std::vector<std::string> host_names{};
  Limits limits{};
  Setup setup{};
  TlsContext* tls = nullptr;  // These two are optional, and must outlive the server.
  AccessLog* access_log = nullptr;
  std::shared_ptr<Clock> clock = SystemClock();
};

// Thread-safe.
class Server {
 public:
  // `cache` and `upstream` are two faces of one origin, and must outlive the server.
  static Result<std::unique_ptr<Server>> Start(ObjectCache& cache, s3::Upstream& upstream,
                                               Listener endpoint, Listener admin,
                                               ServerOptions options);
  // Cuts the connections that are left, and waits for control requests that have begun.
  ~Server();

  const Address& address() const { return endpoint_->address(); }
  const Address& admin_address() const { return admin_->address(); }

  // Takes effect from each connection's next request.
  void SetKeys(ClientKeys keys) { site_.keys.Set(std::move(keys)); }

  // Fails the health check, and then does as HttpServer::Drain.
  std::size_t Drain(Duration patience);

 private:
  Server(ObjectCache& cache, s3::Upstream& upstream, const ServerOptions& options);

  const std::shared_ptr<Clock> clock_;
  Site site_;
  std::atomic<bool> draining_ = false;
  std::unique_ptr<HttpServer> endpoint_;
  std::unique_ptr<HttpServer> admin_;
};

}  // namespace ebbcache::server
