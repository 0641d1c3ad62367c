// System calls on a descriptor, with their failures as Results.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/text.h"
#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache::store {

inline Result<void> WriteAt(int fd, std::uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pwrite(fd, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (count <= 0) return SystemError("cannot write", count == 0 ? ENOSPC : errno);
    offset += count;
    bytes = bytes.subspan(count);
  }
  return {};
}

inline Result<void> PunchHole(int fd, ByteRange range) {
  if (TEMP_FAILURE_RETRY(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                   static_cast<off_t>(range.offset),
                                   static_cast<off_t>(range.length))) != 0) {
    return SystemError("cannot punch a hole", errno);
  }
  return {};
}

inline std::uint64_t AllocatedBytesOf(const struct stat& status) {
  return static_cast<std::uint64_t>(status.st_blocks) * 512;
}

inline Result<std::uint64_t> AllocatedBytesOf(int fd) {
  struct stat status{};
  if (fstat(fd, &status) != 0) return SystemError("cannot stat", errno);
  return AllocatedBytesOf(status);
}

}  // namespace ebbcache::store
