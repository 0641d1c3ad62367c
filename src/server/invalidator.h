#pragma once

#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "ebbcache/object_cache.h"

namespace ebbcache::server {

// What a forwarded request may change, or may show to have changed.
struct Touched {
  std::vector<ObjectName> objects{};  // Each stands for all of its versions.
  std::string deleted_bucket{};
};

// Tells the cache about requests that pass it by. The origin's callbacks hold it, and can outlive
// the server, so the server closes it before the cache goes. Thread-safe.
class Invalidator {
 public:
  explicit Invalidator(ObjectCache& cache) : cache_(&cache) {}

  void Invalidate(const Touched& touched, bool succeeded) {
    const std::shared_lock lock(mutex_);
    if (cache_ == nullptr) return;
    for (const ObjectName& name : touched.objects) cache_->Invalidate(name);
    if (succeeded && !touched.deleted_bucket.empty()) cache_->Purge(touched.deleted_bucket, "");
  }

  void Close() {
    const std::scoped_lock lock(mutex_);
    cache_ = nullptr;
  }

 private:
  std::shared_mutex mutex_;
  ObjectCache* cache_;
};

}  // namespace ebbcache::server
