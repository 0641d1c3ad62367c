// What a client may cost the server. docs/server.md lists each limit with its refusal.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>

#include "ebbcache/units.h"

namespace ebbcache::server {

struct Limits {
  std::size_t connections = 10'000;
  // Uploads and pass-through replies under way. Each holds a connection to the origin.
  std::size_t transfers = 256;
  // Listings, batch deletes and control requests under way, which are held whole in memory.
  std::size_t calls = 128;

  Duration idle = std::chrono::seconds(60);        // Between requests.
  Duration head = std::chrono::seconds(10);        // From a request's first byte to its body.
  Duration stall = std::chrono::seconds(60);       // For a client to send or take kStallBytes.
  Duration linger = std::chrono::seconds(5);       // For a client to see a refusal, and hang up.
  Duration check_every = std::chrono::seconds(1);  // In real time, whatever the clock says.

  static constexpr std::size_t kStallBytes = 16_KiB;
  // Connections beyond the limit that are told so. Still more are just closed.
  static constexpr std::size_t kTurnedAway = 128;
  static constexpr std::size_t kAdminConnections = 64;
};

// Counts something of which only so many may exist. Thread-safe.
class Quota {
  struct Release {
    void operator()(Quota* quota) const { --quota->used_; }
  };

 public:
  // One unit, given back when it dies. It must not outlive the quota.
  using Share = std::unique_ptr<Quota, Release>;

  explicit Quota(std::size_t limit) : limit_(limit) {}

  // Null if all are taken.
  Share Take() {
    if (++used_ <= limit_) return Share(this);
    --used_;
    return nullptr;
  }

  std::size_t used() const { return used_; }

 private:
  const std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
};

}  // namespace ebbcache::server
