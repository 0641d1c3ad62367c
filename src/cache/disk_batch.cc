#include "cache/disk_batch.h"

#include <utility>

#include "base/check.h"
#include "cache/block_checksum.h"

namespace ebbcache::cache {
namespace {

Result<void> ApplyFree(Volume& volume, const DiskBatch::Free& free,
                       std::atomic<std::uint64_t>& allocated) {
  Version& version = *free.version;
  if (free.punches.empty()) {
    EBB_TRY(volume.Remove(version.id));
    SetAllocated(version, 0, allocated);
  }
  for (const BlockSpan span : free.punches) {
    const auto left = volume.Punch(version.id, store::WholePages(version.layout.Bytes(span)));
    if (!left && left.error().code != ErrorCode::kNotFound) return left.error();
    SetAllocated(version, left ? *left : 0, allocated);
  }
  return {};
}

}  // namespace

void SetAllocated(Version& version, std::uint64_t bytes, std::atomic<std::uint64_t>& total) {
  total += bytes - std::exchange(version.disk_allocated, bytes);
}

void DiskBatch::Apply(Volume& volume, std::atomic<std::uint64_t>& allocated) {
  for (Free& free : frees) {
    const Result<void> freed = ApplyFree(volume, free, allocated);
    free.failed = !freed;
    if (!freed && !failure) failure = freed.error();
    punched += freed ? free.punches.size() : 0;
  }
  for (Write& write : writes) {
    Version& version = *write.fill->version;
    const ByteRange pages = store::WholePages(version.layout.Bytes(write.blocks));
    if (failure || allocated + pages.length + 2 * Volume::kPageBytes > limit) continue;
    const auto taken =
        volume.Write(version.id, version.size(), pages.offset, write.fill->At(pages));
    if (!taken) {
      failure = taken.error();
      if (const auto left = volume.Allocated(version.id)) SetAllocated(version, *left, allocated);
      continue;
    }
    SetAllocated(version, *taken, allocated);
    const BlockChecksum checksum(version);
    for (std::uint32_t block = write.blocks.first; block < write.blocks.end; ++block) {
      write.checksums.push_back(checksum.Of(block, write.fill->At(version.layout.Bytes(block))));
    }
  }
}

}  // namespace ebbcache::cache
