// An S3 server as an origin.
#pragma once

#include "ebbcache/origins.h"
#include "ebbcache/result.h"
#include "s3/profile.h"
#include "s3/upstream.h"

namespace ebbcache::s3 {

// Blocks while it looks for credentials, and does not contact the server.
Result<Backend> OpenS3Backend(const S3Options& options,
                              const Environment& environment = ProcessEnvironment);

}  // namespace ebbcache::s3
