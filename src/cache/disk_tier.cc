#include "cache/disk_tier.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "cache/core.h"
#include "policy/costs.h"
#include "policy/fetch_plan.h"

namespace ebbcache::cache {
namespace {

constexpr Duration kRetryDiskAfter = std::chrono::seconds(1);

}  // namespace

DiskTier::DiskTier(Core& core, policy::Tier policy, std::shared_ptr<Volume> volume)
    : core_(core),
      policy_(std::move(policy)),
      volume_(std::move(volume)),
      journal_(core.catalog),
      ghosts_(core.options.disk_bytes) {}

bool DiskTier::enabled() const { return core_.options.disk_bytes > 0; }

std::shared_ptr<Volume> DiskTier::volume() const {
  const std::lock_guard lock(volume_mutex_);
  return volume_;
}

bool DiskTier::accepting(Instant now) const {
  return enabled() && !closing_ && !IsWithin(kRetryDiskAfter, failed_, now) &&
         !(stalled_ && queued_bytes_ > core_.options.in_flight_bytes / 8);
}

policy::Access DiskTier::AccessTo(const Version& version, std::uint32_t block, Purpose purpose,
                                  Instant now) const {
  const std::uint64_t size = version.Charge(block);
  const Activity* activity = version.entry->activity.get();
  const double share = activity != nullptr ? activity->sharing.share() : 1;
  return {.key = version.Key(block),
          .size = size,
          .miss_cost = policy::RefetchCost(core_.options.prices, size, purpose.read_bytes, share),
          .operation = static_cast<std::uint8_t>(purpose.operation),
          .now = now,
          .block = true};
}

void DiskTier::Store(Locked& lock, const std::shared_ptr<Fill>& fill) {
  const Version& version = *fill->version;
  if (fill->queued_for_disk || !accepting(lock.now())) return;
  if (!version.current() && !pins_.contains(version.id)) return;
  if (std::ranges::find(fill->wanted, true) == fill->wanted.end()) return;
  if (fill->source == Fill::Source::kOrigin) {
    core_.stats.refetched_bytes += ghosts_.Refetched(version, fill->blocks);
  }
  fill->queued_for_disk = true;
  ++fill->uses;
  queued_bytes_ += fill->bytes.length;
  queue_.push_back({fill, lock.now(), flushes_.Number()});
  Kick(lock);
}

void DiskTier::Unqueue(Locked& lock, const std::shared_ptr<Fill>& fill, bool written) {
  queued_bytes_ -= fill->bytes.length;
  if (!written) {  // Their next read offers them again.
    fill->queued_for_disk = false;
    for (Block& block : fill->version->blocks.In(fill->blocks)) block.offered = false;
  }
  core_.transit.Release(lock, fill);
}

void DiskTier::Touch(const Version& version, Block& block, Purpose purpose, Instant now) {
  block.last_read_ms = MillisecondsOf(now);
  journal_.NoteRead(version, block.index);
  if (block.disk_slot != kNoSlot) {
    policy_.Touch(block.disk_slot, AccessTo(version, block.index, purpose, now));
  }
}

DiskTier::Freed& DiskTier::FreedOf(Version& version) {
  Freed& freed = freed_[version.id];
  if (!freed.version) freed.version = version.shared_from_this();
  return freed;
}

void DiskTier::Drop(Version& version, Block& block, Instant now) {
  if (block.disk_slot != kNoSlot) policy_.Erase(std::exchange(block.disk_slot, kNoSlot), now);
  if (block.disk == OnDisk::kYes) journal_.NotePresence(version, block.index);
  block.disk = OnDisk::kNo;
  version.blocks.NoteUnused();
  if (--version.disk_blocks == 0) --files_;
  stored_bytes_ -= version.Charge(block.index);
  freed_bytes_ += version.Charge(block.index);
  FreedOf(version).blocks.push_back(block.index);
}

std::uint64_t DiskTier::DropPopped(std::uint64_t key, bool evicted, Instant now) {
  Version& version = *core_.catalog.FindVersion(Version::IdOf(key));
  Block& block = *version.blocks.Find(Version::BlockOf(key));
  if (evicted) ghosts_.NoteEvicted(version, block.index);
  if (!evicted) block.offered = false;  // Its next read, even from RAM, earns it a new TTL.
  block.disk_slot = kNoSlot;
  Drop(version, block, now);
  return version.Charge(block.index);
}

bool DiskTier::Discard(Locked& lock, Version& version, std::uint32_t index) {
  Block* block = version.blocks.Find(index);
  if (block == nullptr || block->disk != OnDisk::kYes) return false;
  block->offered = false;
  Drop(version, *block, lock.now());
  Kick(lock);
  return true;
}

void DiskTier::Retire(Locked& lock, Version& version) {
  for (Block& block : version.blocks.all()) {
    if (block.disk != OnDisk::kNo && !IsPinned(version, block.index)) {
      Drop(version, block, lock.now());
    }
  }
  if (!pins_.contains(version.id)) core_.catalog.ForgetVersion(version.id);
  if (!freed_.empty()) Kick(lock);
}

bool DiskTier::IsPinned(const Version& version, std::uint32_t block) const {
  const auto pins = pins_.find(version.id);
  return pins != pins_.end() && Touches(pins->second.merged, {block, block + 1});
}

double DiskTier::PinnedByteSeconds(Instant now) const {
  return static_cast<double>(pinned_bytes_) * Seconds(now - pins_changed_);
}

// Pinned blocks are kept out of the policy, and their room is taken off its capacity.
void DiskTier::Repin(Locked& lock, Pins& pins) {
  Version& version = *pins.version;
  std::vector<BlockSpan> all;
  for (const auto& one : pins.each) all.insert(all.end(), one.begin(), one.end());
  byte_seconds_beside_ += PinnedByteSeconds(lock.now());
  pins_changed_ = lock.now();
  pinned_bytes_ -= BytesIn(version, pins.merged);
  pins.merged = policy::Merged(all);
  pinned_bytes_ += BytesIn(version, pins.merged);
  policy_.SetCapacity(core_.options.disk_bytes);  // The next pass sets it right, and evicts.
  for (Block& block : version.blocks.all()) {
    if (block.disk == OnDisk::kNo) continue;
    const bool pinned = IsPinned(version, block.index);
    if (pinned && block.disk_slot != kNoSlot) {
      policy_.Erase(std::exchange(block.disk_slot, kNoSlot), lock.now());
    } else if (!pinned && block.disk_slot == kNoSlot) {
      const Purpose purpose{Operation::kDeclared, version.size()};
      block.disk_slot = policy_.Insert(AccessTo(version, block.index, purpose, lock.now()));
      if (block.disk_slot == kNoSlot) Drop(version, block, lock.now());
    }
  }
}

Result<void> DiskTier::Pin(Locked& lock, Version& version, const std::vector<BlockSpan>& blocks) {
  std::uint64_t more = 0;
  for (const BlockSpan span : blocks) {
    for (std::uint32_t block = span.first; block < span.end; ++block) {
      if (!IsPinned(version, block)) more += version.Charge(block);
    }
  }
  if (const std::uint64_t usable = UsableBytes(); !enabled() || pinned_bytes_ + more > usable) {
    return Error{
        ErrorCode::kNoSpace,
        fmt::format("cannot pin {} more: the disk tier has room for {}, and leases hold {}",
                    FormatSize(more), FormatSize(usable), FormatSize(pinned_bytes_))};
  }
  Pins& pins = pins_[version.id];
  pins.version = version.shared_from_this();
  pins.each.push_back(blocks);
  Repin(lock, pins);
  return {};
}

void DiskTier::Unpin(Locked& lock, Version& version, const std::vector<BlockSpan>& blocks) {
  Pins& pins = pins_.at(version.id);
  pins.each.erase(std::ranges::find(pins.each, blocks));
  Repin(lock, pins);
  if (pins.each.empty()) pins_.erase(version.id);
  // What was dropped meanwhile could not be punched, and the file may be empty.
  Freed& freed = FreedOf(version);
  for (const BlockSpan span : blocks) {
    for (std::uint32_t block = span.first; block < span.end; ++block) freed.blocks.push_back(block);
  }
  if (!version.current()) Retire(lock, version);
  Kick(lock);
}

// The limit, less the index and what the file system needs to keep track of the blocks.
std::uint64_t DiskTier::UsableBytes() const {
  const std::uint64_t limit = core_.options.disk_bytes;
  const std::uint64_t allocated = allocated_;
  const std::uint64_t extents = allocated - std::min(allocated, stored_bytes_ + freed_bytes_);
  const std::uint64_t slack = std::min(limit / 64, 4_MiB) + 16_KiB;
  return limit - std::min(limit, overhead_.reserved + extents + slack);
}

void DiskTier::Flush(Locked& lock, std::function<void()> done) {
  if (!enabled() || stalled_ || (!core_.ready && !running_)) {
    lock.Defer(std::move(done));
    return;
  }
  flushes_.Add(std::move(done));
  Kick(lock);
}

void DiskTier::Close(Locked& lock, std::function<void()> done) {
  closing_ = true;
  stalled_ = false;
  if (enabled() && core_.ready) SaveModels();
  Flush(lock, [this, done = std::move(done)] {
    {
      const std::lock_guard held(volume_mutex_);
      volume_.reset();
    }
    done();
  });
}

void DiskTier::Maintain(Locked& lock) {
  using namespace std::chrono_literals;
  if (!enabled() || !core_.ready || closing_) return;
  const Instant now = lock.now();
  const Instant oldest = queue_.empty() ? pass_started_ : std::min(pass_started_, queue_[0].since);
  if (running_ && now - oldest >= kStall) {
    if (!std::exchange(stalled_, true) && swept_) {
      ++core_.stats.disk_errors;
      core_.Warn(lock, "the cache's disk is not keeping up: some reads will not be cached");
    }
    for (; !queue_.empty() && !accepting(now); queue_.pop_back()) {
      Unqueue(lock, queue_.back().fill, false);
    }
    if (swept_) lock.Defer(flushes_.Take());
  }
  if (now - models_saved_ >= 1min) {
    models_saved_ = now;
    SaveModels();
  }
  if (!IsWithin(kRetryDiskAfter, failed_, now) &&
      (!swept_ || journal_.has_changes() || !freed_.empty() || policy_.NextExpiry() < now ||
       (journal_.has_reads() && now - reads_recorded_ >= 500ms))) {
    Kick(lock);
  }
}

void DiskTier::Report(CacheStats& stats, Instant now) const {
  stats.disk_bytes = allocated_ + overhead_.allocated;
  stats.disk_data_bytes = stored_bytes_;
  stats.disk_files = files_;
  stats.unwritten_bytes = queued_bytes_ + core_.ram.bytes_to_copy();
  stats.disk_healthy =
      !stalled_ && !IsWithin(2 * kRetryDiskAfter, failed_, now) && core_.disk_reader.usable();
  stats.disk_byte_seconds =
      core_.ready ? policy_.ByteSeconds(now) + PinnedByteSeconds(now) + byte_seconds_beside_ : 0;
}

}  // namespace ebbcache::cache
