#pragma once

#include "cache/reply.h"

namespace ebbcache::cache {

enum class Goal {
  kRead,     // A reply whose bytes are on their way.
  kVersion,  // Only the version that such a reply would come from. It is null if none can be
             // cached.
};

// Settles which version answers `request`, asking the origin if the consistency rules say so.
// Must not be called under the lock.
void Open(Core& core, const ReadRequest& request, Goal goal, Callback<Reply> done);

}  // namespace ebbcache::cache
