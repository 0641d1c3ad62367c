#include "server/resources.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <string>
#include <thread>

#include "s3/http.h"

namespace ebbcache::server {
namespace {

// The number that is word `index` of a file. A limit that is not set is "max" or -1, and so none.
std::optional<std::uint64_t> NumberIn(const std::filesystem::path& path, int index = 0) {
  std::ifstream file(path);
  std::string word;
  for (int i = 0; i <= index; ++i) file >> word;
  return file ? s3::ParseUnsigned(word) : std::nullopt;
}

void ApplyGroup(const std::filesystem::path& group, Resources& usable) {
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    usable.memory_bytes =
        std::min(usable.memory_bytes, NumberIn(group / name).value_or(UINT64_MAX));
  }
  const auto limit_cores = [&usable](auto quota, auto period) {
    if (!quota || period.value_or(0) == 0) return;
    usable.cores = std::clamp<std::size_t>((*quota + *period - 1) / *period, 1, usable.cores);
  };
  limit_cores(NumberIn(group / "cpu.max"), NumberIn(group / "cpu.max", 1));
  limit_cores(NumberIn(group / "cpu.cfs_quota_us"), NumberIn(group / "cpu.cfs_period_us"));
}

}  // namespace

Resources UsableResources(const std::filesystem::path& root) {
  Resources usable{static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE),
                   std::max(1U, std::thread::hardware_concurrency())};
  if (cpu_set_t cpus; sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
    usable.cores = CPU_COUNT(&cpus);

  // Lines read "ID:CONTROLLERS:PATH". A container may see its own group at the top.
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    std::string_view path = line;
    s3::TakeUntil(path, ':');
    std::filesystem::path group = root / "sys/fs/cgroup" / s3::TakeUntil(path, ':');
    ApplyGroup(group, usable);
    for (const auto& part : std::filesystem::path(path).relative_path()) {
      ApplyGroup(group /= part, usable);
    }
  }
  return usable;
}

std::uint64_t RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace ebbcache::server
