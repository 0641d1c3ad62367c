// An S3 client on loopback that sends exactly what it is told to. Link ebb_test_client.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/unique_fd.h"
#include "ebbcache/origins.h"

struct ssl_st;

namespace ebbcache::testing {

struct Ask {
  std::string method = "GET";
  std::string target;             // The path and the query, encoded.
  std::vector<Header> headers{};  // Host and Content-Length are added, unless they are here.
  std::string body{};
  std::string payload_hash{};  // The body's, if empty.
};

struct Heard {
  int status = 0;  // 0 if the connection ended first.
  std::vector<Header> headers{};
  std::string body{};
  bool whole = false;

  std::string header(std::string_view name) const;  // "" if absent.
  std::string outcome() const;                      // "206", or "403 AccessDenied".
};

struct ClientOptions {
  std::optional<Credentials> key{};  // Without one, requests go unsigned.
  std::shared_ptr<Clock> clock = SystemClock();
  bool tls = false;
  int receive_buffer = 0;
};

// One connection. No call waits longer than 20 s.
class Client {
 public:
  Client(std::uint16_t port, ClientOptions options);

  bool connected() const { return connected_; }

  std::string Head(const Ask& ask) const;  // The request's signed head.
  std::string Presigned(const std::string& target, std::chrono::seconds life) const;

  Heard Call(const Ask& ask);
  Heard Get(const std::string& target, std::vector<Header> headers = {});

  bool Send(std::string_view bytes);
  void EndSending();
  Heard ReadHead();
  void ReadBody(Heard& heard);
  Heard Read();
  std::string ReadBytes(std::size_t count);  // Fewer if the connection ends.
  // Whether there is something to read, or the connection has ended. Does not wait.
  bool HasNews();
  // Waits for the server to end the connection, having sent nothing more.
  bool Ends();

 private:
  bool Fill();
  std::string ReadLine();

  std::string host_;
  ClientOptions options_;
  UniqueFd socket_;
  std::shared_ptr<ssl_st> tls_;
  std::string buffer_;
  bool connected_ = false;
  bool ended_ = false;
};

// Polls `condition`, which another thread will make true, for at most 20 s.
bool Eventually(const std::function<bool()>& condition);

// Bytes that differ from offset to offset, and from seed to seed.
std::string Noise(std::size_t size, std::uint64_t seed = 1);

}  // namespace ebbcache::testing
