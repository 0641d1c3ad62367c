#include "server/object_reply.h"

#include <fmt/compile.h>

#include <array>
#include <optional>
#include <utility>

#include "server/awaited.h"

namespace ebbcache::server {
namespace {

class ObjectReply final : public Responder, private ByteSink {
 public:
  ObjectReply(const ReadRequest& request, std::vector<Header> overrides,
              std::optional<Reader> reader, Connection& connection)
      : connection_(connection),
        reader_(std::move(reader)),
        overrides_(std::move(overrides)),
        ranged_(request.range.has_value()) {}

  void Open(ObjectCache& cache, const ReadRequest& request) {
    if (!reader_) cache.OpenReader(request, opening_.Expect(connection_));
  }

  Step Advance(Connection& connection) override {
    if (!reader_) {
      auto opened = opening_.Take();
      if (!opened) return Step::kWaiting;
      if (!*opened) return connection.Fail(opened->error());
      reader_.emplace(**std::move(opened));
    }
    if (!connection.head_request() && !reader_->not_modified()) {
      unsent_ = reader_->remaining();
      const auto progress = reader_->Pump(*this);
      if (!progress) return connection.Fail(progress.error());
      if (*progress == Reader::Progress::kWaiting) reader_->OnReady(connection.Waker());
      if (*progress != Reader::Progress::kDone) return Step::kWaiting;
    }
    if (!connection.reply_begun()) {
      WriteHead();
      connection.Queue();
    }
    return Step::kDone;
  }

 private:
  std::size_t Write(const Bytes& bytes) override {
    if (!connection_.reply_begun()) WriteHead();
    const std::size_t count = connection_.Send(bytes, bytes.size == unsent_);
    unsent_ -= count;
    return count;
  }

  void WriteHead() {
    const ObjectInfo& info = reader_->info();
    const ByteRange range = reader_->range();
    const bool not_modified = reader_->not_modified();
    const bool partial = ranged_ && info.size > 0 && !not_modified;
    const int status = partial ? 206 : 200;
    connection_.BeginHead(not_modified ? 304 : status);
    if (!info.etag.empty()) connection_.AddHeader("ETag", info.etag);
    connection_.AddHeader("Last-Modified", info.last_modified);
    connection_.AddHeader("Accept-Ranges", "bytes");
    if (partial) {
      std::array<char, 80> text;
      char* end = fmt::format_to(text.data(), FMT_COMPILE("bytes {}-{}/{}"), range.offset,
                                 range.end() - 1, info.size);
      connection_.AddHeader("Content-Range", std::string_view(text.data(), end));
    }
    for (const auto& [name, value] : info.headers) {
      // Clients would check the whole object's checksum against the part.
      if (partial && name.starts_with("x-amz-checksum-")) continue;
      if (not_modified && name.starts_with("content-")) continue;
      if (overrides_.empty() || !s3::FindHeader(overrides_, name))
        connection_.AddHeader(name, value);
    }
    for (const auto& [name, value] : overrides_) connection_.AddHeader(name, value);
    connection_.EndHead(range.length);
  }

  Connection& connection_;
  std::optional<Reader> reader_;
  Awaited<Reader> opening_;
  std::vector<Header> overrides_;
  std::uint64_t unsent_ = 0;
  bool ranged_;
};

}  // namespace

Service::Answer ReplyFromCache(ObjectCache& cache, const ReadRequest& request,
                               std::vector<Header> overrides, Connection& connection) {
  ObjectReply reply(request, std::move(overrides), cache.TryOpenReader(request), connection);
  reply.Open(cache, request);
  const Responder::Step step = reply.Advance(connection);
  if (step == Responder::Step::kDone) return nullptr;
  if (step == Responder::Step::kBroken) return Error{ErrorCode::kCancelled, "The reply was cut"};
  return std::make_unique<ObjectReply>(std::move(reply));
}

}  // namespace ebbcache::server
