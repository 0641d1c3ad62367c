// Requests that pass through to the origin, streamed both ways in bounded memory.
#pragma once

#include <memory>
#include <string_view>

#include "s3/payload.h"
#include "s3/upstream.h"
#include "server/connection.h"
#include "server/invalidator.h"

namespace ebbcache::server {

struct Passage {
  s3::Upstream& upstream;
  s3::ForwardRequest request;
  // `touched` is invalidated before the client hears anything, whatever the outcome, and also if
  // the client has gone by then.
  std::shared_ptr<Invalidator> invalidator;
  Touched touched{};
};

// Forwards a request whose payload is at hand, and verified.
std::unique_ptr<Responder> Relay(Passage passage, std::string_view payload,
                                 std::string_view trailer_value, Quota::Share share,
                                 Connection& connection);

// Forwards the payload as it arrives. The origin gets its end only once all has been verified.
// Requires: it is not empty.
std::unique_ptr<Responder> Relay(Passage passage, s3::PayloadDecoder payload, Quota::Share share,
                                 Connection& connection);

}  // namespace ebbcache::server
