#include "s3/digest.h"

#include <isa-l/crc.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <cstdint>

#include "base/check.h"

namespace ebbcache::s3 {
namespace {

const unsigned char* Unsigned(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::uint32_t ExtendCrc32(std::uint32_t crc, std::string_view bytes) {
  return crc32_gzip_refl(crc, Unsigned(bytes), bytes.size());
}

std::uint32_t ExtendCrc32c(std::uint32_t crc, std::string_view bytes) {
  EBB_CHECK(bytes.size() <= INT32_MAX);
  return ~crc32_iscsi(const_cast<unsigned char*>(Unsigned(bytes)), static_cast<int>(bytes.size()),
                      ~crc);
}

// Slicing by 8: isa-l 2.30 lacks this polynomial.
std::uint64_t ExtendCrc64Nvme(std::uint64_t crc, std::string_view bytes) {
  static const auto tables = [] {
    std::array<std::array<std::uint64_t, 256>, 8> made{};
    for (std::uint64_t byte = 0; byte < 256; ++byte) {
      std::uint64_t value = byte;
      for (auto& table : made) {
        for (int bit = 0; bit < 8; ++bit)
          value = (value >> 1U) ^ ((value & 1U) * 0x9a6c9329ac4bc9b5);
        table[byte] = value;
      }
    }
    return made;
  }();
  crc = ~crc;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const std::uint64_t word = crc ^ boost::endian::load_little_u64(Unsigned(bytes));
    crc = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < 8; ++i) crc ^= tables[7 - i][(word >> (8 * i)) & 255U];
  }
  for (const unsigned char byte : bytes) crc = tables[0][(crc ^ byte) & 255U] ^ (crc >> 8U);
  return ~crc;
}

template <typename Word, Word (*kExtend)(Word, std::string_view)>
class Crc final : public Checksum {
 public:
  void Add(std::string_view bytes) override { crc_ = kExtend(crc_, bytes); }
  std::string Take() override {
    const Word big = boost::endian::native_to_big(std::exchange(crc_, 0));
    return {reinterpret_cast<const char*>(&big), sizeof big};
  }

 private:
  Word crc_ = 0;
};

class MessageDigest final : public Checksum {
 public:
  explicit MessageDigest(const EVP_MD* kind) {
    EBB_CHECK(context_ && EVP_DigestInit_ex2(context_.get(), kind, nullptr) == 1);
  }

  void Add(std::string_view bytes) override {
    EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  }
  std::string Take() override {
    std::string out(EVP_MD_CTX_get_size(context_.get()), '\0');
    EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(out.data()), nullptr);
    EVP_DigestInit_ex2(context_.get(), nullptr, nullptr);
    return out;
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free};
};

}  // namespace

Digest Sha256(std::string_view bytes) {
  SHA256_CTX context;
  Digest digest;
  SHA256_Init(&context);
  SHA256_Update(&context, bytes.data(), bytes.size());
  SHA256_Final(digest.data(), &context);
  return digest;
}

void AppendHex(std::string& out, const Digest& digest) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::array<char, 2 * sizeof digest> hex;
  for (std::size_t i = 0; i < digest.size(); ++i) {
    hex[2 * i] = kDigits[digest[i] >> 4U];
    hex[2 * i + 1] = kDigits[digest[i] & 15U];
  }
  out.append(hex.data(), hex.size());
}

std::string Hex(const Digest& digest) {
  std::string out;
  AppendHex(out, digest);
  return out;
}

bool EqualInConstantTime(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::unique_ptr<Checksum> Checksum::Named(std::string_view header) {
  if (header == "x-amz-checksum-crc32") return std::make_unique<Crc<std::uint32_t, ExtendCrc32>>();
  if (header == "x-amz-checksum-crc32c")
    return std::make_unique<Crc<std::uint32_t, ExtendCrc32c>>();
  if (header == "x-amz-checksum-crc64nvme") {
    return std::make_unique<Crc<std::uint64_t, ExtendCrc64Nvme>>();
  }
  if (header == "x-amz-checksum-sha1") return std::make_unique<MessageDigest>(EVP_sha1());
  if (header == kSha256Header) return std::make_unique<MessageDigest>(EVP_sha256());
  return nullptr;
}

std::string Checksum::TakeBase64() {
  const std::string raw = Take();
  std::string out(2 * raw.size() + 4, '\0');
  out.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out.data()), Unsigned(raw),
                             static_cast<int>(raw.size())));
  return out;
}

Digest Checksum::TakeDigest() {
  const std::string raw = Take();
  Digest digest;
  EBB_CHECK(raw.size() == digest.size());
  std::ranges::copy(raw, digest.begin());
  return digest;
}

}  // namespace ebbcache::s3
