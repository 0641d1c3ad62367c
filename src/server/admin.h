// The admin port. It changes nothing, and shows object names only to a key that may read them.
#pragma once

#include <atomic>
#include <memory>

#include "server/endpoint.h"
#include "server/http_server.h"
#include "server/metrics.h"

namespace ebbcache::server {

// The arguments must outlive the service. It keeps the history, so run it on one loop.
std::unique_ptr<Service> MakeAdmin(Site& site, const HttpServer& endpoint, const Setup& setup,
                                   const std::atomic<bool>& draining);

}  // namespace ebbcache::server
