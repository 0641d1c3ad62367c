#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "base/unique_fd.h"
#include "server/tls.h"

namespace ebbcache::server {

// A connected socket, with or without TLS. It never blocks, and remembers what edge-triggered epoll
// has said, so as to make no call that is sure to fail. The calling thread must block SIGPIPE.
class Transport {
 public:
  Transport(UniqueFd socket, TlsSession tls) : socket_(std::move(socket)), tls_(std::move(tls)) {}

  int fd() const { return socket_.get(); }
  bool encrypted() const { return tls_ != nullptr; }
  bool writable() const { return writable_; }
  bool wants_output_events() const { return wants_output_events_; }
  bool ended() const { return ended_; }    // The peer will send no more.
  bool failed() const { return failed_; }  // Nothing more can be sent or received.
  std::uint64_t received() const { return received_; }
  std::uint64_t sent() const { return sent_; }
  // sent(), less what still waits in the kernel. It may wrap below zero. A system call.
  std::uint64_t Delivered() const;

  void Notice(std::uint32_t epoll_events);

  // These return how many bytes they moved, which may be none.
  std::size_t Receive(std::span<char> out);
  // `more` holds a partial packet back for the next call, or for the close. With TLS, the next call
  // must begin with the bytes that this one left.
  std::size_t Send(std::string_view bytes, bool more);
  // Requires: no TLS.
  std::size_t Send(std::string_view first, std::string_view second, bool more);
  std::size_t SendFile(int file, std::uint64_t offset, std::size_t count);

  // Tells the peer that nothing more will come.
  void EndOutput();
  // Makes the close a reset, which no peer mistakes for the end of a reply.
  void Abort();

 private:
  std::size_t Sent(ssize_t result, std::size_t wanted);
  void Blocked();
  // Takes in why an OpenSSL call moved nothing, and clears `ready` if it must wait.
  void TlsStopped(bool& ready);

  UniqueFd socket_;
  TlsSession tls_;
  std::uint64_t received_ = 0;
  std::uint64_t sent_ = 0;
  bool readable_ = true;
  bool writable_ = true;
  bool wants_output_events_ = false;
  bool hung_up_ = false;
  bool ended_ = false;
  bool failed_ = false;
};

}  // namespace ebbcache::server
