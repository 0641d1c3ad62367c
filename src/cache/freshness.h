// When a read may be answered without asking the origin. docs/consistency.md gives the rules.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "ebbcache/object_cache.h"

namespace ebbcache::cache {

using Ticket = ObjectCache::Ticket;

inline constexpr Instant kNever = Instant::min();

inline bool IsWithin(Duration span, Instant then, Instant now) {
  return then != kNever && now - then < span;
}

// Whether the request names the version that it wants.
bool NamesVersion(const ReadRequest& request);
// Whether it is how a reader begins with an object, and so must see every finished write.
bool IsOpen(const ReadRequest& request);

// How long `name` is trusted for after a confirmation. Zero if it is not.
Duration TrustFor(std::span<const TrustRule> rules, const ObjectName& name);

// What the origin has said about one name, and when it was asked.
//
// Invariant: knowledge is ordered by when its request was sent, and never goes back. The origin may
// serve overlapping requests in any order. So what was under way when a version was first seen
// cannot replace it, and what was under way when a word against it arrived cannot confirm it.
class Freshness {
 public:
  Freshness(Duration lease, Duration trust) : lease_(lease), trust_(trust) {}

  // Whether an answer to a request sent then is still news.
  bool IsNews(Ticket sent) const { return sent.order > newest_; }

  // A GET or a HEAD succeeded. These four require: IsNews(sent).
  void Confirm(Ticket sent);
  // The origin, or a write, gave reason to doubt the version.
  void Unconfirm(Ticket sent);
  // The origin refused the object, or does not have it.
  void Refuse(Ticket sent);
  // A listing showed the version. That confirms it only if a GET or a HEAD proved lately that it
  // may be read.
  void ConfirmByListing(Ticket sent);

  // An answer that has just arrived disagrees with the version, whenever it was sent.
  void Doubt(Ticket now);
  // An answer that has just arrived gave the name its version.
  void NoteNewVersion(Ticket now) { newest_ = now.order; }

  // The version has been replaced. Readers that were served unasked may now hold half of each.
  void NoteChange(Instant now);
  // The version may have been replaced, and readers know as much as they would without a cache.
  void ForgetReaders();
  void NoteOpen(Instant now);
  // The only call that hits may make.
  void NoteServedUnasked(Instant now) { served_unasked_.store(now, std::memory_order_relaxed); }

  // Whether `request` may be answered from the last confirmation.
  bool Covers(const ReadRequest& request, Instant now) const {
    return WouldCover(confirmed_, request, now);
  }
  // The same for a confirmation that was sent at `confirmed`.
  bool WouldCover(Instant confirmed, const ReadRequest& request, Instant now) const;
  // Whether a reader that has just listed the object could read it without asking.
  bool confirmed(Instant now) const { return IsWithin(std::max(lease_, trust_), confirmed_, now); }
  // Whether ranged reads that name no version must fail.
  bool torn(Instant now) const { return IsWithin(lease_, torn_, now); }
  // Whether forgetting all this could let a reader mix two versions.
  bool protects_readers(Instant now) const { return torn(now) || ServedUnasked(now); }

 private:
  bool ServedUnasked(Instant now) const {
    return IsWithin(lease_, served_unasked_.load(std::memory_order_relaxed), now);
  }

  const Duration lease_;
  const Duration trust_;
  std::uint64_t newest_ = 0;
  std::uint64_t doubted_ = 0;
  Instant confirmed_ = kNever;
  Instant readable_ = kNever;  // The last GET or HEAD that succeeded.
  Instant opened_ = kNever;
  Instant torn_ = kNever;
  std::atomic<Instant> served_unasked_ = kNever;
};

}  // namespace ebbcache::cache
