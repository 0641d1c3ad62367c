// Hashes, and S3's additional checksums.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace ebbcache::s3 {

using Digest = std::array<unsigned char, 32>;

Digest Sha256(std::string_view bytes);
void AppendHex(std::string& out, const Digest& digest);
std::string Hex(const Digest& digest);

// Takes a time that depends only on the lengths.
bool EqualInConstantTime(std::string_view a, std::string_view b);

// A checksum of bytes that come in pieces.
class Checksum {
 public:
  // By the name of its header, such as "x-amz-checksum-crc32c". Null if that is unknown.
  static std::unique_ptr<Checksum> Named(std::string_view header);
  virtual ~Checksum() = default;

  virtual void Add(std::string_view bytes) = 0;
  // The checksum of what was added, big-endian. It then starts afresh.
  virtual std::string Take() = 0;

  // The same, as the header gives it.
  std::string TakeBase64();
  // Requires: the checksum is a SHA-256.
  Digest TakeDigest();
};

inline constexpr std::string_view kSha256Header = "x-amz-checksum-sha256";

}  // namespace ebbcache::s3
