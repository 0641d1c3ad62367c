#include "s3/payload.h"

#include <algorithm>
#include <optional>

#include "base/check.h"
#include "base/text.h"
#include "s3/digest.h"
#include "s3/errors.h"

namespace ebbcache::s3 {
namespace {

constexpr std::string_view kSignedChunks = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD";
constexpr std::string_view kSignedChunksAndTrailer = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER";

Error BadFraming(std::string_view fault) {
  return S3Error(400, "InvalidRequest", "The aws-chunked body " + std::string(fault) + ".");
}

Error WrongLength() {
  return S3Error(400, "IncompleteBody", "The body's length is not the one that was stated.");
}

}  // namespace

// A body without framing is read as the data of one chunk.
class PayloadDecoder::State {
 public:
  Result<void> Open(std::span<const HeaderView> headers, const Authorization& authorization,
                    std::string_view secret) {
    const std::string_view form = authorization.payload_hash;
    const bool is_signed = form == kSignedChunks || form == kSignedChunksAndTrailer;
    framed_ = is_signed || form == kUnsignedChunks;

    auto stated = FindHeader(headers, framed_ ? "x-amz-decoded-content-length" : "content-length");
    if (!stated && !framed_ && !FindHeader(headers, "transfer-encoding")) stated = "0";
    const auto parsed = ParseUnsigned(stated.value_or(""));
    if (!parsed || *parsed > kMaxPayloadBytes) {
      return S3Error(411, "MissingContentLength", "The payload's length must be stated.");
    }
    length = *parsed;
    if (!framed_) return OpenPlain(headers, form);

    unclaimed_ = length;
    if (is_signed) {
      if (authorization.kind == Authorization::Kind::kAnonymous) return WrongSignature();
      signer_.emplace(authorization, secret);
      sha256_ = Checksum::Named(kSha256Header);
    }
    trailer_name = Lowered(FindHeader(headers, "x-amz-trailer").value_or(""));
    if (trailer_name.empty()) return {};
    checksum_ = Checksum::Named(trailer_name);
    if (!checksum_ || form == kSignedChunks) {
      return S3Error(400, "InvalidRequest",
                     "The trailer " + Quoted(trailer_name) + " is not supported here.");
    }
    return {};
  }

  Result<std::string_view> Decode(std::string_view& input) {
    if (failure_) return *failure_;
    if (in_chunk_ > 0) return TakeData(input);
    if (input.empty()) return input;
    if (const Result<void> read = framed_ ? TakeLine(input) : WrongLength(); !read) {
      return failure_.emplace(read.error());
    }
    return std::string_view();
  }

  Result<void> Finish() {
    if (failure_) return *failure_;
    if (in_chunk_ > 0 || (framed_ && place_ != Place::kTrailer)) return WrongLength();
    if (!framed_) {
      if (!sha256_ || EqualsIgnoringCase(Hex(sha256_->TakeDigest()), payload_hash)) return {};
      return S3Error(400, "XAmzContentSHA256Mismatch",
                     "The body does not match its x-amz-content-sha256 header.");
    }
    EBB_TRY(OnTrailerLine(Trimmed(line_)));
    if (!checksum_) return {};
    if (trailer_value.empty()) return BadFraming("lacks its trailer");
    if (signer_ && !EqualInConstantTime(
                       signer_->SignTrailer(Sha256(trailer_name + ":" + trailer_value + "\n")),
                       trailer_signature_)) {
      return WrongSignature();
    }
    if (checksum_->TakeBase64() != trailer_value) {
      return S3Error(400, "BadDigest", "The body does not match its " + trailer_name + ".");
    }
    return {};
  }

  std::uint64_t length = 0;
  std::string payload_hash;
  std::string trailer_name;
  std::string trailer_value;

 private:
  enum class Place { kChunkHead, kChunkEnd, kTrailer };
  static constexpr int kMaxTrailerLines = 8;
  static constexpr std::uint64_t kMaxPayloadBytes = std::uint64_t{1} << 50U;

  Result<void> OpenPlain(std::span<const HeaderView> headers, std::string_view form) {
    in_chunk_ = length;
    if (FindHeader(headers, "x-amz-trailer") ||
        FindHeader(headers, "content-encoding").value_or("").find("aws-chunked") !=
            std::string_view::npos) {
      return BadFraming("needs a STREAMING- form of x-amz-content-sha256");
    }
    if (form == kUnsignedPayload) return {};
    if (form.size() != 2 * sizeof(Digest) ||
        form.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos) {
      return S3Error(400, "InvalidArgument",
                     "x-amz-content-sha256 " + Quoted(form) + " is not supported.");
    }
    payload_hash = Lowered(form);
    sha256_ = Checksum::Named(kSha256Header);
    return {};
  }

