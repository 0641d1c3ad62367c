// Finds a request's signature, in its Authorization header or its query.
#include <algorithm>
#include <array>

#include "s3/errors.h"
#include "s3/sigv4.h"

namespace ebbcache::s3 {
namespace {

Error OnlySigV4() {
  return S3Error(400, "InvalidRequest",
                 "The authorization mechanism you have provided is not supported. Please use "
                 "AWS4-HMAC-SHA256.");
}

// Splits "KEY/DATE/REGION/SERVICE/aws4_request". Returns what is wrong, or nothing.
std::string_view ReadCredential(std::string_view credential, Authorization& out) {
  constexpr std::size_t kMaxScopeBytes = 128;
  std::size_t slash = credential.size();
  for (int parts = 0; parts < 4; ++parts) {
    slash = credential.substr(0, slash).rfind('/');
    if (slash == std::string_view::npos) break;
  }
  if (slash == std::string_view::npos || !credential.ends_with("/aws4_request") ||
      credential.size() - slash > kMaxScopeBytes) {
    return "The credential is not KEY/DATE/REGION/SERVICE/aws4_request.";
  }
  out.access_key_id = credential.substr(0, slash);
  out.scope = credential.substr(slash + 1);
  if (out.scope.substr(0, out.scope.find('/')) != out.timestamp.substr(0, 8)) {
    return "The credential's date is not the date of the request.";
  }
  if (out.signed_headers.empty() || out.signature.empty()) {
    return "The signed headers or the signature are missing.";
  }
  return {};
}

Result<Authorization> FromAuthorizationHeader(const RequestView& request, std::string_view value) {
  if (TakeUntil(value, ' ') != kAlgorithm) return OnlySigV4();
  Authorization out{.kind = Authorization::Kind::kHeader};
  std::string_view credential;
  while (!value.empty()) {
    std::string_view field = Trimmed(TakeUntil(value, ','));
    const std::string_view name = TakeUntil(field, '=');
    if (name == "Credential") credential = field;
    if (name == "SignedHeaders") out.signed_headers = field;
    if (name == "Signature") out.signature = field;
  }

  out.timestamp = FindHeader(request.headers, "x-amz-date").value_or("");
  const auto time = ParseAmzDate(out.timestamp);
  if (!time) return S3Error(403, "AccessDenied", "A valid x-amz-date header is required.");
  out.signed_at = *time;
  if (const std::string_view fault = ReadCredential(credential, out); !fault.empty()) {
    return S3Error(400, "AuthorizationHeaderMalformed", std::string(fault));
  }
  // A signer that omits the header has hashed the body, and so cannot pass unless that is empty.
  out.payload_hash = FindHeader(request.headers, kPayloadHashHeader).value_or(kEmptyPayloadHash);
  return out;
}

Result<Authorization> FromPresignedQuery(const RequestView& request) {
  const auto get = [&](std::string_view name) {
    return FindParameter(request.query, name).value_or("");
  };
  const auto malformed = [](std::string_view fault) {
    return S3Error(400, "AuthorizationQueryParametersError", std::string(fault));
  };
  if (get("X-Amz-Algorithm") != kAlgorithm) {
    return malformed("X-Amz-Algorithm must be AWS4-HMAC-SHA256.");
  }
  Authorization out{.kind = Authorization::Kind::kPresigned,
                    .timestamp = get("X-Amz-Date"),
                    .signed_headers = get("X-Amz-SignedHeaders"),
                    .signature = get("X-Amz-Signature")};
  const auto time = ParseAmzDate(out.timestamp);
  if (!time) return malformed("X-Amz-Date must have the form yyyyMMddTHHmmssZ.");
  out.signed_at = *time;
  const auto life = ParseUnsigned(get("X-Amz-Expires"));
  if (!life || *life > static_cast<std::uint64_t>(kMaxPresignedLife.count())) {
    return malformed("X-Amz-Expires must be a number of seconds, at most 604800.");
  }
  out.life = std::chrono::seconds(*life);
  if (const std::string_view fault = ReadCredential(get("X-Amz-Credential"), out); !fault.empty()) {
    return malformed(fault);
  }
  out.payload_hash =
      FindParameter(request.query, "X-Amz-Content-Sha256")
          .value_or(FindHeader(request.headers, kPayloadHashHeader).value_or(kUnsignedPayload));
  return out;
}

}  // namespace

Result<Authorization> ParseAuthorization(const RequestView& request) {
  const auto header = FindHeader(request.headers, "authorization");
  const bool presigned = FindParameter(request.query, "X-Amz-Algorithm") ||
                         FindParameter(request.query, "X-Amz-Signature");
  if (header && presigned) {
    return S3Error(400, "InvalidArgument", "Only one auth mechanism is allowed.");
  }
  if (header) return FromAuthorizationHeader(request, *header);
  if (presigned) return FromPresignedQuery(request);
  if (FindParameter(request.query, "AWSAccessKeyId")) return OnlySigV4();
  return Authorization{
      .payload_hash = FindHeader(request.headers, kPayloadHashHeader).value_or(kUnsignedPayload)};
}

bool IsSignatureParameter(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"X-Amz-Algorithm", "X-Amz-Content-Sha256", "X-Amz-Credential", "X-Amz-Date", "X-Amz-Expires",
       "X-Amz-Security-Token", "X-Amz-Signature", "X-Amz-SignedHeaders"});
  return std::ranges::any_of(kNames, [&](auto known) { return EqualsIgnoringCase(name, known); });
}

Error UnknownAccessKey() {
  return S3Error(403, "InvalidAccessKeyId", "The cache does not know this access key.");
}

Error WrongSignature() {
  return S3Error(403, "SignatureDoesNotMatch",
                 "The signature does not match the request. Check the secret key.");
}

}  // namespace ebbcache::s3
