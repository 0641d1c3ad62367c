#pragma once

#include <memory>

#include "cache/block_stream.h"
#include "parquet/footer.h"

namespace ebbcache::cache {

struct LocatedFooter {
  ByteRange range;  // With the trailer.
  parquet::Footer footer;
};

// Reads a version's Parquet footer through the cache, and parses it on the executor.
// Must not be called under the lock.
void ReadFooter(Core& core, const std::shared_ptr<Version>& version, Operation operation,
                BlockStream::Reach reach, Callback<LocatedFooter> done);

}  // namespace ebbcache::cache
