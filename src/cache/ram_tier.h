// Keeps blocks in memory for as long as their rent is worth paying.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cache/fill.h"
#include "cache/flushes.h"
#include "cache/locked.h"
#include "policy/tier.h"
#include "store/memory_file.h"

namespace ebbcache::cache {

// One background pass at a time changes the memory file, so its writes and punches never race. A
// block leaves in three steps: it is hidden from hits, those still sending it finish, and it is
// punched. A pass punches before it writes, so the file never exceeds the capacity.
//
// A whole huge page's worth of one object is fused into one once hits have paid for the copy.
class RamTier {
 public:
  RamTier(Core& core, policy::Tier policy, store::MemoryFile file)
      : core_(core), policy_(std::move(policy)), file_(std::move(file)) {}

  bool enabled() const;

  // Admits a complete fill's blocks, soon.
  void Store(Locked& lock, const std::shared_ptr<Fill>& fill);
  // Requires: the block has a slot.
  void Touch(const Version& version, const Block& block, Purpose purpose, Instant now);
  // Hears of a hit, before its blocks are touched.
  void NoteHit(Version& version, ByteRange range, Instant now);
  // Hands the disk those of `blocks` that are still here, soon.
  void CopyToDisk(Locked& lock, Version& version, BlockSpan blocks, Purpose purpose);
  void DropAll(Locked& lock, Version& version);

  // Calls `done` once all that was asked for so far has been done or handed to the disk.
  void Flush(Locked& lock, std::function<void()> done);
  void Maintain(Locked& lock);

  // The bytes from the start of `range` that are here, up to the first unread block unless
  // `unread_too`. Requires: a lane's state, or the lock.
  Bytes Find(Version& version, ByteRange range, bool unread_too) const;
  const store::MemoryFile& file() const { return file_; }

  policy::Tier& policy() { return policy_; }
  std::uint64_t bytes_to_copy() const { return bytes_to_copy_; }

 private:
  struct Queued {
    std::shared_ptr<Fill> fill;
    std::uint64_t number;
  };
  struct Copy {
    std::shared_ptr<Version> version;
    BlockSpan blocks;
    Purpose purpose;
    std::uint64_t number;
  };
  // Blocks of a fill, and where they go in the file or come from.
  struct Move {
    std::shared_ptr<Fill> fill;
    BlockSpan blocks;
    std::uint64_t region = 0;
    bool failed = false;
  };

  struct Hot {
    std::shared_ptr<Version> version;
    std::uint64_t page = 0;  // In the file.
    Instant since;
  };

  void Kick(Locked& lock);
  void Pass();
  std::vector<Move> StartCopies(Locked& lock);
  // A few of the hot pages that are all here.
  std::vector<std::uint64_t> TakeHotPages(Instant now);
  bool HasHotPages(Instant now) const;
  void NoteFused(Locked& lock, std::uint64_t page, store::MemoryFile::Fused outcome);
  void Expire(Locked& lock);
  void Admit(Locked& lock, const Fill& fill);
  void Publish(const Move& write);
  policy::Access AccessTo(const Version& version, const Block& block, Purpose purpose,
                          Instant now) const;
  // Takes out a block that the policy has let go of. Returns what it took.
  std::uint64_t Drop(Version& version, Block& block);
  std::uint64_t DropPopped(std::uint64_t key);

  Core& core_;
  policy::Tier policy_;
  store::MemoryFile file_;
  bool running_ = false;
  std::deque<Queued> fills_;
  std::deque<Copy> copies_;
  std::uint64_t bytes_to_copy_ = 0;
  Flushes flushes_;
  std::vector<ByteRange> punches_;
  std::vector<ByteRange> emptied_regions_;
  std::vector<std::shared_ptr<Version>> shrunk_;
  boost::unordered_flat_map<std::uint64_t, std::uint64_t> bytes_hit_;  // By huge page of the file.
  std::deque<Hot> hot_;
  Instant fuse_refused_ = kNever;
};

}  // namespace ebbcache::cache
