#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ebbcache/options.h"
#include "ebbcache/origins.h"
#include "server/limits.h"
#include "server/listener.h"

namespace ebbcache::cli {

// The flags of `ebbcache serve`. What is optional has a default that depends on the machine.
struct ServeSettings {
  S3Options origin;
  CacheOptions cache;
  std::optional<std::uint64_t> ram_bytes;
  std::optional<std::uint64_t> threads;
  server::Address listen;
  server::Address admin;
  server::Limits limits;
  Duration drain_timeout{};
  std::optional<std::filesystem::path> keys;
  bool allow_anonymous = false;
  std::vector<std::string> host_names;
  std::optional<std::filesystem::path> tls_cert;
  std::optional<std::filesystem::path> tls_key;
  std::optional<std::filesystem::path> access_log;
  std::optional<std::filesystem::path> record;
};

// Serves until SIGTERM or SIGINT. Requires: no other thread has started.
Result<void> Serve(ServeSettings settings);

}  // namespace ebbcache::cli
