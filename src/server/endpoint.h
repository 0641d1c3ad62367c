// The S3 endpoint: from a request to whatever answers it.
#pragma once

#include <memory>

#include "base/thread_pool.h"
#include "ebbcache/object_cache.h"
#include "s3/upstream.h"
#include "server/authenticator.h"
#include "server/connection.h"
#include "server/host_names.h"
#include "server/invalidator.h"
#include "server/listings.h"

namespace ebbcache::server {

// What the loops of both ports share. It outlives them.
struct Site {
  ObjectCache& cache;
  s3::Upstream& upstream;
  const Clock& clock;
  const HostNames hosts;
  const bool allow_anonymous;
  Quota transfers;
  Quota calls;

  KeyRing keys{};
  ListingReader listings{};
  const std::shared_ptr<Invalidator> invalidator = std::make_shared<Invalidator>(cache);
  ThreadPool control_workers{16};
};

std::unique_ptr<Service> MakeEndpoint(Site& site);

}  // namespace ebbcache::server
