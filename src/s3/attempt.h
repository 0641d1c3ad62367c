// One HTTP request on the wire.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ebbcache/origins.h"
#include "s3/curl_loop.h"
#include "s3/upstream.h"

namespace ebbcache::s3 {

struct WireRequest {
  std::string method;
  std::string url;
  std::vector<Header> headers;
  std::optional<std::uint64_t> upload_bytes{};
};

// Turns libcurl's callbacks into a listener's. Only the loop's thread may use it.
class Attempt {
 public:
  static constexpr std::size_t kMaxHeadBytes = 64_KiB;

  // All but OnDone are called from inside libcurl, and must not destroy the attempt.
  class Listener {
   public:
    virtual ~Listener() = default;

    // False ends the attempt, with CURLE_WRITE_ERROR.
    virtual bool OnHead(const ReplyHead& head) = 0;
    virtual bool OnBody(std::span<const std::byte> bytes) = 0;
    // Whether OnBody must wait for Wake().
    virtual bool IsPaused() = 0;
    // Fills the front of `out` with the next bytes to send. Zero waits for Wake().
    virtual std::size_t Produce(std::span<char> out) = 0;
    // Makes Produce start again, if it can.
    virtual bool Rewind() = 0;
    virtual void OnDone(CURLcode code) = 0;
  };

  Attempt(CurlLoop& loop, const WireRequest& request, const S3Options& options,
          const std::string& ca_bundle, Listener& listener);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() { loop_.Remove(curl_.get()); }

  // Asks the listener again for what it could not take or give. May call OnDone.
  void Wake();

  // When the origin last sent a head or moved 16 KiB, or we last stopped keeping it waiting.
  CurlLoop::Time last_progress() const { return held_ ? CurlLoop::Now() : last_progress_; }
  // Whether the origin may have received any of the request.
  bool sent() const;
  std::string Describe(CURLcode code) const;

 private:
  bool OnHeadLine(std::string_view line);
  std::size_t OnWrite(std::span<const std::byte> bytes);
  std::size_t OnRead(std::span<char> out);
  void Moved(std::size_t bytes);

  CurlLoop& loop_;
  Listener& listener_;
  CurlHandle curl_;
  ReplyHead head_;
  std::size_t head_bytes_ = 0;
  bool head_done_ = false;
  bool held_ = false;  // libcurl has been told to pause.
  std::size_t moved_ = 0;
  CurlLoop::Time last_progress_ = CurlLoop::Now();
};

}  // namespace ebbcache::s3
