#include "cache/disk_reader.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "cache/block_checksum.h"
#include "cache/core.h"

namespace ebbcache::cache {
namespace {

Error DiskLoadFailed() { return {ErrorCode::kIo, "the cache's disk did not give the block"}; }

// Reads the fill's blocks, and returns those whose checksums differ.
Result<std::vector<std::uint32_t>> ReadAndVerify(Volume& volume, const Fill& fill,
                                                 const std::vector<std::uint32_t>& checksums) {
  const Version& version = *fill.version;
  if (auto read =
          volume.Read(version.id, fill.bytes.offset, fill.At(store::WholePages(fill.bytes)));
      !read) {
    return read.error();
  }
  const BlockChecksum checksum(version);
  std::vector<std::uint32_t> bad;
  for (std::uint32_t block = fill.blocks.first; block < fill.blocks.end; ++block) {
    if (checksum.Of(block, fill.At(version.layout.Bytes(block))) !=
        checksums[block - fill.blocks.first]) {
      bad.push_back(block);
    }
  }
  return bad;
}

}  // namespace

void DiskReader::Load(Locked& lock, Version& version, BlockSpan blocks, Purpose purpose,
                      std::vector<std::shared_ptr<Fill>>& fills) {
  while (!blocks.empty()) {
    const ByteRange rest = version.layout.Bytes(blocks);
    BlockSpan span = version.layout.Inside({rest.offset, std::min(rest.length, kLoadBytes)});
    if (span.empty() || rest.length <= kLoadBytes + kLoadBytes / 4) {
      span = span.empty() ? BlockSpan{blocks.first, blocks.first + 1} : blocks;
    }
    blocks.first = span.end;
    Job& job = waiting_.emplace_back();
    job.fill = core_.transit.Start(lock, Fill::Source::kDisk, version, span, purpose);
    for (const Block& block : version.blocks.In(span)) job.checksums.push_back(block.checksum);
    fills.push_back(job.fill);
    if (reading_.size() < kMaxReads) lock.Post([this, next = TakeNext(lock)] { Work(next); });
  }
}

std::list<DiskReader::Job>::iterator DiskReader::TakeNext(Locked& lock) {
  reading_.splice(reading_.begin(), waiting_, waiting_.begin());
  reading_.front().started = lock.now();
  return reading_.begin();
}

void DiskReader::Work(std::list<Job>::iterator job) {
  const std::shared_ptr<Volume> volume = core_.disk.volume();
  for (bool more = true; more;) {
    const std::shared_ptr<Fill> fill = job->fill;
    const Result<std::vector<std::uint32_t>> bad =
        volume ? ReadAndVerify(*volume, *fill, job->checksums) : CacheClosing();

    Locked lock(core_);
    Version& version = *fill->version;
    if (bad && bad->empty()) {
      core_.transit.Complete(lock, fill);
    } else if (!bad && bad.error().code == ErrorCode::kOverloaded) {  // The blocks are sound.
      resting_ = true;
      ++core_.stats.disk_errors;
      core_.Warn(lock, bad.error().message);
      core_.transit.Fail(lock, fill, DiskLoadFailed());
    } else {
      // A block that was evicted while we read it is no sign of trouble.
      std::uint64_t dropped = 0;
      for (std::uint32_t block = fill->blocks.first; block < fill->blocks.end; ++block) {
        if (!bad || std::ranges::binary_search(*bad, block)) {
          dropped += core_.disk.Discard(lock, version, block) ? 1 : 0;
        }
      }
      if (dropped > 0 && bad) {
        core_.stats.corrupt_blocks += dropped;
        core_.Warn(lock, "cached bytes failed their checksum, and will be fetched again");
      } else if (dropped > 0) {
        ++core_.stats.disk_errors;
        core_.Warn(lock, bad.error().message);
      }
      core_.transit.Fail(lock, fill, DiskLoadFailed());
    }
    stalled_ -= job->stalled ? 1 : 0;
    reading_.erase(job);
    more = !waiting_.empty();
    if (more) job = TakeNext(lock);
  }
}

void DiskReader::Maintain(Locked& lock) {
  resting_ = false;
  for (Job& job : reading_) {
    if (job.stalled || lock.now() - job.started < DiskTier::kStall) continue;
    job.stalled = true;
    ++stalled_;
    ++core_.stats.disk_errors;
    core_.Warn(lock, "a read from the cache's disk has stalled: reading from the origin instead");
    core_.transit.Fail(lock, job.fill, DiskLoadFailed());
  }
  if (usable()) return;
  for (const Job& job : std::exchange(waiting_, {})) {
    core_.transit.Fail(lock, job.fill, DiskLoadFailed());
  }
}

}  // namespace ebbcache::cache
