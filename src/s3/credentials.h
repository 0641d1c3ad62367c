// Keeps the origin's credentials fresh.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "ebbcache/clock.h"
#include "ebbcache/origins.h"
#include "ebbcache/result.h"

namespace ebbcache::s3 {

struct IssuedCredentials {
  Credentials credentials;
  std::optional<Instant> expiry{};
};

struct CredentialSource {
  std::string name;                                  // Such as "the environment".
  std::function<Result<IssuedCredentials>()> fetch;  // Blocks, for a bounded time.
  bool rewritten = false;  // They may be replaced at any time, though they state no expiry.
};

// Fetches credentials again from 15 minutes before they expire, while the old ones stay in use.
// Thread-safe.
class CredentialCache {
 public:
  using Shared = std::shared_ptr<const Credentials>;

  // Fetches the first ones. Blocks.
  static Result<std::unique_ptr<CredentialCache>> Open(CredentialSource source,
                                                       std::shared_ptr<Clock> clock);

  // Answers at once, unless the credentials have expired and a fetch must be waited for.
  void Get(Callback<Shared> done);

  // The key, if it will never change.
  std::optional<Credentials> StaticKey();
  const std::string& source_name() const { return source_.name; }

  // Waits for a fetch under way. Requires: Get is not called again.
  void Stop() { fetcher_.Stop(); }

 private:
  CredentialCache(CredentialSource source, std::shared_ptr<Clock> clock)
      : source_(std::move(source)), clock_(std::move(clock)) {}

  Result<void> Refresh();

  const CredentialSource source_;
  const std::shared_ptr<Clock> clock_;

  std::mutex mutex_;
  Shared current_;
  Instant expiry_ = Instant::min();
  Instant refresh_at_ = Instant::min();
  bool refreshing_ = false;
  Error failure_;  // Of the last fetch that failed.
  std::vector<Callback<Shared>> waiting_;

  ThreadPool fetcher_{1};
};

}  // namespace ebbcache::s3
