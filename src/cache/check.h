// Verifies a stopped cache.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "ebbcache/file_system.h"
#include "ebbcache/origin.h"

namespace ebbcache::cache {

// None of these faults can reach a reader: the cache finds them too, and fetches again.
struct CheckReport {
  std::uint64_t objects = 0;
  std::uint64_t blocks = 0;
  std::uint64_t bytes = 0;
  std::uint64_t bad_blocks = 0;       // Unreadable, or failing their checksums.
  std::vector<ObjectName> damaged{};  // The objects that have any.
  std::uint64_t stray_rows = 0;       // Index rows that describe nothing.
  std::uint64_t orphan_files = 0;     // Files that the index does not name, as a crash may leave.
  std::uint64_t orphan_bytes = 0;     // In those, and in blocks of others that it does not name.

  bool sound() const { return bad_blocks == 0; }
};

// Reads every block, and changes nothing. Fails if the directory is in use, is not a cache's, or
// has an index that cannot be read.
Result<CheckReport> CheckDirectory(FileSystem& file_system, const std::filesystem::path& directory);

}  // namespace ebbcache::cache
