#include "cache/freshness.h"

#include <fnmatch.h>

#include <chrono>
#include <string>

#include "base/check.h"
#include "base/text.h"

namespace ebbcache {

Result<TrustRule> TrustRule::Parse(std::string_view text) {
  const std::size_t equals = text.rfind('=');  // The glob may hold one too, as in Hive partitions.
  if (equals == 0 || equals == std::string_view::npos) {
    return Error{ErrorCode::kInvalidArgument,
                 Quoted(text) + " is not GLOB=DURATION, as in 'lake/*.parquet=1h' or '*=forever'"};
  }
  std::string_view glob = text.substr(0, equals);
  if (glob.starts_with("s3://")) glob.remove_prefix(5);
  const std::string_view period = text.substr(equals + 1);
  const Result<Duration> duration = period == "forever" ? kForever : ParseDuration(period);
  EBB_TRY(duration);
  return TrustRule{.glob = std::string(glob), .duration = *duration};
}

namespace cache {
namespace {

constexpr Duration kOpenLasts = std::chrono::minutes(15);
constexpr Duration kRightToReadLasts = std::chrono::hours(1);

}  // namespace

bool NamesVersion(const ReadRequest& request) {
  return !request.version_id.empty() || (!request.if_match.empty() && request.if_match != "*");
}

bool IsOpen(const ReadRequest& request) {
  return request.head || (!NamesVersion(request) && (!request.range || request.range->suffix));
}

Duration TrustFor(std::span<const TrustRule> rules, const ObjectName& name) {
  if (rules.empty() || name.key.find('\0') != std::string::npos) return {};
  const std::string path = name.bucket + "/" + name.key;
  for (const TrustRule& rule : rules) {
    if (fnmatch(rule.glob.c_str(), path.c_str(), 0) == 0) return rule.duration;
  }
  return {};
}

void Freshness::Confirm(Ticket sent) {
  newest_ = sent.order;
  if (sent.order > doubted_) confirmed_ = sent.time;
  readable_ = sent.time;
}

void Freshness::Doubt(Ticket now) {
  doubted_ = now.order;
  confirmed_ = kNever;
}

void Freshness::Unconfirm(Ticket sent) {
  newest_ = sent.order;
  confirmed_ = kNever;
}

void Freshness::Refuse(Ticket sent) {
  Unconfirm(sent);
  readable_ = kNever;
}

void Freshness::ConfirmByListing(Ticket sent) {
  if (!IsWithin(kRightToReadLasts, readable_, sent.time)) return;
  newest_ = sent.order;
  if (sent.order > doubted_) confirmed_ = sent.time;
}

void Freshness::NoteChange(Instant now) {
  if (ServedUnasked(now)) torn_ = now;
  served_unasked_ = kNever;
}

void Freshness::ForgetReaders() {
  torn_ = kNever;
  served_unasked_ = kNever;
}

void Freshness::NoteOpen(Instant now) {
  opened_ = now;
  torn_ = kNever;
}

bool Freshness::WouldCover(Instant confirmed, const ReadRequest& request, Instant now) const {
  if (IsWithin(trust_, confirmed, now)) return true;
  return !IsOpen(request) && IsWithin(lease_, confirmed, now) &&
         (NamesVersion(request) || IsWithin(kOpenLasts, opened_, now));
}

}  // namespace cache
}  // namespace ebbcache
