// An HTTP server on loopback that can misbehave.
#pragma once

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/unique_fd.h"
#include "ebbcache/origin.h"
#include "s3/uri.h"

struct ssl_ctx_st;

namespace ebbcache::testing {

struct MockRequest {
  std::string method;
  std::string target;  // As it was sent.
  std::string path;    // Decoded, as is the query.
  std::vector<s3::Parameter> query;
  std::vector<Header> headers;
  std::string body;

  // "" if absent.
  std::string header(std::string_view name) const;
  std::string parameter(std::string_view name) const;
  void RemoveHeader(std::string_view name);
};

struct MockReply {
  enum class Fault { kNone, kClose, kReset, kStall };

  int status = 200;
  std::vector<Header> headers{};  // content-length is added, unless it or transfer-encoding is set.
  std::string body{};
  Fault fault = Fault::kNone;
  // The fault comes after this many bytes of the body, or, if empty, before the head.
  std::optional<std::size_t> fault_after{};

  void SetHeader(std::string_view name, std::string value);
  void RemoveHeader(std::string_view name);
};

// Writes a new self-signed certificate for 127.0.0.1 and localhost, and its key, as one PEM file.
void WriteTestCertificate(const std::filesystem::path& path);

// A thread for each connection. Thread-safe.
class MockHttp {
 public:
  struct Options {
    // Answers a whole request, on its connection's thread.
    std::function<MockReply(MockRequest&)> answer;
    // May answer a request before its body has been read, which closes the connection.
    std::function<std::optional<MockReply>(MockRequest&)> answer_early{};
    std::filesystem::path certificate{};  // If set, the server speaks HTTPS.
  };

  explicit MockHttp(Options options);
  MockHttp(const MockHttp&) = delete;
  MockHttp& operator=(const MockHttp&) = delete;
  ~MockHttp() { Stop(); }

  std::string url() const;
  int connections() const { return connections_; }  // Accepted so far.

  // Closes every connection, and refuses new ones. The port stays reserved.
  void Stop();

 private:
  void Accept();
  void Serve(int socket);

  const Options options_;
  std::shared_ptr<ssl_ctx_st> tls_;
  UniqueFd listener_;
  int port_ = 0;
  std::atomic<int> connections_ = 0;
  std::thread acceptor_;

  std::mutex mutex_;
  std::vector<int> open_;
  std::vector<std::thread> threads_;
};

}  // namespace ebbcache::testing
