// Seeded random operations on the real cache, checked against plain bytes and the consistency rule.
// EBBCACHE_MODEL_SEEDS=FIRST-LAST picks the seeds.
#include <cstdio>
#include <cstdlib>
#include <list>

#include "cache/model_world.h"

namespace ebbcache::testing {
namespace {

class ModelRun : ModelWorld {
 public:
  explicit ModelRun(std::uint64_t seed) : ModelWorld(seed) {
    s_.disk->before_call = [this](FakeDisk::Call) { return DuringDiskCall(); };
  }
  ModelRun(const ModelRun&) = delete;
  ModelRun& operator=(const ModelRun&) = delete;
  ~ModelRun() {
    s_.disk->before_call = nullptr;
    EndReaders();
    if (::testing::Test::HasFailure()) std::fputs(story_.c_str(), stdout);
  }

  void Run() {
    for (int step = 0; step < 300 && !::testing::Test::HasFailure(); ++step) {
      Chance(12) ? BlockingStep() : Step();
      CheckLeases();
      ASSERT_LE(s_.cache->Stats().ram_bytes, s_.options.ram_bytes);
      ASSERT_LE(s_.disk->most_data_bytes, s_.options.disk_bytes);
    }
    CheckTheEnd();
  }

 private:
  struct Read {
    std::uint64_t number;
    std::size_t key;
    std::size_t oldest_state;
    Instant arrival;
    std::uint64_t origin_faults;
    std::optional<Range> range;
    std::string if_match;
    bool head;
    bool asks;  // It is an open that must reach the origin.
    std::unique_ptr<Download> download;
  };
  struct SentListing {
    ObjectCache::Ticket sent;
    Listing listing;
    std::vector<std::size_t> states;
  };
  struct HeldLease {
    Lease lease;
    std::shared_ptr<const std::string> bytes;
    bool damaged = false;
  };

  void BeginRead() {
    const std::size_t key = Below(kModelKeys.size());
    const KeyHistory& history = history_[key];
    Read read{.number = ++reads_begun_,
              .key = key,
              .arrival = s_.clock->Now(),
              .origin_faults = OriginIsSound() ? origin_faults_ : UINT64_MAX,
              .head = Chance(6)};
    if (!Chance(8)) read.range = RandomRange(key);
    if (Chance(6))
      read.if_match = history.at(history.latest() - Below(2) % (history.latest() + 1)).etag;
    const bool open = read.head || (read.if_match.empty() && (!read.range || read.range->suffix));
    const bool trusted = key + 1 == kModelKeys.size();
    read.asks = open && !trusted;
    const Duration lease = open ? 0s : s_.options.lease;
    read.oldest_state = history.Oldest(read.arrival, trusted ? kModelTrust : lease);
    Tell(key, fmt::format("read {} begins: {} {}", read.number, open ? "an open" : "a range",
                          read.if_match));
    read.download = std::make_unique<Download>(
        *s_.cache, ReadRequest{kBucket, kModelKeys[key], "", read.range, read.head, read.if_match});
    reads_.push_back(std::move(read));
  }

  void CheckRead(const Read& read) {
    const Download& download = *read.download;
    KeyHistory& history = history_[read.key];
    Tell(read.key,
         fmt::format("read {} ends: {} {}", read.number, download.info ? download.info->etag : "",
                     download.outcome->ok() ? "" : download.outcome->error().message));
    if (download.info) {
      const KeyHistory::State* state = history.Find(download.info->etag, read.oldest_state);
      ASSERT_NE(state, nullptr) << "it served " << download.info->etag << ", which is too old";
      ASSERT_TRUE(read.if_match.empty() || read.if_match == state->etag);
      const std::size_t size = state->bytes->size();
      ASSERT_EQ(download.info->size, size);
      ASSERT_TRUE(download.range == (read.range ? read.range->Within(size) : ByteRange{0, size}));
      ASSERT_EQ(state->bytes->compare(download.range.offset, download.body.size(), download.body),
                0)
          << "a wrong byte";
      if (read.asks) history.NoteSeen(history.NumberOf(*state));
    }
    if (download.outcome->ok()) {
      ASSERT_EQ(download.body.size(), read.head ? 0 : download.range.length);
      return;
    }
    // Nothing that happens to the cache is an excuse: only what happens to the object or the
    // origin.
    const KeyHistory::State& now = history.at(history.latest());
    const bool possible = now.bytes && (read.if_match.empty() || read.if_match == now.etag) &&
                          (!read.range || read.range->Within(now.bytes->size()));
    const Duration memory = 2 * kModelTrust;
    ASSERT_FALSE(possible && read.origin_faults == origin_faults_ &&
                 history.SteadySince(read.arrival - memory))
        << "it failed for no reason: " << download.outcome->error().message;
  }

