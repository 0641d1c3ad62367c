// What all requests to one S3 server share: a thread, connections, credentials and a retry budget.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <random>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "ebbcache/origins.h"
#include "s3/credential_chain.h"
#include "s3/curl_loop.h"
#include "s3/endpoint.h"
#include "s3/sigv4.h"

namespace ebbcache::s3 {

class Job;

// Members are for the loop's thread, unless they say otherwise.
class Client {
 public:
  Client(S3Options given, Endpoint server, AwsSettings found, std::unique_ptr<CurlLoop> events);

  // Takes on a job, which it keeps until the job ends. Thread-safe.
  void Submit(const std::shared_ptr<Job>& job);
  // Ends every job with kCancelled, and makes loop->Run() return. Thread-safe.
  void Shutdown();

  // Calls job->Begin() once fewer than max_connections others hold a turn.
  void AwaitTurn(std::shared_ptr<Job> job);
  void ReleaseTurn();
  void Forget(const std::shared_ptr<Job>& job) { jobs_.erase(job); }

  // How long to wait before repeating a request that has now failed `failures` times. Empty if it
  // has had its attempts, or the budget is spent: five requests must succeed to earn one retry, and
  // at most a hundred are saved up. A retry that succeeds is free.
  std::optional<Duration> AllowRetry(int failures);
  void Succeeded(bool retried);

  const std::string& RegionOf(const std::string& bucket) const;
  void SetRegion(const std::string& bucket, std::string region);

  const S3Options options;
  const Endpoint endpoint;
  const AwsSettings settings;
  const std::unique_ptr<CurlLoop> loop;
  SigV4 signer;
  std::atomic<std::uint64_t> retries = 0;  // Thread-safe, as is the next.
  std::atomic<std::uint64_t> forwarded_bytes = 0;

 private:
  static constexpr int kRetryCost = 5;
  static constexpr int kFullBudget = 100 * kRetryCost;

  void GrantTurns();
  void WatchSoon();

  std::unordered_set<std::shared_ptr<Job>> jobs_;
  std::deque<std::shared_ptr<Job>> waiting_;
  std::size_t turns_ = 0;
  bool watching_ = false;
  bool closed_ = false;
  int budget_ = kFullBudget;
  std::minstd_rand jitter_{std::random_device()()};
  std::unordered_map<std::string, std::string> regions_;
};

}  // namespace ebbcache::s3
