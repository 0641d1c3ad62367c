#include "server/transport.h"

#include <linux/sockios.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace ebbcache::server {

std::uint64_t Transport::Delivered() const {
  int queued = 0;
  ioctl(fd(), SIOCOUTQ, &queued);
  return sent_ - queued;
}

void Transport::Notice(std::uint32_t epoll_events) {
  // TLS may have to write in order to read, and the other way round.
  if ((epoll_events & EPOLLIN) != 0 || tls_) readable_ = true;
  if ((epoll_events & EPOLLOUT) != 0 || tls_) writable_ = true;
  if ((epoll_events & EPOLLRDHUP) != 0) hung_up_ = true;
  if ((epoll_events & (EPOLLERR | EPOLLHUP)) != 0) failed_ = true;
}

std::size_t Transport::Receive(std::span<char> out) {
  if (!readable_ || ended_ || failed_) return 0;
  std::size_t count = 0;
  if (tls_) {
    if (SSL_read_ex(tls_.get(), out.data(), out.size(), &count) != 1) TlsStopped(readable_);
  } else if (const ssize_t result = recv(fd(), out.data(), out.size(), 0); result > 0) {
    count = result;
    // A short read emptied the socket, but no further event will announce an end already seen.
    readable_ = count == out.size() || hung_up_;
  } else {
    readable_ = false;
    ended_ = result == 0;
    failed_ = result < 0 && errno != EAGAIN;
  }
  received_ += count;
  return count;
}

std::size_t Transport::Send(std::string_view bytes, bool more) {
  if (!writable_ || failed_) return 0;
  if (!tls_) return Sent(send(fd(), bytes.data(), bytes.size(), more ? MSG_MORE : 0), bytes.size());
  std::size_t total = 0;
  for (std::size_t count = 0; total < bytes.size(); total += count) {
    if (SSL_write_ex(tls_.get(), &bytes[total], bytes.size() - total, &count) != 1) {
      TlsStopped(writable_);
      failed_ = failed_ || writable_;
      break;
    }
  }
  sent_ += total;
  return total;
}

std::size_t Transport::Send(std::string_view first, std::string_view second, bool more) {
  if (!writable_ || failed_) return 0;
  std::array<iovec, 2> parts{{{const_cast<char*>(first.data()), first.size()},
                              {const_cast<char*>(second.data()), second.size()}}};
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  return Sent(sendmsg(fd(), &message, more ? MSG_MORE : 0), first.size() + second.size());
}

std::size_t Transport::SendFile(int file, std::uint64_t offset, std::size_t count) {
  std::size_t total = 0;
  // Any signal, even a stop, cuts sendfile short, so only EAGAIN shows that the socket is full.
  while (total < count && writable_ && !failed_) {
    auto position = static_cast<off_t>(offset + total);
    const ssize_t result = sendfile(fd(), file, &position, count - total);
    if (result < 0 && errno == EINTR) continue;
    failed_ = result == 0;
    total += Sent(result, 0);
  }
  return total;
}

void Transport::EndOutput() {
  if (tls_) {
    SSL_shutdown(tls_.get());
    ERR_clear_error();
  }
  shutdown(fd(), SHUT_WR);
}

void Transport::Abort() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd(), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
  failed_ = true;
}

std::size_t Transport::Sent(ssize_t result, std::size_t wanted) {
  if (result < 0 && errno != EAGAIN) failed_ = true;
  const std::size_t count = result < 0 ? 0 : result;
  if (result < 0 || count < wanted) Blocked();
  sent_ += count;
  return count;
}

void Transport::Blocked() {
  writable_ = false;
  wants_output_events_ = true;
}

void Transport::TlsStopped(bool& ready) {
  switch (SSL_get_error(tls_.get(), 0)) {
    case SSL_ERROR_WANT_WRITE:
      wants_output_events_ = true;
      [[fallthrough]];
    case SSL_ERROR_WANT_READ:
      ready = false;
      break;
    case SSL_ERROR_ZERO_RETURN:
      ended_ = true;
      break;
    default:
      failed_ = true;
      ERR_clear_error();
  }
}

}  // namespace ebbcache::server
