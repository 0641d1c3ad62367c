// Decides which blocks the sparse files keep, and has them written and punched.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "cache/disk_batch.h"
#include "cache/fill.h"
#include "cache/flushes.h"
#include "cache/ghosts.h"
#include "cache/index_journal.h"
#include "cache/locked.h"
#include "policy/tier.h"

namespace ebbcache::cache {

// One background pass at a time changes the volume, in this order: unrecord, punch, write, record.
// So room is made before it is used, and a crash leaves at worst bytes that no row names, which the
// next start reclaims. Where a row outlives its bytes all the same, the checksum catches it.
//
// When the disk fails or stalls, fills pass it by until it works again.
class DiskTier {
 public:
  static constexpr Duration kStall = std::chrono::seconds(2);

  // `volume` is null if there is no disk tier.
  DiskTier(Core& core, policy::Tier policy, std::shared_ptr<Volume> volume);

  bool enabled() const;
  // Null once closed. It needs no lock.
  std::shared_ptr<Volume> volume() const;

  // Loads the index in the background, then makes the cache ready.
  void Recover(Locked& lock);

  // Whether Store would take a fill now.
  bool accepting(Instant now) const;
  // Writes a complete fill's wanted blocks, soon.
  void Store(Locked& lock, const std::shared_ptr<Fill>& fill);
  // Requires: the block is on disk, or being written.
  void Touch(const Version& version, Block& block, Purpose purpose, Instant now);
  // Drops a damaged block. Returns false if it was not on disk.
  bool Discard(Locked& lock, Version& version, std::uint32_t index);
  // Drops the blocks of a version that is no longer current, and forgets it. If it is pinned, that
  // waits until it is not.
  void Retire(Locked& lock, Version& version);

  // Keeps `blocks` of a current version on disk, once they are there, until Unpin is given the
  // same.
  Result<void> Pin(Locked& lock, Version& version, const std::vector<BlockSpan>& blocks);
  void Unpin(Locked& lock, Version& version, const std::vector<BlockSpan>& blocks);

  // Calls `done` once all that was stored so far is written and recorded, or given up on.
  void Flush(Locked& lock, std::function<void()> done);
  // The same, after also recording every last-read time and the models. Then it closes the volume.
  void Close(Locked& lock, std::function<void()> done);
  void Maintain(Locked& lock);

  // The bytes that fetches should wait for. None while the disk is stalled.
  std::uint64_t backlog() const { return stalled_ ? 0 : queued_bytes_; }
  void Report(CacheStats& stats, Instant now) const;

 private:
  struct Queued {
    std::shared_ptr<Fill> fill;
    Instant since;
    std::uint64_t number;
  };
  struct Freed {
    std::shared_ptr<Version> version;
    std::vector<std::uint32_t> blocks;
  };
  struct Pins {
    std::shared_ptr<Version> version;
    std::vector<std::vector<BlockSpan>> each;
    std::vector<BlockSpan> merged;
  };

  // disk_tier.cc: the books.
  policy::Access AccessTo(const Version& version, std::uint32_t block, Purpose purpose,
                          Instant now) const;
  void Drop(Version& version, Block& block, Instant now);
  std::uint64_t DropPopped(std::uint64_t key, bool evicted, Instant now);
  Freed& FreedOf(Version& version);
  bool IsPinned(const Version& version, std::uint32_t block) const;
  void Repin(Locked& lock, Pins& pins);
  double PinnedByteSeconds(Instant now) const;
  std::uint64_t UsableBytes() const;
  void Unqueue(Locked& lock, const std::shared_ptr<Fill>& fill, bool written);

  // disk_pass.cc: the background work.
  void Kick(Locked& lock);
  void Pass();
  void MakeRoom(Locked& lock, std::uint64_t incoming);
  void Admit(Locked& lock, const Fill& fill);
  void PlanFrees(DiskBatch& batch);
  void PlanBatch(Locked& lock, DiskBatch& batch);
  void RecordBatch(Locked& lock, const DiskBatch& batch);
  void NoteFailure(Locked& lock, const Error& error);
  void SaveModels();

  // disk_recovery.cc: starting up.
  void LoadIndex();
  void RestoreVersions(std::vector<std::shared_ptr<Version>> versions);
  Result<void> Sweep(Volume& volume);

  Core& core_;
  policy::Tier policy_;
  mutable std::mutex volume_mutex_;
  std::shared_ptr<Volume> volume_;
  IndexJournal journal_;
  Ghosts ghosts_;

  std::deque<Queued> queue_;
  std::uint64_t queued_bytes_ = 0;  // With the batch under way.
  std::map<FileId, Freed> freed_;
  std::map<FileId, Pins> pins_;
  Flushes flushes_;

  std::uint64_t stored_bytes_ = 0;  // Blocks on disk or being written.
  std::uint64_t freed_bytes_ = 0;   // Blocks dropped, and not yet punched.
  std::uint64_t pinned_bytes_ = 0;  // Whether they are on disk yet or not.
  std::uint64_t files_ = 0;
  std::atomic<std::uint64_t> allocated_ = 0;  // By the sparse files, as the volume reports it.
  Volume::Overhead overhead_;
  // Rent that the policy's meter lacks, for pinned blocks, less what restoring old ones put on it.
  double byte_seconds_beside_ = 0;
  Instant pins_changed_{};

  bool running_ = false;
  bool closing_ = false;
  bool stalled_ = false;
  bool swept_ = false;           // The files have been compared with the index.
  bool index_is_stale_ = false;  // It could not be read, and must be cleared before use.
  Instant pass_started_{};
  Instant failed_ = kNever;
  Instant ran_out_ = kNever;   // When the file system was last full...
  std::uint64_t ceiling_ = 0;  // ...and how much to keep for a while after that.
  Instant reads_recorded_{};
  Instant models_saved_{};
  std::array<std::string, 2> saved_models_;  // The RAM tier's, and this one's.
};

}  // namespace ebbcache::cache
