#include "store/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "base/check.h"
#include "base/text.h"
#include "store/file_io.h"
#include "store/pages.h"

namespace ebbcache::store {
namespace {

constexpr int kCollapse = 25;  // MADV_COLLAPSE, of Linux 6.1.

std::uint64_t HugePageOf(std::uint64_t offset) {
  return offset - offset % MemoryFile::kHugePageBytes;
}

std::uint64_t RegionSize(std::uint64_t size) {
  return std::bit_ceil(std::max(size, Volume::kPageBytes));
}

}  // namespace

Result<MemoryFile> MemoryFile::Create(std::uint64_t capacity) {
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
  const std::size_t reach = store::WholePages(std::min(capacity, 256_GiB)) * 64;
  if (void* map = mmap(nullptr, reach, PROT_READ, MAP_SHARED, file.fd(), 0); map != MAP_FAILED) {
    file.mapped_ = {static_cast<std::byte*>(map), Unmapper{reach}};
    madvise(map, reach, MADV_DONTDUMP);
  }
  return file;
}

void MemoryFile::Unmapper::operator()(std::byte* data) const { munmap(data, size); }

const std::byte* MemoryFile::Mapped(ByteRange range) const {
  if (range.length > 64_KiB || range.end() > mapped_.get_deleter().size) return nullptr;
  return mapped_.get() + range.offset;
}

void MemoryFile::Prefetch(ByteRange range) const {
  const std::byte* mapped = range.length <= 16_KiB ? Mapped(range) : nullptr;
  if (mapped == nullptr) return;
  for (std::uint64_t at = 0; at < range.length; at += 128) __builtin_prefetch(mapped + at);
}

void MemoryFile::Read(std::uint64_t offset, std::span<std::byte> out) const {
  if (out.empty()) return;
  if (const std::byte* mapped = Mapped({offset, out.size()})) {
    std::memcpy(out.data(), mapped, out.size());
  } else {
    ReadMemoryFile(fd(), offset, out);
  }
}

void MemoryFile::Unmap(std::uint64_t start, std::uint64_t size) const {
  const std::uint64_t reach = mapped_.get_deleter().size;
  if (start >= reach || size < 4_MiB) return;  // A smaller one shares its tables with others.
  const std::size_t length = std::min(RegionSize(size), reach - start);
  EBB_CHECK(mmap(mapped_.get() + start, length, PROT_READ, MAP_SHARED | MAP_FIXED, fd(),
                 static_cast<off_t>(start)) != MAP_FAILED);
  madvise(mapped_.get() + start, length, MADV_DONTDUMP);
}

std::uint64_t MemoryFile::Reserve(std::uint64_t size) {
  std::vector<std::uint64_t>& released = released_[std::countr_zero(RegionSize(size))];
  const bool huge = size > 1_GiB || small_end_ + RegionSize(size) > kHugeStart;
  std::uint64_t& end = huge ? huge_end_ : small_end_;
  if (released.empty()) return std::exchange(end, end + RegionSize(size));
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

bool MemoryFile::Splits(ByteRange range) const {
  const auto within_one = [this](std::uint64_t edge) {
    return edge != HugePageOf(edge) && fused_.contains(HugePageOf(edge));
  };
  return within_one(range.offset) || within_one(WholePages(range).end());
}

void MemoryFile::Punch(ByteRange range) {
  const ByteRange pages = WholePages(range);
  for (const std::uint64_t edge : {pages.offset, pages.end()}) {
    if (Splits({edge, 0})) Split(HugePageOf(edge));
  }
  fused_.erase(fused_.lower_bound(pages.offset), fused_.lower_bound(pages.end()));
  EBB_CHECK(PunchHole(fd(), pages));
}

void MemoryFile::Split(std::uint64_t offset) {
  std::vector<std::byte> bytes(kHugePageBytes);
  ReadMemoryFile(fd(), offset, bytes);
  EBB_CHECK(PunchHole(fd(), {offset, bytes.size()}));
  EBB_CHECK(Write(offset, bytes).ok());  // It takes only what was just freed.
  fused_.erase(offset);
}

MemoryFile::Fused MemoryFile::Fuse(std::uint64_t offset) {
  // The kernel does this only through a mapping that is aligned as the page will be.
  std::size_t room = 2 * kHugePageBytes;
  void* start = mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return Fused::kRefused;
  const std::unique_ptr<std::byte, Unmapper> window(static_cast<std::byte*>(start), Unmapper{room});
  std::align(kHugePageBytes, kHugePageBytes, start, room);
  if (mmap(start, kHugePageBytes, PROT_READ, MAP_SHARED | MAP_FIXED, fd(),
           static_cast<off_t>(offset)) == MAP_FAILED) {
    return Fused::kRefused;
  }
  fused_.insert(offset);  // A failure can come after the page was made.
  if (madvise(start, kHugePageBytes, kCollapse) == 0) return Fused::kYes;
  return errno == EAGAIN ? Fused::kPagesBusy : Fused::kRefused;
}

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
