// AWS Signature Version 4, as S3 uses it: paths are encoded once and never normalised.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/origins.h"
#include "ebbcache/result.h"
#include "s3/digest.h"
#include "s3/http.h"
#include "s3/uri.h"

namespace ebbcache::s3 {

inline constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";
inline constexpr std::string_view kPayloadHashHeader = "x-amz-content-sha256";
inline constexpr std::string_view kUnsignedChunks = "STREAMING-UNSIGNED-PAYLOAD-TRAILER";
inline constexpr std::string_view kUnsignedPayload = "UNSIGNED-PAYLOAD";
inline constexpr std::string_view kEmptyPayloadHash =
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
inline constexpr std::chrono::seconds kMaxClockSkew = std::chrono::minutes(15);
inline constexpr std::chrono::seconds kMaxPresignedLife = std::chrono::days(7);

// A request as a signature sees it. Verify what will be acted on: the same decoded path and query.
struct RequestView {
  std::string_view method;
  std::string_view path;  // Decoded, with its leading '/'.
  std::span<const Parameter> query{};
  std::span<const HeaderView> headers{};
};

// What a request says of its signature. The views point into that request.
struct Authorization {
  enum class Kind { kAnonymous, kHeader, kPresigned };

  Kind kind = Kind::kAnonymous;
  std::string_view access_key_id{};
  std::string_view scope{};  // "20130524/us-east-1/s3/aws4_request". Any region is accepted.
  std::string_view timestamp{};
  std::string_view signed_headers{};
  std::string_view signature{};
  std::string_view payload_hash = kUnsignedPayload;  // x-amz-content-sha256.
  std::chrono::sys_seconds signed_at{};
  std::chrono::seconds life{};  // Of a presigned request.
};

// Finds the signature, and checks only its form. Allocates nothing unless it fails. Errors here and
// below carry S3's status and code, and never a signature or a secret.
Result<Authorization> ParseAuthorization(const RequestView& request);

// Whether `name` is one of the query parameters that carry a presigned request's signature.
bool IsSignatureParameter(std::string_view name);

Error UnknownAccessKey();
Error WrongSignature();

// Signs the chunks of a body in turn, each chained to the one before.
class ChunkSigner {
 public:
  ChunkSigner(const Authorization& request, std::string_view secret);

  // The next signature, from the SHA-256 of a chunk's bytes or of the trailer's "name:value\n".
  std::string_view SignChunk(const Digest& hash);
  std::string_view SignTrailer(const Digest& hash);

 private:
  std::string_view Sign(std::string_view algorithm, std::string_view middle, const Digest& hash);

  Digest key_{};
  std::string timestamp_and_scope_;
  std::string previous_;
};

struct SigningParameters {
  const Credentials& credentials;
  std::string_view region;
  std::chrono::sys_seconds time;
  std::string_view payload_hash = kEmptyPayloadHash;
  std::string_view service = "s3";
};

// Signs and verifies, reusing its buffers and the keys that it derives. Keep one for each thread.
class SigV4 {
 public:
  SigV4();
  ~SigV4();
  SigV4(const SigV4&) = delete;
  SigV4& operator=(const SigV4&) = delete;

  // Checks the signature in constant time, the clock, and that Host and every x-amz-* header are
  // signed. The body is PayloadDecoder's to check. Allocates nothing once warm, unless it fails.
  // Requires: `authorization` is from `request`, and not anonymous.
  Result<void> Verify(const RequestView& request, const Authorization& authorization,
                      std::string_view secret, Instant now);

  // The headers to add: authorization, x-amz-date, and as needed x-amz-content-sha256 and
  // x-amz-security-token. All of the request's headers are signed. Requires: Host is among them.
  std::vector<Header> Sign(const RequestView& request, const SigningParameters& parameters);

  // The request's query with a signature that lasts for `life`. S3 wants kUnsignedPayload.
  std::vector<Parameter> Presign(const RequestView& request, const SigningParameters& parameters,
                                 std::chrono::seconds life);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ebbcache::s3
