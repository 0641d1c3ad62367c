#include "server/http_parser.h"

#include <fmt/format.h>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <functional>

#include "base/check.h"
#include "s3/errors.h"

namespace ebbcache::server {
namespace {

namespace http = boost::beast::http;
using BeastError = boost::beast::error_code;
using BeastView = boost::beast::string_view;

// Beast's parser, ignoring all that it finds.
class QuietParser : public http::basic_parser<true> {
 public:
  QuietParser() {
    header_limit(kMaxHeadBytes);
    body_limit(boost::none);
  }

  std::size_t Put(std::string_view bytes, BeastError& error) {
    return put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
  }

 private:
  void on_request_impl(http::verb, BeastView, BeastView, int, BeastError&) override {}
  void on_response_impl(int, BeastView, int, BeastError&) override {}
  void on_field_impl(http::field, BeastView, BeastView, BeastError&) override {}
  void on_header_impl(BeastError&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, BeastError&) override {}
  std::size_t on_body_impl(BeastView, BeastError&) override { return 0; }
  void on_chunk_header_impl(std::uint64_t, BeastView, BeastError&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, BeastView, BeastError&) override { return 0; }
  void on_finish_impl(BeastError&) override {}
};

class HeadParser final : public QuietParser {
 public:
  HeadParser(std::string_view bytes, HttpRequest& request) : bytes_(bytes), request_(request) {}

 private:
  void on_request_impl(http::verb, BeastView method, BeastView target, int version,
                       BeastError& error) override {
    request_.method = method;
    request_.query = target;
    request_.path = s3::TakeUntil(request_.query, '?');
    request_.http11 = version == 11;
    if (!request_.path.starts_with('/')) error = http::error::bad_target;
  }

  void on_field_impl(http::field field, BeastView name, BeastView value,
                     BeastError& error) override {
    if (request_.header_count == kMaxHeaders) {
      error = http::error::header_limit;
      return;
    }
    // Beast joins a folded header in a buffer of its own, which is about to go.
    if (!value.empty() &&
        (std::less()(value.data(), bytes_.data()) || std::less()(&bytes_.back(), value.data()))) {
      error = http::error::bad_obs_fold;
    }
    request_.header_slots[request_.header_count++] = {name, value};
    if (field == http::field::host) {
      if (!request_.host.empty()) error = http::error::bad_field;
      request_.host = value;
    } else if (field == http::field::expect) {
      request_.expects_continue = request_.http11 && s3::EqualsIgnoringCase(value, "100-continue");
    } else if (field == http::field::transfer_encoding &&
               !s3::EqualsIgnoringCase(value, "chunked")) {
      error = http::error::bad_transfer_encoding;
    }
  }

  std::string_view bytes_;
  HttpRequest& request_;
};

Error Malformed(const BeastError& error) {
  return s3::S3Error(400, "BadRequest", "The request is not valid HTTP/1.1: " + error.message());
}

}  // namespace

Result<std::size_t> ParseHead(std::string_view bytes, HttpRequest& request) {
  request.method = request.path = request.host = {};
  request.header_count = 0;
  request.expects_continue = false;
  HeadParser parser(bytes, request);
  BeastError error;
  const std::size_t length = parser.Put(bytes.substr(0, kMaxHeadBytes), error);
  const bool partial = error == http::error::need_more;
  if (error == http::error::header_limit || (partial && bytes.size() >= kMaxHeadBytes)) {
    return s3::S3Error(400, "RequestHeaderSectionTooLarge",
                       fmt::format("A request's head may have at most {} bytes and {} headers",
                                   kMaxHeadBytes, kMaxHeaders));
  }
  if (partial) return std::size_t{0};
  if (error) return Malformed(error);
  request.content_length = parser.content_length().value_or(0);
  request.chunked = parser.chunked();
  request.keep_alive = parser.keep_alive();
  return length;
}

class ChunkedDecoder::Parser final : public QuietParser {
 public:
  std::string_view piece;

 private:
  std::size_t on_chunk_body_impl(std::uint64_t, BeastView body, BeastError&) override {
    piece = body;
    return body.size();
  }
};

ChunkedDecoder::ChunkedDecoder() : parser_(std::make_unique<Parser>()) {
  BeastError error;
  parser_->Put("PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", error);
  EBB_CHECK(!error);
}

ChunkedDecoder::~ChunkedDecoder() = default;

Result<std::string_view> ChunkedDecoder::Decode(std::string_view& input) {
  parser_->piece = {};
  // No body ends sooner than this, and Beast asserts that it is not given a part of it twice.
  constexpr std::string_view kShortestEnd = "0\r\n\r\n";
  while (input.size() >= kShortestEnd.size() && parser_->piece.empty() && !done()) {
    BeastError error;
    input.remove_prefix(parser_->Put(input, error));
    if (error == http::error::need_more) {
      if (input.size() < kMaxHeadBytes) break;
      error = http::error::header_limit;
    }
    if (error) return Malformed(error);
  }
  return parser_->piece;
}

bool ChunkedDecoder::done() const { return parser_->is_done(); }

std::string_view ReasonPhrase(int status) {
  return http::obsolete_reason(http::int_to_status(status));
}

}  // namespace ebbcache::server
