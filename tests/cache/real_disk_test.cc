// The cache on a real directory, and with real threads.
#include <sys/resource.h>
#include <sys/stat.h>

#include <atomic>
#include <fstream>
#include <random>
#include <thread>

#include "base/thread_pool.h"
#include "base/unique_fd.h"
#include "cache/check.h"
#include "cache/story.h"
#include "store/file_io.h"

namespace ebbcache::testing {
namespace {

namespace fs = std::filesystem;

std::uint64_t AllocatedUnder(const fs::path& directory) {
  std::uint64_t bytes = 0;
  for (const auto& file : fs::recursive_directory_iterator(directory)) {
    struct stat status{};
    if (lstat(file.path().c_str(), &status) == 0) bytes += status.st_blocks * 512;
  }
  return bytes;
}

// Every file's name, size and time of change.
std::string Fingerprint(const fs::path& directory) {
  std::set<std::string> lines;
  for (const auto& file : fs::recursive_directory_iterator(directory)) {
    lines.insert(file.path().string() +
                 std::to_string(file.last_write_time().time_since_epoch().count()));
  }
  return ::testing::PrintToString(lines);
}

fs::path OnlyDataFile(const TempDir& dir) {
  const std::vector<fs::path> files(fs::directory_iterator(dir.path() / "data"), {});
  EXPECT_EQ(files.size(), 1U);
  return files.at(0);
}

void OverwriteByte(const fs::path& file, std::streamoff offset) {
  std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
  const char byte = static_cast<char>(stream.seekg(offset).get() ^ 1);
  stream.seekp(offset).put(byte);
}

Result<std::unique_ptr<ObjectCache>> OpenAt(const fs::path& directory) {
  return ObjectCache::Open(std::make_shared<FakeOrigin>(nullptr), {.directory = directory});
}

TEST(RealDisk, AnObjectIsOnePrivateSparseFileOfItsOwnLength) {
  const TempDir dir;
  Scenario s({.directory = dir.path()});
  s.origin->Put("a", PatternBytes(10'000'001));
  ASSERT_TRUE(ReadsRight(s, "a", 0, 16_KiB));
  ASSERT_TRUE(ReadsRight(s, "a", 10'000'000, 1));
  const fs::path file = OnlyDataFile(dir);
  EXPECT_EQ(fs::file_size(file), 10'000'001U);
  EXPECT_LE(AllocatedUnder(dir.path() / "data"), 32_KiB);
  for (const fs::path& path : {file, dir.path(), dir.path() / "index"}) {
    EXPECT_EQ(fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all),
              fs::perms::none);
  }
  s.Restart();
  EXPECT_TRUE(ReadFetches(s, "a", 10'000'000, 1, 0));
}

TEST(RealDisk, AllocationStaysWithinTheLimitIndexIncluded) {
  const TempDir dir;
  Scenario s({.directory = dir.path(), .disk_bytes = 4_MiB, .ram_bytes = 0});
  s.origin->Put("a", PatternBytes(24_MiB));
  std::mt19937_64 random(1);
  for (int i = 0; i < 400; ++i) {
    ASSERT_TRUE(ReadsRight(s, "a", random() % 24_MiB, 1 + random() % 100_KiB));
    ASSERT_LE(AllocatedUnder(dir.path()), 4_MiB);
  }
  EXPECT_GT(AllocatedUnder(dir.path()), 3_MiB);
  EXPECT_GT(s.cache->Stats().disk_punches, 0U);
}

TEST(RealDisk, SurvivesWhateverIsDoneToItsFiles) {
  const std::vector<std::function<void(const TempDir&)>> damages{
      [](const TempDir& dir) { OverwriteByte(OnlyDataFile(dir), 70'000); },
      [](const TempDir& dir) { fs::resize_file(OnlyDataFile(dir), 5000); },
      [](const TempDir& dir) {
        const UniqueFd file(open(OnlyDataFile(dir).c_str(), O_WRONLY));
        EXPECT_OK(store::PunchHole(file.get(), {64_KiB, 4_KiB}));
      },
      [](const TempDir& dir) { fs::remove(OnlyDataFile(dir)); },
      [](const TempDir& dir) { fs::remove_all(dir.path() / "data"); },
      [](const TempDir& dir) { fs::remove_all(dir.path() / "index"); },
      [](const TempDir& dir) { std::ofstream(dir.path() / "index" / "CURRENT") << "junk"; },
      [](const TempDir& dir) { fs::remove_all(dir.path()); }};
  for (std::size_t i = 0; i < 2 * damages.size(); ++i) {
    SCOPED_TRACE(i);
    const TempDir dir;
    Scenario s({.directory = dir.path(), .ram_bytes = 0});
    s.origin->Put("a", PatternBytes(300'000));
    ASSERT_TRUE(ReadsRight(s, "a", 0, 300'000));
    if (i % 2 == 0) s.Stop();
    damages[i / 2](dir);
    if (i % 2 == 0) s.Start();
    for (int run = 0; run < 2; ++run) {
      EXPECT_TRUE(ReadsRight(s, "a", 0, 300'000));
      EXPECT_TRUE(ReadFetches(s, "a", 0, 300'000, 0));
      EXPECT_EQ(fs::file_size(OnlyDataFile(dir)), 300'000U);
      s.Restart();
    }
  }
}

TEST(RealDisk, StartingPunchesOnlyFilesThatHoldUnrecordedBytes) {
  const TempDir dir;
  Scenario s({.directory = dir.path(), .read_ahead = false});
  s.origin->Put("a", PatternBytes(4_MiB));
  // So many pieces that ext4 needs a block for their map.
  for (int i = 0; i < 12; ++i) ASSERT_TRUE(ReadsRight(s, "a", i * 128_KiB, 16_KiB));
  s.Restart();
  EXPECT_EQ(s.cache->Stats().disk_punches, 0U);

  s.Stop();
  const std::uint64_t before = AllocatedUnder(dir.path() / "data");
  OverwriteByte(OnlyDataFile(dir), 3_MiB);
  EXPECT_EQ(cache::CheckDirectory(*LocalFileSystem(), dir.path())->orphan_bytes, 4_KiB);
  s.Start();
  EXPECT_EQ(AllocatedUnder(dir.path() / "data"), before);
}

TEST(RealDisk, TinyObjectsTakeBoundedInodesAndNoDescriptors) {
  const auto count = [](const fs::path& folder) {
    return std::distance(fs::directory_iterator(folder), {});
  };
  const TempDir dir;
  Scenario s({.directory = dir.path(), .disk_bytes = 1_MiB});
  std::ptrdiff_t descriptors = 0;
  for (int i = 0; i < 1000; ++i) {
    s.origin->Put(std::to_string(i), "tiny");
    ASSERT_TRUE(ReadsRight(s, std::to_string(i), 0, 4));
    if (i == 0) descriptors = count("/proc/self/fd");
  }
  EXPECT_LE(count(dir.path() / "data"), 1_MiB / 4_KiB);
  EXPECT_LE(AllocatedUnder(dir.path()), 1_MiB);
  EXPECT_LE(count("/proc/self/fd"), descriptors + 8);  // The index's tables.
}

TEST(RealDisk, ALackOfDescriptorsIsNotTakenForDamage) {
  const TempDir dir;
  const auto volume = *LocalFileSystem()->Claim({dir.path()});
  alignas(Volume::kPageBytes) std::array<std::byte, Volume::kPageBytes> page{};
  ASSERT_OK(volume->Write(1, page.size(), 0, page));
  rlimit limit{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  const rlimit none{0, limit.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  const Result<void> read = volume->Read(1, 0, page);
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
  EXPECT_TRUE(Fails(read, ErrorCode::kOverloaded));
}

TEST(Directory, IsRefusedUntouchedIfItIsNotOursToUse) {
  const auto refused = [](const TempDir& dir, const std::string& why) {
    const std::string before = Fingerprint(dir.path());
    EXPECT_TRUE(Fails(OpenAt(dir.path()), ErrorCode::kInvalidArgument, why));
    EXPECT_EQ(Fingerprint(dir.path()), before);
  };
  const TempDir dir;
  {
    const Scenario running({.directory = dir.path()});
    refused(dir, "in use by another ebbcache");
  }
  std::ofstream(dir.path() / "EBBCACHE") << "format 1\norigin elsewhere\n";
  refused(dir, "caches the origin 'elsewhere'");
  std::ofstream(dir.path() / "EBBCACHE") << "format 2\nanything";
  refused(dir, "has format 2");

  const TempDir personal;
  std::ofstream(personal.path() / "thesis.txt") << "mine";
  refused(personal, "'thesis.txt'");
  EXPECT_TRUE(
      Fails(OpenAt(personal.path() / "thesis.txt" / "below"), ErrorCode::kNotFound, "thesis.txt"));
}

TEST(Check, ReportsDamageAndChangesNothing) {
  const TempDir dir;
  Scenario s({.directory = dir.path()});
  s.origin->Put("a", PatternBytes(300'000));
  ASSERT_TRUE(ReadsRight(s, "a", 0, 100'000));
  const auto check = [&] { return cache::CheckDirectory(*LocalFileSystem(), dir.path()); };
  EXPECT_TRUE(Fails(check(), ErrorCode::kInvalidArgument, "in use"));
  s.Stop();
  EXPECT_EQ(check()->blocks, 7U);
  EXPECT_TRUE(check()->sound());

  OverwriteByte(OnlyDataFile(dir), 70'000);
  std::ofstream(dir.path() / "data" / "00000000ff") << "orphan";
  const std::string before = Fingerprint(dir.path());
  const cache::CheckReport report = *check();
  EXPECT_EQ(report.bad_blocks, 1U);
  EXPECT_EQ(report.damaged.at(0).key, "a");
  EXPECT_EQ(report.orphan_files, 1U);
  EXPECT_EQ(Fingerprint(dir.path()), before);
}

TEST(Threads, ReadersWritersEvictionAndExpiryNeverMixBytes) {
  const TempDir dir;
  const auto clock = std::make_shared<FakeClock>();
  const auto network = std::make_shared<ThreadPool>(3);
  const auto origin = std::make_shared<FakeOrigin>(network);
  constexpr std::size_t kSize = 2_MiB;
  const std::vector<std::string> contents{PatternBytes(kSize, 1), PatternBytes(kSize, 2)};
  for (const char* key : {"0", "1", "2"}) origin->Put(key, contents[0]);
  auto cache = *ObjectCache::Open(
      origin, {.directory = dir.path(), .disk_bytes = 4_MiB, .ram_bytes = 2_MiB, .clock = clock});

  std::atomic<int> right = 0;
  const auto work = [&](std::uint64_t seed) {
    std::mt19937_64 random(seed);
    for (int i = 0; i < 600; ++i) {
      const ObjectName name = NameOf(std::to_string(random() % 3));
      if (random() % 100 == 0) {
        origin->Put(name.key, contents[random() % 2]);
        cache->Invalidate(name);
      } else if (random() % 20 == 0) {
        EXPECT_OK(cache->Stat(name));
        clock->Advance(seed == 0 ? 20s : 0s);
        cache->Maintain();
      }
      std::string out(1 + random() % 100_KiB, '\0');
      const std::size_t offset = random() % 16 * 120_KiB;
      const Result<std::size_t> read = cache->Read(name, offset, Writable(out));
      if (!read && read.error().code == ErrorCode::kPreconditionFailed) continue;
      ASSERT_OK(read);
      ASSERT_TRUE(contents[0].compare(offset, out.size(), out) == 0 ||
                  contents[1].compare(offset, out.size(), out) == 0);
      ++right;
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (std::uint64_t seed = 0; seed < 4; ++seed) threads.emplace_back(work, seed);
  }
  EXPECT_GT(right, 1200);
  cache.reset();
  network->Stop();
  EXPECT_TRUE(cache::CheckDirectory(*LocalFileSystem(), dir.path())->sound());
}

}  // namespace
}  // namespace ebbcache::testing
