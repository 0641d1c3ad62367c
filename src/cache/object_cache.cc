// ObjectCache: opening, closing and reading.
#include "ebbcache/object_cache.h"

#include <chrono>
#include <cmath>
#include <condition_variable>
#include <fstream>
#include <iterator>
#include <thread>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "cache/await.h"
#include "cache/batch.h"
#include "cache/core.h"
#include "cache/declare.h"
#include "cache/gather.h"
#include "cache/listing.h"
#include "cache/opening.h"
#include "cache/owned_request.h"

namespace ebbcache {
namespace {

using namespace std::chrono_literals;

// A larger index goes on loading while reads are passed through.
constexpr Duration kWaitForIndex = 1s;
constexpr Duration kMaintainEvery = 100ms;

Result<void> CheckOptions(const CacheOptions& options) {
  const auto invalid = [](const char* why) { return Error{ErrorCode::kInvalidArgument, why}; };
  if (options.disk_bytes > 0 && options.disk_bytes < 1_MiB) {
    return invalid("the disk tier needs at least 1MiB, or 0 to turn it off");
  }
  if (options.in_flight_bytes < 16_MiB) return invalid("in_flight_bytes must be at least 16MiB");
  if (options.lease < Duration::zero()) return invalid("the lease must not be negative");
  const Prices& prices = options.prices;
  for (const double price :
       {prices.per_get.usd, prices.per_list.usd, prices.per_gib.usd, prices.per_hour_waited.usd,
        prices.ram_rent.usd_per_gib_hour, prices.disk_rent.usd_per_gib_hour,
        Seconds(prices.origin_latency), prices.origin_bytes_per_second - 1}) {
    if (!std::isfinite(price) || price < 0)
      return invalid("prices must be finite and not negative");
  }
  return policy::Validate(options.blocks);
}

Result<policy::Tier> MakePolicy(const CacheOptions& options, std::uint64_t capacity, Rent rent) {
  const auto post = [executor = options.executor](auto job) { executor->Post(std::move(job)); };
  Result<policy::Tier> tier = policy::Tier::Create({.capacity = capacity,
                                                    .rent = rent,
                                                    .rental = options.rental,
                                                    .eviction = options.eviction,
                                                    .learner = {.post = post}});
  if (!tier || options.model.empty()) return tier;
  const std::string model = "model " + Quoted(options.model.native());
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(options.model, error);
  std::ifstream file(options.model, std::ios::binary);
  if (error || !file) return SystemError(model, error ? error.value() : errno);
  std::string saved(std::min<std::uintmax_t>(size, 64_MiB), '\0');
  file.read(saved.data(), static_cast<std::streamsize>(saved.size()));
  if (auto loaded = tier->LoadModel(saved); !loaded) return loaded.error().In(model);
  return tier;
}

}  // namespace

// What must go on the thread that closes the cache. Late callbacks may keep the core a while.
struct ObjectCache::Owned {
  std::shared_ptr<Origin> origin;
  std::shared_ptr<ThreadPool> pool;
  std::jthread ticker;
};

Result<std::unique_ptr<ObjectCache>> ObjectCache::Open(std::shared_ptr<Origin> origin,
                                                       CacheOptions options) {
  if (!origin) return Error{ErrorCode::kInvalidArgument, "the origin is null"};
  EBB_TRY(CheckOptions(options));
  auto owned = std::make_unique<Owned>(Owned{.origin = std::move(origin)});
  if (!options.clock) options.clock = SystemClock();
  if (!options.file_system) options.file_system = LocalFileSystem();
  if (!options.executor) {
    // Enough that a stalled disk, holding every reader and the writer, leaves some for the rest.
    options.executor = owned->pool = std::make_shared<ThreadPool>(cache::DiskReader::kMaxReads + 8);
  }

  auto ram_policy = MakePolicy(options, options.ram_bytes, options.prices.ram_rent);
  EBB_TRY(ram_policy);
  auto disk_policy = MakePolicy(options, options.disk_bytes, options.prices.disk_rent);
  EBB_TRY(disk_policy);
  auto memory = store::MemoryFile::Create(options.ram_bytes);
  EBB_TRY(memory);
  cache::Core::Parts parts{std::move(*ram_policy), std::move(*disk_policy), std::move(*memory)};
  if (options.disk_bytes > 0) {
    auto volume = options.file_system->Claim(
        {options.directory, owned->origin->Identity(), options.disk_bytes});
    EBB_TRY(volume);
    parts.volume = std::move(*volume);
  }

  auto core = std::make_shared<cache::Core>(*owned->origin, std::move(options), std::move(parts));
  if (cache::Locked lock(*core); core->disk.enabled()) {
    core->disk.Recover(lock);
  } else {
    core->BecomeReady(lock);
  }
  core->AwaitReady(kWaitForIndex);
  if (owned->pool) {
    owned->ticker = std::jthread([core](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any stopped;
      while (!stopped.wait_for(lock, stop, kMaintainEvery, [&] { return stop.stop_requested(); })) {
        core->Maintain();
      }
    });
  }
  return std::unique_ptr<ObjectCache>(new ObjectCache(std::move(owned), std::move(core)));
}

ObjectCache::ObjectCache(std::unique_ptr<Owned> owned, std::shared_ptr<cache::Core> core)
    : owned_(std::move(owned)), core_(std::move(core)) {}

ObjectCache::~ObjectCache() {
  owned_->ticker = {};
  core_->Close();
  if (owned_->pool) owned_->pool->Stop();
}

void ObjectCache::Maintain() { core_->Maintain(); }

void ObjectCache::Flush() {
  cache::AwaitCall(*core_->executor, [&](auto done) { core_->Flush(std::move(done)); });
}

std::optional<Reader> ObjectCache::TryOpenReader(const ReadRequest& request) {
  return core_->TryOpenReader(request);
}

void ObjectCache::OpenReader(const ReadRequest& request, Callback<Reader> done) {
  cache::Open(*core_, request, cache::Goal::kRead,
              [done = std::move(done)](Result<cache::Reply> reply) {
                if (!reply) return done(reply.error());
                done(std::move(*reply).ToReader());
              });
}

Result<ObjectInfo> ObjectCache::Stat(const ObjectName& name) {
  ReadRequest request = cache::RequestFor(name);
  request.head = true;
  const auto reader = cache::Await<Reader>(
      *core_->executor, [&](Callback<Reader> done) { OpenReader(request, std::move(done)); });
  EBB_TRY(reader);
  return reader->info();
}

Result<std::size_t> ObjectCache::Read(const ObjectName& name, std::uint64_t offset,
                                      std::span<std::byte> out) {
  ReadRequest request = cache::RequestFor(name);
  request.range = {.offset = offset, .length = out.size()};
  if (const auto count = core_->TryRead(request, out.data())) return *count;
  return cache::Await<std::size_t>(*core_->executor, [&](Callback<std::size_t> done) {
    Read(name, offset, out, std::move(done));
  });
}

void ObjectCache::Read(const ObjectName& name, std::uint64_t offset, std::span<std::byte> out,
                       Callback<std::size_t> done) {
  if (out.empty()) return done(0);
  ReadRequest request = cache::RequestFor(name);
  request.range = {.offset = offset, .length = out.size()};
  if (const auto count = core_->TryRead(request, out.data())) return done(*count);
  OpenReader(request, [core = core_.get(), out, done = std::move(done)](Result<Reader> reader) {
    // As with a file, there are no bytes past the end.
    if (!reader && reader.error().code == ErrorCode::kInvalidRange) return done(0);
    if (!reader) return done(reader.error());
    const ByteRange range = reader->range();
    cache::Scatter(*core, std::move(*reader), {{range, out.data()}},
                   [done, range](const Result<void>& read) {
                     done(read ? Result<std::size_t>(range.length) : read.error());
                   });
  });
}

Result<void> ObjectCache::ReadBatch(const ObjectName& name, std::span<const RangeBuffer> ranges) {
  return cache::Await<void>(*core_->executor,
                            [&](const Callback<void>& done) { ReadBatch(name, ranges, done); });
}

void ObjectCache::ReadBatch(const ObjectName& name, std::span<const RangeBuffer> ranges,
                            const Callback<void>& done) {
  cache::ReadBatch(*core_, name, ranges, done);
}

Result<Lease> ObjectCache::Declare(const Declaration& declaration) {
  auto pin = cache::Declare(*core_, declaration);
  EBB_TRY(pin);
  return Lease(std::move(*pin));
}

Result<WarmReport> ObjectCache::Warm(const Declaration& declaration) {
  return cache::Warm(*core_, declaration, false);
}

Result<WarmReport> ObjectCache::PlanWarm(const Declaration& declaration) {
  return cache::Warm(*core_, declaration, true);
}

ObjectCache::Ticket ObjectCache::TakeTicket() {
  cache::Locked lock(*core_, cache::Locked::Hits::kGoOn);
  return core_->TakeTicket(lock);
}

void ObjectCache::Listed(const Listing& listing, Ticket sent) {
  cache::Locked lock(*core_);
  cache::ApplyListing(*core_, lock, listing, sent);
}

void ObjectCache::Invalidate(const ObjectName& name) {
  cache::Locked lock(*core_);
  cache::ApplyWrite(*core_, lock, name);
}

}  // namespace ebbcache