  void PumpOne(std::size_t room) {
    if (reads_.empty()) return;
    const auto read = AnyOf(reads_);
    if (read->download->Take(room)) {
      CheckRead(*read);
      reads_.erase(read);
    }
  }

  // A listing takes three calls: it is sent, the origin makes it, and it arrives.
  void List() {
    if (!listing_) {
      listing_ = {s_.cache->TakeTicket(), {}, {}};
      Tell(kAllKeys, "a listing is sent");
      if (Chance(2)) return;
    }
    if (listing_->states.empty()) {
      Tell(kAllKeys, "the listing is made");
      listing_->listing = s_.origin->List(kBucket, "");
      for (std::size_t key = 0; key < kModelKeys.size(); ++key) {
        for (const Listing::Object& object : listing_->listing.objects) {
          if (object.key == kModelKeys[key])
            history_[key].NoteListed(listing_->sent.time, s_.clock->Now());
        }
        listing_->states.push_back(history_[key].latest());
      }
      return;
    }
    Tell(kAllKeys, "the listing arrives");
    s_.cache->Listed(listing_->listing, listing_->sent);
    for (std::size_t key = 0; key < kModelKeys.size(); ++key) {
      // A listing shows a forbidden object as if it could be read.
      const std::size_t state = listing_->states[key];
      if (!history_[key].at(state).etag.empty()) history_[key].NoteSeen(state);
    }
    listing_.reset();
  }

  void DamageTheDisk() {
    const FileId id = DamageAFile();
    for (HeldLease& held : leases_) held.damaged = held.damaged || FileOf(held.lease) == id;
    damaged_ = true;
  }

