#include "cache/check.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/check.h"
#include "cache/block_checksum.h"
#include "cache/stored_version.h"
#include "store/buffer_pool.h"

namespace ebbcache::cache {
namespace {

constexpr std::uint64_t kCheckBytes = 8_MiB;  // No block is larger.

std::uint64_t CountBadBlocks(Volume& volume, Version& version, std::byte* buffer) {
  std::vector<BlockSpan> runs;
  for (const Block& block : version.blocks.all()) {
    if (!runs.empty() &&
        version.layout.Bytes({runs.back().first, block.index + 1}).length > kCheckBytes) {
      runs.push_back({block.index, block.index});
    }
    AppendIndex(runs, block.index);
  }
  const BlockChecksum checksum(version);
  std::uint64_t bad = 0;
  for (const BlockSpan run : runs) {
    const ByteRange pages = store::WholePages(version.layout.Bytes(run));
    const bool read = volume.Read(version.id, pages.offset, {buffer, pages.length}).ok();
    bad += std::ranges::count_if(version.blocks.In(run), [&](const Block& block) {
      const ByteRange bytes = version.layout.Bytes(block.index);
      return !read || checksum.Of(block.index, {buffer + (bytes.offset - pages.offset),
                                                bytes.length}) != block.checksum;
    });
  }
  return bad;
}

}  // namespace

Result<CheckReport> CheckDirectory(FileSystem& file_system,
                                   const std::filesystem::path& directory) {
  const auto claimed = file_system.Claim({.directory = directory, .read_only = true});
  EBB_TRY(claimed);
  Volume& volume = **claimed;
  const auto buffer = std::make_shared<store::BufferPool>()->Lend(kCheckBytes);
  CheckReport report;
  std::vector<FileId> recorded;
  const auto check = [&](FileId id, const store::ObjectRecord& object, auto records) {
    const std::shared_ptr<Version> version = StoredVersion(id, object, records);
    if (!version) {
      ++report.stray_rows;
      return true;
    }
    recorded.push_back(id);
    ++report.objects;
    report.blocks += records.size();
    for (const auto& record : records) report.bytes += version->layout.Bytes(record.index).length;
    if (const auto written = volume.Written(id)) {
      std::uint64_t named = 0;
      for (const auto& record : records) named += version->Charge(record.index);
      report.orphan_bytes += *written - std::min(*written, named);
    }
    const std::uint64_t bad = CountBadBlocks(volume, *version, buffer.get());
    report.bad_blocks += bad;
    if (bad > 0) report.damaged.push_back(object.name);
    return true;
  };
  EBB_TRY(store::ReadIndex(
      volume,
      {.object = check, .model = [](auto, auto) {}, .stray = [&](auto) { ++report.stray_rows; }}));

  const Result<std::vector<FileId>> files = volume.ListFiles();
  EBB_TRY(files);
  for (const FileId id : *files) {
    if (std::ranges::binary_search(recorded, id)) continue;
    ++report.orphan_files;
    if (const auto allocated = volume.Allocated(id)) report.orphan_bytes += *allocated;
  }
  return report;
}

}  // namespace ebbcache::cache
