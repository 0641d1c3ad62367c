// All that a client sends: heads, signatures, bodies and the values of headers.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "fuzz/driver.h"
#include "s3/list_objects.h"
#include "s3/payload.h"
#include "s3/xml.h"
#include "server/authenticator.h"
#include "server/control.h"
#include "server/host_names.h"
#include "server/s3_request.h"
#include "support/fake_clock.h"

namespace ebbcache::fuzz {
namespace {

using s3::HeaderView;
using Kind = server::S3Request::Kind;

constexpr std::chrono::sys_seconds kNow(std::chrono::seconds(1'700'000'000));
const Credentials kCredentials{"id", "secret"};
const server::ClientKey kLimited{"secret", {{"lake", "out/"}}, {{"lake", "in/"}}};

// The only request that the seeds sign, and the only payload.
const std::vector<HeaderView> kSignedHeaders{{"host", "localhost"}, {"range", "bytes=0-9"}};
const s3::RequestView kSigned{"GET", "/lake/out/a b", {}, kSignedHeaders};
constexpr std::string_view kPayload = "the tide";

Result<server::Caller> Identify(const server::HttpRequest& request) {
  static const testing::FakeClock clock(kNow);
  static server::KeyRing ring;
  static server::Authenticator authenticator = [] {
    ring.Set({{kCredentials.access_key_id, kLimited}});
    return server::Authenticator(ring, clock);
  }();
  return authenticator.Identify(request);
}

// Whatever we sign, we verify.
void CheckSigning(s3::RequestView request) {
  static s3::SigV4 signer;
  if (!s3::FindHeader(request.headers, "host")) return;
  const auto hash = s3::FindHeader(request.headers, s3::kPayloadHashHeader);
  const std::vector<Header> added =
      signer.Sign(request, {kCredentials, "eu-west-1", kNow, hash.value_or(s3::kUnsignedPayload)});
  std::vector<HeaderView> headers(request.headers.begin(), request.headers.end());
  for (const Header& header : added) {
    if (s3::FindHeader(request.headers, header.name)) return;
    headers.push_back({header.name, header.value});
  }
  request.headers = headers;
  const auto authorization = s3::ParseAuthorization(request);
  EBB_CHECK(authorization);
  EBB_CHECK(signer.Verify(request, *authorization, kCredentials.secret_access_key, kNow));
}

// A limited key reaches nothing outside its prefixes.
void CheckAccess(const server::S3Request& request) {
  if (!Accepted(Authorize(request, kLimited))) return;
  if (request.kind == Kind::kControl || request.kind == Kind::kBatchDelete) return;
  EBB_CHECK(request.bucket == "lake" && request.key.find("/../") == std::string_view::npos);
  if (request.writes()) EBB_CHECK(request.key.starts_with("in/"));
  if (request.kind == Kind::kCachedRead) EBB_CHECK(request.key.starts_with("out/"));
  if (request.kind == Kind::kListing) {
    EBB_CHECK(s3::FindParameter(request.http.query, "prefix").value_or("").starts_with("out/"));
  }
}

bool CheckS3Request(const server::Caller& caller, std::string_view host) {
  static const server::HostNames names({"cache.test"});
  const s3::RequestView& http = caller.request;
  const auto request = server::Classify(http, names.BucketIn(host).value_or(""));
  if (!Accepted(request)) return false;
  EBB_CHECK(request->key.size() <= s3::kMaxKeyBytes);
  CheckAccess(*request);
  if (const auto overrides = HeaderOverrides(*request); Accepted(overrides)) {
    for (const Header& header : *overrides) {
      EBB_CHECK(header.value.find_first_of("\r\n") == std::string::npos);
    }
  }
  Accepted(server::ParseControl(http.method, request->bucket, request->key, http.query));
  Accepted(s3::PageBuilder::Open(request->bucket, http.query));
  Accepted(s3::PayloadDecoder::Open(http.headers, caller.authorization, kLimited.secret));
  return true;
}

bool CheckHead(std::string_view bytes) {
  server::HttpRequest request;
  const auto length = ParseHead(bytes, request);
  if (!Accepted(length) || *length == 0) return false;
  server::HttpRequest partial;
  const auto early = ParseHead(bytes.substr(0, *length - 1), partial);
  EBB_CHECK(*length <= bytes.size() && early && *early == 0);
  EBB_CHECK(request.path.starts_with('/') && (!request.chunked || request.content_length == 0));
  for (const auto& [name, value] : request.headers()) {
    EBB_CHECK(!name.empty() && name.find_first_of(" :\r\n") == std::string_view::npos);
    EBB_CHECK(value.find_first_of("\r\n") == std::string_view::npos);
  }

  const auto caller = Identify(request);
  if (!Accepted(caller)) return false;
  if (caller->key == nullptr) {
    CheckSigning(caller->request);
  } else {  // No change to a signed request keeps its signature.
    EBB_CHECK(caller->request.method == kSigned.method && caller->request.path == kSigned.path);
    for (const auto& [name, value] : kSignedHeaders) {
      EBB_CHECK(s3::FindHeader(request.headers(), name) == value);
    }
    for (const s3::Parameter& parameter : caller->request.query) {
      EBB_CHECK(s3::IsSignatureParameter(parameter.name));
    }
  }
  return CheckS3Request(*caller, request.host);
}

// The body, if all of it came, when the bytes arrive `step` at a time.
std::optional<std::string> Dechunked(std::string_view bytes, std::size_t step) {
  server::ChunkedDecoder decoder;
  std::string body;
  std::string_view pending = bytes.substr(0, 0);
  for (std::size_t at = 0; at < bytes.size() && !decoder.done(); at += step) {
    pending = bytes.substr(at - pending.size(), pending.size() + step);
    for (bool more = true; more;) {
      const auto piece = decoder.Decode(pending);
      if (!Accepted(piece)) return std::nullopt;
      body += *piece;
      more = !piece->empty();
    }
  }
  return decoder.done() ? std::optional(body) : std::nullopt;
}

bool CheckChunked(std::string_view bytes) {
  const auto body = Dechunked(bytes, bytes.size());
  EBB_CHECK(body == Dechunked(bytes, 3));
  return body.has_value();
}

struct PayloadForm {
  std::string_view hash;
  bool is_signed;
  bool has_trailer;

  s3::Authorization authorization() const {
    return {.kind = s3::Authorization::Kind::kHeader,
            .scope = "20231114/eu-west-1/s3/aws4_request",
            .timestamp = "20231114T221320Z",
            .signature = "first",
            .payload_hash = hash};
  }
};
constexpr auto kPayloadForms =
    std::to_array<PayloadForm>({{"STREAMING-AWS4-HMAC-SHA256-PAYLOAD", true, false},
                                {"STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER", true, true},
                                {s3::kUnsignedChunks, false, true}});

std::optional<std::string> Payload(const PayloadForm& form, std::string_view bytes,
                                   std::size_t step) {
  const std::string length = std::to_string(kPayload.size());
  std::vector<HeaderView> headers{{"x-amz-decoded-content-length", length}};
  if (form.has_trailer) headers.push_back({"x-amz-trailer", s3::kSha256Header});
  auto decoder = s3::PayloadDecoder::Open(headers, form.authorization(), kLimited.secret);
  std::string payload;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    for (auto input = s3::AsBytes(bytes.substr(at, step)); !input.empty();) {
      const auto piece = decoder->Decode(input);
      if (!Accepted(piece)) return std::nullopt;
      payload += s3::AsText(*piece);
    }
  }
  return Accepted(decoder->Finish()) ? std::optional(payload) : std::nullopt;
}

// However it is framed or cut, a signed payload passes only if it is the one that was signed.
bool CheckPayload(std::string_view bytes) {
  const PayloadForm& form = kPayloadForms[TakeByte(bytes) % kPayloadForms.size()];
  const auto payload = Payload(form, bytes, bytes.size());
  EBB_CHECK(payload == Payload(form, bytes, 3));
  if (payload) EBB_CHECK(form.is_signed ? payload == kPayload : payload->size() == kPayload.size());
  return payload.has_value();
}

std::string PayloadSeed(char choice) {
  const PayloadForm& form = kPayloadForms[choice];
  s3::ChunkSigner signer(form.authorization(), kLimited.secret);
  std::string out(1, choice);
  for (const std::string_view chunk : {kPayload.substr(0, 5), kPayload.substr(5), {}}) {
    out += fmt::format("{:x}", chunk.size());
    if (form.is_signed) (out += ";chunk-signature=") += signer.SignChunk(s3::Sha256(chunk));
    out += fmt::format("\r\n{}{}", chunk, chunk.empty() ? "" : "\r\n");
  }
  if (form.has_trailer) {
    const auto checksum = s3::Checksum::Named(s3::kSha256Header);
    checksum->Add(kPayload);
    const std::string trailer = fmt::format("{}:{}\n", s3::kSha256Header, checksum->TakeBase64());
    out += trailer;
    if (form.is_signed)
      (out += "x-amz-trailer-signature:") += signer.SignTrailer(s3::Sha256(trailer));
  }
  return out + "\r\n";
}

// The names, written out again, read the same.
bool CheckDelete(std::string_view xml) {
  const auto names = s3::ParseDeleteRequest("lake", xml);
  if (!Accepted(names)) return false;
  std::string plain = "<Delete>";
  for (const ObjectName& name : *names) {
    plain += "<Object>";
    s3::AppendElement(plain, "Key", name.key);
    s3::AppendElement(plain, "VersionId", name.version_id);
    plain += "</Object>";
  }
  const auto again = s3::ParseDeleteRequest("lake", plain + "</Delete>");
  EBB_CHECK(again && *again == *names);
  return true;
}

// The range that the origin is asked for selects the same bytes, all within the object.
bool CheckRange(std::string_view value) {
  const std::optional<Range> range = s3::ParseRange(value);
  if (!range) return false;
  const std::optional<Range> sent = s3::ParseRange(s3::FormatRange(*range));
  for (const std::uint64_t size : {0_KiB, 1_KiB, 5120_GiB}) {
    const std::optional<ByteRange> bytes = range->Within(size);
    EBB_CHECK(sent && sent->Within(size) == bytes);
    EBB_CHECK(!bytes || (bytes->length <= size && bytes->offset <= size - bytes->length));
  }
  return true;
}

bool CheckQuery(std::string_view raw) {
  s3::Query query;
  if (!query.Parse(raw)) return false;
  s3::Query again;
  EBB_CHECK(again.Parse(s3::EncodeQuery(query.parameters())));
  EBB_CHECK(std::ranges::equal(query.parameters(), again.parameters()));
  return true;
}

std::string Head(std::string_view line, std::string_view headers = "") {
  return fmt::format("{} HTTP/1.1\r\nHost: localhost\r\n{}\r\n", line, headers);
}

std::vector<std::string> HeadSeeds() {
  s3::SigV4 signer;
  const std::string range = "Range: bytes=0-9\r\n";
  std::string signature;
  for (const auto& [name, value] : signer.Sign(kSigned, {kCredentials, "eu-west-1", kNow})) {
    signature += fmt::format("{}: {}\r\n", name, value);
  }
  const auto query = signer.Presign(
      kSigned, {kCredentials, "eu-west-1", kNow, s3::kUnsignedPayload}, std::chrono::hours(1));
  return {
      Head("GET /lake/out/a%20b", range + signature),
      Head("GET /lake/out/a%20b?" + s3::EncodeQuery(query), range),
      Head("HEAD /lake/out/a?versionId=7&response-expires=0",
           "If-Match: \"1\"\r\nIf-Modified-Since: Sun, 06 Nov 1994 08:49:37 GMT\r\n"),
      Head("GET /lake?list-type=2&prefix=out/&max-keys=5&continuation-token=6f"),
      Head("PUT /lake/in/a", "x-amz-copy-source: /lake/out/a?versionId=7\r\n"),
      Head("PUT /lake/in/a?uploadId=1", "Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n"),
      Head("POST /lake?delete", "Content-Length: 10\r\n"),
      Head("POST /lake?ebbcache=purge&prefix=in/"),
      "GET /out/a HTTP/1.0\r\nHost: lake.cache.test:9080\r\n\r\n"};
}

}  // namespace

std::vector<Parser> Parsers() {
  return {{CheckHead, HeadSeeds()},
          {CheckChunked, {"3;a=b\r\nthe\r\nA\r\n tide's in\r\n0\r\nname: value\r\n\r\n"}},
          {CheckPayload, {PayloadSeed(0), PayloadSeed(1), PayloadSeed(2)}},
          {CheckDelete,
           {R"(<?xml version="1.0" encoding="UTF-8"?><Delete><Quiet>true</Quiet><Object>)"
            "<Key>a&amp;&#x9;</Key><VersionId>7</VersionId></Object>"
            "<Object><Key><![CDATA[<b>]]></Key></Object></Delete>"}},
          {CheckRange, {"bytes=0-9", "bytes=-8", "bytes=9223372036854775807-"}},
          {CheckQuery, {"a=b+c&d&e=%2F"}}};
}

}  // namespace ebbcache::fuzz
