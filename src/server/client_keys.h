// Who may use the cache, and for what.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/result.h"

namespace ebbcache::server {

// The objects of `bucket` whose keys start with `prefix`. An empty bucket stands for all.
struct Scope {
  std::string bucket{};
  std::string prefix{};

  // "*", "BUCKET" or "BUCKET/PREFIX".
  static Result<Scope> Parse(std::string_view text);
};

enum class Access { kRead, kWrite };

struct ClientKey {
  std::string secret{};
  std::vector<Scope> read{};
  std::vector<Scope> write{};

  static ClientKey Unrestricted(std::string secret) { return {std::move(secret), {{}}, {{}}}; }

  // Whether it reaches every object whose key starts with `key`.
  bool Allows(Access access, std::string_view bucket, std::string_view key) const;
  // Whether it reaches anything in `bucket`.
  bool Knows(std::string_view bucket) const;
  bool unrestricted() const;
};

using ClientKeys = std::map<std::string, ClientKey, std::less<>>;  // By access key id.

// A key file, which docs/server.md describes. No error repeats a secret.
Result<ClientKeys> ParseClientKeys(std::string_view toml);
Result<ClientKeys> ReadClientKeys(const std::filesystem::path& path);

// Whether `name` could be a bucket's, by rules loose enough for any S3 server.
bool IsBucketName(std::string_view name);

}  // namespace ebbcache::server
