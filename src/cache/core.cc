#include "cache/core.h"

#include <chrono>
#include <utility>

#include "cache/await.h"
#include "policy/fetch_plan.h"

namespace ebbcache::cache {

Core::Core(Origin& source, CacheOptions cache_options, Parts parts)
    : options(std::move(cache_options)),
      origin(source),
      clock(options.clock),
      executor(options.executor),
      catalog(options),
      transit(*this),
      ram(*this, std::move(parts.ram_policy), std::move(parts.memory)),
      disk(*this, std::move(parts.disk_policy), std::move(parts.volume)),
      disk_reader(*this),
      fetcher(*this),
      read_ahead(*this) {}

void Core::BecomeReady(Locked& lock) {
  ready = true;
  lock.Defer(std::exchange(when_ready_, {}));
}

void Core::AwaitReady(Duration at_most) {
  if (ready) return;
  const auto wait = [this](std::function<void()> done) {
    Locked lock(*this);
    when_ready_.push_back(std::move(done));
    if (ready) BecomeReady(lock);
  };
  AwaitCall(*executor, wait, at_most);
}

void Core::Maintain() {
  Locked lock(*this);
  if (closing) return;
  ram.Maintain(lock);
  disk.Maintain(lock);
  disk_reader.Maintain(lock);
  transit.Maintain(lock);
  read_ahead.Maintain(lock);
  catalog.Age(lock.now());
}

void Core::Flush(std::function<void()> done) {
  Locked lock(*this);
  ram.Flush(lock, [this, done = std::move(done)] {
    Locked again(*this);
    disk.Flush(again, done);
  });
}

void Core::Close() {
  {
    Locked lock(*this);
    closing = true;
    fetcher.AbortAll(lock);
    transit.Maintain(lock);
  }
  for (int count = deferring_; count != 0; count = deferring_) deferring_.wait(count);
  AwaitCall(*executor, [this](std::function<void()> done) { Flush(std::move(done)); });
  AwaitCall(*executor, [this](std::function<void()> done) {
    Locked lock(*this);
    disk.Close(lock, std::move(done));
  });
  while (executor->RunOne()) {
  }
}

void Core::NoteHit(Locked& lock, const Hit& hit) {
  hit.version->entry->activity->used = hit.time;
  if (!hit.has_body) {
    ++stats.heads;
    return;
  }
  ++stats.hits;
  ram.NoteHit(*hit.version, hit.range, hit.time);
  NoteRead(lock, *hit.version, hit.range, policy::Classify(hit.range, hit.version->size()),
           hit.time);
  read_ahead.OnHit(*hit.version, hit.range, hit.time);
}

void Core::NoteRead(Locked& lock, Version& version, ByteRange range, Operation operation,
                    Instant time) {
  const Entry& entry = *version.entry;
  ++stats.reads;
  if (entry.activity) {
    ++entry.activity->folder->stats.reads;
    entry.activity->folder->stats.bytes_read += range.length;
  }
  if (options.on_read) {
    options.on_read({time, entry.name().bucket, entry.name().key, version.etag(), version.size(),
                     range, operation});
  }
  Touch(lock, version, version.layout.Covering(range), {operation, range.length}, time);
}

bool Core::WantFills(Locked& lock, Version& version, BlockSpan blocks, Purpose purpose) {
  bool guessed = false;
  for (const auto& fill : version.fills) {
    const BlockSpan shared = Overlap(blocks, fill->blocks);
    for (std::uint32_t index = shared.first; index < shared.end; ++index) {
      if (fill->Wanted(index)) continue;
      guessed = true;
      fill->wanted[index - fill->blocks.first] = true;
      fill->purpose = purpose;
      if (fill->state == Fill::State::kComplete) disk.Store(lock, fill);
      Block* block = version.blocks.Find(index);
      if (block == nullptr || block->unused()) {
        stats.read_ahead_used_bytes += version.layout.Bytes(index).length;
      } else if (fill->queued_for_disk) {
        block->offered = true;
      }
    }
  }
  return guessed;
}

void Core::Touch(Locked& lock, Version& version, BlockSpan blocks, Purpose purpose, Instant time) {
  WantFills(lock, version, blocks, purpose);
  std::vector<BlockSpan> owed;
  for (Block& block : version.blocks.In(blocks)) {
    if (block.unread) {  // Never while replaying a hit.
      block.unread = false;
      stats.read_ahead_used_bytes += version.layout.Bytes(block.index).length;
    }
    if (block.ram_slot != kNoSlot) ram.Touch(version, block, purpose, time);
    if (block.disk != OnDisk::kNo) {
      disk.Touch(version, block, purpose, time);
    } else if (block.in_ram && !block.offered && disk.accepting(lock.now())) {
      block.offered = true;
      AppendIndex(owed, block.index);
    }
  }
  for (const BlockSpan span : owed) ram.CopyToDisk(lock, version, span, purpose);
}

void Core::Retire(Locked& lock, Entry& entry) {
  const std::shared_ptr<Version> version = entry.version;
  if (!version) return;
  catalog.Detach(entry);
  ram.DropAll(lock, *version);
  disk.Retire(lock, *version);
}

void Core::Warn(Locked& lock, std::string_view message) {
  if (!options.on_warning || IsWithin(std::chrono::seconds(5), warned_, lock.now())) return;
  warned_ = lock.now();
  options.on_warning(message);
}

}  // namespace ebbcache::cache
