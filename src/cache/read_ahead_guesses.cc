// What ReadAhead fetches, given what it has seen.
#include <algorithm>
#include <utility>

#include "cache/core.h"
#include "cache/gather.h"
#include "cache/read_ahead.h"

namespace ebbcache::cache {
namespace {

// Guesses wait while this many requests are with the origin, so that real misses never queue.
constexpr std::size_t kMostInFlightForGuesses = 64;
constexpr std::uint32_t kMostFilesAhead = 128;

BlockSpan AllOf(const Version& version) { return {0, version.layout.count()}; }

bool Lacks(const Core& core, Version& version, std::span<const BlockSpan> blocks) {
  return !PlanMissing(core, version, blocks).empty();
}

}  // namespace

bool ReadAhead::HasRoom(std::uint64_t bytes) const {
  return !core_.closing && core_.fetcher.in_flight() < kMostInFlightForGuesses &&
         core_.transit.Room(Fill::Source::kOrigin, false) >= bytes;
}

bool ReadAhead::MayGuess(Scan::Watch& watch, std::uint64_t bytes) const {
  const bool may = HasRoom(bytes);
  watch.blocked = watch.blocked || !may;
  return may;
}

// Fetching the footer and then the columns takes two requests at least, and later queries more.
bool ReadAhead::IsWorthFetchingWhole(const Spot& spot) const {
  return spot.watch.scanning() && spot.version.size() <= std::min(request_bytes_, horizon_);
}

policy::Bridging ReadAhead::BridgingFor(const Scan::Watch& watch) const {
  if (!watch.scanning()) return {};
  return {.gap_bytes = BridgingByPrice(core_).gap_bytes,
          .total_bytes = horizon_ / 4,
          .across_held = true};
}

std::vector<BlockSpan> ReadAhead::PredictedBlocks(const Spot& spot, const ChunkMap& map,
                                                  std::uint32_t group) {
  std::vector<BlockSpan> blocks;
  for (const ByteRange range : spot.watch.pattern.Predict(map, group)) {
    blocks.push_back(spot.version.layout.Covering(range));
  }
  return policy::Merged(blocks);
}

std::uint64_t ReadAhead::Guess(Locked& lock, Version& version, std::span<const BlockSpan> blocks,
                               const policy::Bridging& bridging) {
  std::uint64_t bytes = 0;
  const std::vector<BlockSpan> expected = policy::Merged(blocks);
  for (const BlockSpan get : PlanMissing(core_, version, expected, bridging)) {
    bytes += core_.fetcher.Fetch(lock, version, get, {Operation::kReadAhead}, {}, expected)
                 ->bytes.length;
  }
  return bytes;
}

Widening ReadAhead::Widen(Locked& lock, Version& version, ByteRange range) {
  Widening widening{.blocks = {policy::WithLikelyFooter(version.layout, range)}};
  const Activity* activity = version.entry->activity.get();
  if (!enabled_ || activity == nullptr || !IsWatching(*activity, lock.now())) return widening;
  const Spot spot = SpotOf(activity->scan, activity->place_in_scan, version);
  if (const std::uint64_t footer = spot.watch.footers.Guess(request_bytes_); footer > 0) {
    widening.blocks = {policy::WithLikelyFooter(version.layout, range, footer)};
  }
  if (!MayGuess(spot.watch, policy::kPartBytes)) return widening;

  const ChunkMap* map = MapOf(spot);
  const std::vector<ChunkRun> runs = map != nullptr ? map->RunsOf(range) : std::vector<ChunkRun>();
  if (IsWorthFetchingWhole(spot) &&
      (!runs.empty() || (IsTail(version, range) && spot.watch.credit > 0))) {
    if (runs.empty() && !std::exchange(spot.file.whole_paid, true)) --spot.watch.credit;
    spot.file.whole_fetched = true;
    return {{AllOf(version)}, BridgingFor(spot.watch), true};
  }
  if (!runs.empty() && spot.watch.streak > 0) {
    std::vector<BlockSpan> blocks = PredictedBlocks(spot, *map, runs[0].group);
    if (BytesIn(version, blocks) > horizon_ / 2) return widening;
    spot.file.groups[runs[0].group].fetched = true;
    return {std::move(blocks), BridgingFor(spot.watch), true};
  }
  return widening;
}

// Returns whether to go on to the next file.
bool ReadAhead::GuessTail(Locked& lock, const Spot& spot) {
  Scan::Watch& watch = spot.watch;
  ScannedFile& file = spot.file;
  const std::uint64_t size = spot.version.size();
  // With its footer here, a file may have the columns too: GuessGroups will see.
  const BlockSpan last = spot.version.layout.Covering({size - 1, 1});
  const bool lacks_footer = Lacks(core_, spot.version, {&last, 1});
  const bool whole = IsWorthFetchingWhole(spot) && lacks_footer;
  int& credit = whole ? watch.credit : watch.footer_credit;
  const std::uint64_t bytes =
      whole ? size
            : std::min(size, std::max(watch.tail_bytes, watch.footers.Guess(request_bytes_)));
  if (credit <= 0 || !MayGuess(watch, bytes)) return false;
  --credit;
  file.whole_fetched = file.whole_paid = whole;
  file.tail_fetched = true;
  const BlockSpan blocks = spot.version.layout.Covering({size - bytes, bytes});
  if (lacks_footer)
    file.guessed_bytes = Guess(lock, spot.version, {&blocks, 1}, BridgingFor(watch));
  if (!whole) LoadMap(lock, spot, BlockStream::Reach::kAnywhere);
  return true;
}

// Likewise. It adds what is fetched and not yet visited to `ahead`.
bool ReadAhead::GuessGroups(Locked& lock, const Spot& spot, const ChunkMap& map,
                            std::uint64_t& ahead) {
  Scan::Watch& watch = spot.watch;
  std::vector<BlockSpan> blocks;
  std::uint64_t bytes = 0;
  bool go_on = true;
  for (std::uint32_t number = spot.file.next_group; go_on && number < map.groups(); ++number) {
    RowGroup& group = spot.file.groups[number];
    if (!group.fetched) {
      if (watch.credit <= 0) {
        go_on = false;
        break;
      }
      std::vector<BlockSpan> predicted = PredictedBlocks(spot, map, number);
      const bool whole = IsWorthFetchingWhole(spot) && Lacks(core_, spot.version, predicted);
      if (whole) predicted = {AllOf(spot.version)};
      group.guessed_bytes = BytesIn(spot.version, predicted);
      if (ahead + group.guessed_bytes > horizon_ || !MayGuess(watch, bytes + group.guessed_bytes)) {
        go_on = false;
        break;
      }
      --watch.credit;
      group.fetched = group.paid = true;
      bytes += group.guessed_bytes;
      blocks.insert(blocks.end(), predicted.begin(), predicted.end());
      spot.file.whole_fetched = whole;
    }
    ahead += group.guessed_bytes;
    if (spot.file.whole_fetched) break;
  }
  Guess(lock, spot.version, blocks, BridgingFor(watch));
  return go_on;
}

void ReadAhead::GuessFrom(Locked& lock, const std::shared_ptr<Scan>& scan, std::uint32_t place) {
  const bool across = scan->listed && core_.options.read_ahead_across_objects;
  const std::size_t end =
      std::min<std::size_t>(scan->files.size(), place + (across ? kMostFilesAhead : 1));
  std::uint64_t ahead = 0;
  bool data = true;  // Footers may go further than the data can.
  for (; place < end && ahead < horizon_; ++place) {
    const std::shared_ptr<Entry> entry = scan->files[place].lock();
    if (!entry || !entry->version || entry->version->layout.count() == 0) continue;
    const Spot spot = SpotOf(scan, place, *entry->version);
    const ScannedFile& file = spot.file;
    if (const ChunkMap* map = file.whole_fetched ? nullptr : MapOf(spot)) {
      data = data && GuessGroups(lock, spot, *map, ahead);
    } else if (!file.tail_read && !file.tail_fetched && !file.whole_fetched && across &&
               ExtensionOf(entry->name().key) == spot.watch.extension && !GuessTail(lock, spot)) {
      return;
    }
    if (!file.visited) ahead += file.guessed_bytes;
  }
}

void ReadAhead::ConfirmAhead(Locked& lock, Scan& scan, std::uint32_t place) {
  if (place >= scan.confirmed_to) return;
  const std::size_t end = std::min<std::size_t>(scan.files.size(), place + 1 + scan.confirm_depth);
  for (; scan.confirmed_to < end && HasRoom(0); ++scan.confirmed_to) {
    const std::shared_ptr<Entry> entry = scan.files[scan.confirmed_to].lock();
    if (!entry || !entry->activity || !entry->version || entry->version->empty()) continue;
    const Activity& activity = *entry->activity;
    if (activity.asks.empty() && !activity.freshness.confirmed(lock.now())) {
      core_.fetcher.Head(lock, entry->name().Copy());
    }
  }
}

void ReadAhead::GuessSequential(Locked& lock, const Spot& spot, ByteRange range) {
  auto& runs = spot.file.runs;
  auto* run = std::ranges::find_if(
      runs, [&](const SequentialRun& one) { return one.reads > 0 && one.next == range.offset; });
  if (run == runs.end()) *--run = {};
  std::rotate(runs.begin(), run, run + 1);  // The least recently used is last.
  run = runs.begin();
  run->next = range.end();
  run->bytes += range.length;
  if (++run->reads < 3) return;

  // If the reader stops here, the waste is less than it has read, and than its requests would cost.
  const std::uint64_t window = std::min(
      {run->bytes, run->reads * request_bytes_, horizon_ / 2, spot.version.size() - range.end()});
  const std::uint64_t from = std::max(run->fetched_to, range.end());
  const std::uint64_t to = range.end() + window;
  if (from >= to ||
      (to - from < std::min(window / 2, policy::kPartBytes) && to < spot.version.size()) ||
      !MayGuess(spot.watch, to - from)) {
    return;
  }
  run->fetched_to = to;
  const BlockSpan blocks = spot.version.layout.Covering({from, to - from});
  Guess(lock, spot.version, {&blocks, 1});
}

}  // namespace ebbcache::cache
