// Where objects come from.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache {

struct ObjectName {
  std::string bucket;
  std::string key;
  std::string version_id{};  // Empty for the current version.

  bool operator==(const ObjectName&) const = default;
};

struct Header {
  std::string name;  // Lower case.
  std::string value;

  bool operator==(const Header&) const = default;
};

struct ObjectInfo {
  std::uint64_t size = 0;
  // Changes whenever the bytes do, and is quoted as in HTTP. Without one, or with a weak one, the
  // object is passed through and never cached.
  std::string etag;
  std::chrono::sys_seconds last_modified{};
  // The other headers that replies repeat, such as content-type and x-amz-meta-*.
  std::vector<Header> headers{};
  // False while the origin cannot vouch that `etag` will change with the bytes.
  bool cacheable = true;

  bool operator==(const ObjectInfo&) const = default;
};

// A range as a reader asks for it, before the object's size is known.
struct Range {
  static constexpr std::uint64_t kToEnd = UINT64_MAX;

  std::uint64_t offset = 0;
  std::uint64_t length = kToEnd;  // Cut at the object's end.
  bool suffix = false;            // The last `length` bytes; `offset` is unused.

  static constexpr Range Last(std::uint64_t length) { return {.length = length, .suffix = true}; }

  // The bytes that this selects from an object of `size`, by S3's rules. Empty if S3 answers 416.
  // A suffix of an empty object selects all of its zero bytes.
  constexpr std::optional<ByteRange> Within(std::uint64_t size) const {
    if (length == 0 || (!suffix && offset >= size)) return std::nullopt;
    const std::uint64_t room = suffix ? size : size - offset;
    const std::uint64_t count = length < room ? length : room;
    return ByteRange{.offset = suffix ? size - count : offset, .length = count};
  }
};

struct GetRequest {
  ObjectName name;
  std::optional<Range> range{};  // Empty for the whole object.
  std::string if_match{};        // If set, another ETag fails with kPreconditionFailed.
};

enum class Flow {
  kContinue,
  kPause,  // Deliver no more data until Transfer::Resume().
  kStop,   // Abandon the transfer; OnEnd still follows.
};

// Receives one GET: OnStart, any number of OnData, then OnEnd; a failure skips to OnEnd. Calls come
// one at a time, on any thread, perhaps before Origin::Get returns. They never block.
class GetHandler {
 public:
  virtual ~GetHandler() = default;

  // `body` is the part of the object that will follow: exactly what the request's range selects.
  virtual Flow OnStart(const ObjectInfo& info, ByteRange body) = 0;
  // The next bytes, all of the version that OnStart described. They are always consumed whole.
  virtual Flow OnData(std::span<const std::byte> bytes) = 0;
  virtual void OnEnd(Result<void> outcome) = 0;
};

// A GET under way. Thread-safe. Dropping the handle does not end the transfer, and calls that come
// after its end do nothing.
class Transfer {
 public:
  virtual ~Transfer() = default;

  // Undoes a kPause, even one that the handler is only now returning.
  virtual void Resume() = 0;
  // Brings OnEnd soon, paused or not.
  virtual void Cancel() = 0;
};

// A store of objects. Thread-safe. No call blocks, and every request that is not paused ends in
// bounded time: the origin does its own timeouts and retries. A missing object is kNotFound, a
// forbidden one kAccessDenied, and a range that selects nothing kInvalidRange. The destructor ends
// what is under way with kCancelled.
class Origin {
 public:
  virtual ~Origin() = default;

  // Tells this store from any other, and holds no secret. A cache directory records it.
  virtual std::string Identity() const = 0;

  virtual void Head(const ObjectName& name, Callback<ObjectInfo> done) = 0;
  virtual std::shared_ptr<Transfer> Get(const GetRequest& request,
                                        std::shared_ptr<GetHandler> handler) = 0;
};

// One page of a bucket's listing.
struct Listing {
  struct Object {
    std::string key;
    std::uint64_t size = 0;
    std::string etag;
    std::chrono::sys_seconds last_modified{};
  };

  std::string bucket;
  std::string prefix;
  std::string delimiter{};
  // The page covers the keys after this one. If that is not known, leave it empty.
  std::string after{};
  bool truncated = false;                      // If so, it covers nothing past its last entry.
  std::vector<Object> objects{};               // Keys are decoded, here and above.
  std::vector<std::string> common_prefixes{};  // Likewise.
};

}  // namespace ebbcache
