// A server, its cache and a mock origin, all on loopback and on one fake clock.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "server/client/client.h"
#include "server/server.h"
#include "support/expect.h"
#include "support/fake_clock.h"
#include "support/mock_s3.h"

namespace ebbcache::server {

using namespace std::chrono_literals;
using testing::Ask;
using testing::Client;
using testing::Eventually;
using testing::Heard;
using testing::MockReply;
using testing::MockRequest;
using testing::Noise;

template <typename T>
T Must(Result<T> result) {
  if (!result) ADD_FAILURE() << result.error().message;
  return *std::move(result);
}

struct Scenario {
  using Adjust = std::function<void(ServerOptions&, CacheOptions&)>;

  explicit Scenario(const Adjust& adjust = {}, Duration origin_stall = S3Options().stall_timeout) {
    CacheOptions cache_options{
        .directory = folder.path() / "cache", .disk_bytes = 0, .clock = clock};
    cache_options.read_ahead = false;
    ServerOptions options{.threads = 2,
                          .keys = {{"ADMIN", ClientKey::Unrestricted("ADMIN-secret")}}};
    options.clock = clock;
    options.limits.check_every = 5ms;
    if (adjust) adjust(options, cache_options);
    tls = options.tls != nullptr;
    S3Options origin_options = origin.ClientOptions();
    origin_options.stall_timeout = origin_stall;
    backend = Must(s3::OpenBackend(origin_options));
    cache = Must(ObjectCache::Open(backend.origin, cache_options));
    server = Must(Server::Start(*cache, *backend.upstream, Must(Listener::Open({})),
                                Must(Listener::Open({})), options));
  }

  static void TrustAll(ServerOptions&, CacheOptions& cache) { cache.trust = {{"*"}}; }

  // The secret of each key is its id with "-secret". An empty id does not sign.
  testing::ClientOptions As(const std::string& id) const {
    testing::ClientOptions options{.clock = clock};
    if (!id.empty()) options.key = Credentials{id, id + "-secret"};
    return options;
  }
  Client Connect(const std::string& id = "ADMIN", int receive_buffer = 0) const {
    testing::ClientOptions options = As(id);
    options.tls = tls;
    options.receive_buffer = receive_buffer;
    return {server->address().port, options};
  }
  Client Admin(const std::string& id = "") const { return {server->admin_address().port, As(id)}; }

  // Each on a connection of its own.
  Heard Call(const Ask& ask, const std::string& id = "ADMIN") const {
    return Connect(id).Call(ask);
  }
  Heard Get(const std::string& target, std::vector<Header> headers = {}) const {
    return Connect().Get(target, std::move(headers));
  }

  double Stat(std::string_view name) const {
    return boost::json::parse(Admin().Get("/stats").body).at(name).to_number<double>();
  }
  std::ptrdiff_t AtOrigin(const std::string& method) {
    return std::ranges::count(origin.Requests(), method, &MockRequest::method);
  }
  // Moves the clock on by `step` again and again, until `condition` holds.
  bool AdvanceUntil(Duration step, const std::function<bool()>& condition) const {
    return Eventually([&] {
      clock->Advance(step);
      return condition();
    });
  }

  const std::shared_ptr<testing::FakeClock> clock = std::make_shared<testing::FakeClock>();
  const testing::TempDir folder;
  testing::MockS3 origin{{.clock = clock}};
  s3::Backend backend;
  std::unique_ptr<ObjectCache> cache;
  std::unique_ptr<Server> server;
  bool tls = false;
};

inline bool Holds(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

}  // namespace ebbcache::server
