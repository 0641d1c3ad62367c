// The origins that come with ebbcache, and an easy way to write another.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "ebbcache/clock.h"
#include "ebbcache/origin.h"
#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache {

struct Credentials {
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token{};

  bool operator==(const Credentials&) const = default;
};

struct S3Options {
  // "aws", or a server's URL such as "https://s3.example.com:9000", addressed by path.
  std::string endpoint = "aws";
  // Where to ask first: a bucket elsewhere is followed. If empty, AWS_REGION, AWS_DEFAULT_REGION,
  // the profile's region or us-east-1.
  std::string region{};
  // If empty, they are found as AWS's tools find them. If none are found, requests go unsigned.
  std::optional<Credentials> credentials{};
  bool anonymous = false;  // Never sign, and look for no credentials.
  // The certificates to trust. If empty, AWS_CA_BUNDLE, the profile's ca_bundle or the system's.
  std::filesystem::path ca_bundle{};

  Duration connect_timeout = std::chrono::seconds(3);
  // An attempt fails once the origin has kept it waiting this long for its next 16 KiB.
  Duration stall_timeout = std::chrono::seconds(10);
  int max_attempts = 4;
  // The longest wait before the first retry. It doubles with each one.
  Duration retry_delay = std::chrono::milliseconds(100);
  std::size_t max_connections = 512;  // Requests beyond these wait their turn.

  std::shared_ptr<Clock> clock = SystemClock();  // For signatures and expiry, not for timeouts.
};

// Any S3 server. Blocks while it looks for credentials, and does not contact the server.
Result<std::shared_ptr<Origin>> OpenS3Origin(const S3Options& options);

// A local directory, each subfolder of which is a bucket. Nothing outside `root` is served.
Result<std::shared_ptr<Origin>> OpenDirectoryOrigin(const std::filesystem::path& root,
                                                    std::shared_ptr<Clock> clock = SystemClock());

// A store that is read with blocking calls, from several threads at once. An exception counts as
// kUnavailable.
class BlockingStore {
 public:
  virtual ~BlockingStore() = default;

  // Describes the current version. A missing object is kNotFound.
  virtual Result<ObjectInfo> Stat(const ObjectName& name) = 0;

  // Fills all of `out` from `offset`, which lie within `version`, an earlier answer of Stat. If the
  // bytes may be those of another version, it must fail with kPreconditionFailed.
  virtual Result<void> Read(const ObjectName& name, const ObjectInfo& version, std::uint64_t offset,
                            std::span<std::byte> out) = 0;
};

struct BlockingOptions {
  std::string identity;  // What Origin::Identity() returns.
  std::size_t threads = 16;
  std::uint64_t max_read_bytes = 1_MiB;  // Longer ranges take several calls of Read.
};

// Makes an Origin of `store`, by calling it from a pool of threads.
std::shared_ptr<Origin> MakeOrigin(std::shared_ptr<BlockingStore> store, BlockingOptions options);

}  // namespace ebbcache
