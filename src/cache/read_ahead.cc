#include "cache/read_ahead.h"

#include <algorithm>
#include <utility>

#include "cache/core.h"
#include "policy/costs.h"

namespace ebbcache::cache {
namespace {

constexpr Duration kWatchFor = std::chrono::seconds(3);
constexpr std::uint32_t kMostConfirmedAhead = 32;
constexpr std::size_t kMostListedFiles = 400'000;
constexpr std::size_t kMostWatched = 256;
constexpr std::size_t kMostScanFiles = 100'000;
constexpr std::size_t kMostWatchedFiles = 1024;
constexpr std::uint64_t kMostMapBytes = 32_MiB;
constexpr std::size_t kMostHitsKept = 512;
constexpr int kMostCredit = 256;

// Whether a file within two places of this one passes `test`.
bool AnyNeighbour(const Scan::Watch& watch, std::uint32_t place, bool ScannedFile::* test) {
  for (auto other = watch.files.lower_bound(place - std::min(place, 2U));
       other != watch.files.end() && other->first <= place + 2; ++other) {
    if (other->first != place && other->second.*test) return true;
  }
  return false;
}

}  // namespace

ReadAhead::ReadAhead(Core& core)
    : core_(core),
      enabled_(core.options.read_ahead && core.options.ram_bytes > 0),
      horizon_(std::min(core.options.ram_bytes / 8, core.options.in_flight_bytes / 4)),
      request_bytes_(policy::BytesWorthARequest(core.options.prices)) {}

void ReadAhead::OnListing(const Listing& listing, std::span<const std::shared_ptr<Entry>> entries) {
  if (!enabled_ || entries.empty()) return;
  std::shared_ptr<Scan> scan;
  for (const auto& weak : unfinished_) {
    auto earlier = weak.lock();
    if (earlier && earlier->last_key == listing.after && earlier->prefix == listing.prefix &&
        earlier->bucket == listing.bucket && earlier->files.size() < kMostScanFiles) {
      scan = std::move(earlier);
    }
  }
  if (!scan) {
    scan = std::make_shared<Scan>(
        Scan{.bucket = listing.bucket, .prefix = listing.prefix, .listed = true});
    if (listing.truncated) unfinished_.push_back(scan);
    if (unfinished_.size() > 64) unfinished_.pop_front();
  }
  scan->last_key = listing.objects.back().key;
  for (const auto& entry : entries) {
    if (!entry->activity) continue;
    entry->activity->scan = scan;
    entry->activity->place_in_scan = static_cast<std::uint32_t>(scan->files.size());
    scan->files.push_back(entry);
  }
  // Any one name keeps its whole scan, so the oldest are emptied. A page weighs 16 files itself.
  listed_files_ += pages_.emplace_back(scan, entries.size() + 16).second;
  for (; listed_files_ > kMostListedFiles; pages_.pop_front()) {
    listed_files_ -= pages_.front().second;
    if (const auto old = pages_.front().first.lock()) old->files = decltype(old->files)();
  }
}

void ReadAhead::Watch(Locked& lock, const std::shared_ptr<Entry>& entry) {
  Activity& activity = *entry->activity;
  if (!activity.scan) {
    activity.scan = activity.folder->scan.lock();
    if (!activity.scan || activity.scan->files.size() >= kMostScanFiles) {
      activity.folder->scan = activity.scan = std::make_shared<Scan>();
    }
    activity.place_in_scan = static_cast<std::uint32_t>(activity.scan->files.size());
    activity.scan->files.push_back(entry);
  }
  Scan& scan = *activity.scan;
  if (!scan.watch) {
    if (watched_.size() >= kMostWatched) return;
    scan.watch = std::make_unique<Scan::Watch>();
    watched_.push_back(activity.scan);
  }
  scan.watched_until = lock.now() + kWatchFor;
}

ReadAhead::Spot ReadAhead::SpotOf(const std::shared_ptr<Scan>& scan, std::uint32_t place,
                                  Version& version) {
  ScannedFile& file = scan->watch->files[place];
  if (file.version != version.id) file = {.version = version.id};
  return {scan, *scan->watch, place, file, version};
}

const ChunkMap* ReadAhead::MapOf(const Spot& spot) const {
  const auto found = maps_.find(spot.version.id);
  if (found == maps_.end()) return nullptr;
  spot.file.groups.resize(found->second->groups());
  return found->second.get();
}

void ReadAhead::LoadMap(Locked& lock, const Spot& spot, BlockStream::Reach reach) {
  const bool may_fetch = reach == BlockStream::Reach::kAnywhere;
  if (spot.file.map != ScannedFile::Map::kUnknown &&
      !(spot.file.map == ScannedFile::Map::kNotCached && may_fetch)) {
    return;
  }
  if (maps_.contains(spot.version.id)) return;
  spot.file.map = ScannedFile::Map::kLoading;
  lock.Post([this, scan = spot.scan, place = spot.place, version = spot.version.shared_from_this(),
             recent = recent_schema_, reach] {
    ReadFooter(
        core_, version, Operation::kReadAhead, reach,
        [=, this](Result<LocatedFooter> footer) {
          using Made = Result<std::shared_ptr<const ChunkMap>>;
          Made map = footer ? Made(std::make_shared<const ChunkMap>(std::move(*footer), recent))
                            : footer.error();
          Locked held(core_);
          OnMap(held, scan, place, *version, std::move(map));
        },
        &footer_budget_);
  });
}

void ReadAhead::OnMap(Locked& lock, const std::shared_ptr<Scan>& scan, std::uint32_t place,
                      Version& version, Result<std::shared_ptr<const ChunkMap>> map) {
  if (!scan->watch || !version.current() || core_.closing) return;
  const Spot spot = SpotOf(scan, place, version);
  const std::vector<ByteRange> reads = std::exchange(spot.file.unmapped_reads, {});
  if (!map || (*map)->MemoryBytes() > kMostMapBytes / 4) {
    const bool absent = !map && (map.error().code == ErrorCode::kNotFound ||
                                 map.error().code == ErrorCode::kOverloaded);
    spot.file.map = absent ? ScannedFile::Map::kNotCached : ScannedFile::Map::kNone;
    return;
  }
  spot.file.map = ScannedFile::Map::kUnknown;  // For when the map has been dropped.
  recent_schema_ = (*map)->schema();
  if (maps_.emplace(version.id, *map).second) {
    map_order_.push_back(version.id);
    map_bytes_ += (*map)->MemoryBytes();
  }
  for (; map_bytes_ > kMostMapBytes; map_order_.pop_front()) {
    map_bytes_ -= maps_.extract(map_order_.front()).mapped()->MemoryBytes();
  }
  spot.watch.footers.Note((*map)->footer().length);
  spot.file.groups.resize((*map)->groups());
  for (const ByteRange read : reads) NoteColumns(spot, **map, read);
  GuessFrom(lock, scan, spot.file.visited ? place : spot.watch.frontier);
}

void ReadAhead::NoteTail(Locked& lock, const Spot& spot, ByteRange range) {
  Scan::Watch& watch = spot.watch;
  ScannedFile& file = spot.file;
  if (file.visited) file = {.version = file.version, .map = file.map};  // Another query.
  watch.tail_bytes = std::max(watch.tail_bytes, std::min(range.length, policy::kLikelyFooterBytes));
  const std::string_view key = spot.version.entry->name().key;
  watch.extension = ExtensionOf(key);
  LoadMap(lock, spot, BlockStream::Reach::kAnywhere);
  if (std::exchange(file.tail_read, true)) return;
  if (AnyNeighbour(watch, spot.place, &ScannedFile::tail_read)) {
    watch.footer_credit = std::min(kMostCredit, watch.footer_credit + (file.tail_fetched ? 2 : 1));
    GuessFrom(lock, spot.scan, watch.scanning() ? watch.frontier : spot.place);
  }
}

bool ReadAhead::NoteColumns(const Spot& spot, const ChunkMap& map, ByteRange range) {
  Scan::Watch& watch = spot.watch;
  ScannedFile& file = spot.file;
  const std::vector<ChunkRun> runs = map.RunsOf(range);
  for (const ChunkRun run : runs) {
    RowGroup& group = file.groups[run.group];
    if (!std::exchange(group.visited, true)) watch.pattern.NoteGroup();
    if (watch.pattern.Learn(map, run) && !std::exchange(group.credited, true)) {
      const bool in_order =
          (run.group + 1 < map.groups() && file.groups[run.group + 1].visited) ||
          (run.group > 0 ? file.groups[run.group - 1].visited
                         : AnyNeighbour(watch, spot.place, &ScannedFile::finished));
      const bool refund = group.paid || std::exchange(file.whole_paid, false);
      watch.credit = std::min(kMostCredit, watch.credit + (refund ? 1 : 0) + (in_order ? 1 : 0));
      watch.streak = in_order ? std::min(watch.streak + 1, 16) : std::max(watch.streak - 1, 0);
    }
    file.visited = true;
    file.finished = file.groups.back().visited;
    file.next_group = std::max(file.next_group, run.group + 1);
    watch.frontier = spot.place;
  }
  return !runs.empty();
}

void ReadAhead::OnRead(Locked& lock, Version& version, ByteRange range, bool needed_us) {
  if (!enabled_ || !version.current() || !version.entry->activity) return;
  if (range.length == version.size() && version.size() > policy::kLikelyFooterBytes) return;
  if (needed_us) {
    version.entry->activity->sharing.NoteRead();
    Watch(lock, version.entry);
  }
  const Activity& activity = *version.entry->activity;
  if (activity.scan) ConfirmAhead(lock, *activity.scan, activity.place_in_scan);
  if (!IsWatching(activity, lock.now())) return;

  // Far behind the client, or far ahead of it.
  auto& files = activity.scan->watch->files;
  while (files.size() > kMostWatchedFiles) {
    files.erase(files.begin()->first < activity.place_in_scan ? files.begin()
                                                              : std::prev(files.end()));
  }
  const Spot spot = SpotOf(activity.scan, activity.place_in_scan, version);
  const ChunkMap* map = MapOf(spot);
  if (map != nullptr && NoteColumns(spot, *map, range))
    return GuessFrom(lock, spot.scan, spot.place);
  GuessSequential(lock, spot, range);
  if (IsTail(version, range)) return NoteTail(lock, spot, range);
  if (map != nullptr) return;
  LoadMap(lock, spot, BlockStream::Reach::kCacheOnly);
  if (spot.file.map == ScannedFile::Map::kLoading && spot.file.unmapped_reads.size() < 256) {
    spot.file.unmapped_reads.push_back(range);
  }
}

void ReadAhead::OnConfirm(Locked& lock, Entry& entry) {
  const Activity& activity = *entry.activity;
  if (!enabled_ || !core_.options.read_ahead_across_objects || !entry.version || !activity.scan ||
      !activity.scan->listed) {
    return;
  }
  Scan& scan = *activity.scan;
  const std::uint32_t place = activity.place_in_scan;
  // Each time that a reader in the listing's order catches up, go twice as far ahead of it.
  const bool in_order =
      scan.confirmed_to > 0 && place + 1 >= scan.confirmed_to && place <= scan.confirmed_to + 2;
  if (place < scan.confirmed_to && !in_order) return;
  scan.confirm_depth = in_order ? std::clamp(2 * scan.confirm_depth, 1U, kMostConfirmedAhead) : 0;
  scan.confirmed_to = place + 1;
  ConfirmAhead(lock, scan, place);
}

void ReadAhead::OnHit(Version& version, ByteRange range, Instant time) {
  if (hits_.size() < kMostHitsKept && IsWatching(*version.entry->activity, time)) {
    hits_.emplace_back(version.shared_from_this(), range);
  }
}

void ReadAhead::CatchUp(Locked& lock) {
  for (const auto& [version, range] : hits_) OnRead(lock, *version, range, false);
  hits_.clear();
}

void ReadAhead::Resume(Locked& lock) {
  for (const auto& scan : watched_) {
    if (std::exchange(scan->watch->blocked, false)) GuessFrom(lock, scan, scan->watch->frontier);
  }
}

void ReadAhead::Maintain(Locked& lock) {
  std::erase_if(watched_, [&](const auto& scan) {
    if (lock.now() >= scan->watched_until) scan->watch.reset();
    return !scan->watch;
  });
  if (watched_.empty()) {
    maps_.clear();
    map_order_.clear();
    map_bytes_ = 0;
    recent_schema_.reset();
  }
  Resume(lock);
}

}  // namespace ebbcache::cache
