#pragma once

#include <vector>

#include "ebbcache/object_cache.h"
#include "server/connection.h"

namespace ebbcache::server {

// Answers a GetObject or a HeadObject from `cache`. A hit that fits the socket allocates nothing.
// The head waits for the first byte, so that a failure before then is still an error reply.
Service::Answer ReplyFromCache(ObjectCache& cache, const ReadRequest& request,
                               std::vector<Header> overrides, Connection& connection);

}  // namespace ebbcache::server
