#include "s3/attempt.h"

#include <algorithm>
#include <array>

#include "s3/http.h"

namespace ebbcache::s3 {
namespace {

bool BelongsToConnection(const Header& header) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"alt-svc", "connection", "content-length", "keep-alive", "proxy-authenticate",
       "strict-transport-security", "trailer", "transfer-encoding", "upgrade"});
  return std::ranges::find(kNames, header.name) != kNames.end();
}

}  // namespace

Attempt::Attempt(CurlLoop& loop, const WireRequest& request, const S3Options& options,
                 const std::string& ca_bundle, Listener& listener)
    : loop_(loop), listener_(listener), curl_(request.url, request.headers, ca_bundle) {
  using std::size_t;
  const auto connect_timeout =
      std::chrono::ceil<std::chrono::milliseconds>(options.connect_timeout);
  curl_.Set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(connect_timeout.count()));
  curl_.Set(CURLOPT_TCP_KEEPALIVE, 1L);
  curl_.Set(CURLOPT_BUFFERSIZE, static_cast<long>(256_KiB));
  curl_.Set(CURLOPT_HEADERDATA, this);
  curl_.Set(
      CURLOPT_HEADERFUNCTION, +[](char* data, size_t, size_t size, void* self) {
        return static_cast<Attempt*>(self)->OnHeadLine({data, size}) ? size : 0;
      });
  curl_.Set(CURLOPT_WRITEDATA, this);
  curl_.Set(
      CURLOPT_WRITEFUNCTION, +[](char* data, size_t, size_t size, void* self) {
        return static_cast<Attempt*>(self)->OnWrite(AsBytes({data, size}));
      });
  if (request.method == "HEAD") curl_.Set(CURLOPT_NOBODY, 1L);
  if (request.upload_bytes) {
    curl_.Set(CURLOPT_UPLOAD, 1L);
    curl_.Set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(*request.upload_bytes));
    // A packet for each send: given more at once, BBR arms a timer that costs more than the calls.
    curl_.Set(CURLOPT_UPLOAD_BUFFERSIZE, static_cast<long>(63_KiB));
    curl_.Set(CURLOPT_READDATA, this);
    curl_.Set(
        CURLOPT_READFUNCTION, +[](char* data, size_t, size_t size, void* self) {
          return static_cast<Attempt*>(self)->OnRead({data, size});
        });
    // libcurl starts again by itself when a pooled connection turns out to be closed.
    curl_.Set(CURLOPT_SEEKDATA, this);
    curl_.Set(
        CURLOPT_SEEKFUNCTION, +[](void* self, curl_off_t offset, int) {
          const bool rewound = offset == 0 && static_cast<Attempt*>(self)->listener_.Rewind();
          return rewound ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
        });
  }
  curl_.Set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  loop_.Add(curl_.get(), [this](CURLcode code) { listener_.OnDone(code); });
}

void Attempt::Wake() {
  if (!std::exchange(held_, false)) return;
  last_progress_ = CurlLoop::Now();
  // This hands over what arrived during the pause. libcurl leaves a failure there to us.
  if (const CURLcode code = curl_easy_pause(curl_.get(), CURLPAUSE_CONT)) listener_.OnDone(code);
}

bool Attempt::sent() const {
  long bytes = 0;
  curl_easy_getinfo(curl_.get(), CURLINFO_REQUEST_SIZE, &bytes);
  return bytes > 0;
}

std::string Attempt::Describe(CURLcode code) const {
  return head_bytes_ > kMaxHeadBytes ? "the reply's head is too long" : curl_.Describe(code);
}

bool Attempt::OnHeadLine(std::string_view line) {
  head_bytes_ += line.size();
  if (head_bytes_ > kMaxHeadBytes) return false;
  if (head_done_) return true;  // A trailer.
  line = Trimmed(line);
  if (!line.empty()) {
    const bool is_header = line.find(':') < line.find_first_of(" \t");
    if (is_header && line.find('\r') == std::string_view::npos) {
      std::string name = Lowered(TakeUntil(line, ':'));
      head_.headers.push_back({std::move(name), std::string(Trimmed(line))});
    }
    return true;
  }

  long status = 0;
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
  last_progress_ = CurlLoop::Now();
  if (status < 200) {
    head_ = {};
    return true;
  }
  head_done_ = true;
  head_.status = static_cast<int>(status);
  if (!FindHeader(head_.headers, "transfer-encoding")) {
    head_.content_length = ParseUnsigned(FindHeader(head_.headers, "content-length").value_or(""));
  }
  std::erase_if(head_.headers, BelongsToConnection);
  return listener_.OnHead(head_);
}

std::size_t Attempt::OnWrite(std::span<const std::byte> bytes) {
  if (bytes.empty()) return 0;
  if (listener_.IsPaused()) {
    held_ = true;
    return CURL_WRITEFUNC_PAUSE;
  }
  Moved(bytes.size());
  return listener_.OnBody(bytes) ? bytes.size() : 0;
}

std::size_t Attempt::OnRead(std::span<char> out) {
  const std::size_t count = listener_.Produce(out);
  Moved(count);
  if (count > 0) return count;
  held_ = true;
  return CURL_READFUNC_PAUSE;
}

void Attempt::Moved(std::size_t bytes) {
  moved_ += bytes;
  if (moved_ < 16_KiB) return;
  moved_ = 0;
  last_progress_ = CurlLoop::Now();
}

}  // namespace ebbcache::s3
