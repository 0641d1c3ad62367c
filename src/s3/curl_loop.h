// Runs libcurl transfers, posted jobs and timers on one thread.
#pragma once

#include <curl/curl.h>

#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/unique_fd.h"
#include "ebbcache/origin.h"
#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache::s3 {

// A libcurl handle for one HTTP/1.1 request, which follows no redirect, leaves its path as it is,
// and decompresses nothing. A proxy from the environment is used, except for loopback.
class CurlHandle {
 public:
  CurlHandle(const std::string& url, std::span<const Header> headers, const std::string& ca_bundle);
  CurlHandle(const CurlHandle&) = delete;
  CurlHandle& operator=(const CurlHandle&) = delete;
  ~CurlHandle();

  CURL* get() const { return easy_; }
  template <typename Value>
  void Set(CURLoption option, Value value) {
    curl_easy_setopt(easy_, option, value);
  }
  // Why the transfer ended with `code`.
  std::string Describe(CURLcode code) const;

 private:
  CURL* easy_;
  curl_slist* headers_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> error_{};
};

// Only Post is thread-safe. The rest is for the thread that calls Run.
class CurlLoop {
 public:
  using Time = std::chrono::steady_clock::time_point;
  static Time Now() { return std::chrono::steady_clock::now(); }

  // Keeps up to `pool_size` connections open between transfers.
  static Result<std::unique_ptr<CurlLoop>> Open(std::size_t pool_size);
  CurlLoop(const CurlLoop&) = delete;
  CurlLoop& operator=(const CurlLoop&) = delete;
  ~CurlLoop();

  // Returns after Stop(), once every job that was accepted has run and the pool is closed.
  void Run();
  // Drops the timers. Requires: no transfer is left.
  void Stop();

  // False, and `job` is dropped, if the loop has stopped.
  bool Post(std::function<void()> job);
  void After(Duration delay, std::function<void()> job);

  // `done` is called with the transfer already removed. Neither may be called from a libcurl
  // callback.
  void Add(CURL* easy, std::function<void(CURLcode)> done);
  void Remove(CURL* easy);

 private:
  CurlLoop() = default;

  static int OnSocket(CURL* easy, curl_socket_t socket, int what, void* self, void* unused);
  static int OnTimeout(CURLM* multi, long milliseconds, void* self);
  void Wait();
  void Act(curl_socket_t socket, int events);
  void RunPosted();

  CURLM* multi_ = nullptr;
  UniqueFd epoll_;
  UniqueFd wake_;
  Time curl_due_ = Time::max();
  std::multimap<Time, std::function<void()>> timers_;
  std::unordered_map<CURL*, std::function<void(CURLcode)>> transfers_;

  std::mutex mutex_;
  std::vector<std::function<void()>> posted_;
  bool stopped_ = false;  // Written by the loop's thread, under the mutex.
};

}  // namespace ebbcache::s3
