// Checks a request's body against its signature, and removes aws-chunked framing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "ebbcache/result.h"
#include "s3/sigv4.h"

namespace ebbcache::s3 {

// Decodes a body in any of S3's forms: a SHA-256 digest, unsigned, signed chunks with or without a
// trailer, and unsigned chunks with one. It copies no payload, and its memory is constant. Payload
// is handed out before it is verified: nothing may take effect until Finish() succeeds.
class PayloadDecoder {
 public:
  static constexpr std::size_t kMaxLineBytes = 1024;  // A chunk's head, or a trailer.

  // Keeps nothing that its arguments point to. A request with neither Content-Length nor
  // Transfer-Encoding has an empty body; one whose payload's length is not stated is refused.
  // Requires: `authorization` was verified with `secret`, or is anonymous.
  static Result<PayloadDecoder> Open(std::span<const HeaderView> headers,
                                     const Authorization& authorization, std::string_view secret);
  PayloadDecoder(PayloadDecoder&&) noexcept;
  PayloadDecoder& operator=(PayloadDecoder&&) noexcept;
  ~PayloadDecoder();

  // Consumes the front of `input`, the next bytes of the HTTP body, and returns the payload among
  // them: a part of `input`, perhaps empty. Call it until `input` is empty.
  Result<std::span<const std::byte>> Decode(std::span<const std::byte>& input);

  // The HTTP body has ended. Fails if it was short, or a digest, signature or checksum is wrong.
  Result<void> Finish();

  // For ForwardRequest's fields of the same names.
  std::uint64_t body_length() const;
  const std::string& payload_hash() const;
  const std::string& trailer_name() const;
  // For Exchange::Finish. Requires: Finish() succeeded.
  const std::string& trailer_value() const;

 private:
  class State;
  explicit PayloadDecoder(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace ebbcache::s3
