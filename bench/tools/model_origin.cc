// An S3 origin with a fixed delay and a fixed speed for each request, over a directory whose
// subfolders are buckets and whose files do not change. It checks no signature. A PUT stores
// nothing: it succeeds if its body equals the file of that name.
//
// Each finished request is a line of LOG: start, end, verb, offset, body bytes sent, name.
// GET /active answers at once with the number of requests in progress. After GET /faults/N, one
// read in N goes wrong, in each of the ways of Fault in turn; none does if N is 0.

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <boost/url/parse.hpp>
#include <csignal>
#include <filesystem>
#include <map>
#include <thread>
#include <vector>

#include "base/text.h"
#include "wire.h"

namespace ebbcache::bench {
namespace {

struct Object {
  explicit Object(const std::string& path)
      : file(path),
        // As nginx spells it, so that nginx can serve the files under this server's listings.
        etag(fmt::format("\"{:x}-{:x}\"", file.status.st_mtime, file.status.st_size)),
        headers(fmt::format("ETag: {}\r\nLast-Modified: {:%a, %d %b %Y %T} GMT\r\n"
                            "Accept-Ranges: bytes\r\nContent-Type: application/octet-stream\r\n",
                            etag, fmt::gmtime(file.status.st_mtime))) {}

  MappedFile file;
  std::string etag;
  std::string headers;
};

enum class Fault { kReset, kShortBody, kSlowDown, kWrongRange, kNoRange, kNoEtag, kStall, kNone };

struct Model {
  Fault NextFault() {
    const std::uint64_t period = fault_period;
    if (period == 0) return Fault::kNone;
    const std::uint64_t number = ++reads;
    return number % period != 0 ? Fault::kNone
                                : Fault(number / period % std::uint64_t(Fault::kNone));
  }

  std::map<std::string, Object, std::less<>> objects;  // By "bucket/key".
  Duration latency{};
  std::uint64_t bytes_per_second = 0;  // 0 for no limit.
  UniqueFd log;
  std::atomic<int> active = 0;
  std::atomic<std::uint64_t> fault_period = 0;
  std::atomic<std::uint64_t> reads = 0;
};

std::string Parameter(const boost::urls::url_view& url, std::string_view name) {
  const auto found = url.params().find(name);
  return found == url.params().end() ? "" : (*found).value;
}

// A page of ListObjects, in either version. Requires: no key needs escaping.
std::string Listing(const Model& model, const std::string& bucket,
                    const boost::urls::url_view& url) {
  const std::string prefix = Parameter(url, "prefix");
  const std::string delimiter = Parameter(url, "delimiter");
  const std::uint64_t limit = LeadingNumber(Parameter(url, "max-keys"), 1000);
  std::string last = std::max({Parameter(url, "continuation-token"), Parameter(url, "start-after"),
                               Parameter(url, "marker")});
  const std::string first = bucket + "/" + prefix;
  std::string entries;
  std::string more = "<IsTruncated>false</IsTruncated>";
  std::uint64_t count = 0;
  auto it = model.objects.lower_bound(std::max(first, bucket + "/" + last));
  for (; it != model.objects.end() && it->first.starts_with(first); ++it) {
    std::string key = it->first.substr(bucket.size() + 1);
    const auto cut = delimiter.empty() ? std::string::npos : key.find(delimiter, prefix.size());
    if (cut != std::string::npos) key.resize(cut + delimiter.size());
    if (key <= last) continue;
    if (count == limit) {
      more = "<IsTruncated>true</IsTruncated><NextContinuationToken>" + last +
             "</NextContinuationToken>";
      break;
    }
    const auto& status = it->second.file.status;
    entries += cut != std::string::npos
                   ? fmt::format("<CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>", key)
                   : fmt::format(
                         "<Contents><Key>{}</Key><LastModified>{:%FT%T}.000Z</LastModified>"
                         "<ETag>{}</ETag><Size>{}</Size></Contents>",
                         key, fmt::gmtime(status.st_mtime), it->second.etag, status.st_size);
    last = key;
    ++count;
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<ListBucketResult><Name>{}</Name>"
      "<Prefix>{}</Prefix><KeyCount>{}</KeyCount><MaxKeys>{}</MaxKeys>{}{}</ListBucketResult>",
      bucket, prefix, count, limit, more, entries);
}

// One client's connection, served by a thread of its own.
class Session {
 public:
  Session(Model& model, UniqueFd socket) : model_(model), socket_(std::move(socket)) {}

