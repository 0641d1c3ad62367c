// The RAM tier's bytes: one sparse file in memory, with a region for each object.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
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
// That holds for huge pages too, so Punch moves what is to stay of one into small pages first.
//
// Reserve and Release need one caller at a time, and so do Fuse, Splits and Punch. The rest is
// thread-safe.
class MemoryFile {
 public:
  static constexpr std::uint64_t kHugePageBytes = 2_MiB;

  // `capacity` is the most that will be written at a time.
  static Result<MemoryFile> Create(std::uint64_t capacity);

  // The start of a region of `size` bytes that is all holes. It takes no memory.
  std::uint64_t Reserve(std::uint64_t size);
  // Makes a region available again. Requires: it is all holes.
  void Release(std::uint64_t start, std::uint64_t size);

  // Requires: `offset` is on a page, and those pages are holes.
  Result<void> Write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  // Frees every page that `range` touches. Requires: it starts on a page, and if it Splits, nobody
  // reads the file meanwhile.
  void Punch(ByteRange range);
  // Whether punching `range` takes only a part of some huge page.
  bool Splits(ByteRange range) const;

  // Copies the kHugePageBytes at `offset` into one huge page, from which sendfile takes about half
  // the time. Readers may go on. Requires: `offset` is a multiple of that size, with no hole in it.
  enum class Fused { kYes, kPagesBusy, kRefused };
  Fused Fuse(std::uint64_t offset);

  // Like ReadMemoryFile, but a small read needs no system call: the file's start is mapped, as far
  // as page tables of an eighth of the capacity would reach.
  void Read(std::uint64_t offset, std::span<std::byte> out) const;
  // Where Read would find these bytes in the mapping, or null.
  const std::byte* Mapped(ByteRange range) const;
  // Begins to bring a short range into the processor's cache.
  void Prefetch(ByteRange range) const;
  // Frees the page tables that Read made for a region that is all holes.
  void Unmap(std::uint64_t start, std::uint64_t size) const;

  int fd() const { return fd_.get(); }
  // False if the kernel backs the file with huge pages, which a punch may zero in place.
  bool spliceable() const { return spliceable_; }
  std::uint64_t AllocatedBytes() const;

 private:
  static constexpr std::uint64_t kHugeStart = 16384_GiB;

  struct Unmapper {
    std::size_t size;
    void operator()(std::byte* data) const;
  };

  void Split(std::uint64_t offset);

  UniqueFd fd_;
  std::set<std::uint64_t> fused_;  // Where a huge page may start.
  std::unique_ptr<std::byte, Unmapper> mapped_{nullptr, Unmapper{0}};
  bool spliceable_ = false;
  std::uint64_t small_end_ = 0;  // Huge regions lie far beyond, to leave the mapping to the others.
  std::uint64_t huge_end_ = kHugeStart;
  std::array<std::vector<std::uint64_t>, 64> released_;  // By the logarithm of their size.
};

// Copies from a MemoryFile's descriptor. Requires: those bytes were written.
void ReadMemoryFile(int fd, std::uint64_t offset, std::span<std::byte> out);

}  // namespace ebbcache::store