  // Something that does not block, and so may also happen in the middle of a call to the disk.
  void Step() {
    const std::uint64_t dice = Below(100);
    if (dice < 22) {
      BeginRead();
    } else if (dice < 45) {
      PumpOne(Chance(2) ? Below(50'000) : SIZE_MAX);
    } else if (dice < 78) {
      for (std::uint64_t jobs = Below(20); jobs > 0; --jobs) s_.executor->RunOne();
    } else if (dice < 81) {
      ChangeTheOrigin();
    } else if (dice < 85) {
      List();
    } else if (dice < 93) {
      s_.clock->Advance(OneOf<Duration>({1ms, 1ms, 600ms, 600ms, 3s, 11s, 3min, 2h}));
      s_.cache->Maintain();
    } else if (dice < 96) {
      DamageTheDisk();
    } else if (dice < 97 && !reads_.empty()) {
      reads_.pop_front();  // Its client has gone.
    } else {
      SetOriginFaults(Chance(5));
    }
  }

  std::optional<ErrorCode> DuringDiskCall() {
    if (!std::exchange(busy_, true)) {
      while (Chance(3)) Step();
      busy_ = false;
    }
    if (calls_to_live_ == 1) s_.disk->dead = true;
    if (calls_to_live_ > 0) --calls_to_live_;
    if (Chance(60)) return OneOf({ErrorCode::kIo, ErrorCode::kNoSpace});
    return std::nullopt;
  }

  static FileId FileOf(const Lease& lease) { return std::stoull(lease.UncheckedPath()); }

  void Declare() {
    const std::size_t key = Below(kModelKeys.size());
    damaged_ = false;
    Tell(key, "is declared");
    Result<Lease> lease =
        s_.cache->Declare({NameOf(kModelKeys[key]), {RandomRange(key), RandomRange(key)}});
    if (!lease) return;
    const auto bytes = history_[key].Find(lease->info().etag, 0)->bytes;
    leases_.push_back({std::move(*lease), bytes, damaged_});
  }

  // The file itself must hold every declared byte.
  void CheckLeases() {
    for (const HeldLease& held : leases_) {
      if (held.damaged) continue;
      for (const ByteRange range : held.lease.ranges()) {
        const FakeDisk::File& file = s_.disk->files.at(FileOf(held.lease));
        for (std::uint64_t at = range.offset / 4096 * 4096; at < range.end(); at += 4096) {
          const std::string_view expected = std::string_view(*held.bytes).substr(at, 4096);
          ASSERT_TRUE(file.contains(at) && file.at(at)->starts_with(expected))
              << "a lease lost bytes";
        }
      }
    }
  }

  void ReadLease() {
    if (leases_.empty() || leases_.front().lease.ranges().empty()) return;
    const HeldLease& held = leases_.front();
    const ByteRange range = held.lease.ranges().back();
    std::string out(range.length, '\0');
    if (held.lease.Read(range.offset, Writable(out))) {
      ASSERT_EQ(held.bytes->compare(range.offset, out.size(), out), 0) << "a wrong leased byte";
    }
  }

  // With all else holding still, what follows an open names its version, and gets its bytes.
  void OpenAndReadBatch() {
    const std::size_t key = Below(kModelKeys.size() - 1);  // Not the trusted one.
    s_.executor->RunAll();
    busy_ = true;
    Tell(key, "is opened and read in a batch");
    const Result<ObjectInfo> info = s_.Open(kModelKeys[key]);
    if (info && !origin_faulty_) {
      history_[key].NoteSeen(history_[key].latest());
      const std::string truth = s_.Truth(kModelKeys[key]);
      std::array<std::string, 3> outs;
      std::vector<RangeBuffer> batch;
      for (std::string& out : outs) {
        const ByteRange range = RandomRange(key).Within(truth.size()).value_or(ByteRange{});
        out.resize(range.length);
        batch.push_back({range.offset, Writable(out)});
      }
      s_.origin->TakeCounts();
      EXPECT_OK(s_.cache->ReadBatch(NameOf(kModelKeys[key]), batch));
      EXPECT_FALSE(s_.origin->TakeCounts().unguarded.contains(kModelKeys[key]))
          << "a fill did not name its version";
      for (std::size_t i = 0; i < outs.size(); ++i) {
        EXPECT_EQ(truth.compare(batch[i].offset, outs[i].size(), outs[i]), 0) << "a wrong byte";
      }
    }
    busy_ = false;
  }

  void EndReaders() {
    reads_.clear();
    leases_.clear();
    listing_.reset();
  }

  void Restart(bool crash) {
    if (crash) {
      calls_to_live_ = 1 + Below(6);
      for (int steps = 0; steps < 20 && !s_.disk->dead; ++steps) Step();
      calls_to_live_ = 0;
    }
    busy_ = true;
    EndReaders();
    Tell(kAllKeys, crash ? "crash" : "restart");
    crash ? s_.Kill() : s_.Stop();
    if (crash && Chance(2)) s_.disk->CutPower(random_);
    if (Chance(4)) DamageTheIndex();
    s_.Start();
    busy_ = false;
  }

  void BlockingStep() {
    const std::uint64_t dice = Below(20);
    if (dice < 5 && leases_.size() < 3) {
      Declare();
    } else if (dice < 8) {
      ReadLease();
    } else if (dice < 10 && !leases_.empty()) {
      leases_.pop_front();
    } else if (dice < 11) {
      const std::size_t key = Below(kModelKeys.size());
      Tell(key, "is purged");
      s_.cache->Purge(kBucket, kModelKeys[key]);
    } else if (dice < 13) {
      Restart(dice == 12);
    } else if (dice < 15) {
      OpenAndReadBatch();
    } else if (dice < 16) {
      const std::size_t key = Below(kModelKeys.size());
      Tell(key, "is warmed");
      std::ignore = s_.cache->Warm({NameOf(kModelKeys[key]), {RandomRange(key)}});
    } else {
      s_.executor->RunAll();
    }
  }

  // Every read ends, the files hold only what is recorded, and purging leaves nothing.
  void CheckTheEnd() {
    s_.disk->before_call = nullptr;
    for (int round = 0; round < 10'000 && !reads_.empty(); ++round) {
      s_.executor->RunAll();
      PumpOne(SIZE_MAX);
    }
    EXPECT_TRUE(reads_.empty()) << "a read never ended";
    EndReaders();
    s_.Advance(11s);
    if (Chance(2)) {
      s_.Restart();
      EXPECT_LE(s_.disk->DataBytes(), s_.cache->Stats().disk_data_bytes) << "space has leaked";
    }
    s_.cache->Purge(kBucket, "");
    s_.Advance(11s);
    const CacheStats stats = s_.cache->Stats();
    EXPECT_EQ(stats.ram_bytes + stats.in_flight_bytes + stats.unwritten_bytes, 0U);
    EXPECT_EQ(stats.disk_data_bytes + stats.disk_files, 0U);
    EXPECT_TRUE(s_.disk->files.empty()) << "space has leaked";
    EXPECT_EQ(stats.disk_bytes, s_.options.disk_bytes > 0 ? FakeDisk::kOverheadBytes : 0);
  }

  std::list<Read> reads_;
  std::uint64_t reads_begun_ = 0;
  std::list<HeldLease> leases_;
  std::optional<SentListing> listing_;
  std::uint64_t calls_to_live_ = 0;
  bool busy_ = false;
  bool damaged_ = false;
};

TEST(Model, RandomOperationsNeverGiveAWrongOrStaleByte) {
  std::uint64_t first = 1;
  std::uint64_t last = 100;
  if (const char* seeds = std::getenv("EBBCACHE_MODEL_SEEDS")) {
    ASSERT_EQ(std::sscanf(seeds, "%lu-%lu", &first, &last), 2) << "expected FIRST-LAST";
  }
  for (std::uint64_t seed = first; seed <= last && !HasFailure(); ++seed) {
    SCOPED_TRACE("EBBCACHE_MODEL_SEEDS=" + std::to_string(seed) + "-" + std::to_string(seed));
    ModelRun(seed).Run();
  }
}

}  // namespace
}  // namespace ebbcache::testing
