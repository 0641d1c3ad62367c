#include "cache/fill_handler.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "cache/core.h"
#include "policy/fetch_plan.h"

namespace ebbcache::cache {

FillHandler::FillHandler(Core& core, std::shared_ptr<Fill> fill)
    : core_(core.shared_from_this()), ask_(fill->ask), fill_(std::move(fill)) {}

FillHandler::FillHandler(Core& core, std::shared_ptr<Ask> probe, Range wanted,
                         store::BufferPool::Buffer buffer)
    : core_(core.shared_from_this()),
      ask_(std::move(probe)),
      wanted_(wanted),
      probe_buffer_(std::move(buffer)) {}

void FillHandler::AdoptProbe(Locked& lock, const ObjectInfo& info) {
  Version* version = ask_->entry->version.get();
  if (version == nullptr || !version->Is(info)) return;
  const BlockSpan blocks = version->layout.Inside(body_);
  if (blocks.empty()) return;
  const ByteRange wanted = wanted_.Within(info.size).value_or(ByteRange{});
  const BlockSpan wanted_blocks = version->layout.Covering(wanted);
  fill_ = core_->transit.Start(lock, Fill::Source::kOrigin, *version, blocks,
                               {policy::Classify(wanted, info.size), wanted.length});
  core_->fetcher.MarkWanted(*fill_, {&wanted_blocks, wanted_blocks.empty() ? 0U : 1U});
}

Flow FillHandler::OnStart(const ObjectInfo& info, ByteRange body) {
  Locked lock(*core_);
  probe_buffer_.reset();
  if (ask_->answered) return Flow::kStop;
  const bool same_version = !fill_ || (fill_->version->Is(info) && IsCacheable(info));
  if (same_version && body != (fill_ ? fill_->bytes : ask_->probe->Within(info.size))) {
    Fail(lock, OriginAnsweredWrongly("another range than was asked for"));
    return Flow::kStop;
  }
  body_ = body;
  const Answer answer = core_->fetcher.Learn(lock, *ask_, info);
  if (!same_version) {  // The origin ignores If-Match.
    Fail(lock, ObjectChanged());
    return Flow::kStop;
  }
  if (ask_->probe) AdoptProbe(lock, info);
  if (fill_) fill_->ask.reset();
  Fetcher::Notify(lock, *ask_, answer);
  // Letting a short body finish keeps its connection.
  return fill_ || body.length <= 64_KiB ? Flow::kContinue : Flow::kStop;
}

Flow FillHandler::OnData(std::span<const std::byte> bytes) {
  const ByteRange piece{body_.offset + received_, bytes.size()};
  received_ += bytes.size();
  if (received_ > body_.length || core_->closing) return Flow::kStop;
  if (!fill_) return Flow::kContinue;
  const std::uint64_t from = std::max(piece.offset, fill_->bytes.offset);
  const std::uint64_t to = std::min(piece.end(), fill_->bytes.end());
  if (from >= to) return Flow::kContinue;
  std::memcpy(fill_->At({from, to - from}).data(), bytes.data() + (from - piece.offset), to - from);
  if (to < fill_->bytes.end()) {
    for (const auto& wake : fill_->arrival.Advance(to - fill_->bytes.offset)) wake();
  }
  return Flow::kContinue;
}

void FillHandler::OnEnd(Result<void> outcome) {
  Locked lock(*core_);
  probe_buffer_.reset();
  if (outcome && (!ask_->answered || received_ != body_.length)) {
    outcome = OriginAnsweredWrongly("a body of the wrong length");
  }
  if (!outcome) {
    if (fill_ && fill_->state == Fill::State::kLoading && ask_->answered) {
      core_->stats.origin_errors += IsChange(outcome.error()) ? 0 : 1;
      core_->fetcher.LearnFailure(lock, *ask_->entry, core_->TakeTicket(lock), outcome.error(),
                                  fill_->version.get());
    }
    Fail(lock, outcome.error());
  } else if (fill_) {
    core_->transit.Complete(lock, fill_);
  }
  fill_.reset();
  core_->fetcher.End(lock, *ask_, received_);
}

void FillHandler::Abort(Locked& lock) { Fail(lock, CacheClosing()); }

void FillHandler::Fail(Locked& lock, const Error& error) {
  std::ignore = core_->fetcher.Learn(lock, *ask_, error, fill_ ? fill_->version.get() : nullptr);
  const Error failure = fill_ && IsChange(error) ? ObjectChanged() : error;
  if (fill_) {
    fill_->ask.reset();
    core_->transit.Fail(lock, fill_, failure);
  }
  Fetcher::Notify(lock, *ask_, failure);
}

}  // namespace ebbcache::cache
