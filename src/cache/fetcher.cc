#include "cache/fetcher.h"

#include <algorithm>
#include <utility>

#include "cache/core.h"
#include "cache/fill_handler.h"
#include "policy/fetch_plan.h"

namespace ebbcache::cache {

std::shared_ptr<Ask> Fetcher::Begin(Locked& lock, const ObjectName& name, bool head) {
  auto ask = std::make_shared<Ask>(Ask{.sent = core_.TakeTicket(lock), .head = head});
  ++(head ? core_.stats.origin_heads : core_.stats.origin_gets);
  if (core_.ready) {
    ask->entry = core_.catalog.Activate(NameView::Of(name), lock.now());
    Activity& activity = *ask->entry->activity;
    activity.asks.push_back(ask);
    if (!head) activity.sharing.NoteGet();
    ++(head ? activity.folder->stats.origin_heads : activity.folder->stats.origin_gets);
  }
  return ask;
}

void Fetcher::Send(Locked& lock, const Ask& ask, GetRequest request,
                   std::shared_ptr<GetHandler> handler, Abort abort,
                   std::function<void(std::shared_ptr<Transfer>)> started) {
  aborts_.emplace(ask.sent.order, std::move(abort));
  lock.Defer([&core = core_, request = std::move(request), handler = std::move(handler),
              started = std::move(started)] {
    if (core.closing) {
      handler->OnEnd(CacheClosing());
      return;
    }
    std::shared_ptr<Transfer> transfer = core.origin.Get(request, handler);
    if (started) started(std::move(transfer));
  });
}

void Fetcher::End(Locked& lock, const Ask& ask, std::uint64_t bytes) {
  aborts_.erase(ask.sent.order);
  core_.stats.origin_bytes += bytes;
  if (ask.entry && ask.entry->activity) ask.entry->activity->folder->stats.origin_bytes += bytes;
  core_.read_ahead.Resume(lock);
}

void Fetcher::AbortAll(Locked& lock) {
  for (const auto& [order, abort] : std::exchange(aborts_, {})) abort(lock);
}

std::shared_ptr<Ask> Fetcher::Head(Locked& lock, const ObjectName& name) {
  std::shared_ptr<Ask> ask = Begin(lock, name, true);
  const auto finish = [this, ask](Locked& held, const Result<ObjectInfo>& outcome) {
    Notify(held, *ask, Learn(held, *ask, outcome));
    End(held, *ask, 0);
  };
  aborts_.emplace(ask->sent.order, [finish](Locked& held) { finish(held, CacheClosing()); });
  lock.Defer([core = core_.shared_from_this(), name, finish] {
    const auto done = [core, finish](const Result<ObjectInfo>& outcome) {
      Locked held(*core);
      finish(held, outcome);
    };
    if (core->closing) {
      done(CacheClosing());
    } else {
      core->origin.Head(name, done);
    }
  });
  return ask;
}

std::shared_ptr<Ask> Fetcher::Probe(Locked& lock, const ObjectName& name, Range wanted) {
  const std::uint64_t edge = core_.options.blocks.edge;
  const std::uint64_t room =
      std::min(core_.transit.Room(Fill::Source::kOrigin, true), policy::kPartBytes) / edge * edge;
  if (room == 0 || wanted.length == 0) return nullptr;
  const std::uint64_t length = std::min(wanted.length, room);
  Range range = Range::Last(std::max(length + edge, policy::kLikelyFooterBytes));
  if (!wanted.suffix) {
    if (wanted.offset >= policy::BlockLayout::kMaxObjectBytes) return nullptr;
    const std::uint64_t blocks = (wanted.offset % edge + length + edge - 1) / edge;
    range = {.offset = wanted.offset / edge * edge, .length = std::min(blocks * edge, room)};
  }
  if (range.length > room) return nullptr;

  std::shared_ptr<Ask> ask = Begin(lock, name, false);
  ask->probe = range;
  const auto handler =
      std::make_shared<FillHandler>(core_, ask, wanted, core_.transit.pool().Lend(range.length));
  Send(lock, *ask, {name, range}, handler, [handler](Locked& held) { handler->Abort(held); });
  return ask;
}

void Fetcher::MarkWanted(Fill& fill, std::span<const BlockSpan> wanted) {
  std::uint64_t guessed = fill.bytes.length;
  for (auto span = std::ranges::upper_bound(wanted, fill.blocks.first, {}, &BlockSpan::end);
       span != wanted.end() && span->first < fill.blocks.end; ++span) {
    const BlockSpan shared = Overlap(*span, fill.blocks);
    std::fill_n(fill.wanted.begin() + (shared.first - fill.blocks.first), shared.end - shared.first,
                true);
    guessed -= fill.version->layout.Bytes(shared).length;
  }
  // With no RAM to wait in, the only guess that is made, a footer, goes straight to the disk.
  if (!core_.ram.enabled()) {
    fill.wanted.assign(fill.wanted.size(), true);
  } else {
    core_.stats.read_ahead_bytes += guessed;
  }
}

std::shared_ptr<Fill> Fetcher::Fetch(Locked& lock, Version& version, BlockSpan blocks,
                                     Purpose purpose, std::span<const BlockSpan> wanted,
                                     std::span<const BlockSpan> expected) {
  std::shared_ptr<Fill> fill =
      core_.transit.Start(lock, Fill::Source::kOrigin, version, blocks, purpose);
  MarkWanted(*fill, wanted);
  for (auto span = std::ranges::upper_bound(expected, blocks.first, {}, &BlockSpan::end);
       span != expected.end() && span->first < blocks.end; ++span) {
    fill->expected.push_back(*span);
  }
  const ObjectName name = version.entry->name().Copy();
  fill->ask = Begin(lock, name, false);

  const auto handler = std::make_shared<FillHandler>(core_, fill);
  const Range range{.offset = fill->bytes.offset, .length = fill->bytes.length};
  Send(lock, *fill->ask, {name, range, std::string(version.etag())}, handler,
       [handler](Locked& held) { handler->Abort(held); });
  return fill;
}

void Fetcher::NoteChange(Locked& lock, Entry& entry) {
  if (!entry.version) return;
  if (entry.version->ram_blocks + entry.version->disk_blocks > 0) ++core_.stats.versions_changed;
  entry.activity->freshness.NoteChange(lock.now());
  core_.Retire(lock, entry);
}

void Fetcher::LearnInfo(Locked& lock, const std::shared_ptr<Entry>& entry, Ticket sent,
                        const std::shared_ptr<const ObjectInfo>& info) {
  Activity& activity = *entry->activity;
  const bool differs = entry->version && !(IsCacheable(*info) && entry->version->Is(*info));
  if (!activity.freshness.IsNews(sent)) {
    if (differs) activity.freshness.Doubt(core_.TakeTicket(lock));
    return;
  }
  if (differs) NoteChange(lock, *entry);
  activity.freshness.Confirm(sent);
  if (!entry->version && IsCacheable(*info)) {
    core_.catalog.AddVersion(entry, info->etag, info->size);
    activity.freshness.NoteNewVersion(core_.TakeTicket(lock));
  }
  activity.info = info;
}

void Fetcher::LearnFailure(Locked& lock, Entry& entry, Ticket sent, const Error& error,
                           const Version* asked_for) {
  if (!entry.activity) return;
  Freshness& freshness = entry.activity->freshness;
  const bool refused = error.code == ErrorCode::kAccessDenied || error.code == ErrorCode::kNotFound;
  const bool changed = IsChange(error) && asked_for != nullptr && asked_for == entry.version.get();
  if (!refused && !changed) return;
  freshness.Doubt(core_.TakeTicket(lock));
  if (!freshness.IsNews(sent)) return;
  if (error.code != ErrorCode::kAccessDenied) NoteChange(lock, entry);
  refused ? freshness.Refuse(sent) : freshness.Unconfirm(sent);
}

Answer Fetcher::Learn(Locked& lock, Ask& ask, const Result<ObjectInfo>& outcome,
                      const Version* asked_for) {
  if (std::exchange(ask.answered, true)) return CacheClosing();
  core_.stats.origin_wait += lock.now() - ask.sent.time;
  Activity* activity = ask.entry ? ask.entry->activity.get() : nullptr;
  if (activity != nullptr) {
    std::erase_if(activity->asks, [&](const auto& other) { return other.get() == &ask; });
  }
  if (!outcome) {
    const ErrorCode code = outcome.error().code;
    if (code == ErrorCode::kUnavailable || code == ErrorCode::kOverloaded) {
      ++core_.stats.origin_errors;
    }
    if (activity != nullptr) LearnFailure(lock, *ask.entry, ask.sent, outcome.error(), asked_for);
    return outcome.error();
  }
  const bool same = activity != nullptr && activity->info && *activity->info == *outcome;
  auto info = same ? activity->info : std::make_shared<const ObjectInfo>(*outcome);
  if (activity != nullptr) LearnInfo(lock, ask.entry, ask.sent, info);
  return info;
}

void Fetcher::Notify(Locked& lock, Ask& ask, const Answer& answer) {
  for (const Ask::Waiter& waiter : std::exchange(ask.waiters, {})) waiter(lock, ask, answer);
}

}  // namespace ebbcache::cache
