#include "s3/curl_loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/check.h"
#include "base/text.h"
#include "s3/endpoint.h"
#include "s3/http.h"

namespace ebbcache::s3 {

CurlHandle::CurlHandle(const std::string& url, std::span<const Header> headers,
                       const std::string& ca_bundle)
    : easy_(curl_easy_init()) {
  EBB_CHECK(easy_ != nullptr);
  // A name with no value keeps libcurl from adding that header.
  headers_ = curl_slist_append(headers_, "Accept:");
  if (!FindHeader(headers, "expect")) headers_ = curl_slist_append(headers_, "Expect:");
  for (const Header& header : headers) {
    const std::string line = header.name + (header.value.empty() ? ";" : ": " + header.value);
    headers_ = curl_slist_append(headers_, line.c_str());
  }
  Set(CURLOPT_URL, url.c_str());
  Set(CURLOPT_HTTPHEADER, headers_);
  Set(CURLOPT_ERRORBUFFER, error_.data());
  Set(CURLOPT_USERAGENT, "ebbcache");
  Set(CURLOPT_PROTOCOLS_STR, "http,https");
  Set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  Set(CURLOPT_PATH_AS_IS, 1L);
  Set(CURLOPT_HTTP_CONTENT_DECODING, 0L);
  Set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  Set(CURLOPT_NOSIGNAL, 1L);
  Set(CURLOPT_QUICK_EXIT, 1L);  // Or giving up on a name would wait for the resolver.
  if (const Result<Url> parsed = ParseUrl(url); parsed && parsed->IsLoopback()) {
    Set(CURLOPT_NOPROXY, "*");
  }
  if (!ca_bundle.empty()) Set(CURLOPT_CAINFO, ca_bundle.c_str());
  // Without a folder to search as well, libcurl parses the bundle once for all connections.
  Set(CURLOPT_CAPATH, nullptr);
}

CurlHandle::~CurlHandle() {
  curl_easy_cleanup(easy_);
  curl_slist_free_all(headers_);
}

std::string CurlHandle::Describe(CURLcode code) const {
  const std::string_view detail = Trimmed(error_.data());
  if (detail.ends_with("wrong version number")) return "it does not speak HTTPS: try http://";
  return std::string(detail.empty() ? curl_easy_strerror(code) : detail);
}

Result<std::unique_ptr<CurlLoop>> CurlLoop::Open(std::size_t pool_size) {
  EBB_CHECK(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
  std::unique_ptr<CurlLoop> loop(new CurlLoop);
  loop->epoll_ = UniqueFd(epoll_create1(EPOLL_CLOEXEC));
  loop->wake_ = UniqueFd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  loop->multi_ = curl_multi_init();
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = loop->wake_.get()}};
  if (loop->multi_ == nullptr ||
      epoll_ctl(loop->epoll_.get(), EPOLL_CTL_ADD, loop->wake_.get(), &event) != 0) {
    return SystemError("cannot start the origin's event loop", errno);
  }
  curl_multi_setopt(loop->multi_, CURLMOPT_SOCKETFUNCTION, OnSocket);
  curl_multi_setopt(loop->multi_, CURLMOPT_SOCKETDATA, loop.get());
  curl_multi_setopt(loop->multi_, CURLMOPT_TIMERFUNCTION, OnTimeout);
  curl_multi_setopt(loop->multi_, CURLMOPT_TIMERDATA, loop.get());
  curl_multi_setopt(loop->multi_, CURLMOPT_MAXCONNECTS, static_cast<long>(pool_size));
  return loop;
}

CurlLoop::~CurlLoop() { curl_multi_cleanup(multi_); }

void CurlLoop::Run() {
  while (!stopped_) {
    Wait();
    RunPosted();
    while (!timers_.empty() && timers_.begin()->first <= Now()) {
      timers_.extract(timers_.begin()).mapped()();
    }
    if (curl_due_ <= Now()) {
      curl_due_ = Time::max();
      Act(CURL_SOCKET_TIMEOUT, 0);
    }
  }
  RunPosted();
  timers_.clear();
  curl_multi_cleanup(std::exchange(multi_, nullptr));
}

void CurlLoop::Stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
}

bool CurlLoop::Post(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    if (stopped_) return false;
    posted_.push_back(std::move(job));
    if (posted_.size() > 1) return true;
  }
  eventfd_write(wake_.get(), 1);
  return true;
}

void CurlLoop::After(Duration delay, std::function<void()> job) {
  timers_.emplace(Now() + delay, std::move(job));
}

void CurlLoop::Add(CURL* easy, std::function<void(CURLcode)> done) {
  transfers_.emplace(easy, std::move(done));
  EBB_CHECK(curl_multi_add_handle(multi_, easy) == CURLM_OK);
}

void CurlLoop::Remove(CURL* easy) {
  if (transfers_.erase(easy) > 0) curl_multi_remove_handle(multi_, easy);
}

int CurlLoop::OnSocket(CURL*, curl_socket_t socket, int what, void* self, void*) {
  const int epoll = static_cast<CurlLoop*>(self)->epoll_.get();
  epoll_event event{.events = 0, .data = {.fd = socket}};
  if ((what & CURL_POLL_IN) != 0) event.events |= EPOLLIN;
  if ((what & CURL_POLL_OUT) != 0) event.events |= EPOLLOUT;
  if (what == CURL_POLL_REMOVE) {
    epoll_ctl(epoll, EPOLL_CTL_DEL, socket, nullptr);
  } else if (epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event) != 0) {
    epoll_ctl(epoll, EPOLL_CTL_MOD, socket, &event);
  }
  return 0;
}

int CurlLoop::OnTimeout(CURLM*, long milliseconds, void* self) {
  static_cast<CurlLoop*>(self)->curl_due_ =
      milliseconds < 0 ? Time::max() : Now() + std::chrono::milliseconds(milliseconds);
  return 0;
}

void CurlLoop::Wait() {
  const Time now = Now();
  Time due = std::min(curl_due_, now + std::chrono::hours(1));
  if (!timers_.empty()) due = std::min(due, timers_.begin()->first);
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(std::max(due, now) - now);

  // Few at a time, so that a new request does not wait behind hundreds of busy sockets.
  std::array<epoll_event, 16> events;
  const int count =
      epoll_wait(epoll_.get(), events.data(), events.size(), static_cast<int>(timeout.count()));
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    if (event.data.fd == wake_.get()) continue;
    const bool readable = (event.events & (EPOLLIN | EPOLLERR | EPOLLHUP)) != 0;
    const bool writable = (event.events & EPOLLOUT) != 0;
    Act(event.data.fd, (readable ? CURL_CSELECT_IN : 0) | (writable ? CURL_CSELECT_OUT : 0));
  }
}

void CurlLoop::Act(curl_socket_t socket, int events) {
  int count = 0;
  curl_multi_socket_action(multi_, socket, events, &count);
  while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
    const CURLcode code = message->data.result;
    const auto done = std::move(transfers_.at(message->easy_handle));
    Remove(message->easy_handle);
    done(code);
  }
}

void CurlLoop::RunPosted() {
  std::vector<std::function<void()>> jobs;
  {
    const std::lock_guard lock(mutex_);
    jobs.swap(posted_);
  }
  for (const auto& job : jobs) job();
}

}  // namespace ebbcache::s3
