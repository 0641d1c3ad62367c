#include "cache/opening.h"

#include <algorithm>
#include <utility>

#include "cache/block_stream.h"
#include "cache/core.h"
#include "cache/owned_request.h"
#include "cache/pass_through.h"

namespace ebbcache::cache {
namespace {

// An object that keeps changing under a request is passed through after this many rounds.
constexpr int kMostRounds = 6;
// Past this many HEADs for one name, requests wait, and then share one.
constexpr std::ptrdiff_t kMostHeads = 8;

// One request, from its arrival until it has a reply. Every step runs under the lock, and ends by
// finishing or by waiting for an Ask, after which Advance looks at everything afresh.
class Opening : public std::enable_shared_from_this<Opening> {
 public:
  Opening(Core& core, const ReadRequest& request, Goal goal, Callback<Reply> done)
      : core_(core), request_(request), goal_(goal), done_(std::move(done)) {}

  void Arrive(Locked& lock) {
    arrival_ = core_.TakeTicket(lock);
    Advance(lock);
  }

 private:
  bool wants_bytes() const { return goal_ == Goal::kRead && !request_->head; }

  void Advance(Locked& lock) {
    if (core_.closing) return Finish(lock, CacheClosing());
    if (!core_.ready || rounds_ >= kMostRounds) return Bypass(lock);
    const std::shared_ptr<Entry> entry =
        core_.catalog.Activate(NameView::Of(request_.name()), lock.now());
    const Activity& activity = *entry->activity;
    const Version* version = entry->version.get();
    if (stream_ && &stream_->supply().version() != version) ForgetStream();

    // Our own answer is good unless a later one contradicts it.
    if (answer_ &&
        (version != nullptr ? version->Is(*answer_) : !IsCacheable(*answer_) || request_->head)) {
      return Serve(lock, *entry, answer_);
    }
    answer_.reset();
    // A reader that names another version may know better than we do.
    if (version != nullptr && activity.info && activity.freshness.Covers(*request_, lock.now()) &&
        (request_->if_match.empty() || EtagMatches(request_->if_match, version->etag()))) {
      return Serve(lock, *entry, activity.info);
    }
    if (wants_bytes() && activity.info && !HasStrongEtag(*activity.info)) return Bypass(lock);
    Confirm(lock, *entry);
  }

  // Sends nothing through the tiers.
  void Bypass(Locked& lock) {
    if (wants_bytes()) return PassThrough(core_, lock, *request_, std::move(done_));
    core_.fetcher.Head(lock, request_.name())
        ->waiters.emplace_back(
            [self = shared_from_this()](Locked& held, auto&, const Answer& answer) {
              if (!answer) return self->Finish(held, answer.error());
              self->Conclude(held, {&self->core_, *answer, Select(*self->request_, **answer)});
            });
  }

  bool IsTorn(const Entry& entry, Instant now) const {
    return !IsOpen(*request_) && !NamesVersion(*request_) && entry.activity->freshness.torn(now);
  }

  // Asks the origin: with a GET if bytes are missing anyway, and otherwise with a HEAD.
  void Confirm(Locked& lock, Entry& entry) {
    const bool may_get = wants_bytes() && request_->if_none_match.empty() &&
                         !request_->if_modified_since && !request_->if_unmodified_since &&
                         !IsTorn(entry, lock.now());
    const Range wanted = request_->range.value_or(Range{});
    const Version* version = entry.version.get();
    if (may_get && version != nullptr && !stream_) {
      const auto range = wanted.Within(version->size());
      if (range && !FindProbe(entry, wanted) &&
          (request_->if_match.empty() || EtagMatches(request_->if_match, version->etag()))) {
        StartStream(lock, entry, *range);
      }
    }
    // An answer will do if it was asked for after the arrival, or if its lease will cover this
    // read.
    const Freshness& freshness = entry.activity->freshness;
    const auto will_do = [&](const Ask& ask) {
      return ask.sent.order > arrival_.order ||
             (!waited_for_a_lease_ && freshness.WouldCover(ask.sent.time, *request_, lock.now()));
    };
    if (stream_) {
      for (const auto& fill : stream_->supply().fills()) {
        if (!fill->ask || !will_do(*fill->ask)) continue;
        fill_answered_ = true;
        return Await(*fill->ask);
      }
    }
    if (may_get && may_probe_ && version == nullptr && !FindProbe(entry, wanted)) {
      if (const auto probe = core_.fetcher.Probe(lock, request_.name(), wanted)) {
        return Await(*probe);
      }
    }

    const auto& asks = entry.activity->asks;
    const auto is_head = [](const auto& ask) { return ask->head; };
    for (const auto& ask : asks) {
      if (ask->head && will_do(*ask)) return Await(*ask);
    }
    if (std::ranges::count_if(asks, is_head) >= kMostHeads) {
      return Await(**std::ranges::find_if(asks, is_head));
    }
    Await(*core_.fetcher.Head(lock, request_.name()));
    if (freshness.WouldCover(lock.now(), *request_, lock.now()))
      core_.read_ahead.OnConfirm(lock, entry);
  }

