#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "ebbcache/clock.h"
#include "s3/sigv4.h"
#include "s3/uri.h"
#include "server/client_keys.h"
#include "server/http_parser.h"

namespace ebbcache::server {

// The keys in force. Thread-safe.
class KeyRing {
 public:
  void Set(ClientKeys keys);
  // Points `held` at the keys in force. It takes a lock only if they have changed.
  void Refresh(std::shared_ptr<const ClientKeys>& held) const;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const ClientKeys> keys_ = std::make_shared<ClientKeys>();
  std::atomic<const ClientKeys*> latest_ = keys_.get();
};

// A request whose signature is right, or that has none.
struct Caller {
  s3::RequestView request;  // Decoded: what was verified, and so what must be acted on.
  s3::Authorization authorization;
  const ClientKey* key = nullptr;  // Null if there is no signature.
};

// Keep one for each thread. Once warm, it allocates only to refuse.
class Authenticator {
 public:
  Authenticator(const KeyRing& ring, const Clock& clock) : ring_(ring), clock_(clock) {}

  // The result points into `request` and into this, until the next call.
  Result<Caller> Identify(const HttpRequest& request);

 private:
  const KeyRing& ring_;
  const Clock& clock_;
  std::shared_ptr<const ClientKeys> keys_;
  s3::SigV4 signer_;
  std::string path_;
  s3::Query query_;
};

}  // namespace ebbcache::server
