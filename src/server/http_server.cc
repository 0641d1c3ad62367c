#include "server/http_server.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <cerrno>
#include <csignal>
#include <thread>

#include "base/check.h"

namespace ebbcache::server {

// One thread. Whichever is free accepts a connection, and passes it on if it has more than its
// share. Hashing with SO_REUSEPORT would spread a client's few connections unevenly.
class HttpServer::Worker final : public EventLoop::Watcher {
 public:
  explicit Worker(HttpServer& server)
      : home{.loop = EventLoop(*server.options_.clock),
             .clock = *server.options_.clock,
             .limits = server.options_.limits,
             .access_log = server.options_.access_log,
             .service = server.options_.make_service()},
        server_(server) {}

  Result<void> Open() {
    return home.loop.Open(home.limits.check_every, [this] { Tick(); });
  }

  void Start() {
    thread_ = std::thread([this] {
      sigset_t signals;
      sigfillset(&signals);
      for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&signals, fault);
      pthread_sigmask(SIG_BLOCK, &signals, nullptr);
      pthread_setname_np(pthread_self(), "ebb-http");
      Listen(true);
      home.loop.Run();
      while (!home.connections.empty()) home.connections.front()->Cut();
    });
  }

  void Drain() {
    home.loop.mailbox()->Post([this] {
      home.draining = true;
      Tick();
    });
  }

  void Stop() {
    if (!thread_.joinable()) return;
    home.loop.mailbox()->Post([this] { home.loop.Stop(); });
    thread_.join();
  }

  void OnEvents(std::uint32_t /*epoll_events*/) override {
    // Epoll reports the listener again if more are waiting, which costs less than an accept that
    // fails. A busy loop comes round less often, and so takes more.
    for (int left = 1 + home.loop.events_this_round() / 4; left > 0; --left) {
      UniqueFd socket(accept4(listener(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (!socket) {
        // Out of descriptors or memory: trying again at once would spin.
        if (errno != EAGAIN && errno != ECONNABORTED) Listen(false);
        return;
      }
      Place(std::move(socket));
    }
  }

  ConnectionHome home;

 private:
  int listener() const { return server_.listener_.socket.get(); }

  void Listen(bool on) {
    if (on != listening_ && home.loop.Watch(on ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, listener(),
                                            EPOLLIN | EPOLLEXCLUSIVE, this)) {
      listening_ = on;
    }
  }

  void Place(UniqueFd socket) {
    Worker* lightest = this;
    std::size_t least = home.load;
    for (const auto& worker : server_.workers_) {
      const std::size_t load = worker->home.load;
      if (load + load / 8 < least) {
        lightest = worker.get();
        least = load;
      }
    }
    ++lightest->home.load;
    if (lightest == this) {
      Adopt(std::move(socket));
      return;
    }
    lightest->home.loop.mailbox()->Post(
        [lightest, passed = std::make_shared<UniqueFd>(std::move(socket))] {
          lightest->Adopt(std::move(*passed));
        });
  }

  void Adopt(UniqueFd socket) {
    Quota::Share share = server_.admitted_.Take();
    const bool admitted = share != nullptr;
    if (!admitted) {
      home.refused.Add();
      share = server_.turned_away_.Take();
    }
    TlsContext* tls = server_.options_.tls;
    TlsSession session = share && tls != nullptr ? tls->Accept(socket.get()) : nullptr;
    if (!share || (tls != nullptr && !session)) {
      --home.load;
      return;
    }
    Connection::Start(home, {std::move(socket), std::move(session)}, std::move(share), admitted);
  }

  void Tick() {
    Listen(!home.draining);
    for (auto next = home.connections.begin(); next != home.connections.end();) {
      (*next++)->CheckTime();
    }
    home.service->Tick(home.loop.now());
  }

  HttpServer& server_;
  bool listening_ = false;
  std::thread thread_;
};

HttpServer::HttpServer(Listener listener, HttpOptions options)
    : listener_(std::move(listener)),
      options_(std::move(options)),
      admitted_(options_.limits.connections),
      turned_away_(Limits::kTurnedAway) {}

Result<std::unique_ptr<HttpServer>> HttpServer::Start(Listener listener, HttpOptions options) {
  std::unique_ptr<HttpServer> server(new HttpServer(std::move(listener), std::move(options)));
  while (server->workers_.size() < server->options_.threads) {
    EBB_TRY(server->workers_.emplace_back(std::make_unique<Worker>(*server))->Open());
  }
  for (const auto& worker : server->workers_) worker->Start();
  return server;
}

HttpServer::~HttpServer() {
  for (const auto& worker : workers_) worker->Stop();
}

HttpStats HttpServer::Stats() const {
  HttpStats stats{.connections = admitted_.used()};
  for (const auto& worker : workers_) {
    const ConnectionHome& home = worker->home;
    stats.requests += home.requests.get();
    stats.client_errors += home.client_errors.get();
    stats.server_errors += home.server_errors.get();
    stats.cut_replies += home.cut_replies.get();
    stats.timeouts += home.timeouts.get();
    stats.refused += home.refused.get();
  }
  return stats;
}

std::size_t HttpServer::Drain(Duration patience) {
  shutdown(listener_.socket.get(), SHUT_RD);
  for (const auto& worker : workers_) worker->Drain();
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (admitted_.used() > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return admitted_.used();
}

}  // namespace ebbcache::server
