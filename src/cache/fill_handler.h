#pragma once

#include <cstdint>
#include <memory>

#include "cache/fetcher.h"

namespace ebbcache::cache {

// Receives a GET into a fill, and takes the origin's word for nothing: the version, the range and
// the length are all checked. The last bytes are held back until the origin has said that all is
// well.
class FillHandler final : public GetHandler {
 public:
  FillHandler(Core& core, std::shared_ptr<Fill> fill);
  // For a probe, whose fill can be made only once the object's size is known.
  FillHandler(Core& core, std::shared_ptr<Ask> probe, Range wanted,
              store::BufferPool::Buffer buffer);

  Flow OnStart(const ObjectInfo& info, ByteRange body) override;
  Flow OnData(std::span<const std::byte> bytes) override;
  void OnEnd(Result<void> outcome) override;

  void Abort(Locked& lock);

 private:
  void AdoptProbe(Locked& lock, const ObjectInfo& info);
  void Fail(Locked& lock, const Error& error);

  const std::shared_ptr<Core> core_;
  const std::shared_ptr<Ask> ask_;
  const Range wanted_{};
  store::BufferPool::Buffer probe_buffer_;  // Keeps room for the fill.
  std::shared_ptr<Fill> fill_;              // Changed only by the origin's calls, under the lock.
  ByteRange body_;
  std::uint64_t received_ = 0;
};

}  // namespace ebbcache::cache
