// How the callers of GetOrLoad share one load.
#include <condition_variable>
#include <thread>

#include "elastic/shard.h"

namespace ebbcache::elastic {

// Guarded by the shard's lock.
struct Shard::PendingLoad {
  KeyRef key;  // The loader's own.
  std::thread::id loader = std::this_thread::get_id();
  std::condition_variable finished{};
  std::uint32_t waiters = 0;
  bool done = false;
  // Once done, neither is set if the load threw. The item has a pin for each waiter.
  void* item = nullptr;
  std::optional<Error> error{};
};

Shard::Loads::iterator Shard::FindLoad(KeyRef key) {
  for (auto [load, last] = loads_.equal_range(key.hash); load != last; ++load) {
    if (type_.same_key(load->second->key.key, key.key)) return load;
  }
  return loads_.end();
}

Result<void*> Shard::Load(KeyRef key, const std::function<Result<NewItem>()>& load) {
  std::unique_lock lock(mutex_);
  for (auto found = FindLoad(key); found != loads_.end(); found = FindLoad(key)) {
    const std::shared_ptr<PendingLoad> other = found->second;
    if (other->loader == std::this_thread::get_id()) {
      return Error{ErrorCode::kInvalidArgument, "a load asked for the key that it is loading"};
    }
    ++other->waiters;
    other->finished.wait(lock, [&] { return other->done; });
    if (other->item != nullptr) return other->item;
    if (other->error) return *other->error;
  }
  if (const std::optional<Cell> cell = Find(key)) {
    At(*cell).Pin();
    return At(*cell).item();
  }

  const auto pending = std::make_shared<PendingLoad>(key);
  loads_.emplace(key.hash, pending);
  lock.unlock();
  try {
    const Result<NewItem> outcome = load();
    void* item = FinishLoad(*pending, &outcome);
    if (!outcome) return outcome.error();
    return item;
  } catch (...) {
    FinishLoad(*pending, nullptr);
    throw;
  }
}

void* Shard::FinishLoad(PendingLoad& load, const Result<NewItem>* outcome) {
  Lock lock(*this);
  const auto found = FindLoad(load.key);
  const bool current = found != loads_.end() && found->second.get() == &load;
  if (current) loads_.erase(found);
  if (outcome != nullptr && outcome->ok()) {
    load.item = current ? Add(lock, load.key, **outcome, false) : AddUnfindable(**outcome);
    Entry::Of(load.item).Pin(load.waiters);
  } else if (outcome != nullptr) {
    load.error = outcome->error();
  }
  load.done = true;
  load.finished.notify_all();
  return load.item;
}

}  // namespace ebbcache::elastic
