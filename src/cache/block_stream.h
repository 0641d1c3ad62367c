// One range of one version, taken block by block from wherever each is nearest.
#pragma once

#include <cstdint>
#include <memory>

#include "cache/stream.h"
#include "cache/supply.h"

namespace ebbcache::cache {

// It fetches ahead of its reader, in parallel parts, by a window that grows with what has been
// read.
class BlockStream final : public Stream, public std::enable_shared_from_this<BlockStream> {
 public:
  enum class Reach { kAnywhere, kCacheOnly };

  BlockStream(Core& core, std::shared_ptr<Version> version, ByteRange range, Purpose purpose,
              Reach reach = Reach::kAnywhere);

  // Starts the first fetches, widened as read-ahead advises, and tells it of the read.
  void Begin(Locked& lock);
  Supply& supply() { return supply_; }

  Result<Reader::Progress> Pump(std::uint64_t& position, ByteSink& sink) override;
  void OnReady(std::function<void()> wake) override;

  // Lets go of the buffers if the reader has stopped taking bytes.
  void GiveBackIfIdle(Locked& lock);

 private:
  // The blocks from `cursor` that may be started now, within `window` bytes of `position`.
  BlockSpan NextStep(Fill::Source source, std::uint32_t cursor, std::uint64_t position,
                     std::uint64_t window) const;
  void Plan(Locked& lock, std::uint64_t position, const Widening& widening = {});
  bool InRam(std::uint32_t block) const;
  // The fill that has the byte at `position`. Null if RAM has it, or there is no room to load it.
  Result<std::shared_ptr<Fill>> Locate(std::uint64_t position);

  Core& core_;
  const ByteRange range_;
  const Reach reach_;

  // These need the lock.
  Supply supply_;
  std::uint32_t fetched_to_;  // Blocks before these two have been seen to.
  std::uint32_t loaded_to_;
  bool slow_ = false;  // It has had to give its buffers back, and gets few from now on.
  Instant pumped_ = kNever;
  Instant starved_since_ = kNever;
  Fill::Source starved_of_ = Fill::Source::kOrigin;
  bool watched_ = false;

  // These belong to the reader's thread.
  bool starved_ = false;
  std::weak_ptr<Fill> awaited_;
  std::uint64_t awaited_offset_ = 0;
};

}  // namespace ebbcache::cache
