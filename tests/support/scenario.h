// The real cache over a fake origin, disk and clock, all on the test's thread.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/check.h"
#include "ebbcache/object_cache.h"
#include "support/fake_clock.h"
#include "support/fake_disk.h"
#include "support/fake_origin.h"
#include "support/manual_executor.h"

namespace ebbcache::testing {

inline constexpr const char* kBucket = "bucket";

inline ObjectName NameOf(std::string key) { return {kBucket, std::move(key)}; }

// A request in progress, whose bytes are taken when Take is called.
class Download final : private ByteSink {
 public:
  Download(ObjectCache& cache, const ReadRequest& request) {
    if (std::optional<Reader> hit = cache.TryOpenReader(request)) {
      state_->opened.emplace(std::move(*hit));
    } else {
      cache.OpenReader(request, [state = std::weak_ptr(state_)](Result<Reader> reader) {
        if (const auto alive = state.lock()) alive->opened.emplace(std::move(reader));
      });
    }
  }

  // Takes up to `room` of the bytes that are ready. Returns whether the request has ended.
  bool Take(std::size_t room = SIZE_MAX) {
    if (outcome || !state_->opened || state_->waiting) return outcome.has_value();
    Result<Reader>& reader = *state_->opened;
    if (reader) info = reader->info();
    if (reader) range = reader->range();
    not_modified = reader && reader->not_modified();
    room_ = room;
    const Result<Reader::Progress> progress = reader ? reader->Pump(*this) : reader.error();
    if (!progress || *progress == Reader::Progress::kDone) {
      outcome = progress ? Result<void>() : progress.error();
      state_->opened.reset();
    } else if (*progress == Reader::Progress::kWaiting) {
      state_->waiting = true;
      reader->OnReady([state = std::weak_ptr(state_)] {
        if (const auto alive = state.lock()) alive->waiting = false;
      });
    }
    return outcome.has_value();
  }

  std::optional<ObjectInfo> info;  // Once the reply has begun.
  ByteRange range;
  bool not_modified = false;
  std::string body;
  std::optional<Result<void>> outcome;

 private:
  struct State {
    std::optional<Result<Reader>> opened;
    bool waiting = false;
  };

  std::size_t Write(const Bytes& bytes) override {
    const std::size_t count = std::min(bytes.size, room_);
    room_ -= count;
    body.resize(body.size() + count);
    bytes.CopyTo(reinterpret_cast<std::byte*>(body.data() + body.size() - count), count);
    return count;
  }

  std::shared_ptr<State> state_ = std::make_shared<State>();
  std::size_t room_ = 0;
};

class Scenario {
 public:
  // The disk is `disk` unless the options name a directory.
  explicit Scenario(CacheOptions cache_options = {}) : options(std::move(cache_options)) {
    options.clock = clock;
    options.executor = executor;
    if (options.directory.empty()) options.file_system = disk;
    Start();
  }
  Scenario(const Scenario&) = delete;
  Scenario& operator=(const Scenario&) = delete;
  ~Scenario() {
    disk->before_call = nullptr;
    Stop();
  }

  void Start() {
    Result<std::unique_ptr<ObjectCache>> opened = ObjectCache::Open(origin, options);
    EBB_CHECK(opened);
    cache = std::move(*opened);
    executor->RunAll();
  }
  void Stop() { cache.reset(); }
  void Restart() {
    Stop();
    Start();
  }
  // Ends the process without letting it touch the disk again.
  void Kill() {
    disk->dead = true;
    Stop();
  }

  // Moves the clock, and lets everything that is due happen.
  void Advance(Duration duration = {}) {
    executor->RunAll();
    clock->Advance(duration);
    cache->Maintain();
    executor->RunAll();
  }

  // Runs until `download` has ended. Background work may be left.
  Result<std::string> Finish(Download& download) {
    while (!download.Take()) EBB_CHECK(executor->RunOne() || download.Take());
    EBB_TRY(*download.outcome);
    return download.body;
  }
  // One request, and all the work that follows from it.
  Result<std::string> Get(ReadRequest request) {
    request.bucket = kBucket;
    Download download(*cache, request);
    Result<std::string> body = Finish(download);
    Advance();
    return body;
  }
  Result<std::string> Get(std::string_view key, std::uint64_t offset, std::uint64_t length) {
    return Get({.key = key, .range = Range{offset, length}});
  }
  Result<ObjectInfo> Open(const std::string& key) { return cache->Stat(NameOf(key)); }
  void List(const std::string& prefix = "") {
    const ObjectCache::Ticket sent = cache->TakeTicket();
    cache->Listed(origin->List(kBucket, prefix), sent);
  }

  // What the origin has there now.
  std::string Truth(const std::string& key, std::uint64_t offset = 0,
                    std::uint64_t length = SIZE_MAX) const {
    return origin->At(key).bytes->substr(offset, length);
  }

  const std::shared_ptr<FakeClock> clock = std::make_shared<FakeClock>();
  const std::shared_ptr<ManualExecutor> executor = std::make_shared<ManualExecutor>();
  const std::shared_ptr<FakeOrigin> origin = std::make_shared<FakeOrigin>(executor);
  const std::shared_ptr<FakeDisk> disk = std::make_shared<FakeDisk>();
  CacheOptions options;
  std::unique_ptr<ObjectCache> cache;
};

}  // namespace ebbcache::testing
