// The disk as the cache sees it. Replace it to test what a failing disk does to your program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache {

using FileId = std::uint64_t;

struct IndexChange {
  std::string key;
  std::optional<std::string> value;  // Empty to delete the row.
};

// One cache directory, held exclusively: numbered sparse files, and an ordered index.
//
// Every call may block. Read, Write and PathOf may be called from many threads at once, and the
// rest from one at a time. Offsets, lengths and addresses are multiples of kPageBytes. Nothing is
// synced: after a power cut any write may be lost, but the index keeps a prefix of its batches.
class Volume {
 public:
  static constexpr std::uint64_t kPageBytes = 4096;

  // What is on the disk besides the sparse files.
  struct Overhead {
    std::uint64_t allocated = 0;
    std::uint64_t reserved = 0;  // The most that it may grow to before it is measured again.
  };

  virtual ~Volume() = default;

  // Holes, and bytes past the end, read as zeros. kOverloaded says that the process lacks
  // descriptors or memory, and nothing of the file.
  virtual Result<void> Read(FileId file, std::uint64_t offset, std::span<std::byte> out) = 0;
  // Creates the file if need be, and leaves it `file_size` long. Returns its allocated bytes.
  virtual Result<std::uint64_t> Write(FileId file, std::uint64_t file_size, std::uint64_t offset,
                                      std::span<const std::byte> bytes) = 0;
  // Frees `range`. Returns the file's allocated bytes.
  virtual Result<std::uint64_t> Punch(FileId file, ByteRange range) = 0;
  virtual Result<std::uint64_t> Allocated(FileId file) = 0;
  // The pages that are not holes, in bytes: what is allocated, less the file system's own map.
  virtual Result<std::uint64_t> Written(FileId file) { return Allocated(file); }
  // Succeeds if the file is gone already.
  virtual Result<void> Remove(FileId file) = 0;
  virtual Result<std::vector<FileId>> ListFiles() = 0;
  virtual std::filesystem::path PathOf(FileId file) const = 0;

  // Visits the rows in key order until `visit` returns false.
  virtual Result<void> ScanIndex(
      const std::function<bool(std::string_view key, std::string_view value)>& visit) = 0;
  // Applies all of the changes, in order, or none.
  virtual Result<void> WriteIndex(std::span<const IndexChange> changes) = 0;
  virtual Result<void> ClearIndex() = 0;

  virtual Overhead MeasureOverhead() = 0;
};

struct VolumeOptions {
  std::filesystem::path directory;
  std::string origin{};          // The origin's identity.
  std::uint64_t disk_bytes = 0;  // The limit, which the index's own buffers are scaled to.
  bool read_only = false;        // Change nothing, create nothing, and accept any origin.
};

class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // Takes the directory, creating it if need be. Fails, touching nothing, if it is in use, holds
  // files that are not a cache's, belongs to another origin, or has a newer format. A full disk is
  // no failure here: the volume's writes fail until there is room.
  virtual Result<std::unique_ptr<Volume>> Claim(const VolumeOptions& options) = 0;
};

// Sparse files that bypass the page cache, indexed in RocksDB. See docs/disk-format.md.
std::shared_ptr<FileSystem> LocalFileSystem();

}  // namespace ebbcache
