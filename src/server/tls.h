#pragma once

#include <openssl/types.h>

#include <filesystem>
#include <memory>
#include <mutex>

#include "ebbcache/result.h"

namespace ebbcache::server {

struct FreeTls {
  void operator()(SSL* session) const;
  void operator()(SSL_CTX* context) const;
};
using TlsSession = std::unique_ptr<SSL, FreeTls>;

// The certificate that the server shows. Thread-safe.
class TlsContext {
 public:
  // Reads PEM files, for connections to come. After a failure the earlier ones stay in use.
  Result<void> Load(const std::filesystem::path& chain, const std::filesystem::path& key);

  // The server's side of a connection on `socket`, or null without memory. Requires: Load worked.
  TlsSession Accept(int socket);

 private:
  std::mutex mutex_;
  std::unique_ptr<SSL_CTX, FreeTls> context_;
};

}  // namespace ebbcache::server
