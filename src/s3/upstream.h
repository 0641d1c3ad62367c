// The way to the origin for requests that are not cached.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/origin.h"
#include "ebbcache/origins.h"
#include "ebbcache/result.h"
#include "s3/uri.h"

namespace ebbcache::s3 {

struct ForwardRequest {
  std::string method = "GET";
  std::string bucket{};  // Empty for ListBuckets.
  std::string key{};     // Decoded. Empty for a call on the bucket.
  // The client's own query and headers will do: those that belong to its signature, its connection
  // or its body's framing are left out.
  std::vector<Parameter> query{};
  std::vector<Header> headers{};

  std::uint64_t body_length = 0;  // Of the payload, without framing.
  std::string payload_hash{};     // Its SHA-256 in hex, if that is known.
  std::string trailer_name{};     // A checksum to follow it, as PayloadDecoder names one.
};

struct ReplyHead {
  int status = 0;
  // Without those that belong to the connection, and without content-length.
  std::vector<Header> headers{};
  std::optional<std::uint64_t> content_length{};  // As the origin stated it, also for a HEAD.
};

// Receives one reply, of any status: OnReply, any number of OnData, then OnEnd, which fails only if
// no whole reply came. The reply may come before the request's body has been sent. Calls come one
// at a time, on any thread, perhaps before Forward returns. They never block.
class ReplyHandler {
 public:
  virtual ~ReplyHandler() = default;

  virtual Flow OnReply(const ReplyHead& head) = 0;
  virtual Flow OnData(std::span<const std::byte> bytes) = 0;
  virtual void OnEnd(Result<void> outcome) = 0;
  // Exchange::Write returned kPause, and there is room again.
  virtual void OnWritable() {}
};

// A forwarded request under way. Resume() and Cancel() are as for a GET.
class Exchange : public Transfer {
 public:
  // Copies all of the next bytes of the payload. After kPause, wait for OnWritable or OnEnd, which
  // may come before this returns. After kStop the origin wants no more. About 1 MiB is buffered.
  virtual Flow Write(std::span<const std::byte> bytes) = 0;

  // The payload is whole and verified. Until this is called the origin lacks the request's last
  // byte, so Cancel() leaves it unchanged. Needed only with a body_length or a trailer_name.
  virtual void Finish(std::string_view trailer_value) = 0;
};

struct UpstreamStats {
  std::uint64_t forwarded_lists = 0;   // Listings, which are billed as writes are.
  std::uint64_t forwarded_reads = 0;   // Other GETs and HEADs.
  std::uint64_t forwarded_writes = 0;  // Every other method.
  std::uint64_t forwarded_bytes = 0;   // In the replies' bodies.
  std::uint64_t retries = 0;           // Of all requests, the cache's own too.
};

// Counts requests for an Upstream. Thread-safe.
class ForwardCounts {
 public:
  void Count(const ForwardRequest& request);
  UpstreamStats Stats() const { return {lists_, reads_, writes_}; }

 private:
  std::atomic<std::uint64_t> lists_ = 0;
  std::atomic<std::uint64_t> reads_ = 0;
  std::atomic<std::uint64_t> writes_ = 0;
};

// Whether a GET on a bucket with this query lists its objects, in either version.
bool IsListObjects(std::span<const Parameter> query);

// Thread-safe. The destructor ends what is under way with kCancelled.
class Upstream {
 public:
  virtual ~Upstream() = default;

  // Signs the request afresh and sends it. Never blocks. It is retried while that is safe and the
  // payload is still at hand. The request ends in bounded time, unless it waits for the caller.
  virtual std::shared_ptr<Exchange> Forward(ForwardRequest request,
                                            std::shared_ptr<ReplyHandler> handler) = 0;

  virtual UpstreamStats Stats() const = 0;

  // Whether an S3 server answers, and knows our key. Blocks for a few seconds at most. The code is
  // kUnavailable if nothing answers.
  virtual Result<void> Check() = 0;
};

struct Reply {
  ReplyHead head;
  std::string body{};
};

// A handler that gathers the whole reply. One longer than `max_reply_bytes` is kUnavailable.
std::shared_ptr<ReplyHandler> Gather(std::size_t max_reply_bytes, Callback<Reply> done);

// Forwards a request whose payload is `body`, and gathers the reply. Sets body_length. The second
// form blocks.
void Call(Upstream& upstream, ForwardRequest request, std::string_view body,
          std::size_t max_reply_bytes, Callback<Reply> done);
Result<Reply> Call(Upstream& upstream, ForwardRequest request, std::string_view body,
                   std::size_t max_reply_bytes);

// Both faces of one origin.
struct Backend {
  std::shared_ptr<Origin> origin;
  std::shared_ptr<Upstream> upstream;
  // The origin's key if it never rotates, so that clients may use it too. A directory takes the
  // one in the AWS environment variables.
  std::optional<Credentials> static_key{};
  // Where the origin's credentials came from, such as "the environment". Empty if there are none.
  std::string credential_source{};
};

// options.endpoint may also be a directory. Does not call Check().
Result<Backend> OpenBackend(const S3Options& options);

}  // namespace ebbcache::s3
