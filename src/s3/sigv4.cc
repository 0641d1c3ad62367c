#include "s3/sigv4.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "base/check.h"
#include "base/text.h"
#include "s3/errors.h"

namespace ebbcache::s3 {
namespace {

std::string_view BytesOf(const Digest& digest) { return AsText(std::as_bytes(std::span(digest))); }

// HMAC-SHA256 (RFC 2104), with the two padded keys hashed ahead of time.
class Hmac {
 public:
  explicit Hmac(std::string_view key) {
    std::array<unsigned char, SHA256_CBLOCK> block{};
    if (key.size() > block.size()) {
      std::ranges::copy(Sha256(key), block.begin());
    } else {
      std::ranges::copy(key, block.begin());
    }
    const auto begin = [&](SHA256_CTX& context, unsigned char pad) {
      auto padded = block;
      for (unsigned char& byte : padded) byte ^= pad;
      SHA256_Init(&context);
      SHA256_Update(&context, padded.data(), padded.size());
    };
    begin(inner_, 0x36);
    begin(outer_, 0x5c);
  }

  Digest Of(std::string_view message) const {
    return Finish(outer_, BytesOf(Finish(inner_, message)));
  }

 private:
  static Digest Finish(SHA256_CTX context, std::string_view bytes) {
    Digest digest;
    SHA256_Update(&context, bytes.data(), bytes.size());
    SHA256_Final(digest.data(), &context);
    return digest;
  }

  SHA256_CTX inner_{};
  SHA256_CTX outer_{};
};

Digest DeriveKey(std::string_view secret, std::string_view scope) {
  Digest key = Hmac("AWS4" + std::string(secret)).Of(TakeUntil(scope, '/'));
  while (!scope.empty()) key = Hmac(BytesOf(key)).Of(TakeUntil(scope, '/'));
  return key;
}

// Appends a header's value, trimmed, and with each run of spaces made one.
void AppendCollapsed(std::string& out, std::string_view value) {
  value = Trimmed(value);
  while (!value.empty()) {
    const std::string_view word(value.begin(), std::ranges::find_if(value, IsSpace));
    out += word;
    value = Trimmed(value.substr(word.size()));
    if (!value.empty()) out += ' ';
  }
}

std::string NamesOf(std::span<const HeaderView> headers) {
  std::vector<std::string> names;
  names.reserve(headers.size());
  for (const HeaderView& header : headers) names.push_back(Lowered(header.name));
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return fmt::format("{}", fmt::join(names, ";"));
}

std::string ScopeOf(std::string_view timestamp, const SigningParameters& parameters) {
  return fmt::format("{}/{}/{}/aws4_request", timestamp.substr(0, 8), parameters.region,
                     parameters.service);
}

Result<void> CheckTime(const Authorization& authorization, Instant now) {
  const auto age = std::chrono::floor<std::chrono::seconds>(now) - authorization.signed_at;
  if (authorization.kind == Authorization::Kind::kPresigned) {
    if (age > authorization.life) return S3Error(403, "AccessDenied", "Request has expired");
    if (-age > kMaxClockSkew) return S3Error(403, "AccessDenied", "Request is not valid yet");
  } else if (std::chrono::abs(age) > kMaxClockSkew) {
    return S3Error(403, "RequestTimeTooSkewed",
                   "The request's time is more than 15 minutes from the cache's.");
  }
  return {};
}

}  // namespace

class SigV4::State {
 public:
  // Takes the names of the signed headers. False unless they are few, sorted and distinct, which
  // bounds the work that a request can cause before it is known to be signed.
  bool SetSignedHeaders(std::string_view list) {
    constexpr std::size_t kMaxSignedHeaders = 256;
    names_.clear();
    while (!list.empty()) {
      const std::string_view name = TakeUntil(list, ';');
      if (!names_.empty() && name <= names_.back()) return false;
      names_.push_back(name);
    }
    return names_.size() <= kMaxSignedHeaders;
  }

  bool IsSigned(std::string_view header) const {
    return std::ranges::any_of(names_, [&](auto name) { return EqualsIgnoringCase(name, header); });
  }

