// The model test's dice, and the origin and the disk that they play tricks with.
#pragma once

#include <fmt/format.h>

#include <array>
#include <random>

#include "base/text.h"
#include "cache/model.h"
#include "cache/story.h"

namespace ebbcache::testing {

inline constexpr std::array<const char*, 4> kModelKeys{"t/a", "t/b", "t/c", "trusted"};
inline constexpr Duration kModelTrust = 1min;

inline constexpr std::size_t kAllKeys = SIZE_MAX;

class ModelWorld {
 protected:
  explicit ModelWorld(std::uint64_t seed) : random_(seed), s_(RandomOptions()) {
    s_.executor->Shuffle(seed);
    s_.origin->piece_bytes = 1000 + Below(100'000);
    for (std::size_t key = 0; key < kModelKeys.size(); ++key) Overwrite(key);
  }

  // Adds a line to the story that a failure tells.
  void Tell(std::size_t key, std::string_view event) {
    story_ += fmt::format("{:10.3f} {} {}\n", Seconds(s_.clock->Now() - FakeClock().Now()),
                          key < kModelKeys.size() ? kModelKeys[key] : "*", event);
  }

  std::uint64_t Below(std::uint64_t limit) { return random_() % limit; }
  bool Chance(std::uint64_t one_in) { return Below(one_in) == 0; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  // Requires: it is not empty.
  auto AnyOf(auto& container) {
    return std::next(container.begin(), static_cast<long>(Below(container.size())));
  }

  CacheOptions RandomOptions() {
    return {.disk_bytes = OneOf({0_MiB, 1_MiB, 1_MiB, 64_MiB}),
            .ram_bytes = OneOf({0_KiB, 40_KiB, 400_KiB, 64_MiB}),
            .prices = {.disk_rent = {OneOf({0.0, 0.1})}},
            .rental = OneOf({"learned", "breakeven", "randomized", "ttl:3s"}),
            .eviction = OneOf({"lru", "gdsf", "s3fifo"}),
            .blocks = OneOf<BlockSizes>({{}, {4_KiB, 8_KiB, 64_KiB}, {64_KiB, 64_KiB, 64_KiB}}),
            .lease = OneOf({0s, 10s, 10s}),
            .trust = {{"*/trusted", kModelTrust}}};
  }

  void Overwrite(std::size_t key) {
    const std::size_t sizes = Chance(8) ? Below(3) * 5000 : 100'000 + Below(600'000);
    const bool same_size = writes_ >= kModelKeys.size() && Chance(2);
    size_[key] = same_size ? size_[key] : sizes;
    s_.origin->Forbid(kModelKeys[key], false);
    const std::string etag = s_.origin->Put(kModelKeys[key], PatternBytes(size_[key], ++writes_));
    Tell(key, "becomes " + etag);
    history_[key].Append({etag, s_.origin->At(kModelKeys[key]).bytes}, s_.clock->Now());
  }

  Range RandomRange(std::size_t key) {
    const std::uint64_t length = 1 + Below(Chance(3) ? 400'000 : 30'000);
    if (Chance(6)) return Range::Last(length);
    // Runs of adjacent reads wake read-ahead.
    const std::uint64_t offset =
        Chance(2) ? next_[key] % (size_[key] + 1) : Below(size_[key] + 100);
    next_[key] = offset + length;
    return {offset, length};
  }

  void ChangeTheOrigin() {
    const std::size_t key = Below(kModelKeys.size());
    if (Chance(6)) {
      Chance(2) ? s_.origin->Delete(kModelKeys[key]) : s_.origin->Forbid(kModelKeys[key]);
      Tell(key, "is deleted or forbidden");
      history_[key].Append({}, s_.clock->Now());
    } else {
      Overwrite(key);
    }
    if (Chance(3)) {  // It went through the cache.
      Tell(key, "is invalidated");
      s_.cache->Invalidate(NameOf(kModelKeys[key]));
      history_[key].NoteSeen(history_[key].latest());
    }
  }

  void SetOriginFaults(bool faulty) {
    const std::uint64_t which = faulty ? Below(5) : 5;
    s_.origin->faults = {.down = which == 0,
                         .ignores_if_match = Chance(2),
                         .shifts_range = which == 1,
                         .short_body = which == 2,
                         .long_body = which == 3,
                         .resets = which == 4};
    bad_answers_ = bad_answers_ || faulty;
    origin_faulty_ = faulty;
    origin_faults_ += faulty ? 1 : 0;
  }

  // Whether it behaves, and no answer from when it did not can still be on its way.
  bool OriginIsSound() {
    if (!origin_faulty_ && s_.executor->idle()) bad_answers_ = false;
    return !bad_answers_;
  }

  // Flips a bit of a file, or punches, truncates or deletes it. Returns which, or 0.
  FileId DamageAFile() {
    if (s_.disk->files.empty()) return 0;
    const FileId id = AnyOf(s_.disk->files)->first;
    FakeDisk::File& file = s_.disk->files.at(id);
    if (file.empty() || Chance(10)) {
      s_.disk->files.erase(id);
    } else if (const auto page = AnyOf(file); Chance(2)) {
      FakeDisk::FlipBit(page->second, Below(4096));
    } else {
      file.erase(page, Chance(2) ? std::next(page) : file.end());
    }
    return id;
  }

  // Loses the index, or a row of it, or a bit of a row.
  void DamageTheIndex() {
    if (s_.disk->index.empty() || Chance(8)) {
      s_.disk->index.clear();
    } else if (const auto row = AnyOf(s_.disk->index); row->second.empty() || Chance(2)) {
      s_.disk->index.erase(row);
    } else {
      std::string changed = row->second;
      char& byte = *AnyOf(changed);
      byte = static_cast<char>(byte ^ (1U << Below(8)));
      // An object of another bucket would rightly outlast the last purge.
      if (changed.find(kBucket) == row->second.find(kBucket)) row->second = changed;
      Tell(kAllKeys, "a bit flips in the row " + ::testing::PrintToString(row->first));
    }
  }

  std::mt19937_64 random_;
  Scenario s_;
  std::string story_;
  std::array<KeyHistory, kModelKeys.size()> history_;
  std::array<std::size_t, kModelKeys.size()> size_{};
  std::array<std::uint64_t, kModelKeys.size()> next_{};
  std::uint64_t writes_ = 0;
  bool origin_faulty_ = false;
  std::uint64_t origin_faults_ = 0;
  bool bad_answers_ = false;
};

}  // namespace ebbcache::testing
