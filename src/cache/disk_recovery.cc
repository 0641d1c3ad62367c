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

// Calls `step` for each number below `count`, under the lock, which it lets go of now and then.
void InTurns(Core& core, std::size_t count, const std::function<void(Locked&, std::size_t)>& step) {
  for (std::size_t next = 0; next < count;) {
    Locked lock(core);
    if (core.closing) return;
    for (const std::size_t end = std::min(count, next + 2048); next < end; ++next) step(lock, next);
  }
}

}  // namespace

void DiskTier::Recover(Locked& lock) {
  running_ = true;
  models_saved_ = lock.now();
  lock.Post([this] { LoadIndex(); });
}

void DiskTier::LoadIndex() {
  std::vector<std::shared_ptr<Version>> versions;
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
  if (const Locked lock(core_); !core_.closing) core_.catalog.Reserve(versions.size());

  // Newest first: where a name has two versions, the older was kept only by a lease.
  InTurns(core_, versions.size(), [&](Locked& lock, std::size_t back) {
    std::shared_ptr<Version>& version = versions[versions.size() - 1 - back];
    for (const Block& block : version->blocks.all()) {
      version->disk_allocated += version->Charge(block.index);
    }
    stored_bytes_ += version->disk_allocated;
    allocated_ += version->disk_allocated;
    ++files_;
    if (core_.catalog.Find(version->entry->name()) == nullptr) {
      core_.catalog.Restore(version);
    } else {
      Retire(lock, *version);
      version.reset();
    }
  });

  std::vector<ReadTogether> runs;
  for (std::uint32_t number = 0; number < versions.size(); ++number) {
    const auto blocks = versions[number] ? versions[number]->blocks.all() : std::span<Block>();
    for (std::uint32_t i = 0; i < blocks.size(); ++i) {
      if (i == 0 || blocks[i].last_read_ms != blocks[i - 1].last_read_ms) {
        runs.push_back({blocks[i].last_read_ms, number, i});
      }
    }
  }
  std::ranges::sort(runs);
  InTurns(core_, runs.size(), [&](Locked& lock, std::size_t number) {
    const ReadTogether run = runs[number];
    Version& version = *versions[run.version];
    const auto last_read = std::chrono::milliseconds(std::min(
        run.last_read_ms, MillisecondsOf(lock.now())));  // The calendar may have gone back.
    const Purpose purpose{.read_bytes = version.disk_allocated};
    for (Block& block : version.blocks.all().subspan(run.first)) {
      if (block.last_read_ms != run.last_read_ms) break;
      block.disk_slot =
          policy_.Restore(AccessTo(version, block.index, purpose, Instant(last_read)));
      if (block.disk_slot == kNoSlot) Drop(version, block, Instant(last_read));
    }
  });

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

  std::vector<std::shared_ptr<Version>> versions;
  {
    const Locked lock(core_, Locked::Hits::kGoOn);
    core_.catalog.ForEachVersion([&](Version& version) {
      if (version.disk_blocks > 0) versions.push_back(version.shared_from_this());
    });
  }
  std::ranges::sort(versions, {}, &Version::id);

  for (const FileId id : *files) {
    if (!std::ranges::binary_search(versions, id, {}, &Version::id)) EBB_TRY(volume.Remove(id));
  }
  for (const auto& version : versions) {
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
