// DiskTier's background pass.
#include <algorithm>
#include <utility>

#include "cache/core.h"
#include "cache/disk_tier.h"
#include "store/index_rows.h"

namespace ebbcache::cache {
namespace {

using namespace std::chrono_literals;

// These bound how long a pass holds the lock, and how much a crash can lose.
constexpr std::uint64_t kDiskBytesPerPass = 16_MiB;
constexpr std::size_t kDiskFillsPerPass = 128;
constexpr int kDiskDropsPerPass = 8192;

Result<void> WriteRows(Volume& volume, const std::vector<IndexChange>& rows) {
  return rows.empty() ? Result<void>() : volume.WriteIndex(rows);
}

}  // namespace

void DiskTier::Kick(Locked& lock) {
  if (!core_.ready || std::exchange(running_, true)) return;
  pass_started_ = lock.now();
  lock.Post([this] { Pass(); });
}

void DiskTier::MakeRoom(Locked& lock, std::uint64_t incoming) {
  const Instant now = lock.now();
  for (int count = 0; count < kDiskDropsPerPass; ++count) {
    const std::optional<std::uint64_t> key = policy_.PopExpired(now);
    if (!key) break;
    core_.stats.disk_expired_bytes += DropPopped(*key, false, now);
  }
  std::uint64_t capacity = UsableBytes();
  if (IsWithin(10s, ran_out_, now)) capacity = std::min(capacity, ceiling_);
  capacity -= std::min(capacity, pinned_bytes_);
  policy_.SetCapacity(capacity);
  if (policy_.resident_bytes() + incoming <= capacity) return;
  // Evicting a little more than is needed lets neighbours go in one punch.
  const std::uint64_t room = std::min(incoming, capacity / 2) + std::min(capacity / 64, 8_MiB);
  while (const auto victim = policy_.PopVictim(room, now)) {
    core_.stats.disk_evicted_bytes += DropPopped(*victim, true, now);
  }
}

void DiskTier::Admit(Locked& lock, const Fill& fill) {
  Version& version = *fill.version;
  for (Block& block : version.blocks.Ensure(fill.blocks)) {
    if (block.disk != OnDisk::kNo || !fill.Wanted(block.index)) continue;
    if (!IsPinned(version, block.index)) {
      if (!version.current()) continue;
      const policy::Access access = AccessTo(version, block.index, fill.purpose, lock.now());
      while (const auto victim = policy_.PopVictim(access)) {
        core_.stats.disk_evicted_bytes += DropPopped(*victim, true, lock.now());
      }
      block.disk_slot = policy_.Insert(access);
      if (block.disk_slot == kNoSlot) continue;
    }
    block.disk = OnDisk::kWriting;
    block.offered = true;
    block.last_read_ms = MillisecondsOf(lock.now());
    stored_bytes_ += version.Charge(block.index);
    if (version.disk_blocks++ == 0) ++files_;
  }
}

void DiskTier::PlanFrees(DiskBatch& batch) {
  freed_bytes_ = 0;
  for (auto& [id, freed] : std::exchange(freed_, {})) {
    Version& version = *freed.version;
    // A lease's holder may be reading its blocks, even those that we failed to read.
    const auto pins = pins_.find(id);
    const auto must_stay = [&](BlockSpan span) {
      return (pins != pins_.end() && Touches(pins->second.merged, span)) ||
             std::ranges::any_of(version.blocks.In(span),
                                 [](const Block& block) { return block.disk == OnDisk::kYes; });
    };
    DiskBatch::Free free{.version = freed.version};
    if (version.disk_blocks == 0 && pins == pins_.end()) {
      if (std::exchange(version.recorded, false)) journal_.Add(store::DeleteObject(id));
      batch.frees.push_back(std::move(free));
    } else {
      // One punch covers the holes between freed blocks too.
      std::ranges::sort(freed.blocks);
      for (const std::uint32_t block : freed.blocks) {
        if (must_stay({block, block + 1})) continue;
        if (free.punches.empty() || must_stay({free.punches.back().end, block})) {
          free.punches.push_back({block, block});
        }
        free.punches.back().end = block + 1;
      }
      if (!free.punches.empty()) batch.frees.push_back(std::move(free));
    }
    core_.catalog.Shrank(version);
  }
}

void DiskTier::PlanBatch(Locked& lock, DiskBatch& batch) {
  std::uint64_t incoming = 0;
  for (; !queue_.empty() && incoming < kDiskBytesPerPass && batch.fills.size() < kDiskFillsPerPass;
       queue_.pop_front()) {
    const Fill& fill = *batch.fills.emplace_back(std::move(queue_.front().fill));
    for (std::uint32_t block = fill.blocks.first; block < fill.blocks.end; ++block) {
      if (fill.Wanted(block) && !IsPinned(*fill.version, block)) {
        incoming += fill.version->Charge(block);
      }
    }
  }
  MakeRoom(lock, incoming);
  for (const auto& fill : batch.fills) {
    Admit(lock, *fill);
    fill->queued_for_disk = false;  // Blocks that are wanted from now on need another turn.
  }
  for (const auto& fill : batch.fills) {  // Only now, since a fill may evict an earlier one.
    std::vector<BlockSpan> runs;
    for (const Block& block : fill->version->blocks.In(fill->blocks)) {
      if (block.disk == OnDisk::kWriting) AppendIndex(runs, block.index);
    }
    for (const BlockSpan run : runs) batch.writes.push_back({fill, run});
  }
  PlanFrees(batch);
  batch.limit = core_.options.disk_bytes - std::min(core_.options.disk_bytes, overhead_.reserved);
}

void DiskTier::RecordBatch(Locked& lock, const DiskBatch& batch) {
  CacheStats& stats = core_.stats;
  stats.disk_punches += batch.punched;
  for (const DiskBatch::Free& free : batch.frees) {
    if (!free.failed) continue;
    Freed& again = FreedOf(*free.version);
    for (const BlockSpan span : free.punches) {
      for (auto block = span.first; block < span.end; ++block) again.blocks.push_back(block);
    }
  }
  for (const DiskBatch::Write& write : batch.writes) {
    Version& version = *write.fill->version;
    const bool written = !write.checksums.empty();
    stats.disk_writes += written ? 1 : 0;
    stats.disk_written_bytes += written ? version.layout.Bytes(write.blocks).length : 0;
    for (Block& block : version.blocks.In(write.blocks)) {
      if (block.disk != OnDisk::kWriting) continue;  // Dropped meanwhile, and so due a punch.
      if (written) {
        block.disk = OnDisk::kYes;
        block.checksum = write.checksums[block.index - write.blocks.first];
        journal_.NotePresence(version, block.index);
      } else {
        block.offered = false;
        Drop(version, block, lock.now());
      }
    }
  }
}

void DiskTier::NoteFailure(Locked& lock, const Error& error) {
  ++core_.stats.disk_errors;
  core_.Warn(lock, error.message);
  failed_ = lock.now();
  if (error.code == ErrorCode::kNoSpace) {
    // The file system is smaller than the limit. Evicting keeps old blocks from staying for ever.
    ran_out_ = lock.now();
    ceiling_ = stored_bytes_ - std::min(stored_bytes_ / 16, 256_MiB);
  }
  for (; !queue_.empty(); queue_.pop_back()) Unqueue(lock, queue_.back().fill, false);
}

void DiskTier::SaveModels() {
  std::uint32_t tier = 0;
  for (const policy::Tier* policy : {&core_.ram.policy(), &policy_}) {
    if (std::string model = policy->SaveModel();
        !model.empty() && model != saved_models_.at(tier)) {
      saved_models_.at(tier) = model;
      journal_.Add(store::PutModel(tier, std::move(model)));
    }
    ++tier;
  }
}

void DiskTier::Pass() {
  std::shared_ptr<Volume> volume = this->volume();
  if (!volume) return;
  // Until the files are known, so is not what they take, and nothing may be added.
  Result<void> outcome = swept_ ? Result<void>() : Sweep(*volume);
  DiskBatch batch;
  std::vector<IndexChange> rows;
  std::vector<std::function<void()>> flushes;
  if (outcome) {
    {
      Locked lock(core_);
      swept_ = true;
      PlanBatch(lock, batch);
      flushes = flushes_.Take(queue_.empty() ? Flushes::kNothingQueued : queue_.front().number);
      if (!batch.frees.empty()) rows = journal_.Take(IndexJournal::Reads::kNone);
    }
    // Freeing goes ahead even if the index is down: it may be what brings the index back.
    outcome = WriteRows(*volume, rows);
    if (!outcome) batch.failure = outcome.error();
    batch.Apply(*volume, allocated_);
    {
      Locked lock(core_);
      RecordBatch(lock, batch);
      if (outcome) {
        const bool reads_due = lock.now() - reads_recorded_ >= 500ms;
        if (reads_due) reads_recorded_ = lock.now();
        using enum IndexJournal::Reads;
        const IndexJournal::Reads reads = reads_due ? kSome : kNone;
        rows = journal_.Take(closing_ ? kAll : reads);
      }
    }
    if (outcome) outcome = WriteRows(*volume, rows);
  }
  const Volume::Overhead overhead = volume->MeasureOverhead();
  volume.reset();  // Whoever closes it after this pass must be its last holder.

  Locked lock(core_);
  overhead_ = overhead;
  if (!outcome) journal_.Untake(std::move(rows));
  const bool failed = !outcome || batch.failure;
  for (const auto& fill : batch.fills) Unqueue(lock, fill, !failed);
  if (failed) {
    NoteFailure(lock, batch.failure ? *batch.failure : outcome.error());
    lock.Defer(flushes_.Take());
  }
  lock.Defer(std::move(flushes));
  running_ = false;
  stalled_ = stalled_ && !queue_.empty() && lock.now() - queue_.front().since >= kStall;
  const bool expiring = !batch.frees.empty() && policy_.NextExpiry() < lock.now();
  if (!queue_.empty() || !flushes_.empty() ||
      (!failed && !closing_ && (expiring || !freed_.empty()))) {
    Kick(lock);
  }
}

}  // namespace ebbcache::cache
