#include "support/mock_http.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/check.h"
#include "s3/http.h"

namespace ebbcache::testing {
namespace {

class MockConnection {
 public:
  MockConnection(int socket, SSL_CTX* tls)
      : socket_(socket), ssl_(tls == nullptr ? nullptr : SSL_new(tls), SSL_free) {
    if (!ssl_) return;
    SSL_set_fd(ssl_.get(), socket);
    SSL_set_accept_state(ssl_.get());
  }

  std::optional<MockRequest> ReadHead() {
    std::size_t end = 0;
    while ((end = input_.find("\r\n\r\n")) == std::string::npos) {
      if (input_.starts_with('\x16') || !Fill()) return std::nullopt;  // That byte begins TLS.
    }
    std::string_view head = std::string_view(input_).substr(0, end);
    std::string_view line = s3::TakeUntil(head, '\n');
    MockRequest request;
    request.method = s3::TakeUntil(line, ' ');
    request.target = line = s3::TakeUntil(line, ' ');
    s3::Query query;
    EBB_CHECK(s3::AppendDecoded(request.path, s3::TakeUntil(line, '?')) && query.Parse(line));
    request.query.assign(query.parameters().begin(), query.parameters().end());
    while (!head.empty()) {
      line = s3::TakeUntil(head, '\n');
      const std::string name = s3::Lowered(s3::TakeUntil(line, ':'));
      request.headers.push_back({name, std::string(s3::Trimmed(line))});
    }
    input_.erase(0, end + 4);
    return request;
  }

  bool ReadBody(MockRequest& request) {
    if (request.header("expect") == "100-continue") Send("HTTP/1.1 100 Continue\r\n\r\n");
    const std::size_t length = s3::ParseUnsigned(request.header("content-length")).value_or(0);
    while (input_.size() < length) {
      if (!Fill()) return false;
    }
    request.body = input_.substr(0, length);
    input_.erase(0, length);
    return true;
  }

  // False if the connection must close.
  bool Reply(const MockRequest& request, MockReply reply) {
    using Fault = MockReply::Fault;
    if (reply.fault == Fault::kNone || reply.fault_after) {
      if (!s3::FindHeader(reply.headers, "content-length") &&
          !s3::FindHeader(reply.headers, "transfer-encoding")) {
        reply.SetHeader("content-length", std::to_string(reply.body.size()));
      }
      std::string head = "HTTP/1.1 " + std::to_string(reply.status) + " Mock\r\n";
      for (const Header& header : reply.headers) head += header.name + ": " + header.value + "\r\n";
      Send(head + "\r\n");
      if (request.method != "HEAD") {
        Send(std::string_view(reply.body).substr(0, reply.fault_after.value_or(SIZE_MAX)));
      }
    }
    if (reply.fault == Fault::kStall) AwaitClose();
    if (reply.fault == Fault::kReset) {
      const linger abort{.l_onoff = 1, .l_linger = 0};
      setsockopt(socket_, SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
    }
    return reply.fault == Fault::kNone;
  }

  void AwaitClose() {
    while (Fill()) input_.clear();
  }

 private:
  bool Fill() {
    std::array<char, 64_KiB> buffer;
    const ssize_t count = ssl_ ? SSL_read(ssl_.get(), buffer.data(), buffer.size())
                               : recv(socket_, buffer.data(), buffer.size(), 0);
    if (count > 0) input_.append(buffer.data(), count);
    return count > 0;
  }

  void Send(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t count =
          ssl_ ? SSL_write(ssl_.get(), bytes.data(), static_cast<int>(bytes.size()))
               : send(socket_, bytes.data(), bytes.size(), 0);
      if (count <= 0) return;
      bytes.remove_prefix(count);
    }
  }

