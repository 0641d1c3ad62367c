// Deciding whether a directory is ours to use, and keeping others out of it.
#pragma once

#include "base/unique_fd.h"
#include "ebbcache/file_system.h"

namespace ebbcache::store {

// Covers the directory's layout, the index's rows, and how block sizes map to blocks.
inline constexpr int kDiskFormat = 1;

// Does what FileSystem::Claim promises, and marks an empty directory as a cache. The directory is
// locked while the descriptor is open.
Result<UniqueFd> ClaimDirectory(const VolumeOptions& options);

}  // namespace ebbcache::store