  void Run() {
    while (ReadHead()) {
      start_ = SteadyClock::now();
      verb_ = head_.substr(0, head_.find(' '));
      sent_ = {};
      const auto from = verb_.size() + 1;
      const auto url = boost::urls::parse_origin_form(
          std::string_view(head_).substr(from, head_.find(' ', from) - from));
      if (!url) return;
      const std::string name = url->path().substr(1);
      if (name.starts_with("faults/")) model_.fault_period = LeadingNumber(name.substr(7));
      if (name == "active" || name.starts_with("faults/")) {
        Reply("200 OK", "", std::to_string(model_.active));
        continue;
      }
      ++model_.active;
      Answer(name, *url);
      Log(name);
      --model_.active;
      if (HeaderValue(head_, "\r\nConnection: ") == "close") return;
    }
  }

 private:
  bool Receive(std::uint64_t most) {
    if (buffer_.size() < most) buffer_.resize(most);
    const auto got = recv(socket_.get(), buffer_.data(), most, 0);
    received_ = {buffer_.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0))};
    return got > 0;
  }

  // Leaves the bytes that follow the head in `received_`.
  bool ReadHead() {
    head_.clear();
    while (Receive(8_KiB)) {
      head_ += received_;
      if (const auto end = head_.find("\r\n\r\n"); end != std::string::npos) {
        received_.remove_prefix(received_.size() - (head_.size() - end - 4));
        head_.resize(end + 4);
        return true;
      }
    }
    return false;
  }

  void Answer(const std::string& name, const boost::urls::url_view& url) {
    if (model_.latency > Duration::zero()) std::this_thread::sleep_until(start_ + model_.latency);
    const std::string bucket = name.substr(0, name.find('/'));
    const auto found = model_.objects.find(name);
    if (name.empty()) {
      Reply("200 OK", "", "<ListAllMyBucketsResult><Buckets/></ListAllMyBucketsResult>");
      verb_ = "BUCKETS";
    } else if (name.size() <= bucket.size() + 1) {
      Reply("200 OK", "Content-Type: application/xml\r\n", Listing(model_, bucket, url));
      if (verb_ == "GET") verb_ = "LIST";
    } else if (found == model_.objects.end()) {
      Fail("404 Not Found", "NoSuchKey");
    } else if (verb_ == "PUT") {
      CheckUpload(found->second);
    } else {
      Get(found->second);
    }
  }

  void Get(const Object& object) {
    const std::uint64_t size = object.file.bytes.size();
    const auto match = HeaderValue(head_, "\r\nIf-Match: ");
    fault_ = model_.NextFault();
    const auto range = fault_ == Fault::kNoRange ? "" : HeaderValue(head_, "\r\nRange: bytes=");
    std::uint64_t first = LeadingNumber(range);
    std::uint64_t end = size;
    if (range.starts_with('-')) {
      first = size - std::min(size, LeadingNumber(range.substr(1)));
    } else if (!range.empty()) {
      end = std::min(size, LeadingNumber(range.substr(range.find('-') + 1), size) + 1);
    }

    if (fault_ == Fault::kWrongRange && first > 0) --first;
    if (fault_ == Fault::kStall) std::this_thread::sleep_for(std::chrono::seconds(12));

    if (fault_ == Fault::kReset) {
      shutdown(socket_.get(), SHUT_RDWR);
    } else if (fault_ == Fault::kSlowDown) {
      Fail("503 Slow Down", "SlowDown");
    } else if (!match.empty() && object.etag.find(match) == std::string::npos) {
      Fail("412 Precondition Failed", "PreconditionFailed");
    } else if (HeaderValue(head_, "\r\nIf-None-Match: ") == object.etag) {
      Send("HTTP/1.1 304 Not Modified\r\n" + object.headers + "\r\n");
    } else if (range.empty()) {
      SendObject(object, "200 OK\r\n", {0, size});
    } else if (first >= end) {
      Fail("416 Range Not Satisfiable", "InvalidRange");
    } else {
      SendObject(object,
                 fmt::format("206 Partial Content\r\nContent-Range: bytes {}-{}/{}\r\n", first,
                             end - 1, size),
                 {first, end - first});
    }
  }

