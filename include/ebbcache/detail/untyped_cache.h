// The part of ElasticCache that does not depend on its types. Not for direct use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "ebbcache/elastic_options.h"
#include "ebbcache/result.h"

namespace ebbcache::elastic {

// A key that is being looked for.
struct KeyRef {
  std::uint64_t hash;
  const void* key;
};

// An item is a key and its value. None of these functions may throw.
struct ItemType {
  std::size_t size;
  std::size_t alignment;
  std::uint64_t (*hash)(const void* item);
  bool (*has_key)(const void* item, const void* key);
  bool (*same_key)(const void* key, const void* other_key);
  void (*move)(void* to, void* item);  // Constructs at `to`.
  void (*destroy)(void* item);         // Never called under a lock.
};

struct NewItem {
  void* item;  // To be moved from.
  EntryCost cost;
};

// Every item that a call returns is pinned, and must be released once. Thread-safe.
class UntypedCache {
 public:
  // Maintain ends by calling `after_maintenance`.
  static Result<std::unique_ptr<UntypedCache>> Create(const ElasticOptions& options,
                                                      const ItemType& type,
                                                      std::function<void()> after_maintenance = {});
  virtual ~UntypedCache() = default;

  // Null on a miss.
  virtual void* Lookup(KeyRef key) = 0;
  // With `must_fit`, returns null and leaves the item be if pinned items leave it no room.
  virtual void* Insert(KeyRef key, const NewItem& item, bool must_fit) = 0;
  // Follows a Lookup that missed.
  virtual Result<void*> Load(KeyRef key, const std::function<Result<NewItem>()>& load) = 0;
  virtual bool Erase(KeyRef key) = 0;
  virtual void Clear(bool pinned_too) = 0;

  // Pins a pinned item once more.
  virtual void Pin(void* item) = 0;
  // True if that was the end of the item.
  virtual bool Release(void* item, bool erase_if_last) = 0;

  // These two take time in proportion to the items. `visit` must not call the cache.
  virtual void ForEach(const std::function<void(const void* item)>& visit) = 0;
  virtual std::uint64_t PinnedBytes() = 0;

  virtual void SetCapacity(std::uint64_t capacity) = 0;
  virtual Result<void> SetPrices(Rent rent, double miss_cost_factor) = 0;
  virtual ElasticStats Stats() = 0;
  virtual void Maintain() = 0;
};

}  // namespace ebbcache::elastic
