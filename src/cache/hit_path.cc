// Reads that RAM can answer: no allocation, no index write, and only this thread's lane.
#include "cache/core.h"

namespace ebbcache::cache {
namespace {

// Returns whether the log is now full.
bool LogHit(Lane& lane, const Entry& entry, const Selection& selection, Instant now) {
  if (selection.has_body) entry.activity->freshness.NoteServedUnasked(now);
  lane.log.push_back({entry.version.get(), selection.range, now, selection.has_body});
  lane.has_log.store(true, std::memory_order_relaxed);
  return lane.log.size() >= Lane::kLogSize;
}

void CountSent(Lane& lane, std::size_t bytes) {
  lane.bytes_from_ram.store(lane.bytes_from_ram.load(std::memory_order_relaxed) + bytes,
                            std::memory_order_relaxed);
}

}  // namespace

Entry* Core::FindHit(const ReadRequest& request, Instant now, Selection& selection, Bytes& bytes) {
  Entry* entry = catalog.Find({request.bucket, request.key, request.version_id});
  if (entry == nullptr || !entry->version || !entry->activity) return nullptr;
  const Activity& activity = *entry->activity;
  if (!activity.info || !activity.freshness.Covers(request, now) || activity.freshness.torn(now)) {
    return nullptr;
  }
  selection = Select(request, *activity.info);
  if (selection.refusal) return nullptr;
  if (!selection.has_body) return entry;
  // The first read of a guess takes the long way, so that read-ahead hears of it at once.
  bytes = ram.Find(*entry->version, selection.range, false);
  return bytes.size == selection.range.length ? entry : nullptr;
}

std::optional<Reader> Core::TryOpenReader(const ReadRequest& request) {
  const Instant now = clock->Now();
  Lane& lane = lanes.mine();
  Reply reply{.core = this};
  bool full = false;
  {
    const std::lock_guard state(lane.state);
    Bytes bytes;
    const Entry* entry = FindHit(request, now, reply.selection, bytes);
    if (entry == nullptr) return std::nullopt;
    reply.info = entry->activity->info;
    reply.version = entry->version;
    ram.file().Prefetch({bytes.offset, bytes.size});
    full = LogHit(lane, *entry, reply.selection, now);
  }
  if (full) const Locked replay(*this, Locked::Hits::kGoOn);
  return std::move(reply).ToReader();
}

std::optional<std::size_t> Core::TryRead(const ReadRequest& request, std::byte* out) {
  const Instant now = clock->Now();
  Bytes bytes;
  bool full = false;
  {
    const auto sending = lanes.BeginSending();
    Lane& lane = lanes.mine();
    {
      const std::lock_guard state(lane.state);
      Selection selection;
      const Entry* entry = FindHit(request, now, selection, bytes);
      if (entry == nullptr) return std::nullopt;
      full = LogHit(lane, *entry, selection, now);
    }
    ram.file().Read(bytes.offset, {out, bytes.size});
    CountSent(lane, bytes.size);
  }
  if (full) const Locked replay(*this, Locked::Hits::kGoOn);
  return bytes.size;
}

std::pair<std::size_t, std::size_t> Core::SendFromRam(Version& version, ByteRange range,
                                                      ByteSink& sink) {
  const auto sending = lanes.BeginSending();
  Lane& lane = lanes.mine();
  Bytes bytes;
  {
    const std::lock_guard state(lane.state);
    bytes = ram.Find(version, {range.offset, std::min(range.length, 1_MiB)}, true);
  }
  if (bytes.size == 0) return {0, 0};
  bytes.data = ram.file().Mapped({bytes.offset, bytes.size});
  const std::size_t taken = sink.Write(bytes);
  CountSent(lane, taken);
  return {bytes.size, taken};
}

}  // namespace ebbcache::cache
