// A cache in memory that keeps an entry only while its rent is worth the miss that it may save.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "ebbcache/detail/untyped_cache.h"
#include "ebbcache/elastic_options.h"
#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache {

// How a key is passed: a std::string is looked up by view, and any other type as itself.
template <typename Key>
using KeyView = std::conditional_t<std::is_same_v<Key, std::string>, std::string_view, Key>;

// Every access gives its entry a new TTL, from the entry's cost and the rent. A TTL is a price and
// says nothing of freshness: erase or replace a value that has changed.
//
// Thread-safe. A hit waits for no other call, unless ElasticOptions asks for exact TTLs. Hashing,
// comparing and moving keys, and moving values, must not throw or call the cache. A value's
// destructor may run on any thread, and may call the cache unless that is being destroyed.
template <typename Key, typename Value, typename Hash = std::hash<KeyView<Key>>>
class ElasticCache {
  using View = KeyView<Key>;

  struct Item {
    Key key;
    Value value;
  };

 public:
  // Pins an entry: while the handle lives, the value stays where it is and pays rent, and only
  // Insert, Erase or Clear can hide it from lookups. A handle must not outlive its cache.
  class Handle {
   public:
    Handle() = default;
    Handle(const Handle& other) : cache_(other.cache_), item_(other.item_) {
      if (item_ != nullptr) cache_->Pin(item_);
    }
    Handle(Handle&& other) noexcept
        : cache_(other.cache_), item_(std::exchange(other.item_, nullptr)) {}
    Handle& operator=(Handle other) noexcept {
      std::swap(cache_, other.cache_);
      std::swap(item_, other.item_);
      return *this;
    }
    ~Handle() {
      if (item_ != nullptr) cache_->Release(item_, false);
    }

    explicit operator bool() const { return item_ != nullptr; }
    // These require a handle that is not empty.
    const Value& operator*() const { return static_cast<const Item*>(item_)->value; }
    const Value* operator->() const { return std::addressof(**this); }

   private:
    friend class ElasticCache;
    Handle(elastic::UntypedCache* cache, void* item) : cache_(cache), item_(item) {}

    elastic::UntypedCache* cache_ = nullptr;
    void* item_ = nullptr;
  };

  struct Loaded {
    Value value;
    EntryCost cost;
  };

  // Fails, naming the cause, if an option is wrong.
  static Result<ElasticCache> Create(const ElasticOptions& options = {}) {
    auto cache = elastic::UntypedCache::Create(options, kItemType);
    if (!cache) return cache.error();
    return ElasticCache(std::move(*cache));
  }

  // Empty on a miss.
  Handle Lookup(const View& key) { return {cache_.get(), cache_->Lookup(Ref(key))}; }

  // Replaces any entry for `key`, and bills one miss. The handle is never empty: an entry that is
  // not worth keeping, or too large, lasts as long as its handles do.
  Handle Insert(const View& key, Value value, const EntryCost& cost) {
    Item item{Key(key), std::move(value)};
    return {cache_.get(), cache_->Insert(Ref(key), {&item, cost}, false)};
  }

  // On a miss, inserts what `load()` returns, which is a Loaded or a Result<Loaded>. Calls for the
  // same key meanwhile wait, and share the value or the error; errors are not cached. If `load`
  // throws, its own caller gets the exception and a waiting call loads instead. If the key is
  // inserted or erased meanwhile, the loaded value goes only to those that were already waiting.
  // `load` may use the cache, but loads must not wait for each other in a circle.
  template <typename Load>
  Result<Handle> GetOrLoad(const View& key, Load load) {
    const elastic::KeyRef ref = Ref(key);
    if (void* hit = cache_->Lookup(ref)) return Handle(cache_.get(), hit);
    std::optional<Item> item;
    const Result<void*> outcome = cache_->Load(ref, [&]() -> Result<elastic::NewItem> {
      Result<Loaded> loaded = load();
      if (!loaded) return loaded.error();
      item.emplace(Item{Key(key), std::move(loaded->value)});
      return elastic::NewItem{&*item, loaded->cost};
    });
    if (!outcome) return outcome.error();
    return Handle(cache_.get(), *outcome);
  }

  // False if there was no entry.
  bool Erase(const View& key) { return cache_->Erase(Ref(key)); }
  void Clear() { cache_->Clear(/*pinned_too=*/true); }

  // Evicts what no longer fits.
  void SetCapacity(std::uint64_t capacity) { cache_->SetCapacity(capacity); }
  // From now on every miss cost, of old entries too, is multiplied by `miss_cost_factor`. Rescales
  // each TTL. Fails unless the rent is at least zero and the factor above it.
  Result<void> SetPrices(Rent rent, double miss_cost_factor = 1) {
    return cache_->SetPrices(rent, miss_cost_factor);
  }

  // What the cache holds, and its bill so far.
  ElasticStats Stats() { return cache_->Stats(); }
  // Drops what has expired, and gives its memory back. See ElasticOptions::background.
  void Maintain() { cache_->Maintain(); }

 private:
  static const Item& ItemAt(const void* item) { return *static_cast<const Item*>(item); }
  static const View& ViewAt(const void* key) { return *static_cast<const View*>(key); }
  static elastic::KeyRef Ref(const View& key) { return {Hash{}(key), std::addressof(key)}; }

  static constexpr elastic::ItemType kItemType{
      .size = sizeof(Item),
      .alignment = alignof(Item),
      .hash = [](const void* item) noexcept -> std::uint64_t { return Hash{}(ItemAt(item).key); },
      .has_key = [](const void* item, const void* key) noexcept -> bool {
        return ItemAt(item).key == ViewAt(key);
      },
      .same_key = [](const void* a, const void* b) noexcept -> bool {
        return ViewAt(a) == ViewAt(b);
      },
      .move = [](void* to,
                 void* item) noexcept { new (to) Item(std::move(*static_cast<Item*>(item))); },
      .destroy = [](void* item) noexcept { static_cast<Item*>(item)->~Item(); },
  };

  explicit ElasticCache(std::unique_ptr<elastic::UntypedCache> cache) : cache_(std::move(cache)) {}

  std::unique_ptr<elastic::UntypedCache> cache_;
};

}  // namespace ebbcache
