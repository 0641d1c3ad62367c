// Sends prepared GETs to a loopback port, compares every byte of every reply with the file that it
// should come from, and prints counts and latencies as JSON.
//
// The script on standard input has, for each request, a line "OFFSET LENGTH HEAD_BYTES FILE" and
// then the request's head. A head with "Connection: close" gets a connection of its own.
// With SECONDS 0 the script runs once; otherwise it repeats for that long. With a RATE, requests
// fall due at even intervals and latency counts from then, however long they had to queue.
//
// With "tolerant", an error reply or a cut one is counted instead of ending the run, the
// connections take turns, and the run ends early if the server is gone. A wrong byte ends it all
// the same.

#include <fmt/format.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <deque>
#include <iostream>
#include <map>
#include <stdexcept>
#include <vector>

#include "base/text.h"
#include "wire.h"

namespace ebbcache::bench {
namespace {

struct Request {
  std::string head;
  std::string_view expected;
  bool closes = false;
};

struct Connection {
  UniqueFd socket;
  const Request* request = nullptr;
  SteadyClock::time_point due;
  std::string head;
  bool in_body = false;
  std::string_view rest;  // Of the expected body.
};

struct LoadOptions {
  std::uint16_t port = 0;
  std::size_t connections = 0;
  std::chrono::duration<double> length{};
  double rate = 0;
  bool tolerant = false;
};

class Load {
 public:
  Load(LoadOptions options, std::istream& script)
      : options_(options), connections_(options.connections) {
    ByteRange range;
    std::size_t head_bytes = 0;
    std::string path;
    while (std::getline(script >> range.offset >> range.length >> head_bytes >> std::ws, path)) {
      std::string head(head_bytes, '\0');
      script.read(head.data(), static_cast<std::streamsize>(head_bytes));
      const auto& file = files_.try_emplace(path, path).first->second;
      const bool closes = HeaderValue(head, "\r\nConnection: ") == "close";
      script_.push_back({std::move(head), file.bytes.substr(range.offset, range.length), closes});
    }
    if (script_.empty()) throw std::runtime_error("the script is empty");
    // Page faults on the expected bytes would otherwise count as the server's latency.
    for (const auto& [name, file] : files_) {
      madvise(const_cast<char*>(file.bytes.data()), file.bytes.size(), MADV_POPULATE_READ);
    }
    for (Connection& connection : connections_) {
      if (!script_.front().closes) Connect(connection);
      idle_.push_back(&connection);
    }
  }

  void Run() {
    start_ = SteadyClock::now();
    for (;;) {
      while (HasMore() && !idle_.empty() && NextDue() <= SteadyClock::now()) SendNext();
      if (!HasMore() && idle_.size() == connections_.size()) break;
      const bool on_timer = HasMore() && !idle_.empty();
      const Duration wait = on_timer ? std::max(Duration(), NextDue() - SteadyClock::now())
                                     : std::chrono::seconds(60);
      const timespec timeout{wait.count() / 1'000'000'000, wait.count() % 1'000'000'000};
      std::array<epoll_event, 64> events;
      const int count = epoll_pwait2(epoll_.get(), events.data(), events.size(), &timeout, nullptr);
      if (count == 0 && !on_timer) throw std::runtime_error("no reply for 60 s");
      for (int i = 0; i < count; ++i) Receive(*static_cast<Connection*>(events[i].data.ptr));
    }
    const double seconds = Seconds(SteadyClock::now() - start_);
    std::ranges::sort(latencies_);
    const auto percentile = [&](std::size_t percent) {
      return latencies_.empty()
                 ? 0
                 : latencies_[std::min(latencies_.size() * percent / 100, latencies_.size() - 1)];
    };
    fmt::print(R"({{"requests": {}, "failures": {}, "bytes": {}, "seconds": {}, )"
               R"("p50": {}, "p99": {}, "slowest": {}}})",
               latencies_.size(), failures_, bytes_, seconds, percentile(50), percentile(99),
               percentile(100));
  }

 private:
  bool HasMore() const {
    if (server_gone_) return false;
    return options_.length.count() == 0 ? sent_ < script_.size()
                                        : SteadyClock::now() - start_ < options_.length;
  }

  SteadyClock::time_point NextDue() const {
    const double seconds = options_.rate == 0 ? 0 : static_cast<double>(sent_) / options_.rate;
    return start_ + Duration(static_cast<std::int64_t>(seconds * 1e9));
  }

