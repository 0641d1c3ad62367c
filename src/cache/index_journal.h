// The index rows that are behind the catalog.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <deque>
#include <set>
#include <vector>

#include "cache/catalog.h"

namespace ebbcache::cache {

// Rows are rebuilt from the catalog when they are taken, so a row that changes often is written
// once. Changes of presence go out with the next batch. Last-read times trickle out, oldest first.
class IndexJournal {
 public:
  explicit IndexJournal(const Catalog& catalog) : catalog_(catalog) {}

  // A block arrived on the disk, or left it.
  void NotePresence(const Version& version, std::uint32_t block);
  // A block on the disk was read.
  void NoteRead(const Version& version, std::uint32_t block);
  // A change that needs no rebuilding.
  void Add(IndexChange change) { ready_.push_back(std::move(change)); }

  bool has_changes() const { return !presence_.empty() || !ready_.empty(); }
  bool has_reads() const { return !reads_.empty(); }

  // How many of the rows whose times alone have changed. Some is more when more are waiting.
  enum class Reads { kNone, kSome, kAll };
  // Every change of presence, and those rows.
  std::vector<IndexChange> Take(Reads reads);
  // Puts back a batch that could not be written.
  void Untake(std::vector<IndexChange> changes);

 private:
  // A row is named by the key of its group's first block.
  static std::uint64_t RowOf(const Version& version, std::uint32_t block);
  void Rebuild(std::uint64_t row, std::vector<IndexChange>& changes);

  const Catalog& catalog_;
  std::vector<IndexChange> ready_;
  std::set<std::uint64_t> presence_;
  std::deque<std::uint64_t> reads_;
  boost::unordered_flat_map<std::uint64_t, bool> read_is_queued_;
  std::uint64_t last_read_row_ = 0;
};

}  // namespace ebbcache::cache
