// An object store in memory, which can be made to misbehave.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ebbcache/options.h"
#include "ebbcache/origin.h"

namespace ebbcache::testing {

// Bytes that differ at every offset, and for every seed.
inline std::string PatternBytes(std::size_t size, std::uint64_t seed = 1) {
  std::string bytes(size + 8, '\0');
  char* const data = bytes.data();
  for (std::size_t at = 0; at < size; at += 8) {
    std::uint64_t word = (at + (seed << 40U) + 1) * 0x9e3779b97f4a7c15ULL;
    word ^= word >> 29U;
    std::memcpy(data + at, &word, 8);
  }
  bytes.resize(size);
  return bytes;
}

// Every step of a request is a job of its own, so a shuffling executor interleaves them. All
// objects are in one bucket, whatever its name. Thread-safe, but set `faults` only while no job
// runs.
class FakeOrigin final : public Origin {
 public:
  struct Faults {
    bool down = false;
    bool ignores_if_match = false;
    bool shifts_range = false;  // It sends, and says that it sends, other bytes.
    bool short_body = false;    // It ends early, and reports success.
    bool long_body = false;
    bool resets = false;  // It ends early, and reports failure.
    bool no_etag = false;
  };
  struct Object {
    std::shared_ptr<const std::string> bytes;
    ObjectInfo info;
  };
  struct Counts {
    std::uint64_t heads = 0;
    std::uint64_t gets = 0;
    std::uint64_t bodies = 0;  // GETs that sent one.
    std::uint64_t bytes = 0;
    std::set<std::string> unguarded{};  // The keys of GETs without If-Match.
  };

  explicit FakeOrigin(std::shared_ptr<Executor> executor) : executor_(std::move(executor)) {}

  // Every write has the same date, as if in one second. Returns the ETag.
  std::string Put(const std::string& key, std::string bytes, std::vector<Header> headers = {}) {
    const std::lock_guard lock(mutex_);
    const ObjectInfo info{.size = bytes.size(),
                          .etag = "\"v" + std::to_string(++writes_) + "\"",
                          .last_modified = kDate,
                          .headers = std::move(headers)};
    objects_[key] = {std::make_shared<const std::string>(std::move(bytes)), info};
    return info.etag;
  }
  void Edit(const std::string& key, const std::function<void(ObjectInfo&)>& edit) {
    const std::lock_guard lock(mutex_);
    edit(objects_.at(key).info);
  }
  void Delete(const std::string& key) {
    const std::lock_guard lock(mutex_);
    objects_.erase(key);
  }
  void Forbid(const std::string& key, bool forbidden = true) {
    const std::lock_guard lock(mutex_);
    forbidden_[key] = forbidden;
  }
  Object At(const std::string& key) const {
    const std::lock_guard lock(mutex_);
    return objects_.at(key);
  }
  Listing List(const std::string& bucket, const std::string& prefix) const {
    const std::lock_guard lock(mutex_);
    Listing listing{.bucket = bucket, .prefix = prefix};
    for (const auto& [key, object] : objects_) {
      if (!key.starts_with(prefix)) continue;
      listing.objects.push_back(
          {key, object.info.size, object.info.etag, object.info.last_modified});
    }
    return listing;
  }
  // What was asked since the last call.
  Counts TakeCounts() {
    const std::lock_guard lock(mutex_);
    return std::exchange(counts_, {});
  }

  std::string Identity() const override { return "fake"; }

  void Head(const ObjectName& name, Callback<ObjectInfo> done) override {
    executor_->Post([this, name, done = std::move(done)] {
      const Result<Object> object = Look(name, &Counts::heads);
      executor_->Post(
          [object, done] { done(object ? Result<ObjectInfo>(object->info) : object.error()); });
    });
  }

  std::shared_ptr<Transfer> Get(const GetRequest& request,
                                std::shared_ptr<GetHandler> handler) override {
    const auto download = std::make_shared<Download>(*this, std::move(handler));
    executor_->Post([download, request] { download->Begin(request); });
    return download;
  }

