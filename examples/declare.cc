// Leases Parquet columns, and prints the path of a sparse file that any Parquet reader can read
// them from. The lease lasts until standard input ends. Each line of input names another key of the
// bucket, which is read into the cache meanwhile and may evict anything but the lease.
#include <ebbcache/object_cache.h>
#include <ebbcache/origins.h>

#include <iostream>
#include <string>
#include <vector>

namespace {

ebbcache::Result<void> HoldColumns(const std::vector<std::string>& args) {
  auto origin = ebbcache::OpenDirectoryOrigin(args[0]);
  if (!origin) return origin.error();
  auto cache = ebbcache::ObjectCache::Open(
      *origin, {.directory = args[1], .disk_bytes = std::stoull(args[2]) << 20U});
  if (!cache) return cache.error();

  const std::string& bucket = args[3];
  const auto lease =
      (*cache)->Declare({.name = {bucket, args[4]}, .columns = {args.begin() + 5, args.end()}});
  if (!lease) return lease.error();
  std::cout << lease->UncheckedPath().string() << '\n' << std::flush;

  for (std::string key; std::getline(std::cin, key);) {
    if (const auto warmed = (*cache)->Warm({.name = {bucket, key}}); !warmed) return warmed.error();
    std::cout << (*cache)->Stats().disk_evicted_bytes << " bytes evicted\n" << std::flush;
  }
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 6) {
    std::cerr << "usage: declare DIRECTORY CACHE_DIRECTORY DISK_MIB BUCKET KEY [COLUMN...]\n";
    return 2;
  }
  const auto held = HoldColumns({argv + 1, argv + argc});
  if (!held) std::cerr << held.error().message << '\n';
  return held ? 0 : 1;
}
