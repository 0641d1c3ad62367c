// Reads ranges of one version into memory, in the background.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "cache/block_stream.h"

namespace ebbcache::cache {

struct Piece {
  ByteRange range;
  std::byte* out = nullptr;  // Null to bring the bytes into the cache, and no further.
};

// Plans the fetches of neighbouring pieces together, bridging gaps where the prices say so, in
// bounded memory. Requires: the pieces lie within the version. Must not be called under the lock.
void Gather(Core& core, std::shared_ptr<Version> version, std::vector<Piece> pieces,
            Operation operation, BlockStream::Reach reach, Callback<void> done);

// Pumps `reader` to its end, copying out the parts that `pieces` name.
void Scatter(Core& core, Reader reader, std::vector<Piece> pieces, Callback<void> done);

// How a Gather bridges gaps.
policy::Bridging BridgingByPrice(const Core& core);

}  // namespace ebbcache::cache
