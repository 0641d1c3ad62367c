#include "cache/ram_tier.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "cache/core.h"
#include "policy/costs.h"
#include "policy/fetch_plan.h"

namespace ebbcache::cache {
namespace {

// These bound how long a pass holds the lock.
constexpr std::uint64_t kRamBytesPerPass = 8_MiB;
constexpr int kRamExpiriesPerPass = 2048;

using Fused = store::MemoryFile::Fused;
constexpr std::uint64_t kHugePage = store::MemoryFile::kHugePageBytes;
constexpr std::uint64_t kBytesThatPayForFusing = 16 * kHugePage;
constexpr std::uint64_t kLargeHitBytes = 32_KiB;  // Smaller ones gain nothing by it.
// Pages that a socket still holds cannot be moved.
constexpr Duration kFuseAfter = std::chrono::milliseconds(100);
constexpr Duration kRetryFusingAfter = std::chrono::seconds(10);

}  // namespace

bool RamTier::enabled() const { return core_.options.ram_bytes > 0; }

Bytes RamTier::Find(Version& version, ByteRange range, bool unread_too) const {
  const BlockSpan span = version.layout.Covering(range);
  std::uint32_t end = span.first;
  for (const Block& block : version.blocks.In(span)) {
    if (block.index != end || !block.in_ram || (block.unread && !unread_too)) break;
    ++end;
  }
  if (end == span.first) return {};
  return {.fd = file_.fd(),
          .offset = version.ram_region + range.offset,
          .size = std::min(range.end(), version.layout.Start(end)) - range.offset,
          .spliceable = file_.spliceable()};
}

policy::Access RamTier::AccessTo(const Version& version, const Block& block, Purpose purpose,
                                 Instant now) const {
  const Prices& prices = core_.options.prices;
  const std::uint64_t size = version.Charge(block.index);
  const bool backed = core_.disk.enabled() && !block.unread;
  return {.key = version.Key(block.index),
          .size = size,
          .miss_cost = backed ? policy::DiskReadCost(prices, size)
                              : policy::RefetchCost(prices, size, purpose.read_bytes),
          .operation = static_cast<std::uint8_t>(purpose.operation),
          .now = now,
          .speculative = block.unread,
          .block = true};
}

void RamTier::Touch(const Version& version, const Block& block, Purpose purpose, Instant now) {
  policy_.Touch(block.ram_slot, AccessTo(version, block, purpose, now));
}

void RamTier::NoteHit(Version& version, ByteRange range, Instant now) {
  for (const Block& block : version.blocks.In(version.layout.Covering(range))) {
    if (block.ram_slot != kNoSlot) policy_.Prefetch(block.ram_slot, version.Key(block.index));
  }
  if (range.length < kLargeHitBytes || version.ram_blocks == 0 || !file_.spliceable()) return;
  const ByteRange hit{version.ram_region + range.offset, range.length};
  for (auto page = hit.offset / kHugePage * kHugePage; page < hit.end(); page += kHugePage) {
    if (page < version.ram_region || page + kHugePage > version.ram_region + version.size())
      continue;
    std::uint64_t& bytes = bytes_hit_[page];
    if (bytes >= kBytesThatPayForFusing || IsWithin(kRetryFusingAfter, fuse_refused_, now)) {
      continue;
    }
    bytes += std::min(hit.end(), page + kHugePage) - std::max(hit.offset, page);
    if (bytes >= kBytesThatPayForFusing) hot_.push_back({version.shared_from_this(), page, now});
  }
}

bool RamTier::HasHotPages(Instant now) const {
  return !hot_.empty() && now - hot_.front().since >= kFuseAfter;
}

std::vector<std::uint64_t> RamTier::TakeHotPages(Instant now) {
  std::vector<std::uint64_t> pages;
  for (; HasHotPages(now) && pages.size() < kRamBytesPerPass / kHugePage; hot_.pop_front()) {
    const auto& [version, page, since] = hot_.front();
    const ByteRange bytes{page - version->ram_region, kHugePage};
    if (page >= version->ram_region && bytes.end() <= version->size() &&
        Find(*version, bytes, true).size == kHugePage) {
      pages.push_back(page);
    } else {
      bytes_hit_.erase(page);
    }
  }
  return pages;
}

void RamTier::NoteFused(Locked& lock, std::uint64_t page, Fused outcome) {
  if (outcome != Fused::kYes) bytes_hit_.erase(page);
  if (outcome != Fused::kRefused) return;
  fuse_refused_ = lock.now();
  for (const Hot& hot : std::exchange(hot_, {})) bytes_hit_.erase(hot.page);
}

void RamTier::Store(Locked& lock, const std::shared_ptr<Fill>& fill) {
  if (!enabled() || !fill->version->current()) return;
  ++fill->uses;
  fills_.push_back({fill, flushes_.Number()});
  Kick(lock);
}

void RamTier::CopyToDisk(Locked& lock, Version& version, BlockSpan blocks, Purpose purpose) {
  copies_.push_back({version.shared_from_this(), blocks, purpose, flushes_.Number()});
  bytes_to_copy_ += version.layout.Bytes(blocks).length;
  Kick(lock);
}

void RamTier::DropAll(Locked& lock, Version& version) {
  if (version.ram_blocks == 0) return;
  for (Block& block : version.blocks.all()) {
    if (block.ram_slot == kNoSlot) continue;
    policy_.Erase(block.ram_slot, lock.now());
    Drop(version, block);
  }
  Kick(lock);
}

std::uint64_t RamTier::Drop(Version& version, Block& block) {
  const ByteRange pages = store::WholePages(version.layout.Bytes(block.index));
  const std::uint64_t start = version.ram_region + pages.offset;
  if (!punches_.empty() && punches_.back().end() == start) {
    punches_.back().length += pages.length;
  } else {
    punches_.push_back({start, pages.length});
  }
  for (auto page = start / kHugePage * kHugePage; page < start + pages.length; page += kHugePage) {
    bytes_hit_.erase(page);
  }
  block.ram_slot = kNoSlot;
  block.in_ram = false;
  block.unread = false;
  version.blocks.NoteUnused();
  if (--version.ram_blocks == 0) {
    emptied_regions_.push_back(
        {std::exchange(version.ram_region, Version::kNoRegion), version.size()});
  }
  if (shrunk_.empty() || shrunk_.back().get() != &version) {
    shrunk_.push_back(version.shared_from_this());
  }
  return pages.length;
}

std::uint64_t RamTier::DropPopped(std::uint64_t key) {
  Version& version = *core_.catalog.FindVersion(Version::IdOf(key));
  return Drop(version, *version.blocks.Find(Version::BlockOf(key)));
}

void RamTier::Flush(Locked& lock, std::function<void()> done) {
  flushes_.Add(std::move(done));
  Kick(lock);
}

void RamTier::Maintain(Locked& lock) {
  if (policy_.NextExpiry() < lock.now() || !copies_.empty() || HasHotPages(lock.now())) Kick(lock);
}

void RamTier::Kick(Locked& lock) {
  if (!std::exchange(running_, true)) lock.Post([this] { Pass(); });
}

std::vector<RamTier::Move> RamTier::StartCopies(Locked& lock) {
  std::vector<Move> moves;
  std::uint64_t bytes = 0;
  while (!copies_.empty() && bytes < kRamBytesPerPass &&
         core_.transit.Room(Fill::Source::kOrigin, true) > 0) {
    auto& [version, rest, purpose, number] = copies_.front();
    const ByteRange all = version->layout.Bytes(rest);
    const BlockSpan span =
        version->layout.Covering({all.offset, std::min(all.length, policy::kPartBytes)});
    std::vector<BlockSpan> runs;
    for (const Block& block : version->blocks.In(span)) {
      if (block.in_ram && block.disk == OnDisk::kNo) AppendIndex(runs, block.index);
    }
    for (const BlockSpan run : runs) {
      moves.push_back({core_.transit.Start(lock, Fill::Source::kRam, *version, run, purpose), run,
                       version->ram_region});
      bytes += version->layout.Bytes(run).length;
    }
    bytes_to_copy_ -= version->layout.Bytes(span).length;
    rest.first = span.end;
    if (rest.empty()) copies_.pop_front();
  }
  return moves;
}

void RamTier::Expire(Locked& lock) {
  // What was just read for the first time may be owed to the disk, however short its TTL.
  for (int count = 0; count < kRamExpiriesPerPass && copies_.empty(); ++count) {
    const std::optional<std::uint64_t> key = policy_.PopExpired(lock.now());
    if (!key) break;
    core_.stats.ram_expired_bytes += DropPopped(*key);
  }
}

void RamTier::Admit(Locked& lock, const Fill& fill) {
  Version& version = *fill.version;
  if (!version.current()) return;
  for (Block& block : version.blocks.Ensure(fill.blocks)) {
    if (block.ram_slot != kNoSlot) continue;
    // A gap came to save a request. It may not crowd out what a reader is expected to want.
    if (!fill.Wanted(block.index) && !fill.expected.empty() &&
        !Touches(fill.expected, {block.index, block.index + 1}) &&
        policy_.resident_bytes() > core_.options.ram_bytes / 4) {
      version.blocks.NoteUnused();
      continue;
    }
    block.unread = !fill.Wanted(block.index);
    const Purpose guess{Operation::kReadAhead, fill.bytes.length};
    const policy::Access access =
        AccessTo(version, block, block.unread ? guess : fill.purpose, lock.now());
    while (const auto victim = policy_.PopVictim(access)) {
      core_.stats.ram_evicted_bytes += DropPopped(*victim);
    }
    block.ram_slot = policy_.Insert(access);
    if (block.ram_slot == kNoSlot) continue;
    block.offered = block.disk != OnDisk::kNo || (fill.queued_for_disk && !block.unread);
    if (version.ram_blocks++ == 0) version.ram_region = file_.Reserve(version.size());
  }
}

void RamTier::Publish(const Move& write) {
  Version& version = *write.fill->version;
  for (Block& block : version.blocks.In(write.blocks)) {
    if (block.ram_slot == kNoSlot) continue;
    block.in_ram = true;
    if (write.failed) {
      policy_.Erase(block.ram_slot, core_.clock->Now());
      Drop(version, block);
    }
  }
}

void RamTier::Pass() {
  std::vector<std::shared_ptr<Fill>> fills;
  std::vector<Move> copies;
  std::vector<Move> writes;
  std::vector<ByteRange> punches;
  std::vector<ByteRange> regions;
  std::vector<std::uint64_t> hot;
  std::vector<std::function<void()>> flushes;
  {
    Locked lock(core_);
    copies = StartCopies(lock);
    Expire(lock);
    for (std::uint64_t bytes = 0; !fills_.empty() && bytes < kRamBytesPerPass; fills_.pop_front()) {
      fills.push_back(std::move(fills_.front().fill));
      bytes += fills.back()->bytes.length;
      Admit(lock, *fills.back());
    }
    for (const auto& fill : fills) {  // Only now, since a fill may evict an earlier one.
      std::vector<BlockSpan> runs;
      for (const Block& block : fill->version->blocks.In(fill->blocks)) {
        if (block.ram_slot != kNoSlot && !block.in_ram) AppendIndex(runs, block.index);
      }
      for (const BlockSpan run : runs) writes.push_back({fill, run, fill->version->ram_region});
    }
    for (const auto& version : std::exchange(shrunk_, {})) core_.catalog.Shrank(*version);
    hot = TakeHotPages(lock.now());
    punches.swap(punches_);
    regions.swap(emptied_regions_);
    std::uint64_t oldest = fills_.empty() ? Flushes::kNothingQueued : fills_.front().number;
    // Copies that found no room are not waited for.
    if (!copies_.empty() && !copies.empty()) oldest = std::min(oldest, copies_.front().number);
    flushes = flushes_.Take(oldest);
  }

  for (const Move& copy : copies) {
    const ByteRange bytes = copy.fill->bytes;
    store::ReadMemoryFile(file_.fd(), copy.region + bytes.offset, copy.fill->At(bytes));
  }
  if (!punches.empty()) core_.lanes.WaitForSenders();
  for (const ByteRange punch : punches) {
    std::vector<std::unique_lock<std::mutex>> pause;
    if (file_.Splits(punch)) pause = core_.lanes.PauseSenders();
    file_.Punch(punch);
  }
  for (const ByteRange region : regions) file_.Unmap(region.offset, region.length);
  for (Move& write : writes) {
    const ByteRange bytes = write.fill->version->layout.Bytes(write.blocks);
    write.failed = !file_.Write(write.region + bytes.offset, write.fill->At(bytes));
  }
  std::vector<Fused> fused(hot.size());
  std::ranges::transform(hot, fused.begin(), [this](auto page) { return file_.Fuse(page); });

  Locked lock(core_);
  for (std::size_t i = 0; i < hot.size(); ++i) NoteFused(lock, hot[i], fused[i]);
  for (const ByteRange region : regions) file_.Release(region.offset, region.length);
  for (const Move& write : writes) Publish(write);
  for (const Move& copy : copies) core_.transit.Complete(lock, copy.fill);
  for (const auto& fill : fills) core_.transit.Release(lock, fill);
  lock.Defer(std::move(flushes));
  running_ = false;
  const bool more = copies_.empty() ? policy_.NextExpiry() < lock.now() && !punches.empty()
                                    : core_.transit.Room(Fill::Source::kOrigin, true) > 0;
  if (more || !fills_.empty() || !punches_.empty() || !flushes_.empty() || !hot.empty()) {
    Kick(lock);
  }
}

}  // namespace ebbcache::cache
