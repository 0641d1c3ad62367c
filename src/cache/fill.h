// Blocks on their way into the cache, shared by everybody who wants them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "cache/catalog.h"
#include "store/buffer_pool.h"

namespace ebbcache::cache {

// Why blocks are being read, which the policies want to know.
struct Purpose {
  Operation operation = Operation::kRange;
  std::uint64_t read_bytes = 0;  // The blocks of one read share a request's price.
};

// How much of a buffer has arrived. Thread-safe, and independent of the cache's lock.
class Arrival {
 public:
  using Wake = std::function<void()>;

  // The bytes that can be read, or why no more will come if they do not pass `offset`.
  Result<std::uint64_t> Past(std::uint64_t offset) const;
  // Calls `wake` when Past(offset) has news, perhaps at once.
  void WhenPast(std::uint64_t offset, Wake wake);

  // These return the calls to make, which must not be made under the cache's lock.
  [[nodiscard]] std::vector<Wake> Advance(std::uint64_t received);
  [[nodiscard]] std::vector<Wake> Fail(Error error);

 private:
  mutable std::mutex mutex_;
  std::uint64_t received_ = 0;
  std::optional<Error> error_;
  std::vector<std::pair<std::uint64_t, Wake>> waiters_;
};

// A run of blocks in a buffer. Readers take bytes from it as they arrive, and the tiers copy from
// it once it is complete. Its version lists it until both are done.
struct Fill {
  enum class Source { kOrigin, kDisk, kRam };
  enum class State { kLoading, kComplete, kFailed };

  // These never change.
  Source source = Source::kOrigin;
  std::shared_ptr<Version> version;
  BlockSpan blocks;
  ByteRange bytes;
  store::BufferPool::Buffer buffer;

  Arrival arrival;

  // These need the cache's lock.
  State state = State::kLoading;
  Purpose purpose;
  std::vector<bool> wanted;  // By block: somebody asked for it. The others are speculative.
  std::vector<BlockSpan>
      expected;              // If there are any, the rest only bridges the gaps between them.
  std::shared_ptr<Ask> ask;  // Until the origin begins to answer.
  int uses = 1;              // The load, and each tier's queue.
  bool queued_for_disk = false;

  bool Wanted(std::uint32_t block) const { return wanted[block - blocks.first]; }
  // Where the object's `range` is in the buffer, which extends to a whole page.
  std::span<std::byte> At(ByteRange range) const {
    return {buffer.get() + (range.offset - bytes.offset), range.length};
  }
};

}  // namespace ebbcache::cache
