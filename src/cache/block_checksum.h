#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ebbcache/origin.h"
#include "store/pages.h"

namespace ebbcache::cache {

// Checksums the blocks of one version. Each sum depends on the object, the version and the block's
// number as well as on its bytes, so that no index row can vouch for another's data.
class BlockChecksum {
 public:
  BlockChecksum(const ObjectName& name, std::string_view etag) {
    const std::string identity = name.bucket + '/' + name.key + '\n' + std::string(etag);
    salt_ = store::Checksum(std::as_bytes(std::span(identity)));
  }

  std::uint32_t Of(std::uint32_t block, std::span<const std::byte> bytes) const {
    return store::Checksum(bytes) ^ salt_ ^ block;
  }

 private:
  std::uint32_t salt_;
};

}  // namespace ebbcache::cache