  // In hex, and valid until the next call. Requires: SetSignedHeaders was given `claim`'s.
  std::string_view Signature(const RequestView& request, const Authorization& claim,
                             std::string_view secret) {
    text_.assign(request.method) += '\n';
    AppendEncoded(text_, request.path, Slash::kKeep);
    text_ += '\n';
    AppendQuery(request.query);
    text_ += '\n';
    AppendHeaders(request.headers);
    text_ += '\n';
    text_.append(claim.signed_headers) += '\n';
    text_ += claim.payload_hash;
    const Digest request_hash = Sha256(text_);

    text_.assign(kAlgorithm) += '\n';
    text_.append(claim.timestamp) += '\n';
    text_.append(claim.scope) += '\n';
    AppendHex(text_, request_hash);
    const Digest signature = KeyFor(claim, secret).Of(text_);

    text_.clear();
    AppendHex(text_, signature);
    return text_;
  }

 private:
  struct DerivedKey {
    std::string secret;
    std::string scope;
    Hmac hmac{""};
  };

  void AppendQuery(std::span<const Parameter> query) {
    if (encoded_.size() < query.size()) encoded_.resize(query.size());
    order_.clear();
    for (const Parameter& parameter : query) {
      if (parameter.name == "X-Amz-Signature") continue;
      Parameter& encoded = encoded_[order_.size()];
      encoded.name.clear();
      encoded.value.clear();
      AppendEncoded(encoded.name, parameter.name, Slash::kEncode);
      AppendEncoded(encoded.value, parameter.value, Slash::kEncode);
      order_.push_back(&encoded);
    }
    std::ranges::sort(order_, {}, [](const Parameter* p) { return std::tie(p->name, p->value); });
    for (const Parameter* parameter : order_) {
      if (parameter != order_.front()) text_ += '&';
      text_.append(parameter->name) += '=';
      text_ += parameter->value;
    }
  }

  void AppendHeaders(std::span<const HeaderView> headers) {
    for (const std::string_view name : names_) {
      text_ += name;
      char separator = ':';
      for (const HeaderView& header : headers) {
        if (!EqualsIgnoringCase(header.name, name)) continue;
        text_ += std::exchange(separator, ',');
        AppendCollapsed(text_, header.value);
      }
      if (separator == ':') text_ += separator;
      text_ += '\n';
    }
  }

  const Hmac& KeyFor(const Authorization& claim, std::string_view secret) {
    const std::hash<std::string_view> hash;
    DerivedKey& key = keys_[(hash(claim.access_key_id) ^ hash(claim.scope)) % keys_.size()];
    if (key.scope != claim.scope || key.secret != secret) {
      key.secret = secret;
      key.scope = claim.scope;
      key.hmac = Hmac(BytesOf(DeriveKey(secret, claim.scope)));
    }
    return key.hmac;
  }

