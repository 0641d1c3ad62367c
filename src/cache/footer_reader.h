#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "cache/block_stream.h"
#include "parquet/footer.h"

namespace ebbcache::cache {

struct LocatedFooter {
  ByteRange range;  // With the trailer.
  parquet::Footer footer;
};

// Reads a version's Parquet footer through the cache, and parses it on the executor.
// If there is a `budget`, the footer's length is taken from it meanwhile, or the read fails with
// kOverloaded. Must not be called under the lock.
void ReadFooter(Core& core, const std::shared_ptr<Version>& version, Operation operation,
                BlockStream::Reach reach, Callback<LocatedFooter> done,
                std::atomic<std::int64_t>* budget = nullptr);

}  // namespace ebbcache::cache
