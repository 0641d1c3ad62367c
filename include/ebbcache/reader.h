// Streaming one reply out of an ObjectCache.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "ebbcache/origin.h"
#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache {

namespace cache {
class Core;
class Stream;
struct Reply;
struct Version;
}  // namespace cache

// A GET or a HEAD. The views need only outlive the call that takes the request.
struct ReadRequest {
  std::string_view bucket;
  std::string_view key;
  std::string_view version_id{};
  std::optional<Range> range{};  // Empty for the whole object.
  bool head = false;             // Describe the object, and read none of it.

  // HTTP's conditions, with S3's precedence. ETags may be unquoted, a list, or "*".
  std::string_view if_match{};
  std::string_view if_none_match{};
  std::optional<std::chrono::sys_seconds> if_modified_since{};
  std::optional<std::chrono::sys_seconds> if_unmodified_since{};
};

// Bytes on offer, valid only during ByteSink::Write: in memory at `data`, or, if that is null, in
// the memory file `fd` at `offset`.
struct Bytes {
  const std::byte* data = nullptr;
  int fd = -1;
  std::uint64_t offset = 0;
  std::size_t size = 0;
  bool spliceable = false;  // sendfile(2) from `fd` is safe: queued pages will never change.

  // Copies the first `count` bytes, wherever they are. Requires: count <= size.
  void CopyTo(std::byte* out, std::size_t count) const;
};

class ByteSink {
 public:
  virtual ~ByteSink() = default;

  // Takes a prefix of `bytes` and returns its length; less than all means "full for now".
  // It must not block or call the cache, since eviction waits for it.
  virtual std::size_t Write(const Bytes& bytes) = 0;
};

// The exact bytes of one version of an object, in order, or a visible failure. It holds a bounded
// amount of memory however long the range is. One thread at a time may use it, and it must not
// outlive its cache. Dropping it early is fine.
class Reader {
 public:
  enum class Progress {
    kDone,
    kSinkFull,  // Pump again when the sink has room.
    kWaiting,   // Call OnReady, and pump again when it fires.
  };

  Reader(Reader&&) noexcept;
  Reader& operator=(Reader&&) noexcept;
  ~Reader();

  const ObjectInfo& info() const { return *info_; }
  // The bytes that the request selected, also for a HEAD.
  ByteRange range() const { return range_; }
  // If-None-Match or If-Modified-Since failed. There is nothing to pump.
  bool not_modified() const { return not_modified_; }
  // How many bytes the sink has yet to take.
  std::uint64_t remaining() const { return end_ - position_; }

  // Hands `sink` the bytes that are ready. Never waits for the disk or the origin. After a failure
  // the bytes already handed over are still right, and no more will come.
  Result<Progress> Pump(ByteSink& sink);

  // Calls `wake` once, on any thread and perhaps at once, when Pump is worth calling again. It may
  // still be called shortly after the reader is gone. Requires: Pump returned kWaiting.
  void OnReady(std::function<void()> wake);

 private:
  friend struct cache::Reply;
  Reader();

  cache::Core* core_ = nullptr;
  std::shared_ptr<const ObjectInfo> info_;
  std::shared_ptr<cache::Version> version_;
  std::shared_ptr<cache::Stream> stream_;  // Null while RAM has had every byte.
  ByteRange range_;
  std::uint64_t position_ = 0;
  std::uint64_t end_ = 0;
  bool not_modified_ = false;
};

}  // namespace ebbcache
