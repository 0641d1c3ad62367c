// How much of the machine this process may use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

namespace ebbcache::server {

struct Resources {
  std::uint64_t memory_bytes = 0;
  std::size_t cores = 0;
};

// The machine's, cut down by CPU affinity and by the limits of this process's control groups and
// their ancestors, of either version. `root` is where proc/ and sys/ are.
Resources UsableResources(const std::filesystem::path& root = "/");

// Raises the soft limit on open descriptors to the hard one, and returns it.
std::uint64_t RaiseDescriptorLimit();

}  // namespace ebbcache::server