  // A GET under way, sent before the size was known, that may bring some of `wanted`.
  static std::shared_ptr<Ask> FindProbe(const Entry& entry, Range wanted) {
    const std::uint64_t size =
        entry.version ? entry.version->size() : policy::BlockLayout::kMaxObjectBytes;
    const auto ours = wanted.Within(size);
    for (const auto& ask : entry.activity->asks) {
      const auto theirs = ask->probe ? ask->probe->Within(size) : std::nullopt;
      if (ours && theirs && ours->offset < theirs->end() && theirs->offset < ours->end())
        return ask;
    }
    return nullptr;
  }

  void StartStream(Locked& lock, Entry& entry, ByteRange range) {
    const Purpose purpose{policy::Classify(range, entry.version->size()), range.length};
    stream_ = std::make_shared<BlockStream>(core_, entry.version, range, purpose);
    stream_->Begin(lock);
  }

  void ForgetStream() {
    stream_.reset();
    fill_answered_ = false;
  }

  void Await(Ask& ask) {
    ask.waiters.emplace_back(
        [self = shared_from_this()](Locked& lock, const Ask& answered, const Answer& answer) {
          self->OnAnswer(lock, answered, answer);
        });
  }

  void OnAnswer(Locked& lock, const Ask& ask, const Answer& answer) {
    // What was sent before the request arrived may have missed a write that its reader knows of.
    const bool ours = ask.sent.order > arrival_.order;
    rounds_ += ours ? 1 : 0;
    waited_for_a_lease_ = true;
    if (answer) {
      if (ours) answer_ = *answer;
      return Advance(lock);
    }
    const ErrorCode code = answer.error().code;
    const bool of_the_object = code == ErrorCode::kNotFound || code == ErrorCode::kAccessDenied;
    if (!(IsChange(answer.error()) && !ask.head) && (ours || !of_the_object)) {
      return Finish(lock, answer.error());
    }
    if (code == ErrorCode::kInvalidRange) may_probe_ = false;  // Empty, or shorter than the range.
    answer_.reset();
    ForgetStream();
    Advance(lock);
  }

  void Serve(Locked& lock, Entry& entry, const std::shared_ptr<const ObjectInfo>& info) {
    if (IsTorn(entry, lock.now())) return Finish(lock, ObjectChanged());
    Freshness& freshness = entry.activity->freshness;
    if (IsOpen(*request_)) freshness.NoteOpen(lock.now());
    const Selection selection = Select(*request_, *info);
    if (!selection.has_body) return Conclude(lock, {&core_, info, selection, entry.version});
    if (wants_bytes() && !entry.version) return Bypass(lock);

    if (wants_bytes()) {
      if (!stream_) {
        if (const auto probe = FindProbe(entry, request_->range.value_or(Range{}))) {
          return Await(*probe);
        }
        StartStream(lock, entry, selection.range);
      }
      // If a fetch finds the object changed, it is better to know before the reply has begun.
      for (const auto& fill : stream_->supply().fills()) {
        if (fill->ask && !std::exchange(fill_answered_, true)) return Await(*fill->ask);
      }
      core_.stats.hits += stream_->supply().missed() ? 0 : 1;
      core_.NoteRead(lock, *entry.version, selection.range, stream_->supply().purpose().operation,
                     lock.now());
    }
    if (!answer_) freshness.NoteServedUnasked(lock.now());
    Conclude(lock, {&core_, info, selection, entry.version, std::move(stream_)});
  }

  void Conclude(Locked& lock, Reply reply) {
    if (reply.selection.refusal) return Finish(lock, RefusalOf(reply.selection, *reply.info));
    if (!reply.selection.has_body && goal_ == Goal::kRead) ++core_.stats.heads;
    Finish(lock, std::move(reply));
  }

  void Finish(Locked& lock, Result<Reply> reply) {
    lock.Defer(
        [done = std::move(done_), reply = std::move(reply)]() mutable { done(std::move(reply)); });
  }

  Core& core_;
  const OwnedRequest request_;
  const Goal goal_;
  Callback<Reply> done_;
  Ticket arrival_;
  std::shared_ptr<const ObjectInfo> answer_;  // To a request that was sent after the arrival.
  std::shared_ptr<BlockStream> stream_;
  int rounds_ = 0;
  bool may_probe_ = true;
  bool waited_for_a_lease_ = false;
  bool fill_answered_ = false;  // It has waited for one of the stream's fetches already.
};

}  // namespace

void Open(Core& core, const ReadRequest& request, Goal goal, Callback<Reply> done) {
  const auto opening = std::make_shared<Opening>(core, request, goal, std::move(done));
  Locked lock(core);
  opening->Arrive(lock);
}

}  // namespace ebbcache::cache
