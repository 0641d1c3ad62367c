// Page arithmetic and the block checksum.
#pragma once

#include <isa-l/crc.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "ebbcache/file_system.h"

namespace ebbcache::store {

constexpr std::uint64_t WholePages(std::uint64_t bytes) {
  return (bytes + Volume::kPageBytes - 1) / Volume::kPageBytes * Volume::kPageBytes;
}

// Requires: `range` starts on a page.
constexpr ByteRange WholePages(ByteRange range) { return {range.offset, WholePages(range.length)}; }

// CRC32C. Requires: fewer than 2 GiB.
inline std::uint32_t Checksum(std::span<const std::byte> bytes) {
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~0U);
}

}  // namespace ebbcache::store
