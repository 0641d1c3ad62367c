#include "cli/serve.h"

#include <fmt/format.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/stat.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/check.h"
#include "base/text.h"
#include "server/resources.h"
#include "server/server.h"
#include "trace/recorder.h"

namespace ebbcache::cli {
namespace {

namespace fs = std::filesystem;

void Log(std::string_view line) { std::fputs(fmt::format("ebbcache: {}\n", line).c_str(), stderr); }

Error Unusable(std::string message) { return {ErrorCode::kInvalidArgument, std::move(message)}; }

// A directory records its origin and refuses another, so each origin has its own.
Result<fs::path> DefaultDirectory(const Origin& origin) {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value != nullptr && *value == '/' ? value : "");
  };
  fs::path base = variable("CACHE_DIRECTORY");  // Set by systemd.
  if (base.empty()) base = variable("XDG_CACHE_HOME");
  if (base.empty() && !variable("HOME").empty()) base = variable("HOME") / ".cache";
  if (base.empty()) return Unusable("neither HOME nor XDG_CACHE_HOME is set, so --dir is needed");
  const std::string identity = origin.Identity();
  boost::crc_32_type crc;
  crc.process_bytes(identity.data(), identity.size());
  return base / "ebbcache" / fmt::format("{:08x}", crc.checksum());
}

Result<server::ClientKeys> FindClientKeys(const ServeSettings& settings,
                                          const s3::Backend& backend) {
  server::ClientKeys keys;
  if (settings.keys) {
    auto read = server::ReadClientKeys(*settings.keys);
    if (!read) return read.error().In("--keys");
    keys = std::move(*read);
  } else if (const auto& key = backend.static_key) {
    keys[key->access_key_id] = server::ClientKey::Unrestricted(key->secret_access_key);
  }
  if (!keys.empty() || settings.allow_anonymous) return keys;
  if (settings.keys)
    return Unusable("--keys: " + Quoted(settings.keys->string()) + " holds no key");
  if (!backend.credential_source.empty()) {
    return Unusable(
        fmt::format("the origin's credentials (from {}) rotate, so clients cannot sign "
                    "with them: give --keys FILE, or --allow-anonymous",
                    backend.credential_source));
  }
  return Unusable(
      "there is no key to check clients against: set AWS_ACCESS_KEY_ID and "
      "AWS_SECRET_ACCESS_KEY, or give --keys FILE, or --allow-anonymous");
}

// The files that SIGHUP opens again, but for the keys.
class Reopened {
 public:
  explicit Reopened(const ServeSettings& settings) : settings_(settings) {}

  Result<void> LoadCertificate() {
    if (!settings_.tls_cert) return {};
    return tls_.Load(*settings_.tls_cert, settings_.tls_key.value_or(*settings_.tls_cert));
  }
  Result<void> OpenLog() {
    return settings_.access_log ? log_.Open(*settings_.access_log) : Result<void>();
  }

  server::TlsContext* tls() { return settings_.tls_cert ? &tls_ : nullptr; }
  server::AccessLog* log() { return settings_.access_log ? &log_ : nullptr; }

 private:
  const ServeSettings& settings_;
  server::TlsContext tls_;
  server::AccessLog log_{Log};
};

void Reload(const ServeSettings& settings, Reopened& files, server::Server& server) {
  std::string_view verdict = "reloaded";
  for (const auto& outcome : {files.LoadCertificate(), files.OpenLog()}) {
    if (outcome) continue;
    Log(outcome.error().message + "; keeping the old one");
    verdict = "reloaded the rest";
  }
  if (!settings.keys) {
    Log(std::string(verdict));
  } else if (auto keys = server::ReadClientKeys(*settings.keys)) {
    const std::size_t count = keys->size();
    server.SetKeys(std::move(*keys));
    Log(fmt::format("{}; client keys: {}", verdict, count));
  } else {
    Log(keys.error().message + "; keeping the old keys");
  }
}

// Inside a directory origin, every bucket's cached bytes would be objects of one of them.
Result<void> CheckOutsideOrigin(const fs::path& directory, const Origin& origin) {
  constexpr std::string_view kScheme = "file://";
  const std::string identity = origin.Identity();
  if (directory.empty() || !identity.starts_with(kScheme)) return {};
  std::error_code ignored;  // Opening the cache will say what is wrong with the path.
  const fs::path inside =
      fs::relative(fs::absolute(directory, ignored), identity.substr(kScheme.size()), ignored);
  const std::string folder = inside.empty() ? "" : inside.begin()->string();
  if (folder != "." && !server::IsBucketName(folder)) return {};
  return Unusable("--dir: " + Quoted(directory.string()) +
                  " is inside the origin, which would serve its files: use another folder");
}

