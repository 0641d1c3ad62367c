#pragma once

#include "cache/locked.h"
#include "cache/reply.h"

namespace ebbcache::cache {

// Answers a GET with one GET of the origin, storing nothing, and pausing it for a slow reader. It
// is for objects whose parts could not be told from another version's, and for a cache that is
// still loading its index.
void PassThrough(Core& core, Locked& lock, const ReadRequest& request, Callback<Reply> done);

}  // namespace ebbcache::cache
