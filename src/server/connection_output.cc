// How a connection's replies reach the socket in the fewest calls.
#include <fmt/format.h>

#include <algorithm>

#include "s3/errors.h"
#include "server/connection.h"

namespace ebbcache::server {
namespace {

// Up to this size, copying a body behind its head costs less than handing it over in place.
constexpr std::size_t kSmallBodyBytes = 16_KiB;

// Without a pacing qdisc, BBR arms a timer whenever one call leaves it two packets to send, and
// that costs more than a call for each. These pages and a head fit one packet.
constexpr std::size_t kPageBytes = 4_KiB;
constexpr std::size_t kPacketBytes = 15 * kPageBytes;

void AppendNumber(std::string& out, std::uint64_t number) {
  const fmt::format_int digits(number);
  out.append(digits.data(), digits.size());
}

}  // namespace

void Connection::AskForBody() {
  if (std::exchange(owes_continue_, false)) Queue("HTTP/1.1 100 Continue\r\n\r\n");
}

void Connection::BeginHead(int status) {
  status_ = status;
  std::string& head = home_.head;
  head = "HTTP/1.1 ";
  AppendNumber(head, status);
  head.append(" ").append(ReasonPhrase(status)).append("\r\n");
  AddHeader("Date", std::chrono::floor<std::chrono::seconds>(home_.clock.Calendar()));
}

void Connection::AddHeader(std::string_view name, std::string_view value) {
  std::string& head = home_.head;
  head.append(name);
  head += ':';
  head += ' ';
  head.append(value);
  head += '\r';
  head += '\n';
}

void Connection::AddHeader(std::string_view name, std::chrono::sys_seconds time) {
  auto& [known, text] = home_.dates[time.time_since_epoch().count() % home_.dates.size()];
  if (known != time || text.empty()) {
    known = time;
    text = s3::FormatHttpDate(time);
  }
  AddHeader(name, text);
}

void Connection::EndHead(std::optional<std::uint64_t> content_length) {
  std::string& head = home_.head;
  const bool may_have_body = status_ != 204 && status_ != 304;
  if (may_have_body && content_length) {
    head += "Content-Length: ";
    AppendNumber(head, *content_length);
    head += "\r\n";
  } else if (may_have_body && !head_request_) {
    chunked_reply_ = http11_;
    if (http11_) head += "Transfer-Encoding: chunked\r\n";
    keep_alive_ = keep_alive_ && http11_;
  }
  // With a body unread, or never asked for, there is no telling where the next request begins.
  keep_alive_ = keep_alive_ && body_done() && !owes_continue_ && !home_.draining;
  if (!keep_alive_) {
    head += "Connection: close\r\n";
  } else if (!http11_) {
    head += "Connection: keep-alive\r\n";
  }
  head += "\r\n";
}

bool Connection::Flush() {
  if (!unsent_.empty()) {
    unsent_.erase(0, transport_.Send(unsent_, false));
    if (unsent_.empty()) std::string().swap(unsent_);
  }
  return unsent_.empty() && !transport_.failed();
}

std::size_t Connection::SendOnce(const Bytes& bytes, bool closing) {
  std::string& head = home_.head;
  const bool in_place = !transport_.encrypted() && (bytes.size > kSmallBodyBytes || head.empty());
  if (in_place && bytes.spliceable) {
    if (!head.empty()) head.erase(0, transport_.Send(head, true));
    const std::size_t most = kPacketBytes - bytes.offset % kPageBytes;
    return transport_.SendFile(bytes.fd, bytes.offset, std::min(bytes.size, most));
  }
  if (in_place && bytes.data != nullptr) {
    const std::string_view body(reinterpret_cast<const char*>(bytes.data),
                                std::min(bytes.size, kPacketBytes));
    const std::size_t count = transport_.Send(head, body, closing && body.size() == bytes.size);
    const std::size_t of_head = std::min(count, head.size());
    head.erase(0, of_head);
    return count - of_head;
  }
  const std::size_t count = std::min(bytes.size, ConnectionHome::kCopyBytes);
  std::string& buffer = home_.output;
  if (buffer.size() < head.size() + count) buffer.resize(head.size() + count);
  head.copy(buffer.data(), head.size());
  if (count > 0) bytes.CopyTo(reinterpret_cast<std::byte*>(&buffer[head.size()]), count);
  const std::string_view all(buffer.data(), head.size() + count);
  head.clear();
  unsent_ = all.substr(transport_.Send(all, closing && count == bytes.size));
  return count;
}

std::size_t Connection::Send(const Bytes& bytes, bool last) {
  std::size_t total = 0;
  while (total < bytes.size && turn_left_ > 0 && transport_.writable() && Flush()) {
    Bytes rest = bytes;
    if (rest.data != nullptr) rest.data += total;
    rest.offset += total;
    rest.size = std::min(bytes.size - total, turn_left_);
    // The last bytes before a close wait for it, and share its packet.
    const std::size_t count =
        SendOnce(rest, last && !keep_alive_ && total + rest.size == bytes.size);
    total += count;
    Spend(count);
  }
  if (!home_.head.empty()) Queue();
  return total;
}

std::size_t Connection::Send(std::string_view bytes) {
  return Send({.data = reinterpret_cast<const std::byte*>(bytes.data()), .size = bytes.size()});
}

void Connection::Queue(std::string_view bytes) {
  std::string& all = home_.head.append(bytes);
  if (all.empty()) return;
  unsent_.append(all, Flush() ? transport_.Send(all, false) : 0);
  all.clear();
}

void Connection::Reply(int status, std::string_view content_type, std::string_view body) {
  BeginHead(status);
  AddHeader("Content-Type", content_type);
  EndHead(body.size());
  Queue(head_request_ ? "" : body);
}

Responder::Step Connection::Fail(const Error& error) {
  if (record_ && record_->error.empty()) record_->error = s3::CodeOf(error);
  if (reply_begun()) return Responder::Step::kBroken;
  Reply(s3::StatusOf(error), "application/xml", s3::ErrorXml(error));
  return Responder::Step::kDone;
}

}  // namespace ebbcache::server
