// The RAM tier's bytes: one sparse file in memory, with a region for each object.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/unique_fd.h"
#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache::store {

// An object's adjacent blocks are adjacent here, so that a hit is one system call. Punching gives
// memory back to the operating system at once.
//
// A page that sendfile has queued on a socket stays intact if it is punched whole, but not if it is
// overwritten or punched in part. So pages are written once, and punched whole before any reuse.
//
// Reserve and Release need one caller at a time. The rest is thread-safe.
class MemoryFile {
 public:
  static Result<MemoryFile> Create();

  // The start of a region of `size` bytes that is all holes. It takes no memory.
  std::uint64_t Reserve(std::uint64_t size);
  // Makes a region available again. Requires: it is all holes.
  void Release(std::uint64_t start, std::uint64_t size);

  // Requires: `offset` is on a page, and those pages are holes.
  Result<void> Write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  // Frees every page that `range` touches. Requires: it starts on a page.
  void Punch(ByteRange range) const;

  int fd() const { return fd_.get(); }
  // False if the kernel backs the file with huge pages, which a punch may zero in place.
  bool spliceable() const { return spliceable_; }
  std::uint64_t AllocatedBytes() const;

 private:
  UniqueFd fd_;
  bool spliceable_ = false;
  std::uint64_t end_ = 0;
  std::array<std::vector<std::uint64_t>, 64> released_;  // By the logarithm of their size.
};

// Copies from a MemoryFile's descriptor. Requires: those bytes were written.
void ReadMemoryFile(int fd, std::uint64_t offset, std::span<std::byte> out);

}  // namespace ebbcache::store
