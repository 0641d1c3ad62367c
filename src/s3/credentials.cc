#include "s3/credentials.h"

#include <algorithm>

#include "base/check.h"

namespace ebbcache::s3 {
namespace {

constexpr Duration kRefreshAhead = std::chrono::minutes(15);
constexpr Duration kRereadEvery = std::chrono::minutes(1);
constexpr Duration kPauseAfterFailure = std::chrono::seconds(5);

Result<IssuedCredentials> FetchUsable(const CredentialSource& source, const Clock& clock) {
  Result<IssuedCredentials> issued = source.fetch();
  EBB_TRY(issued);
  const auto& [id, secret, token] = issued->credentials;
  if (id.empty() || secret.empty()) return Error{.message = "the key or its secret is missing"};
  if (std::ranges::any_of(id + token, [](unsigned char c) { return c < ' '; })) {
    return Error{.message = "the key or its token holds a control character"};
  }
  if (issued->expiry && *issued->expiry <= clock.Calendar()) {
    return Error{.message = "they have expired"};
  }
  return issued;
}

}  // namespace

Result<std::unique_ptr<CredentialCache>> CredentialCache::Open(CredentialSource source,
                                                               std::shared_ptr<Clock> clock) {
  std::unique_ptr<CredentialCache> cache(new CredentialCache(std::move(source), std::move(clock)));
  EBB_TRY(cache->Refresh());
  return cache;
}

void CredentialCache::Get(Callback<Shared> done) {
  std::unique_lock lock(mutex_);
  const Instant now = clock_->Calendar();
  if (now >= refresh_at_ && !std::exchange(refreshing_, true)) {
    fetcher_.Post([this] { std::ignore = Refresh(); });
  }
  if (now >= expiry_ && refreshing_) {
    waiting_.push_back(std::move(done));
    return;
  }
  Result<Shared> answer = now < expiry_ ? Result<Shared>(current_) : failure_;
  lock.unlock();
  done(std::move(answer));
}

std::optional<Credentials> CredentialCache::StaticKey() {
  const std::lock_guard lock(mutex_);
  if (refresh_at_ != Instant::max()) return std::nullopt;
  return *current_;
}

Result<void> CredentialCache::Refresh() {
  const Result<IssuedCredentials> issued = FetchUsable(source_, *clock_);
  std::unique_lock lock(mutex_);
  const Instant now = clock_->Calendar();
  if (!issued) {
    failure_ = {ErrorCode::kUnavailable,
                "credentials from " + source_.name + ": " + issued.error().message};
    refresh_at_ = now + kPauseAfterFailure;
  } else {
    const bool first = current_ == nullptr;
    current_ = std::make_shared<const Credentials>(issued->credentials);
    expiry_ = issued->expiry.value_or(Instant::max());
    if (issued->expiry) {
      // Credentials that are short-lived to begin with are used for half of their life.
      refresh_at_ = expiry_ - std::min(kRefreshAhead, (expiry_ - now) / 2);
    } else {
      refresh_at_ = first && !source_.rewritten ? Instant::max() : now + kRereadEvery;
    }
  }
  refreshing_ = false;
  const Result<Shared> answer = issued ? Result<Shared>(current_) : failure_;
  const auto waiting = std::exchange(waiting_, {});
  lock.unlock();
  for (const auto& done : waiting) done(answer);
  EBB_TRY(answer);
  return {};
}

}  // namespace ebbcache::s3
