// A 4 KiB ObjectCache::Read that hits RAM, beside a pread that hits the page cache.
// Usage: ram_hits NEW_DIRECTORY
#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <random>
#include <thread>

#include "base/check.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "ebbcache/object_cache.h"
#include "ebbcache/origins.h"
#include "turns.h"

namespace ebbcache {
namespace {

constexpr std::uint64_t kObjectBytes = 128_MiB;
constexpr std::uint64_t kReadBytes = 4_KiB;
constexpr int kReadsPerRound = 100'000;

using ReadAt = std::function<void(std::uint64_t offset, std::span<std::byte> out)>;

double NanosecondsPerRead(const ReadAt& read, std::uint64_t span, std::size_t seed) {
  alignas(64) std::array<std::byte, kReadBytes> buffer{};
  std::mt19937_64 random(seed);
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kReadsPerRound; ++i) {
    const std::uint64_t page = random() % (span / kReadBytes);
    read(page * kReadBytes, buffer);
    EBB_CHECK(buffer.back() == static_cast<std::byte>(page));
  }
  return Seconds(std::chrono::steady_clock::now() - start) * 1e9 / kReadsPerRound;
}

Result<void> CompareWithPread(const std::filesystem::path& directory) {
  const std::filesystem::path path = directory / "origin/bucket/events/part-00000.bin";
  std::filesystem::create_directories(path.parent_path());
  {
    std::ofstream out(path, std::ios::binary);
    for (std::uint64_t page = 0; page < kObjectBytes / kReadBytes; ++page) {
      out << std::string(kReadBytes, static_cast<char>(page));
    }
  }
  std::this_thread::sleep_for(std::chrono::seconds(3));  // A file that just changed is not cached.
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_NOATIME));
  const auto origin = OpenDirectoryOrigin(directory / "origin");
  EBB_TRY(origin);
  // Default settings, but for a policy that lets nothing expire during the run.
  CacheOptions options{.directory = directory / "cache"};
  options.prices.per_hour_waited = {40};
  const auto cache = ObjectCache::Open(*origin, options);
  EBB_TRY(cache);
  const ObjectName name{"bucket", "events/part-00000.bin"};
  EBB_TRY((*cache)->Stat(name));

  const std::array<ReadAt, 2> readers{
      [&](std::uint64_t offset, std::span<std::byte> out) {
        EBB_CHECK(pread(file.get(), out.data(), out.size(), static_cast<off_t>(offset)) > 0);
      },
      [&](std::uint64_t offset, std::span<std::byte> out) {
        EBB_CHECK((*cache)->Read(name, offset, out).ok());
      }};
  std::vector<std::byte> part(1_MiB);
  for (std::uint64_t at = 0; at < kObjectBytes; at += part.size()) readers[1](at, part);
  (*cache)->Flush();

  for (const std::uint64_t span : {1_MiB, kObjectBytes}) {
    const std::uint64_t before = (*cache)->Stats().bytes_from_ram;
    std::uint64_t read = 0;
    const auto times = bench::MediansOfTurns(2, [&](std::size_t reader, std::size_t round) {
      read += reader * kReadsPerRound * kReadBytes;
      return NanosecondsPerRead(readers[reader], span, 2 * round + reader);
    });
    const auto from_ram = static_cast<double>((*cache)->Stats().bytes_from_ram - before);
    fmt::print("over {}: pread {:.0f} ns, ObjectCache {:.0f} ns, ratio {:.2f} ({:.2f}% from RAM)\n",
               FormatSize(span), times[0], times[1], times[1] / times[0],
               100 * from_ram / static_cast<double>(read));
  }
  return {};
}

}  // namespace
}  // namespace ebbcache

int main(int argc, char** argv) {
  const auto outcome = argc == 2 ? ebbcache::CompareWithPread(argv[1])
                                 : ebbcache::Error{.message = "usage: ram_hits NEW_DIRECTORY"};
  if (!outcome) fmt::print(stderr, "{}\n", outcome.error().message);
  return outcome ? 0 : 1;
}
