// Requests and replies that are small enough to hold whole.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "s3/payload.h"
#include "s3/upstream.h"
#include "server/awaited.h"
#include "server/connection.h"

namespace ebbcache::server {

enum class PayloadState {
  kMore,      // Call again.
  kWaiting,   // Nothing is at hand: wait to be advanced.
  kVerified,  // All has been handed out, and is what the client signed.
};

// Decodes the next piece of a request's body, and hands the payload in it to `take`.
Result<PayloadState> ReadPayload(Connection& connection, s3::PayloadDecoder& decoder,
                                 const std::function<void(std::span<const std::byte>)>& take);

// Reads and verifies a payload of at most `max_bytes`, and then lets `next` answer the request.
using AfterPayload = std::function<Service::Answer(std::string payload, std::string trailer_value,
                                                   Quota::Share share, Connection& connection)>;
Service::Answer GatherPayload(s3::PayloadDecoder decoder, std::size_t max_bytes, Quota::Share share,
                              AfterPayload next, Connection& connection);

// Writes the head of a reply that came from the origin.
void WriteOriginHead(const s3::ReplyHead& head, Connection& connection);

// Sends a reply that comes whole from another thread.
class BufferedReply final : public Responder {
 public:
  // Runs on the loop before a 200 reply is sent. If it fails, its error is sent instead.
  using Inspect = std::function<Result<void>(const s3::Reply&)>;

  explicit BufferedReply(Quota::Share share, Inspect inspect = {})
      : share_(std::move(share)), inspect_(std::move(inspect)) {}

  Awaited<s3::Reply>& awaited() { return awaited_; }
  Step Advance(Connection& connection) override;

 private:
  Quota::Share share_;
  Inspect inspect_;
  Awaited<s3::Reply> awaited_;
  std::string body_;
  std::size_t sent_ = 0;
};

}  // namespace ebbcache::server
