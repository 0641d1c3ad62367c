#pragma once

#include <cstdint>
#include <functional>

#include "ebbcache/reader.h"

namespace ebbcache::cache {

// Where a Reader gets its bytes when RAM alone will not do. Its calls are Reader's, and are never
// made under the cache's lock.
class Stream {
 public:
  virtual ~Stream() = default;

  // Moves `position` on by what the sink takes.
  virtual Result<Reader::Progress> Pump(std::uint64_t& position, ByteSink& sink) = 0;
  virtual void OnReady(std::function<void()> wake) = 0;
};

}  // namespace ebbcache::cache