  std::string text_;
  std::vector<std::string_view> names_;
  std::vector<Parameter> encoded_;
  std::vector<const Parameter*> order_;
  std::array<DerivedKey, 64> keys_;
};

SigV4::SigV4() : state_(std::make_unique<State>()) {}
SigV4::~SigV4() = default;

Result<void> SigV4::Verify(const RequestView& request, const Authorization& authorization,
                           std::string_view secret, Instant now) {
  EBB_CHECK(authorization.kind != Authorization::Kind::kAnonymous);
  EBB_TRY(CheckTime(authorization, now));
  if (!state_->SetSignedHeaders(authorization.signed_headers) || !state_->IsSigned("host")) {
    return S3Error(400, "AuthorizationHeaderMalformed",
                   "The signed headers must be sorted, at most 256, and include host.");
  }
  for (const HeaderView& header : request.headers) {
    // The payload's hash is signed whether or not it is listed.
    if (EqualsIgnoringCase(header.name.substr(0, 6), "x-amz-") && !state_->IsSigned(header.name) &&
        !EqualsIgnoringCase(header.name, kPayloadHashHeader)) {
      return S3Error(403, "AccessDenied", "The header " + Quoted(header.name) + " is not signed.");
    }
  }
  if (!EqualInConstantTime(state_->Signature(request, authorization, secret),
                           authorization.signature)) {
    return WrongSignature();
  }
  return {};
}

std::vector<Header> SigV4::Sign(const RequestView& request, const SigningParameters& parameters) {
  const Credentials& credentials = parameters.credentials;
  const std::string timestamp = FormatAmzDate(parameters.time);
  std::vector<Header> added{{"x-amz-date", timestamp}};
  if (parameters.service == "s3" && !FindHeader(request.headers, kPayloadHashHeader)) {
    added.push_back({std::string(kPayloadHashHeader), std::string(parameters.payload_hash)});
  }
  if (!credentials.session_token.empty()) {
    added.push_back({"x-amz-security-token", credentials.session_token});
  }
  std::vector<HeaderView> headers = ViewsOf(added);
  headers.insert(headers.end(), request.headers.begin(), request.headers.end());

  const std::string scope = ScopeOf(timestamp, parameters);
  const std::string names = NamesOf(headers);
  state_->SetSignedHeaders(names);
  const std::string_view signature =
      state_->Signature({request.method, request.path, request.query, headers},
                        {.access_key_id = credentials.access_key_id,
                         .scope = scope,
                         .timestamp = timestamp,
                         .signed_headers = names,
                         .payload_hash = parameters.payload_hash},
                        credentials.secret_access_key);
  added.push_back({"authorization",
                   fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", kAlgorithm,
                               credentials.access_key_id, scope, names, signature)});
  return added;
}

std::vector<Parameter> SigV4::Presign(const RequestView& request,
                                      const SigningParameters& parameters,
                                      std::chrono::seconds life) {
  const Credentials& credentials = parameters.credentials;
  const std::string timestamp = FormatAmzDate(parameters.time);
  const std::string scope = ScopeOf(timestamp, parameters);
  const std::string names = NamesOf(request.headers);
  std::vector<Parameter> query(request.query.begin(), request.query.end());
  query.push_back({"X-Amz-Algorithm", std::string(kAlgorithm)});
  query.push_back({"X-Amz-Credential", credentials.access_key_id + "/" + scope});
  query.push_back({"X-Amz-Date", timestamp});
  query.push_back({"X-Amz-Expires", std::to_string(life.count())});
  query.push_back({"X-Amz-SignedHeaders", names});
  if (!credentials.session_token.empty()) {
    query.push_back({"X-Amz-Security-Token", credentials.session_token});
  }
  state_->SetSignedHeaders(names);
  const std::string_view signature =
      state_->Signature({request.method, request.path, query, request.headers},
                        {.access_key_id = credentials.access_key_id,
                         .scope = scope,
                         .timestamp = timestamp,
                         .signed_headers = names,
                         .payload_hash = parameters.payload_hash},
                        credentials.secret_access_key);
  query.push_back({"X-Amz-Signature", std::string(signature)});
  return query;
}

ChunkSigner::ChunkSigner(const Authorization& request, std::string_view secret)
    : key_(DeriveKey(secret, request.scope)),
      timestamp_and_scope_(fmt::format("{}\n{}", request.timestamp, request.scope)),
      previous_(request.signature) {}

std::string_view ChunkSigner::SignChunk(const Digest& hash) {
  return Sign("PAYLOAD", std::string(kEmptyPayloadHash) + '\n', hash);
}

std::string_view ChunkSigner::SignTrailer(const Digest& hash) { return Sign("TRAILER", "", hash); }

std::string_view ChunkSigner::Sign(std::string_view algorithm, std::string_view middle,
                                   const Digest& hash) {
  previous_ = Hex(Hmac(BytesOf(key_))
                      .Of(fmt::format("{}-{}\n{}\n{}\n{}{}", kAlgorithm, algorithm,
                                      timestamp_and_scope_, previous_, middle, Hex(hash))));
  return previous_;
}

}  // namespace ebbcache::s3