  const int socket_;
  const std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
  std::string input_;
};

}  // namespace

std::string MockRequest::header(std::string_view name) const {
  return std::string(s3::FindHeader(headers, name).value_or(""));
}

std::string MockRequest::parameter(std::string_view name) const {
  return std::string(s3::FindParameter(query, name).value_or(""));
}

void MockRequest::RemoveHeader(std::string_view name) {
  std::erase_if(headers, [&](const Header& other) { return other.name == name; });
}

void MockReply::SetHeader(std::string_view name, std::string value) {
  RemoveHeader(name);
  headers.push_back({std::string(name), std::move(value)});
}

void MockReply::RemoveHeader(std::string_view name) {
  std::erase_if(headers, [&](const Header& other) { return other.name == name; });
}

void WriteTestCertificate(const std::filesystem::path& path) {
  const std::shared_ptr<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
                                      EVP_PKEY_free);
  const std::shared_ptr<X509> owned(X509_new(), X509_free);
  X509* const certificate = owned.get();
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 86400);
  X509_set_pubkey(certificate, key.get());
  X509_NAME* const name = X509_get_subject_name(certificate);
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("localhost"), -1, -1, 0);
  X509_set_issuer_name(certificate, name);
  const std::shared_ptr<X509_EXTENSION> hosts(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, "IP:127.0.0.1,DNS:localhost"),
      X509_EXTENSION_free);
  X509_add_ext(certificate, hosts.get(), -1);
  EBB_CHECK(X509_sign(certificate, key.get(), EVP_sha256()) > 0);
  const std::shared_ptr<BIO> file(BIO_new_file(path.c_str(), "w"), BIO_free);
  EBB_CHECK(PEM_write_bio_X509(file.get(), certificate) == 1);
  EBB_CHECK(PEM_write_bio_PrivateKey(file.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr));
}

MockHttp::MockHttp(Options options)
    : options_(std::move(options)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  if (const char* pem = options_.certificate.c_str(); *pem != '\0') {
    tls_.reset(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
    EBB_CHECK(SSL_CTX_use_certificate_chain_file(tls_.get(), pem) == 1);
    EBB_CHECK(SSL_CTX_use_PrivateKey_file(tls_.get(), pem, SSL_FILETYPE_PEM) == 1);
  }
  // A port that the kernel chose is given up when listening stops, unless it was asked for by
  // number. So one socket finds a free port, and the listener binds that.
  const UniqueFd finder(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  for (const int fd : {finder.get(), listener_.get()}) {
    const int on = 1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    EBB_CHECK(bind(fd, generic, size) == 0 && getsockname(fd, generic, &size) == 0);
  }
  EBB_CHECK(listen(listener_.get(), SOMAXCONN) == 0);
  port_ = ntohs(address.sin_port);
  acceptor_ = std::thread([this] { Accept(); });
}

std::string MockHttp::url() const {
  return (tls_ ? "https://127.0.0.1:" : "http://127.0.0.1:") + std::to_string(port_);
}

void MockHttp::Stop() {
  if (!acceptor_.joinable()) return;
  shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  {
    const std::lock_guard lock(mutex_);
    for (const int socket : open_) shutdown(socket, SHUT_RDWR);
  }
  for (std::thread& thread : threads_) thread.join();
}

void MockHttp::Accept() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  for (;;) {
    const int socket = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC);
    if (socket < 0 && errno == EINVAL) return;
    if (socket < 0) continue;
    ++connections_;
    const std::lock_guard lock(mutex_);
    open_.push_back(socket);
    threads_.emplace_back([this, socket] {
      Serve(socket);
      const std::lock_guard closing(mutex_);
      std::erase(open_, socket);
      close(socket);
    });
  }
}

void MockHttp::Serve(int socket) {
  MockConnection connection(socket, tls_.get());
  while (std::optional<MockRequest> request = connection.ReadHead()) {
    if (auto early = options_.answer_early ? options_.answer_early(*request) : std::nullopt) {
      early->SetHeader("connection", "close");
      if (connection.Reply(*request, std::move(*early))) connection.AwaitClose();
      return;
    }
    if (!connection.ReadBody(*request)) return;
    if (!connection.Reply(*request, options_.answer(*request))) return;
  }
}

}  // namespace ebbcache::testing
