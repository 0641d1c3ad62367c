#include "server/server.h"

#include <utility>

#include "base/check.h"
#include "server/admin.h"

namespace ebbcache::server {

Server::Server(ObjectCache& cache, s3::Upstream& upstream, const ServerOptions& options)
    : clock_(options.clock),
      site_{.cache = cache,
            .upstream = upstream,
            .clock = *clock_,
            .hosts = HostNames(options.host_names),
            .allow_anonymous = options.allow_anonymous,
            .transfers = Quota(options.limits.transfers),
            .calls = Quota(options.limits.calls)} {}

Result<std::unique_ptr<Server>> Server::Start(ObjectCache& cache, s3::Upstream& upstream,
                                              Listener endpoint, Listener admin,
                                              ServerOptions options) {
  std::unique_ptr<Server> server(new Server(cache, upstream, options));
  Server& s = *server;
  s.SetKeys(std::move(options.keys));
  auto started = HttpServer::Start(std::move(endpoint),
                                   {.threads = options.threads,
                                    .limits = options.limits,
                                    .clock = options.clock,
                                    .make_service = [&s] { return MakeEndpoint(s.site_); },
                                    .tls = options.tls,
                                    .access_log = options.access_log});
  EBB_TRY(started);
  s.endpoint_ = std::move(*started);

  options.limits.connections = Limits::kAdminConnections;
  started = HttpServer::Start(std::move(admin), {.limits = options.limits,
                                                 .clock = options.clock,
                                                 .make_service = [&s, setup = options.setup] {
                                                   return MakeAdmin(s.site_, *s.endpoint_, setup,
                                                                    s.draining_);
                                                 }});
  EBB_TRY(started);
  s.admin_ = std::move(*started);
  return server;
}

Server::~Server() {
  admin_.reset();
  endpoint_.reset();
  site_.control_workers.Stop();
  site_.invalidator->Close();
}

std::size_t Server::Drain(Duration patience) {
  draining_ = true;
  return endpoint_->Drain(patience);
}

}  // namespace ebbcache::server
