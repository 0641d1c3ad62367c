#include <algorithm>
#include <cctype>
#include <memory>

#include "cli/commands.h"
#include "cli/serve.h"

namespace ebbcache::cli {
namespace {

Result<std::string> ParseHostName(std::string_view text) {
  const auto fits = [](unsigned char c) {
    return std::isalnum(c) || c == '-' || c == '.' || c == '_';
  };
  if (!text.empty() && text.front() != '.' && text.back() != '.' &&
      std::ranges::all_of(text, fits)) {
    return std::string(text);
  }
  return Error{ErrorCode::kInvalidArgument,
               Quoted(text) + " is not a host name such as cache.example.com, with no port"};
}

Result<Duration> ParseTimeout(std::string_view text) {
  auto duration = ParseDuration(text);
  if (!duration || *duration >= std::chrono::seconds(1)) return duration;
  return Error{ErrorCode::kInvalidArgument, Quoted(text) + " is less than 1s"};
}

std::vector<Flag> CacheFlags(ServeSettings& s) {
  CacheOptions& cache = s.cache;
  const auto read_ahead = [&cache](std::string_view mode) {
    cache.read_ahead = mode != "off";
    cache.read_ahead_across_objects = mode == "on";
    return Result<void>();
  };
  return {
      {"--dir", "DIR", "The disk tier's folder (default: one for this origin in ~/.cache/ebbcache)",
       Into(cache.directory)},
      {"--disk", "SIZE", "The most disk to allocate, index included; 0 for no disk tier",
       Into(cache.disk_bytes, ParseSize), "10GiB"},
      {"--ram", "SIZE",
       "The most that the RAM tier may hold; 0 for none (default: a quarter of the memory that "
       "this process may use)",
       Into(s.ram_bytes, ParseSize)},
      {"--lease", "DURATION",
       "How long the origin's confirmation of a version lets ranges be read unasked; 0 always asks",
       Into(cache.lease, ParseDuration), "10s"},
      {.name = "--trust",
       .value = "GLOB=DURATION",
       .help = "Your word that objects whose bucket/key matches do not change, for a duration or "
               "forever; they are served without asking",
       .set = Onto(cache.trust, TrustRule::Parse),
       .repeatable = true},
      {"--rental", "POLICY",
       "What sets each block's TTL: learned, breakeven, randomized, or ttl:DURATION",
       Into(cache.rental), cache.rental},
      {"--eviction", "POLICY", "What leaves a full tier: lru, gdsf or s3fifo", Into(cache.eviction),
       cache.eviction},
      {"--model", "FILE", "A model from ebbcache train, for the learned policy to start from",
       Into(cache.model)},
      {"--blocks", "SIZES", "Block sizes: EDGE,EDGE_SPAN,LARGEST, or one size for all",
       Into(cache.blocks, BlockSizes::Parse), "16KiB,256KiB,1MiB"},
      {"--read-ahead",
       "MODE",
       "Whether to fetch what readers will likely want next, or to do so only within an object",
       read_ahead,
       "on",
       {"on", "off", "object"}}};
}

std::vector<Flag> AccessFlags(ServeSettings& s) {
  return {
      {"--keys", "FILE",
       "A TOML file of the client keys and their limits, read again on SIGHUP (default: the "
       "origin's key, if it is static)",
       Into(s.keys)},
      {"--allow-anonymous", "", "Let unsigned requests read whatever the origin's key can",
       Into(s.allow_anonymous)},
      {.name = "--host-name",
       .value = "NAME",
       .help = "A name of this cache, beside its addresses and localhost; BUCKET.NAME then names a "
               "bucket",
       .set = Onto(s.host_names, ParseHostName),
       .repeatable = true},
      {"--tls-cert", "FILE", "Serve HTTPS with this PEM certificate chain, read again on SIGHUP",
       Into(s.tls_cert)},
      {"--tls-key", "FILE", "Its PEM private key, if that is in another file", Into(s.tls_key)},
      {"--region", "REGION", "The origin's region, if not AWS_REGION or the profile's",
       Into(s.origin.region)},
      {"--anonymous-origin", "", "Send the origin unsigned requests, as for a public bucket",
       Into(s.origin.anonymous)},
      {"--ca-bundle", "FILE", "The certificates to trust for an HTTPS origin",
       Into(s.origin.ca_bundle)}};
}

std::vector<Flag> OperationFlags(ServeSettings& s) {
  return {
      {"--threads", "N", "Event loops (default: one for each core that this process may use)",
       Into(s.threads, Between(1, 1024))},
      {"--max-connections", "N", "Clients beyond these get 503 SlowDown",
       Into(s.limits.connections, Between(1, 1'000'000)), std::to_string(s.limits.connections)},
      {"--max-transfers", "N", "Uploads and other uncached requests beyond these get 503 SlowDown",
       Into(s.limits.transfers, Between(1, 10'000)), std::to_string(s.limits.transfers)},
      {"--idle-timeout", "DURATION", "How long a connection may wait between requests",
       Into(s.limits.idle, ParseTimeout), "60s"},
      {"--stall-timeout", "DURATION", "How long a client may take to send or read its next 16 KiB",
       Into(s.limits.stall, ParseTimeout), "60s"},
      {"--drain-timeout", "DURATION", "How long requests under way may go on after SIGTERM",
       Into(s.drain_timeout, ParseDuration), "20s"},
      {"--access-log", "FILE", "Append a line of JSON for each request; opened again on SIGHUP",
       Into(s.access_log)},
      {"--record", "FILE", "Append each read to a trace, for ebbcache simulate and train",
       Into(s.record)},
      ConfigFlag()};
}

}  // namespace

Command ServeCommand() {
  auto settings = std::make_shared<ServeSettings>();
  std::vector<Flag> flags = {
      {.name = "--origin",
       .value = "aws|URL|DIR",
       .help = "AWS S3, another S3 server, or a directory whose subfolders are buckets",
       .set = Into(settings->origin.endpoint),
       .required = true},
      {"--listen", "HOST:PORT", "The S3 endpoint's address; port 0 takes any that is free",
       Into(settings->listen, server::Address::Parse), "127.0.0.1:9080"},
      {"--admin", "HOST:PORT", "The address of the dashboard, /healthz, /stats and /metrics",
       Into(settings->admin, server::Address::Parse), "127.0.0.1:9081"}};
  const auto add = [&flags](const std::vector<Flag>& more) {
    flags.insert(flags.end(), more.begin(), more.end());
  };
  add(CacheFlags(*settings));
  AddPriceFlags(flags, settings->cache.prices);
  add(AccessFlags(*settings));
  add(OperationFlags(*settings));
  return {
      .name = "serve",
      .summary = "Run an S3 endpoint that caches an origin",
      .details =
          "The origin's credentials are found as AWS's tools find them. A static key is also the "
          "key that clients sign with, so they change only their endpoint. Credentials that rotate "
          "need --keys.\n"
          "Sizes read as 64MiB, 10GiB or plain bytes, and durations as 500ms, 10s or 2h. SIGTERM "
          "lets the requests under way finish, and a second one stops at once.",
      .examples = {{"Cache AWS S3, and read through the cache", "ebbcache serve --origin aws"},
                   {"Cache MinIO, and never ask twice about a table's data files",
                    "ebbcache serve --origin http://minio:9000 --disk 500GiB --trust "
                    "'lake/*.parquet=forever'"},
                   {"Try it on local files, with no keys",
                    "ebbcache serve --origin ./data --allow-anonymous"},
                   {"Serve a team over HTTPS",
                    "ebbcache serve --origin aws --listen 0.0.0.0:9080 --keys keys.toml --tls-cert "
                    "tls.pem"}},
      .flags = std::move(flags),
      .run = [settings] { return Serve(*settings); }};
}

}  // namespace ebbcache::cli
