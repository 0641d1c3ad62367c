// Fetches what clients are about to ask for. docs/read-ahead.md describes it.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "cache/scan.h"
#include "cache/supply.h"

namespace ebbcache::cache {

class ReadAhead {
 public:
  explicit ReadAhead(Core& core);

  void OnListing(const Listing& listing, std::span<const std::shared_ptr<Entry>> entries);
  // What to bring along with a read that misses. OnRead must follow.
  Widening Widen(Locked& lock, Version& version, ByteRange range);
  // `needed_us` says that the read missed, or would have but for a guess.
  void OnRead(Locked& lock, Version& version, ByteRange range, bool needed_us);

  // A read had to wait for a HEAD, as after a restart. So will the reads of the files after it.
  void OnConfirm(Locked& lock, Entry& entry);

  // Keeps a replayed hit for CatchUp, which needs hits to be stopped, if its scan is being watched.
  void OnHit(Version& version, ByteRange range, Instant time);
  void CatchUp(Locked& lock);

  // There may be room for guesses again.
  void Resume(Locked& lock);
  void Maintain(Locked& lock);

 private:
  // A file within a watched scan.
  struct Spot {
    std::shared_ptr<Scan> scan;
    Scan::Watch& watch;
    std::uint32_t place;
    ScannedFile& file;
    Version& version;
  };

  static bool IsWatching(const Activity& activity, Instant now) {
    return activity.scan && now < activity.scan->watched_until;
  }

  // read_ahead.cc: following the client.
  static Spot SpotOf(const std::shared_ptr<Scan>& scan, std::uint32_t place, Version& version);
  void Watch(Locked& lock, const std::shared_ptr<Entry>& entry);
  const ChunkMap* MapOf(const Spot& spot) const;
  void LoadMap(Locked& lock, const Spot& spot, BlockStream::Reach reach);
  void OnMap(Locked& lock, const std::shared_ptr<Scan>& scan, std::uint32_t place, Version& version,
             Result<std::shared_ptr<const ChunkMap>> map);
  void NoteTail(Locked& lock, const Spot& spot, ByteRange range);
  static bool NoteColumns(const Spot& spot, const ChunkMap& map, ByteRange range);

  // read_ahead_guesses.cc: getting ahead of it.
  bool HasRoom(std::uint64_t bytes) const;
  bool MayGuess(Scan::Watch& watch, std::uint64_t bytes) const;
  bool IsWorthFetchingWhole(const Spot& spot) const;
  policy::Bridging BridgingFor(const Scan::Watch& watch) const;
  static std::vector<BlockSpan> PredictedBlocks(const Spot& spot, const ChunkMap& map,
                                                std::uint32_t group);
  std::uint64_t Guess(Locked& lock, Version& version, std::span<const BlockSpan> blocks,
                      const policy::Bridging& bridging = {});
  bool GuessTail(Locked& lock, const Spot& spot);
  bool GuessGroups(Locked& lock, const Spot& spot, const ChunkMap& map, std::uint64_t& ahead);
  void GuessFrom(Locked& lock, const std::shared_ptr<Scan>& scan, std::uint32_t place);
  void ConfirmAhead(Locked& lock, Scan& scan, std::uint32_t place);
  void GuessSequential(Locked& lock, const Spot& spot, ByteRange range);

  Core& core_;
  const bool enabled_;
  const std::uint64_t horizon_;        // The most bytes that one scan may be ahead of its client.
  const std::uint64_t request_bytes_;  // As many as are worth a request.
  std::vector<std::shared_ptr<Scan>> watched_;
  std::vector<std::pair<std::shared_ptr<Version>, ByteRange>> hits_;
  std::deque<std::weak_ptr<Scan>> unfinished_;  // Listings whose next page may come.
  std::deque<std::pair<std::weak_ptr<Scan>, std::size_t>> pages_;  // Oldest first, with weights.
  std::size_t listed_files_ = 0;

  std::map<FileId, std::shared_ptr<const ChunkMap>> maps_;
  std::deque<FileId> map_order_;
  std::uint64_t map_bytes_ = 0;
  std::atomic<std::int64_t> footer_budget_ = 32_MiB;  // For those being read and parsed.
  std::shared_ptr<const Schema> recent_schema_;
};

}  // namespace ebbcache::cache