  void SendObject(const Object& object, std::string_view opening, ByteRange range) {
    const bool body = verb_ == "GET" && range.length > 0;
    const bool paced = model_.bytes_per_second != 0;
    Send(fmt::format("HTTP/1.1 {}{}Content-Length: {}\r\n\r\n", opening,
                     fault_ == Fault::kNoEtag ? "" : object.headers, range.length),
         body ? MSG_MORE : 0);
    if (fault_ == Fault::kShortBody) range.length /= 2;
    sent_.offset = range.offset;
    while (body && sent_.length < range.length) {
      const auto piece = std::min(range.length - sent_.length, paced ? 128_KiB : 1_GiB);
      if (paced) {
        const std::chrono::duration<double> transfer(static_cast<double>(sent_.length + piece) /
                                                     static_cast<double>(model_.bytes_per_second));
        std::this_thread::sleep_until(start_ + model_.latency + transfer);
      }
      auto offset = static_cast<off_t>(sent_.end());
      const auto count = sendfile(socket_.get(), object.file.fd.get(), &offset, piece);
      if (count <= 0) return;
      sent_.length += count;
    }
    if (fault_ == Fault::kShortBody) shutdown(socket_.get(), SHUT_RDWR);
  }

  void CheckUpload(const Object& object) {
    if (!HeaderValue(head_, "\r\nExpect: ").empty()) Send("HTTP/1.1 100 Continue\r\n\r\n");
    std::string_view rest = object.file.bytes;
    bool same = LeadingNumber(HeaderValue(head_, "\r\nContent-Length: ")) == rest.size();
    while (same) {
      same = rest.starts_with(received_);
      if (same) rest.remove_prefix(received_.size());
      if (rest.empty() || !Receive(256_KiB)) break;
    }
    if (same && rest.empty()) {
      Reply("200 OK", "ETag: " + object.etag + "\r\n", "");
    } else {
      Fail("400 Bad Request", "BadDigest");
    }
  }

  void Fail(std::string_view status, std::string_view code) {
    Reply(status, "", fmt::format("<Error><Code>{0}</Code><Message>{0}</Message></Error>", code));
  }

  void Reply(std::string_view status, std::string_view headers, std::string_view body) {
    Send(fmt::format("HTTP/1.1 {}\r\n{}Content-Length: {}\r\n\r\n{}", status, headers, body.size(),
                     verb_ == "HEAD" ? "" : body));
  }

  // A client that has gone is noticed at the next read.
  void Send(std::string_view bytes, int flags = 0) {
    send(socket_.get(), bytes.data(), bytes.size(), flags);
  }

  void Log(std::string_view name) const {
    if (!model_.log) return;
    const auto line = fmt::format(
        "{:.4f} {:.4f} {} {} {} /{}\n", Seconds(start_.time_since_epoch()),
        Seconds(SteadyClock::now().time_since_epoch()), verb_, sent_.offset, sent_.length, name);
    Require(write(model_.log.get(), line.data(), line.size()) > 0, "log");
  }

  Model& model_;
  UniqueFd socket_;
  std::vector<char> buffer_;
  std::string_view received_;  // Within `buffer_`.
  std::string head_;
  std::string verb_;
  SteadyClock::time_point start_;
  ByteRange sent_;
  Fault fault_ = Fault::kNone;
};

[[noreturn]] void Serve(const std::vector<std::string>& arguments) {
  Model model;
  const std::filesystem::path root = arguments[0];
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    if (entry.is_regular_file()) {
      model.objects.try_emplace(entry.path().lexically_relative(root), entry.path());
    }
  }
  model.latency = std::chrono::milliseconds(std::stoi(arguments[2]));
  model.bytes_per_second = std::stoull(arguments[3]) * 1_MiB;
  if (arguments.size() > 4) {
    model.log = UniqueFd(open(arguments[4].c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600));
    Require(static_cast<bool>(model.log), arguments[4]);
  }

  const UniqueFd listener(socket(AF_INET, SOCK_STREAM, 0));
  EnableOption(listener.get(), SOL_SOCKET, SO_REUSEADDR);
  EnableOption(listener.get(), IPPROTO_TCP, TCP_NODELAY);  // Accepted sockets inherit it.
  const sockaddr_in address = Loopback(std::stoi(arguments[1]));
  Require(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
              listen(listener.get(), SOMAXCONN) == 0,
          "listen");
  std::signal(SIGPIPE, SIG_IGN);
  for (;;) {
    UniqueFd client(accept(listener.get(), nullptr, nullptr));
    Require(static_cast<bool>(client), "accept");
    std::thread(&Session::Run, Session(model, std::move(client))).detach();
  }
}

}  // namespace
}  // namespace ebbcache::bench

int main(int argc, char** argv) try {
  if (argc < 5) {
    std::fputs("usage: model_origin DIR PORT LATENCY_MS MIB_PER_SECOND [LOG]\n", stderr);
    return 2;
  }
  ebbcache::bench::Serve({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "model_origin: %s\n", error.what());
  return 1;
}