  void Connect(Connection& connection) {
    connection.socket = UniqueFd(socket(AF_INET, SOCK_STREAM, 0));
    const int fd = connection.socket.get();
    const sockaddr_in address = Loopback(options_.port);
    epoll_event event{.events = EPOLLIN, .data = {.ptr = &connection}};
    server_gone_ = connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0;
    Require(!server_gone_ || options_.tolerant, "connect");
    Require(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0, "epoll_ctl");
  }

  void SendNext() {
    Connection& connection = *idle_.back();
    idle_.pop_back();
    connection.due = options_.rate == 0 ? SteadyClock::now() : NextDue();
    connection.request = &script_[sent_++ % script_.size()];
    connection.rest = connection.request->expected;
    connection.head.clear();
    connection.in_body = false;
    if (!connection.socket) Connect(connection);
    const std::string& head = connection.request->head;
    if (send(connection.socket.get(), head.data(), head.size(), MSG_NOSIGNAL) <= 0) {
      Fail(connection, "cannot send");
    }
  }

  [[noreturn]] static void Abort(const Connection& connection, std::string_view what) {
    throw std::runtime_error(
        fmt::format("{}\n{}{}", what, connection.request->head, connection.head));
  }

  // A failure that the client can see.
  void Fail(Connection& connection, std::string_view what) {
    if (!options_.tolerant) Abort(connection, what);
    ++failures_;
    connection.socket = UniqueFd();
    Finish(connection);
  }

  void Finish(Connection& connection) {
    latencies_.push_back(Seconds(SteadyClock::now() - connection.due));
    if (connection.request->closes) connection.socket = UniqueFd();
    connection.request = nullptr;
    idle_.insert(options_.tolerant ? idle_.begin() : idle_.end(), &connection);
  }

  void Receive(Connection& connection) {
    const auto got = recv(connection.socket.get(), buffer_.data(), buffer_.size(), 0);
    if (connection.request == nullptr) {  // The server has closed an idle connection.
      connection.socket = UniqueFd();
      return;
    }
    if (got <= 0) return Fail(connection, "the reply was cut short");
    std::string_view data(buffer_.data(), got);
    if (!connection.in_body) {
      const std::size_t before = connection.head.size();
      connection.head += data.substr(0, 2_KiB);
      const auto end = connection.head.find("\r\n\r\n");
      if (end == std::string::npos) return;
      connection.head.resize(end + 4);
      data.remove_prefix(end + 4 - before);
      connection.in_body = true;
      const auto length = LeadingNumber(HeaderValue(connection.head, "\r\nContent-Length: "));
      if (!connection.head.starts_with("HTTP/1.1 20")) return Fail(connection, "an error reply");
      if (length != connection.rest.size()) Abort(connection, "a reply of the wrong length");
    }
    if (!connection.rest.starts_with(data)) Abort(connection, "wrong bytes");
    connection.rest.remove_prefix(data.size());
    bytes_ += data.size();
    if (connection.rest.empty()) Finish(connection);
  }

  LoadOptions options_;
  std::map<std::string, MappedFile> files_;
  std::vector<Request> script_;
  UniqueFd epoll_{epoll_create1(0)};
  std::vector<Connection> connections_;
  std::deque<Connection*> idle_;
  std::vector<char> buffer_ = std::vector<char>(256_KiB);
  SteadyClock::time_point start_;
  std::size_t sent_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t failures_ = 0;
  bool server_gone_ = false;
  std::vector<double> latencies_;
};

}  // namespace
}  // namespace ebbcache::bench

int main(int argc, char** argv) try {
  const bool tolerant = argc == 6 && std::string_view(argv[5]) == "tolerant";
  if (argc != 5 && !tolerant) {
    std::fputs("usage: load PORT CONNECTIONS SECONDS RATE [tolerant] < SCRIPT\n", stderr);
    return 2;
  }
  std::ios::sync_with_stdio(false);
  prctl(PR_SET_TIMERSLACK, 1);
  ebbcache::bench::Load({.port = static_cast<std::uint16_t>(std::stoi(argv[1])),
                         .connections = std::stoul(argv[2]),
                         .length = std::chrono::duration<double>(std::stod(argv[3])),
                         .rate = std::stod(argv[4]),
                         .tolerant = tolerant},
                        std::cin)
      .Run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "load: %s\n", error.what());
  return 1;
}
