#include "cache/block_stream.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "cache/core.h"

namespace ebbcache::cache {
namespace {

constexpr std::uint64_t kFirstWindow = 16_MiB;
constexpr std::uint64_t kLargestWindow = 80_MiB;
constexpr std::uint64_t kDiskWindow = 4_MiB;
constexpr std::uint64_t kSlowWindow = 1_MiB;
constexpr std::size_t kMostFillsHeld = 64;
constexpr Duration kIdleReader = std::chrono::seconds(1);
constexpr Duration kLongestStarvation = std::chrono::seconds(30);

}  // namespace

BlockStream::BlockStream(Core& core, std::shared_ptr<Version> version, ByteRange range,
                         Purpose purpose, Reach reach)
    : core_(core),
      range_(range),
      reach_(reach),
      supply_(core, std::move(version), purpose),
      fetched_to_(supply_.version().layout.Covering(range).first),
      loaded_to_(fetched_to_) {}

bool BlockStream::InRam(std::uint32_t block) const {
  const Block* found = supply_.version().blocks.Find(block);
  return found != nullptr && found->in_ram;
}

BlockSpan BlockStream::NextStep(Fill::Source source, std::uint32_t cursor, std::uint64_t position,
                                std::uint64_t window) const {
  const policy::BlockLayout& layout = supply_.version().layout;
  const std::uint64_t from = layout.Start(cursor);
  const bool needed = from <= position;
  if (from >= range_.end() || (!needed && supply_.fills().size() >= kMostFillsHeld)) return {};
  const std::uint64_t reach = layout.Start(layout.BlockAt(position)) + window;
  std::uint64_t length =
      std::min(reach - std::min(reach, from), core_.transit.Room(source, needed));
  // Short of the end, it goes by whole parts, so as not to send a GET for each few blocks consumed.
  const std::uint64_t part = source == Fill::Source::kOrigin ? policy::kPartBytes : 1_MiB;
  if (from + length < range_.end() && (length >= part || !needed)) length = length / part * part;
  if (length == 0) return {};
  if (from + length >= range_.end()) return layout.Covering({from, range_.end() - from});
  return {cursor, std::max(cursor + 1, layout.BlockAt(from + length))};
}

void BlockStream::Plan(Locked& lock, std::uint64_t position, const Widening& widening) {
  const std::uint32_t head = supply_.version().layout.BlockAt(position);
  supply_.DropBefore(position);
  // What was there when it was planned may have been evicted, or found damaged.
  const bool lost = !InRam(head) && !supply_.Find(head);
  fetched_to_ = lost ? head : std::max(fetched_to_, head);
  loaded_to_ = lost ? head : std::max(loaded_to_, head);

  const BlockSpan load =
      NextStep(Fill::Source::kDisk, loaded_to_, position, slow_ ? kSlowWindow : kDiskWindow);
  if (!load.empty()) {
    supply_.Load(lock, {&load, 1});
    loaded_to_ = load.end;
  }
  const std::uint64_t window =
      slow_ ? kSlowWindow : std::min(kLargestWindow, kFirstWindow + 4 * (position - range_.offset));
  const BlockSpan fetch = NextStep(Fill::Source::kOrigin, fetched_to_, position, window);
  if (!fetch.empty() && reach_ == Reach::kAnywhere) {
    supply_.Fetch(lock, {&fetch, 1}, widening);
    fetched_to_ = fetch.end;
  }
  pumped_ = lock.now();
  if (!supply_.fills().empty() && !std::exchange(watched_, true)) {
    core_.transit.Watch(lock, weak_from_this());
  }
}

void BlockStream::Begin(Locked& lock) {
  if (range_.length == 0) return;
  Version& version = supply_.version();
  const BlockSpan start =
      version.layout.Covering({range_.offset, std::min(range_.length, kFirstWindow)});
  supply_.before_the_read = true;
  Plan(lock, range_.offset,
       supply_.Lacks({&start, 1}) ? core_.read_ahead.Widen(lock, version, range_) : Widening{});
  supply_.before_the_read = false;
  core_.read_ahead.OnRead(lock, version, range_, supply_.missed() || supply_.used_a_guess());
}

Result<std::shared_ptr<Fill>> BlockStream::Locate(std::uint64_t position) {
  Locked lock(core_);
  if (core_.closing) return CacheClosing();
  Plan(lock, position);
  const std::uint32_t head = supply_.version().layout.BlockAt(position);
  const bool in_ram = InRam(head);
  std::shared_ptr<Fill> fill = in_ram ? nullptr : supply_.Find(head);
  starved_ = !in_ram && !fill;
  if (!starved_) {
    starved_since_ = kNever;
    return fill;
  }
  const bool on_disk =
      Whereabouts(core_, supply_.version(), {head, head + 1})[head] != Place::kOrigin;
  if (!on_disk && reach_ == Reach::kCacheOnly) return Error{ErrorCode::kNotFound, "not cached"};
  starved_of_ = on_disk ? Fill::Source::kDisk : Fill::Source::kOrigin;
  if (starved_since_ == kNever) starved_since_ = lock.now();
  if (lock.now() - starved_since_ >= kLongestStarvation) {
    return Error{ErrorCode::kOverloaded, "too many bytes are in flight: try again later"};
  }
  return fill;
}

Result<Reader::Progress> BlockStream::Pump(std::uint64_t& position, ByteSink& sink) {
  while (position < range_.end()) {
    const Result<std::shared_ptr<Fill>> located = Locate(position);
    if (!located) return located.error();
    if (starved_) return Reader::Progress::kWaiting;
    const std::shared_ptr<Fill>& fill = *located;
    if (!fill) {
      const auto [offered, taken] =
          core_.SendFromRam(supply_.version(), {position, range_.end() - position}, sink);
      position += taken;
      if (taken < offered) return Reader::Progress::kSinkFull;
      continue;
    }

    const std::uint64_t within = position - fill->bytes.offset;
    const Result<std::uint64_t> arrived = fill->arrival.Past(within);
    if (!arrived && fill->source == Fill::Source::kOrigin) return arrived.error();
    if (!arrived) continue;  // The next plan goes round the disk.
    if (*arrived <= within) {
      awaited_ = fill;
      awaited_offset_ = within;
      return Reader::Progress::kWaiting;
    }
    const std::size_t offered = std::min(*arrived - within, range_.end() - position);
    const std::size_t taken = sink.Write({.data = fill->buffer.get() + within, .size = offered});
    position += taken;
    if (supply_.purpose().operation != Operation::kReadAhead) {
      Transit& transit = core_.transit;
      (fill->source == Fill::Source::kOrigin ? transit.bytes_from_origin
                                             : transit.bytes_from_disk) += taken;
    }
    if (taken < offered) return Reader::Progress::kSinkFull;
  }
  return Reader::Progress::kDone;
}

void BlockStream::OnReady(std::function<void()> wake) {
  if (starved_) {
    Locked lock(core_);
    core_.transit.WhenRoom(lock, starved_of_, std::move(wake));
  } else if (const std::shared_ptr<Fill> fill = awaited_.lock()) {
    fill->arrival.WhenPast(awaited_offset_, std::move(wake));
  } else {
    wake();
  }
}

void BlockStream::GiveBackIfIdle(Locked& lock) {
  const auto loading = [](const auto& fill) { return fill->state == Fill::State::kLoading; };
  if (IsWithin(kIdleReader, pumped_, lock.now()) || std::ranges::any_of(supply_.fills(), loading)) {
    return;
  }
  supply_.DropComplete();
  fetched_to_ = loaded_to_ = 0;
  slow_ = true;
}

}  // namespace ebbcache::cache
