// DiskTier's start: loading the index, and reconciling the files with it.
#include <algorithm>
#include <utility>

#include "base/check.h"
#include "cache/core.h"
#include "cache/disk_tier.h"
#include "cache/stored_version.h"

namespace ebbcache::cache {
namespace {

// Neighbouring blocks that were last read together.
struct ReadTogether {
  std::uint64_t last_read_ms;
  std::uint32_t version;  // Its place among those loaded.
  std::uint32_t first;    // The first block's place in its table. The run ends where times differ.

  auto operator<=>(const ReadTogether&) const = default;
};

using Versions = std::vector<std::shared_ptr<Version>>;

// Works through `all` a few items at a time: `prepare` without the lock, then `commit` with it. The
// lock is not fair, so the reads that are being passed through get it only in those gaps.
template <typename T>
void InTurns(Core& core, std::span<T> all, const auto& prepare, const auto& commit) {
  for (std::size_t next = 0; next < all.size() && !core.closing; next += 2048) {
    const std::span<T> turn = all.subspan(next, std::min<std::size_t>(2048, all.size() - next));
    prepare(turn);
    Locked lock(core);
    commit(lock, turn);
  }
}

}  // namespace

void DiskTier::Recover(Locked& lock) {
  running_ = true;
  models_saved_ = lock.now();
  lock.Post([this] { LoadIndex(); });
}

// Until the cache is ready nobody else looks into these versions, so they can be read unlocked.
void DiskTier::RestoreVersions(Versions versions) {
  // Newest first: where a name has two versions, the older was kept only by a lease.
  std::ranges::reverse(versions);
  std::size_t block_count = 0;
  for (const auto& version : versions) block_count += version->disk_blocks;
  std::vector<ReadTogether> runs;
  runs.reserve(block_count);
  if (const Locked lock(core_); !core_.closing) core_.catalog.Reserve(versions.size());

  const auto find_runs = [&](std::span<std::shared_ptr<Version>> turn) {
    for (const auto& version : turn) {
      const std::span<Block> blocks = version->blocks.all();
      for (std::uint32_t i = 0; i < blocks.size(); ++i) {
        version->disk_allocated += version->Charge(blocks[i].index);
        if (i > 0 && blocks[i].last_read_ms == blocks[i - 1].last_read_ms) continue;
        const auto place = static_cast<std::uint32_t>(&version - versions.data());
        runs.push_back({blocks[i].last_read_ms, place, i});
      }
    }
  };
  InTurns(core_, std::span(versions), find_runs, [&](Locked& lock, auto turn) {
    for (const auto& version : turn) {
      stored_bytes_ += version->disk_allocated;
      allocated_ += version->disk_allocated;
      ++files_;
      if (core_.catalog.Find(version->entry->name()) == nullptr) {
        core_.catalog.Restore(version);
      } else {
        Retire(lock, *version);
      }
    }
  });

  std::ranges::sort(runs);
  std::vector<std::pair<Version*, Block*>> firsts;
  const auto find_blocks = [&](std::span<ReadTogether> turn) {
    firsts.clear();
    for (const ReadTogether& run : turn) {  // So short a loop has many cache misses in flight.
      Version* version = versions[run.version].get();
      firsts.emplace_back(version, &version->blocks.all()[run.first]);
      __builtin_prefetch(&version->id);
      __builtin_prefetch(&version->disk_allocated);
      __builtin_prefetch(firsts.back().second);
    }
  };
  InTurns(core_, std::span(runs), find_blocks, [&](Locked& lock, auto) {
    const std::uint64_t now_ms = MillisecondsOf(lock.now());  // The calendar may have gone back.
    for (const auto& [version, first] : firsts) {
      if (first->disk == OnDisk::kNo) continue;  // Retired above.
      const Instant last_read =
          Instant(std::chrono::milliseconds(std::min<std::uint64_t>(first->last_read_ms, now_ms)));
      const Purpose purpose{.read_bytes = version->disk_allocated};
      for (Block& block : std::span(first, std::to_address(version->blocks.all().end()))) {
        if (block.last_read_ms != first->last_read_ms) break;
        block.disk_slot = policy_.Restore(AccessTo(*version, block.index, purpose, last_read));
        if (block.disk_slot == kNoSlot) Drop(*version, block, last_read);
      }
    }
  });
}

void DiskTier::LoadIndex() {
  Versions versions;
  std::vector<IndexChange> strays;
  std::map<std::uint32_t, std::string> models;
  FileId last_id = 0;
  const store::IndexVisitor visitor{
      .object =
          [&](FileId id, const store::ObjectRecord& object,
              std::span<const store::BlockRecord> blocks) {
            last_id = id;
            if (auto version = StoredVersion(id, object, blocks)) {
              versions.push_back(std::move(version));
            } else {  // Its block rows are strays next time.
              strays.push_back(store::DeleteObject(id));
            }
            return !core_.closing;
          },
      .model = [&](std::uint32_t tier, std::string_view model) { models[tier] = model; },
      .stray = [&](std::string_view key) { strays.push_back({std::string(key), std::nullopt}); }};
  const Result<void> read = store::ReadIndex(*volume(), visitor);
  const Volume::Overhead overhead = volume()->MeasureOverhead();
  if (!read) versions.clear();
  RestoreVersions(std::move(versions));

  Locked lock(core_);
  running_ = false;
  overhead_ = overhead;
  if (core_.closing) {  // The catalog may be partial, so nothing may be compared with it.
    lock.Defer(flushes_.Take());
    return;
  }
  if (!read) {
    index_is_stale_ = true;
    ++core_.stats.disk_errors;
    core_.Warn(lock, "starting with an empty cache: " + read.error().message);
  }
  core_.catalog.ReserveId(last_id);
  for (IndexChange& stray : strays) journal_.Add(std::move(stray));
  for (const auto& [tier, model] : models) {
    if (!core_.options.model.empty()) break;
    const Result<void> loaded = (tier == 0 ? core_.ram.policy() : policy_).LoadModel(model);
    if (!loaded) core_.Warn(lock, "starting with a new model: " + loaded.error().message);
  }
  byte_seconds_beside_ = -policy_.ByteSeconds(lock.now());
  core_.BecomeReady(lock);
  Kick(lock);
}

Result<void> DiskTier::Sweep(Volume& volume) {
  if (index_is_stale_) EBB_TRY(volume.ClearIndex());
  index_is_stale_ = false;
  Result<std::vector<FileId>> files = volume.ListFiles();
  EBB_TRY(files);
  std::ranges::sort(*files);

  std::vector<std::pair<FileId, std::shared_ptr<Version>>> versions;
  {
    const Locked lock(core_, Locked::Hits::kGoOn);
    core_.catalog.ForEachVersion([&](Version& version) {
      if (version.disk_blocks > 0) versions.emplace_back(version.id, version.shared_from_this());
    });
  }
  const auto id_of = [](const auto& one) { return one.first; };
  std::ranges::sort(versions, {}, id_of);

  for (const FileId id : *files) {
    if (!std::ranges::binary_search(versions, id, {}, id_of)) EBB_TRY(volume.Remove(id));
  }
  for (const auto& one : versions) {
    const std::shared_ptr<Version>& version = one.second;
    if (core_.closing && versions.size() > 10'000) return CacheClosing();
    const Result<std::uint64_t> allocated = volume.Allocated(version->id);
    if (!allocated && allocated.error().code != ErrorCode::kNotFound) return allocated.error();
    const std::uint64_t expected = version->disk_allocated;
    SetAllocated(*version, allocated ? *allocated : 0, allocated_);
    // More than was recorded may be bytes from just before a crash, or the file's own map. Less is
    // damage, which the checksums will find, or only compression.
    if (allocated && (*allocated == expected || *allocated == 0)) continue;
    if (const auto written = volume.Written(version->id); written && *written == expected) continue;

    const Locked lock(core_);
    std::uint32_t next = 0;
    const auto free_up_to = [&](std::uint32_t end) {
      if (next >= end || version->disk_allocated == 0) return;
      for (const std::uint32_t block : {next, end - 1}) FreedOf(*version).blocks.push_back(block);
    };
    for (Block& block : version->blocks.all()) {
      if (block.disk == OnDisk::kNo) continue;
      free_up_to(block.index);
      next = block.index + 1;
      if (!allocated) Drop(*version, block, lock.now());
    }
    free_up_to(version->layout.count());
  }
  return {};
}

}  // namespace ebbcache::cache
