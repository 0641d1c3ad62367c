#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "cache/catalog.h"
#include "store/pages.h"

namespace ebbcache::cache {

// Checksums the blocks of one version. Each sum depends on the object, the version and the block's
// number as well as on its bytes, so that no index row can vouch for another's data.
class BlockChecksum {
 public:
  explicit BlockChecksum(const Version& version) {
    const NameView name = version.entry->name();
    const std::string identity =
        std::string(name.bucket) + '/' + std::string(name.key) + '\n' + std::string(version.etag());
    salt_ = store::Checksum(std::as_bytes(std::span(identity)));
  }

  std::uint32_t Of(std::uint32_t block, std::span<const std::byte> bytes) const {
    return store::Checksum(bytes) ^ salt_ ^ block;
  }

 private:
  std::uint32_t salt_;
};

}  // namespace ebbcache::cache