// Fills in what depends on the machine.
Result<void> FitToMachine(ServeSettings& settings, const Origin& origin) {
  const server::Resources usable = server::UsableResources();
  CacheOptions& cache = settings.cache;
  cache.ram_bytes = settings.ram_bytes.value_or(usable.memory_bytes / 4);
  if (cache.ram_bytes > usable.memory_bytes) {
    return Unusable(fmt::format("--ram: {} is more than the {} that this process may use",
                                FormatSize(cache.ram_bytes), FormatSize(usable.memory_bytes)));
  }
  cache.in_flight_bytes =
      std::clamp<std::uint64_t>(usable.memory_bytes / 8, 32_MiB, cache.in_flight_bytes);
  settings.threads = settings.threads.value_or(usable.cores);
  if (cache.directory.empty() && cache.disk_bytes > 0) {
    auto directory = DefaultDirectory(origin);
    EBB_TRY(directory);
    cache.directory = std::move(*directory);
  }
  // The disk tier's files and the connections to the origin need descriptors too.
  const std::uint64_t descriptors = server::RaiseDescriptorLimit();
  const std::uint64_t spare = descriptors - std::min<std::uint64_t>(descriptors / 2, 4096);
  settings.limits.connections = std::min<std::uint64_t>(settings.limits.connections, spare);
  return {};
}

void Announce(const ServeSettings& settings, const Origin& origin, const server::Server& server,
              std::size_t keys) {
  const CacheOptions& cache = settings.cache;
  std::string clients = fmt::format("{} key{} from --keys", keys, keys == 1 ? "" : "s");
  if (!settings.keys) clients = keys == 0 ? "no key" : "the AWS key";
  fmt::print("ebbcache: serving {} on {}://{}, admin on http://{}\n", origin.Identity(),
             settings.tls_cert ? "https" : "http", server.address().ToString(),
             server.admin_address().ToString());
  fmt::print(
      "ebbcache: RAM up to {}, disk up to {}{}; threads: {}; connections: up to {}; clients: "
      "{}{}\n",
      FormatSize(cache.ram_bytes), FormatSize(cache.disk_bytes),
      cache.disk_bytes > 0 ? " in " + Quoted(cache.directory.string()) : "", *settings.threads,
      settings.limits.connections, clients, settings.allow_anonymous ? ", or anonymous" : "");
  std::fflush(stdout);
}

// Leaves the signals that steer the server for sigwait. Threads inherit this.
sigset_t HoldSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void RunUntilStopped(sigset_t signals, const ServeSettings& settings, Reopened& files,
                     server::Server& server) {
  constexpr timespec kTrimEvery{.tv_sec = 5};
  for (int signal = 0; signal != SIGTERM && signal != SIGINT;) {
    signal = sigtimedwait(&signals, nullptr, &kTrimEvery);
    if (signal == SIGHUP) Reload(settings, files, server);
    // A burst of transfers leaves free gaps in the heap, which the allocator would keep.
    if (signal < 0) malloc_trim(0);
  }
  sigdelset(&signals, SIGHUP);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  if (const std::size_t left = server.Drain(settings.drain_timeout); left > 0) {
    Log(fmt::format("connections cut after {}: {}", FormatDuration(settings.drain_timeout), left));
  }
}

}  // namespace

Result<void> Serve(ServeSettings settings) {
  const sigset_t signals = HoldSignals();
  umask(077);  // RocksDB takes no mode for its files.
  if (settings.tls_key && !settings.tls_cert) return Unusable("--tls-key needs --tls-cert");
  Reopened files(settings);
  EBB_TRY(files.LoadCertificate());

  // Whatever can be wrong is found before the cache's directory is touched.
  settings.origin.max_connections = settings.limits.transfers + settings.limits.calls + 256;
  const auto backend = s3::OpenBackend(settings.origin);
  if (!backend) return backend.error().In("--origin");
  auto keys = FindClientKeys(settings, *backend);
  EBB_TRY(keys);
  EBB_TRY(FitToMachine(settings, *backend->origin));
  EBB_TRY(CheckOutsideOrigin(settings.cache.directory, *backend->origin));
  auto endpoint = server::Listener::Open(settings.listen);
  if (!endpoint) return endpoint.error().In("--listen");
  auto admin = server::Listener::Open(settings.admin);
  if (!admin) return admin.error().In("--admin");
  if (const auto checked = backend->upstream->Check(); !checked)
    return checked.error().In("--origin");
  EBB_TRY(files.OpenLog());

  std::unique_ptr<trace::Recorder> recorder;
  if (settings.record) {
    auto opened = trace::Recorder::Open(*settings.record, {.on_warning = Log});
    if (!opened) return opened.error().In("--record");
    recorder = std::move(*opened);
    settings.cache.on_read = [&recorder](const ReadEvent& event) { recorder->Record(event); };
  }
  settings.cache.on_warning = Log;
  const auto cache = ObjectCache::Open(backend->origin, settings.cache);
  EBB_TRY(cache);

  const std::size_t key_count = keys->size();
  const CacheOptions& options = settings.cache;
  const auto server =
      server::Server::Start(**cache, *backend->upstream, std::move(*endpoint), std::move(*admin),
                            {.threads = *settings.threads,
                             .keys = std::move(*keys),
                             .allow_anonymous = settings.allow_anonymous,
                             .host_names = settings.host_names,
                             .limits = settings.limits,
                             .setup = {options.prices, options.ram_bytes, options.disk_bytes},
                             .tls = files.tls(),
                             .access_log = files.log()});
  EBB_TRY(server);
  Announce(settings, *backend->origin, **server, key_count);
  RunUntilStopped(signals, settings, files, **server);
  return {};
}

}  // namespace ebbcache::cli
