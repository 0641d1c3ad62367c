#include "s3/client.h"

#include <algorithm>
#include <vector>

#include "s3/job.h"

namespace ebbcache::s3 {
namespace {

Error OriginClosed() { return {ErrorCode::kCancelled, "the origin was closed"}; }

}  // namespace

Client::Client(S3Options given, Endpoint server, AwsSettings found,
               std::unique_ptr<CurlLoop> events)
    : options(std::move(given)),
      endpoint(std::move(server)),
      settings(std::move(found)),
      loop(std::move(events)) {}

void Client::Submit(const std::shared_ptr<Job>& job) {
  const bool accepted = loop->Post([this, job] {
    if (closed_) return job->End(OriginClosed());
    jobs_.insert(job);
    WatchSoon();
    job->Start();
  });
  if (!accepted) job->Reject(OriginClosed());
}

void Client::Shutdown() {
  loop->Post([this] {
    closed_ = true;
    waiting_.clear();
    for (const auto& job : std::exchange(jobs_, {})) job->End(OriginClosed());
    loop->Stop();
  });
}

void Client::AwaitTurn(std::shared_ptr<Job> job) {
  waiting_.push_back(std::move(job));
  GrantTurns();
}

void Client::ReleaseTurn() {
  --turns_;
  // Not at once, since this may be inside a libcurl callback.
  if (!waiting_.empty()) loop->After({}, [this] { GrantTurns(); });
}

void Client::GrantTurns() {
  while (!waiting_.empty() && turns_ < options.max_connections) {
    const std::shared_ptr<Job> job = std::move(waiting_.front());
    waiting_.pop_front();
    ++turns_;
    job->Begin();
  }
}

void Client::WatchSoon() {
  if (std::exchange(watching_, true)) return;
  const Duration period = std::min<Duration>(options.stall_timeout / 4, std::chrono::seconds(1));
  loop->After(period, [this] {
    watching_ = false;
    const CurlLoop::Time now = CurlLoop::Now();
    for (const auto& job : std::vector(jobs_.begin(), jobs_.end())) job->CheckProgress(now);
    if (!jobs_.empty()) WatchSoon();
  });
}

std::optional<Duration> Client::AllowRetry(int failures) {
  constexpr int kMaxDoublings = 6;
  if (failures >= options.max_attempts || budget_ < kRetryCost) return std::nullopt;
  budget_ -= kRetryCost;
  ++retries;
  const Duration longest = options.retry_delay * (1 << std::min(failures - 1, kMaxDoublings));
  return Duration(std::uniform_int_distribution<Duration::rep>(0, longest.count())(jitter_));
}

void Client::Succeeded(bool retried) {
  budget_ = std::min(kFullBudget, budget_ + (retried ? kRetryCost : 1));
}

const std::string& Client::RegionOf(const std::string& bucket) const {
  const auto found = regions_.find(bucket);
  return found == regions_.end() ? settings.region : found->second;
}

void Client::SetRegion(const std::string& bucket, std::string region) {
  constexpr std::size_t kMaxRemembered = 10'000;
  if (regions_.size() >= kMaxRemembered) regions_.clear();
  regions_[bucket] = std::move(region);
}

}  // namespace ebbcache::s3
