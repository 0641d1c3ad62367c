// What read-ahead knows of the clients that are going through a set of files.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cache/catalog.h"
#include "cache/column_pattern.h"

namespace ebbcache::cache {

// Reads that each began where the last one ended.
struct SequentialRun {
  std::uint64_t next = 0;
  std::uint64_t bytes = 0;
  std::uint64_t reads = 0;
  std::uint64_t fetched_to = 0;
};

struct RowGroup {
  bool visited = false;
  bool credited = false;  // It was read as the pattern expected.
  bool fetched = false;   // Its predicted columns have been asked for.
  bool paid = false;      // That cost a credit, which a visit earns back.
  std::uint64_t guessed_bytes = 0;
};

struct ScannedFile {
  enum class Map : std::uint8_t { kUnknown, kLoading, kNotCached, kNone };

  FileId version = 0;
  Map map = Map::kUnknown;  // Why there is none, when there is none.
  bool tail_read = false;
  bool tail_fetched = false;
  bool whole_fetched = false;
  bool whole_paid = false;  // That cost a credit, which a visit earns back.
  bool visited = false;
  bool finished = false;            // Its last row group has been visited.
  std::uint32_t next_group = 0;     // Past the last one visited.
  std::uint64_t guessed_bytes = 0;  // For its tail or all of it, until it is visited.
  std::vector<RowGroup> groups{};
  std::vector<ByteRange> unmapped_reads{};  // They came before the footer was parsed.
  std::array<SequentialRun, 4> runs{};
};

// The files of one listing, in its order, or those of one folder, in the order of their first
// reads.
//
// Guesses are paid for with credit. A row group that is read next to another, and in the same
// columns, earns one, and a guess that proves right is refunded. So the depth doubles each round
// trip while guesses are right, and what is wasted never exceeds what has been read. Footers have
// their own credit, as engines read them ahead of the data.
struct Scan {
  std::string bucket;
  std::string prefix;
  std::string last_key;  // Where the listing's next page starts.
  bool listed = false;
  std::vector<std::weak_ptr<Entry>> files;
  std::uint32_t confirm_depth = 0;  // How many files ahead to send HEADs for.
  std::uint32_t confirmed_to = 0;   // The place after the last file that was confirmed, or passed.

  // A scan is watched from a miss until it has gone a while without one. The rest is kept only
  // then.
  Instant watched_until = kNever;
  struct Watch {
    std::map<std::uint32_t, ScannedFile> files;  // By place.
    ColumnPattern pattern;
    int credit = 0;
    int footer_credit = 0;
    int streak = 0;                // Row groups read in order, as expected.
    std::uint32_t frontier = 0;    // The place of the last data read.
    std::uint64_t tail_bytes = 0;  // The longest that the client has read at once.
    policy::FooterSizes footers;
    std::string extension;  // Of the files being read.
    bool blocked = false;   // It would guess more if there were room.

    // Whether the client is surely reading on, so that bytes may be spent to save requests.
    bool scanning() const { return streak >= 2; }
  };
  std::unique_ptr<Watch> watch;
};

// Whether `range` reaches the object's end, or stops just short of Parquet's trailer.
inline bool IsTail(const Version& version, ByteRange range) {
  return range.end() + parquet::kTrailerBytes >= version.size();
}

// ".parquet" for "a/b.snappy.parquet", and empty for "a.b/_SUCCESS".
inline std::string_view ExtensionOf(std::string_view key) {
  const std::size_t dot = key.find_last_of("./");
  return dot != std::string_view::npos && key[dot] == '.' ? key.substr(dot) : "";
}

}  // namespace ebbcache::cache
