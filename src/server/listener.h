// Addresses, and sockets that listen on them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/unique_fd.h"
#include "ebbcache/result.h"

namespace ebbcache::server {

struct Address {
  std::string host = "127.0.0.1";  // A name or an IP address, without brackets.
  std::uint16_t port = 0;          // 0 for any that is free.

  // "HOST:PORT" or "[IPV6]:PORT".
  static Result<Address> Parse(std::string_view text);
  std::string ToString() const;
};

struct Listener {
  UniqueFd socket;  // Does not block.
  Address address;  // Numeric, with the port that was really bound.

  static Result<Listener> Open(const Address& address);
};

// The IP address at the other end of `socket`, or nothing if it has gone.
std::string PeerOf(int socket);

}  // namespace ebbcache::server