  static constexpr std::chrono::sys_seconds kDate{std::chrono::seconds(1'600'000'000)};
  Faults faults;
  std::size_t piece_bytes = 200'000;  // The most that one OnData carries.

 private:
  class Download final : public Transfer, public std::enable_shared_from_this<Download> {
   public:
    Download(FakeOrigin& origin, std::shared_ptr<GetHandler> handler)
        : origin_(origin), handler_(std::move(handler)) {}

    void Begin(const GetRequest& request) {
      if (request.if_match.empty()) {
        const std::lock_guard lock(origin_.mutex_);
        origin_.counts_.unguarded.insert(request.name.key);
      }
      const Result<Object> object = origin_.Look(request.name, &Counts::gets);
      if (!object) return Later([this, object] { End(object.error()); });
      faults_ = origin_.faults;
      const ObjectInfo info = object->info;
      if (!request.if_match.empty() && request.if_match != info.etag && !faults_.ignores_if_match) {
        return Later([this] { End(Error{ErrorCode::kPreconditionFailed, "changed", 412}); });
      }
      auto body = request.range ? request.range->Within(info.size) : ByteRange{0, info.size};
      if (!body) return Later([this] { End(Error{ErrorCode::kInvalidRange, "range", 416}); });
      if (faults_.shifts_range && body->offset > 0) --body->offset;
      bytes_ = object->bytes;
      rest_ = std::string_view(*bytes_).substr(body->offset, body->length);
      if (faults_.short_body || faults_.resets) rest_ = rest_.substr(0, rest_.size() / 2);
      origin_.Count(&Counts::bodies, 1);
      Later([this, info, body] { Follow(handler_->OnStart(info, *body)); });
    }

    void Resume() override {
      if (++permits_ == 0) Later([this] { Step(); });
    }
    void Cancel() override {
      cancelled_ = true;
      Resume();
    }

   private:
    void Later(std::function<void()> step) {
      origin_.executor_->Post([alive = shared_from_this(), step = std::move(step)] { step(); });
    }
    void Follow(Flow flow) {
      if (flow == Flow::kStop) cancelled_ = true;
      if (flow != Flow::kPause || --permits_ >= 0) Later([this] { Step(); });
    }
    void Step() {
      if (cancelled_) return End(Error{ErrorCode::kCancelled, "cancelled"});
      if (rest_.empty() && std::exchange(faults_.long_body, false)) rest_ = "more";
      if (rest_.empty()) {
        return End(faults_.resets ? Error{ErrorCode::kUnavailable, "reset"} : Result<void>());
      }
      const std::string_view piece = rest_.substr(0, origin_.piece_bytes);
      rest_.remove_prefix(piece.size());
      origin_.Count(&Counts::bytes, piece.size());
      Follow(handler_->OnData(std::as_bytes(std::span(piece))));
    }
    void End(Result<void> outcome) { std::exchange(handler_, nullptr)->OnEnd(std::move(outcome)); }

    FakeOrigin& origin_;
    std::shared_ptr<GetHandler> handler_;
    Faults faults_;
    std::shared_ptr<const std::string> bytes_;
    std::string_view rest_;
    std::atomic<int> permits_ = 0;  // -1 while paused.
    std::atomic<bool> cancelled_ = false;
  };

  void Count(std::uint64_t Counts::* counter, std::uint64_t amount) {
    const std::lock_guard lock(mutex_);
    counts_.*counter += amount;
  }

  Result<Object> Look(const ObjectName& name, std::uint64_t Counts::* counter) {
    Count(counter, 1);
    const std::lock_guard lock(mutex_);
    if (faults.down) return Error{ErrorCode::kUnavailable, "the origin is down"};
    if (forbidden_[name.key]) return Error{ErrorCode::kAccessDenied, "forbidden", 403};
    const auto found = objects_.find(name.key);
    if (found == objects_.end()) return Error{ErrorCode::kNotFound, "no such key", 404};
    Object object = found->second;
    if (faults.no_etag) object.info.etag.clear();
    return object;
  }

  const std::shared_ptr<Executor> executor_;
  mutable std::mutex mutex_;
  std::map<std::string, Object> objects_;
  std::map<std::string, bool> forbidden_;
  std::uint64_t writes_ = 0;
  Counts counts_;
};

}  // namespace ebbcache::testing