  std::string_view TakeData(std::string_view& input) {
    const std::string_view data = input.substr(0, std::min(in_chunk_, 1_GiB));
    input.remove_prefix(data.size());
    in_chunk_ -= data.size();
    if (sha256_) sha256_->Add(data);
    if (checksum_) checksum_->Add(data);
    return data;
  }

  Result<void> TakeLine(std::string_view& input) {
    const std::size_t before = input.size();
    const std::string_view part = TakeUntil(input, '\n');
    if (line_.size() + part.size() > kMaxLineBytes) return BadFraming("has too long a line");
    line_ += part;
    if (part.size() == before) return {};
    const std::string whole = std::exchange(line_, {});
    const std::string_view line = Trimmed(whole);
    if (place_ == Place::kChunkHead) return OnChunkHead(line);
    if (place_ == Place::kTrailer) return OnTrailerLine(line);
    if (!line.empty()) return BadFraming("has a chunk that is longer than it said");
    place_ = Place::kChunkHead;
    return CheckChunkSignature();
  }

  Result<void> OnChunkHead(std::string_view line) {
    const auto size = ParseUnsigned(TakeUntil(line, ';'), 16);
    if (!size) return BadFraming("has a malformed chunk size");
    if (*size > unclaimed_ || (*size == 0 && unclaimed_ > 0)) return WrongLength();
    if (signer_ && TakeUntil(line, '=') != "chunk-signature") return WrongSignature();
    chunk_signature_ = line;
    unclaimed_ -= *size;
    in_chunk_ = *size;
    place_ = *size > 0 ? Place::kChunkEnd : Place::kTrailer;
    return *size > 0 ? Result<void>() : CheckChunkSignature();
  }

  Result<void> CheckChunkSignature() {
    if (signer_ &&
        !EqualInConstantTime(signer_->SignChunk(sha256_->TakeDigest()), chunk_signature_)) {
      return WrongSignature();
    }
    return {};
  }

  // SDKs differ in the blank lines that they put around trailers.
  Result<void> OnTrailerLine(std::string_view line) {
    if (++trailer_lines_ > kMaxTrailerLines) return BadFraming("goes on past its end");
    if (line.empty()) return {};
    const std::string name = Lowered(TakeUntil(line, ':'));
    if (checksum_ && name == trailer_name && trailer_value.empty()) {
      trailer_value = Trimmed(line);
    } else if (signer_ && name == "x-amz-trailer-signature") {
      trailer_signature_ = Trimmed(line);
    } else {
      return BadFraming("has a trailer that was not announced");
    }
    return {};
  }

  bool framed_ = false;
  Place place_ = Place::kChunkHead;  // What comes once `in_chunk_` more bytes have.
  std::uint64_t in_chunk_ = 0;
  std::uint64_t unclaimed_ = 0;  // Payload that no chunk has yet announced.
  int trailer_lines_ = 0;
  std::string line_;
  std::string chunk_signature_;
  std::string trailer_signature_;
  std::optional<ChunkSigner> signer_;
  std::unique_ptr<Checksum> sha256_;  // Of the current chunk.
  std::unique_ptr<Checksum> checksum_;
  std::optional<Error> failure_;
};

Result<PayloadDecoder> PayloadDecoder::Open(std::span<const HeaderView> headers,
                                            const Authorization& authorization,
                                            std::string_view secret) {
  auto state = std::make_unique<State>();
  EBB_TRY(state->Open(headers, authorization, secret));
  return PayloadDecoder(std::move(state));
}

PayloadDecoder::PayloadDecoder(std::unique_ptr<State> state) : state_(std::move(state)) {}
PayloadDecoder::PayloadDecoder(PayloadDecoder&&) noexcept = default;
PayloadDecoder& PayloadDecoder::operator=(PayloadDecoder&&) noexcept = default;
PayloadDecoder::~PayloadDecoder() = default;

Result<std::span<const std::byte>> PayloadDecoder::Decode(std::span<const std::byte>& input) {
  std::string_view text = AsText(input);
  const Result<std::string_view> data = state_->Decode(text);
  EBB_TRY(data);
  input = AsBytes(text);
  return AsBytes(*data);
}

Result<void> PayloadDecoder::Finish() { return state_->Finish(); }
std::uint64_t PayloadDecoder::body_length() const { return state_->length; }
const std::string& PayloadDecoder::payload_hash() const { return state_->payload_hash; }
const std::string& PayloadDecoder::trailer_name() const { return state_->trailer_name; }
const std::string& PayloadDecoder::trailer_value() const { return state_->trailer_value; }

}  // namespace ebbcache::s3
