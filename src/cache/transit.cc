#include "cache/transit.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "cache/block_stream.h"
#include "cache/core.h"
#include "policy/fetch_plan.h"

namespace ebbcache::cache {

using namespace std::chrono_literals;

Whereabouts::Whereabouts(const Core& core, Version& version, BlockSpan span,
                         std::span<const std::shared_ptr<Fill>> also)
    : first_(span.first), places_(span.end - span.first, Place::kOrigin) {
  const bool readable = core.disk_reader.usable();
  for (const Block& block : version.blocks.In(span)) {
    if (block.in_ram) {
      places_[block.index - first_] = Place::kRam;
    } else if (readable && block.disk == OnDisk::kYes) {
      places_[block.index - first_] = Place::kDisk;
    }
  }
  const auto mark = [&](const std::shared_ptr<Fill>& fill) {
    const BlockSpan shared = Overlap(span, fill->blocks);
    for (std::uint32_t block = shared.first; block < shared.end; ++block) {
      places_[block - first_] = std::max(places_[block - first_], Place::kFill);
    }
  };
  std::ranges::for_each(version.fills, mark);
  std::ranges::for_each(also, mark);
}

std::shared_ptr<Fill> Transit::Start(Locked&, Fill::Source source, Version& version,
                                     BlockSpan blocks, Purpose purpose) {
  auto fill = std::make_shared<Fill>();
  fill->source = source;
  fill->version = version.shared_from_this();
  fill->blocks = blocks;
  fill->bytes = version.layout.Bytes(blocks);
  fill->buffer = pool_->Lend(fill->bytes.length);
  fill->purpose = purpose;
  // Only the origin is ever asked for more than somebody wants.
  fill->wanted.assign(blocks.end - blocks.first, source != Fill::Source::kOrigin);
  version.fills.push_front(fill);
  return fill;
}

bool Transit::IsBulk(Purpose purpose, std::uint64_t tier_bytes) const {
  return purpose.read_bytes > std::max(core_.options.in_flight_bytes, tier_bytes / 4);
}

bool Transit::FloodsRam(Purpose purpose) const {
  const CacheOptions& options = core_.options;
  const bool fits_only_there =
      purpose.read_bytes <= options.ram_bytes && purpose.read_bytes > options.disk_bytes;
  return IsBulk(purpose, options.ram_bytes) && !fits_only_there;
}

bool Transit::OutrunsDisk(Purpose purpose) const {
  const CacheOptions& options = core_.options;
  return IsBulk(purpose, options.disk_bytes) && purpose.operation != Operation::kDeclared &&
         options.prices.per_gib.usd == 0 && core_.disk.backlog() > options.in_flight_bytes / 16;
}

void Transit::Complete(Locked& lock, const std::shared_ptr<Fill>& fill) {
  if (fill->state != Fill::State::kLoading) return;
  fill->state = Fill::State::kComplete;
  lock.Defer(fill->arrival.Advance(fill->bytes.length));
  if (fill->source != Fill::Source::kDisk && !OutrunsDisk(fill->purpose)) {
    core_.disk.Store(lock, fill);
  }
  if (fill->source != Fill::Source::kRam && !FloodsRam(fill->purpose)) core_.ram.Store(lock, fill);
  Release(lock, fill);
}

void Transit::Fail(Locked& lock, const std::shared_ptr<Fill>& fill, const Error& error) {
  if (fill->state != Fill::State::kLoading) return;
  fill->state = Fill::State::kFailed;
  lock.Defer(fill->arrival.Fail(error));
  Release(lock, fill);
}

void Transit::Release(Locked&, const std::shared_ptr<Fill>& fill) {
  if (--fill->uses > 0) return;
  std::erase(fill->version->fills, fill);
  core_.catalog.Shrank(*fill->version);
}

std::uint64_t Transit::Room(Fill::Source source, bool needed) const {
  const std::uint64_t budget = core_.options.in_flight_bytes;
  const std::uint64_t used = pool_->lent_bytes();
  // The origin can be faster than the disk, and what is not written must be fetched again.
  const std::uint64_t backlog = source == Fill::Source::kOrigin ? core_.disk.backlog() : 0;
  const std::uint64_t ahead = backlog > budget / 8 ? 0 : budget / 2 - std::min(used, budget / 2);
  if (!needed) return ahead;
  if (used >= budget || backlog > budget / 8 * 3) return 0;
  return std::max(ahead,
                  used + policy::kPartBytes <= budget / 4 * 3 ? policy::kPartBytes : 256_KiB);
}

void Transit::WhenRoom(Locked&, Fill::Source source, std::function<void()> wake) {
  starved_.push_back({source, std::move(wake)});
}

void Transit::WakeSome(Locked& lock) {
  for (int woken = 0; woken < 4 && !starved_.empty() && Room(starved_.front().source, true) > 0;
       ++woken) {
    lock.Defer(std::move(starved_.front().wake));
    starved_.pop_front();
  }
}

void Transit::Watch(Locked&, std::weak_ptr<BlockStream> stream) {
  streams_.push_back(std::move(stream));
  if (streams_.size() >= streams_limit_) ForgetEndedStreams();
}

void Transit::ForgetEndedStreams() {
  std::erase_if(streams_, [](const auto& stream) { return stream.expired(); });
  streams_limit_ = 2 * streams_.size() + 64;
}

void Transit::Maintain(Locked& lock) {
  ForgetEndedStreams();
  if (pool_->lent_bytes() > core_.options.in_flight_bytes / 2) {
    for (const auto& watched : streams_) {
      if (const auto stream = watched.lock()) stream->GiveBackIfIdle(lock);
    }
  }
  // They all look again, so that each can give up in time.
  for (Starved& starved : std::exchange(starved_, {})) lock.Defer(std::move(starved.wake));
  if (!IsWithin(500ms, trimmed_, lock.now())) {
    trimmed_ = lock.now();
    lock.Defer([pool = pool_] { pool->Trim(); });
  }
}

}  // namespace ebbcache::cache
