#pragma once

#include <span>

#include "ebbcache/object_cache.h"

namespace ebbcache::cache {

// See ObjectCache::ReadBatch.
void ReadBatch(Core& core, const ObjectName& name, std::span<const RangeBuffer> ranges,
               const Callback<void>& done);

}  // namespace ebbcache::cache
