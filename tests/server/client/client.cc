#include "server/client/client.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <random>
#include <thread>

#include "base/check.h"
#include "s3/digest.h"
#include "s3/sigv4.h"

namespace ebbcache::testing {
namespace {

constexpr std::chrono::seconds kPatience(20);

// A request in the form that a signer wants.
struct Decoded {
  Decoded(std::string_view target, const std::vector<Header>& all) {
    EBB_CHECK(s3::AppendDecoded(path, s3::TakeUntil(target, '?')) && query.Parse(target));
    for (const Header& header : all) headers.push_back({header.name, header.value});
  }
  s3::RequestView View(std::string_view method) const {
    return {method, path, query.parameters(), headers};
  }

  std::string path;
  s3::Query query;
  std::vector<s3::HeaderView> headers;
};

}  // namespace

std::string Heard::header(std::string_view name) const {
  return std::string(s3::FindHeader(headers, name).value_or(""));
}

std::string Heard::outcome() const {
  const std::size_t start = body.find("<Code>");
  if (status < 400 || start == std::string::npos) return std::to_string(status);
  return std::to_string(status) + ' ' + body.substr(start + 6, body.find("</Code>") - start - 6);
}

Client::Client(std::uint16_t port, ClientOptions options)
    : host_("127.0.0.1:" + std::to_string(port)),
      options_(std::move(options)),
      socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  std::signal(SIGPIPE, SIG_IGN);
  const int fd = socket_.get();
  const timeval patience{.tv_sec = kPatience.count()};
  const int on = 1;
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
  setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  if (options_.receive_buffer > 0) {
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &options_.receive_buffer, sizeof(int));
  }
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  connected_ = connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
  if (!connected_ || !options_.tls) return;
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  tls_.reset(SSL_new(context.get()), SSL_free);
  connected_ = SSL_set_fd(tls_.get(), fd) == 1 && SSL_connect(tls_.get()) == 1;
}

std::string Client::Head(const Ask& ask) const {
  std::vector<Header> headers = ask.headers;
  if (!s3::FindHeader(headers, "host")) headers.push_back({"host", host_});
  if ((!ask.body.empty() || ask.method == "PUT") && !s3::FindHeader(headers, "content-length") &&
      !s3::FindHeader(headers, "transfer-encoding")) {
    headers.push_back({"content-length", std::to_string(ask.body.size())});
  }
  if (options_.key) {
    const std::string hash =
        ask.payload_hash.empty() ? s3::Hex(s3::Sha256(ask.body)) : ask.payload_hash;
    const auto now = std::chrono::floor<std::chrono::seconds>(options_.clock->Calendar());
    const std::vector<Header> signature = s3::SigV4().Sign(
        Decoded(ask.target, headers).View(ask.method), {*options_.key, "us-east-1", now, hash});
    headers.insert(headers.end(), signature.begin(), signature.end());
  }
  std::string head = ask.method + ' ' + ask.target + " HTTP/1.1\r\n";
  for (const Header& header : headers) head += header.name + ": " + header.value + "\r\n";
  return head + "\r\n";
}

std::string Client::Presigned(const std::string& target, std::chrono::seconds life) const {
  const std::vector<Header> headers = {{"host", host_}};
  const auto now = std::chrono::floor<std::chrono::seconds>(options_.clock->Calendar());
  return target.substr(0, target.find('?')) + '?' +
         s3::EncodeQuery(
             s3::SigV4().Presign(Decoded(target, headers).View("GET"),
                                 {*options_.key, "us-east-1", now, s3::kUnsignedPayload}, life));
}

Heard Client::Call(const Ask& ask) {
  Send(Head(ask) + ask.body);
  return ask.method == "HEAD" ? ReadHead() : Read();
}

Heard Client::Get(const std::string& target, std::vector<Header> headers) {
  return Call({.target = target, .headers = std::move(headers)});
}

bool Client::Send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                               : send(socket_.get(), bytes.data(), bytes.size(), 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

void Client::EndSending() { shutdown(socket_.get(), SHUT_WR); }

bool Client::Fill() {
  std::array<char, 65536> piece;
  ssize_t count = 0;
  do {
    errno = 0;
    count = tls_ ? SSL_read(tls_.get(), piece.data(), piece.size())
                 : recv(socket_.get(), piece.data(), piece.size(), 0);
  } while (count < 0 && errno == EINTR);
  if (count > 0) buffer_.append(piece.data(), count);
  ended_ = count <= 0 && errno != EAGAIN;
  return count > 0;
}

std::string Client::ReadBytes(std::size_t count) {
  while (buffer_.size() < count && Fill()) {
  }
  std::string bytes = buffer_.substr(0, count);
  buffer_.erase(0, count);
  return bytes;
}

std::string Client::ReadLine() {
  while (buffer_.find("\r\n") == std::string::npos) {
    if (!Fill()) return "";
  }
  std::string line = ReadBytes(buffer_.find("\r\n"));
  ReadBytes(2);
  return line;
}

Heard Client::ReadHead() {
  Heard heard;
  std::string line = ReadLine();
  if (!line.starts_with("HTTP/1.1 ")) return heard;
  heard.status = std::stoi(line.substr(9));
  while (!(line = ReadLine()).empty()) {
    std::string_view value = line;
    const std::string_view name = s3::TakeUntil(value, ':');
    heard.headers.push_back({s3::Lowered(name), std::string(s3::Trimmed(value))});
  }
  return heard;
}

void Client::ReadBody(Heard& heard) {
  if (heard.header("transfer-encoding") == "chunked") {
    while (const auto size = s3::ParseUnsigned(ReadLine(), 16)) {
      heard.body += ReadBytes(*size);
      heard.whole = ReadBytes(2) == "\r\n" && *size == 0;
      if (*size == 0) break;
    }
  } else if (const auto length = s3::ParseUnsigned(heard.header("content-length"))) {
    heard.body += ReadBytes(*length - heard.body.size());
    heard.whole = heard.body.size() == *length;
  } else if (heard.status != 0) {
    if (heard.status != 204 && heard.status != 304) heard.body = ReadBytes(SIZE_MAX);
    heard.whole = true;
  }
}

Heard Client::Read() {
  Heard heard = ReadHead();
  ReadBody(heard);
  return heard;
}

bool Client::HasNews() {
  pollfd watched{socket_.get(), POLLIN, 0};
  return !buffer_.empty() || poll(&watched, 1, 0) > 0;
}

bool Client::Ends() { return ReadBytes(1).empty() && ended_; }

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

std::string Noise(std::size_t size, std::uint64_t seed) {
  std::string bytes(size + 8, '\0');
  std::uint64_t word = std::mt19937_64(seed)();
  for (std::size_t i = 0; i < size; i += 8) {
    word = word * 6364136223846793005U + 1442695040888963407U;
    std::memcpy(bytes.data() + i, &word, 8);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace ebbcache::testing
