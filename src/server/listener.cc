#include "server/listener.h"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>

#include "base/text.h"
#include "s3/http.h"

namespace ebbcache::server {
namespace {

// `ask` is getsockname or getpeername.
Address AddressOf(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (ask(socket, address, &size) == 0) {
    getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  }
  return {host.data(), static_cast<std::uint16_t>(s3::ParseUnsigned(port.data()).value_or(0))};
}

bool TurnOn(const UniqueFd& socket, int level, int option) {
  const int on = 1;
  return setsockopt(socket.get(), level, option, &on, sizeof(on)) == 0;
}

}  // namespace

Result<Address> Address::Parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const auto port = s3::ParseUnsigned(colon == std::string::npos ? "" : text.substr(colon + 1));
  if (!port || *port > UINT16_MAX || host.empty() ||
      host.find_first_of(bracketed ? "/" : ":/") != std::string::npos) {
    return Error{ErrorCode::kInvalidArgument,
                 Quoted(text) + " is not an address such as 127.0.0.1:9080 or [::1]:9080"};
  }
  return Address{std::string(host), static_cast<std::uint16_t>(*port)};
}

std::string Address::ToString() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

Result<Listener> Listener::Open(const Address& address) {
  const std::string what = "cannot listen on " + Quoted(address.ToString());
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found)) {
    return Error{ErrorCode::kInvalidArgument, what + ": " + gai_strerror(error)};
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  // Of a name's addresses, such as localhost's, the IPv4 one is what every client tries.
  const addrinfo* chosen = found;
  for (const addrinfo* each = found; each != nullptr && chosen->ai_family != AF_INET;
       each = each->ai_next) {
    if (each->ai_family == AF_INET) chosen = each;
  }

  UniqueFd fd(::socket(chosen->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  // Connections inherit TCP_NODELAY, and are accepted only once their request is there to read.
  if (!fd || !TurnOn(fd, SOL_SOCKET, SO_REUSEADDR) || !TurnOn(fd, IPPROTO_TCP, TCP_NODELAY) ||
      !TurnOn(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT) ||
      bind(fd.get(), chosen->ai_addr, chosen->ai_addrlen) != 0 ||
      listen(fd.get(), SOMAXCONN) != 0) {
    return SystemError(what, errno);
  }
  Address bound = AddressOf(fd.get(), getsockname);
  return Listener{std::move(fd), std::move(bound)};
}

std::string PeerOf(int socket) { return AddressOf(socket, getpeername).host; }

}  // namespace ebbcache::server
