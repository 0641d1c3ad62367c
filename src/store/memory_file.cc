#include "store/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "base/check.h"
#include "base/text.h"
#include "store/file_io.h"
#include "store/pages.h"

namespace ebbcache::store {
namespace {

std::uint64_t RegionSize(std::uint64_t size) {
  return std::bit_ceil(std::max(size, Volume::kPageBytes));
}

}  // namespace

Result<MemoryFile> MemoryFile::Create() {
  MemoryFile file;
  file.fd_ = UniqueFd(memfd_create("ebbcache-ram", MFD_CLOEXEC));
  if (!file.fd_) return SystemError("cannot create the RAM tier", errno);

  // One byte in the middle of a long file shows what size of page the kernel picks.
  const std::byte one{1};
  if (ftruncate(file.fd(), 4_MiB) != 0) return SystemError("cannot size the RAM tier", errno);
  EBB_TRY(file.Write(0, {&one, 1}));
  const bool small_page = file.AllocatedBytes() == Volume::kPageBytes;
  file.Punch({0, 4_MiB});
  // Some settings pick large pages only for large writes. A punch inside one would then leave it.
  const std::vector<std::byte> many(2_MiB, one);
  EBB_TRY(file.Write(0, many));
  file.Punch({Volume::kPageBytes, Volume::kPageBytes});
  file.spliceable_ = small_page && file.AllocatedBytes() == many.size() - Volume::kPageBytes;
  file.Punch({0, 4_MiB});
  return file;
}

std::uint64_t MemoryFile::Reserve(std::uint64_t size) {
  std::vector<std::uint64_t>& released = released_[std::countr_zero(RegionSize(size))];
  if (released.empty()) return std::exchange(end_, end_ + RegionSize(size));
  const std::uint64_t start = released.back();
  released.pop_back();
  return start;
}

void MemoryFile::Release(std::uint64_t start, std::uint64_t size) {
  released_[std::countr_zero(RegionSize(size))].push_back(start);
}

Result<void> MemoryFile::Write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  return WriteAt(fd(), offset, bytes);
}

void MemoryFile::Punch(ByteRange range) const { EBB_CHECK(PunchHole(fd(), WholePages(range))); }

std::uint64_t MemoryFile::AllocatedBytes() const { return *AllocatedBytesOf(fd()); }

void ReadMemoryFile(int fd, std::uint64_t offset, std::span<std::byte> out) {
  while (!out.empty()) {
    const ssize_t count = pread(fd, out.data(), out.size(), static_cast<off_t>(offset));
    EBB_CHECK(count > 0);
    offset += count;
    out = out.subspan(count);
  }
}

}  // namespace ebbcache::store
