// An Origin made of a BlockingStore's two calls.
#include <algorithm>

#include "base/check.h"
#include "ebbcache/origins.h"
#include "s3/http.h"
#include "s3/stepper.h"

namespace ebbcache::s3 {
namespace {

Result<ObjectInfo> StatWithQuotedEtag(BlockingStore& store, const ObjectName& name) {
  Result<ObjectInfo> info = store.Stat(name);
  if (info) info->etag = QuotedEtag(info->etag);
  return info;
}

class BlockingHead final : public SteppedTransfer {
 public:
  BlockingHead(std::shared_ptr<BlockingStore> store, ObjectName name, Callback<ObjectInfo> done)
      : store_(std::move(store)), name_(std::move(name)), done_(std::move(done)) {}

 private:
  Result<bool> Step() override {
    Result<ObjectInfo> info = StatWithQuotedEtag(*store_, name_);
    EBB_TRY(info);
    info_ = std::move(*info);
    return true;
  }
  void OnEnd(const Result<void>& outcome) override {
    done_(outcome ? Result<ObjectInfo>(std::move(info_)) : outcome.error());
  }

  const std::shared_ptr<BlockingStore> store_;
  const ObjectName name_;
  const Callback<ObjectInfo> done_;
  ObjectInfo info_;
};

class BlockingGet final : public SteppedTransfer {
 public:
  BlockingGet(std::shared_ptr<BlockingStore> store, std::uint64_t max_read_bytes,
              GetRequest request, std::shared_ptr<GetHandler> handler)
      : store_(std::move(store)),
        max_read_bytes_(max_read_bytes),
        request_(std::move(request)),
        handler_(std::move(handler)) {}

 private:
  static constexpr int kMaxOpenings = 3;

  Result<bool> Step() override {
    if (!started_) return Open();
    if (ready_.empty()) EBB_TRY(ReadNext());
    Deliver([&] { return handler_->OnData(std::exchange(ready_, {})); });
    return left_.length == 0;
  }

  // The first read comes before OnStart, so that a version replaced just then costs only a retry.
  Result<bool> Open() {
    Result<ObjectInfo> found = store_->Stat(request_.name);
    EBB_TRY(found);
    version_ = std::move(*found);
    ObjectInfo info = version_;
    info.etag = QuotedEtag(info.etag);
    const std::string& wanted = request_.if_match;
    if (!wanted.empty() && wanted != "*" && QuotedEtag(wanted) != info.etag) {
      return Error{ErrorCode::kPreconditionFailed, "the object has changed"};
    }
    const auto body = request_.range ? request_.range->Within(info.size) : ByteRange{0, info.size};
    if (!body) return Error{ErrorCode::kInvalidRange, "the range is past the object's end"};
    left_ = *body;
    if (const Result<void> read = body->length > 0 ? ReadNext() : Result<void>(); !read) {
      if (read.error().code == ErrorCode::kPreconditionFailed && ++openings_ < kMaxOpenings) {
        return false;
      }
      return read.error();
    }
    started_ = true;
    Deliver([&] { return handler_->OnStart(info, *body); });
    return body->length == 0;
  }

  Result<void> ReadNext() {
    buffer_.resize(std::min(left_.length, max_read_bytes_));
    EBB_TRY(store_->Read(request_.name, version_, left_.offset, buffer_));
    left_ = {left_.offset + buffer_.size(), left_.length - buffer_.size()};
    ready_ = buffer_;
    return {};
  }

  void OnEnd(const Result<void>& outcome) override {
    buffer_ = std::vector<std::byte>();
    std::exchange(handler_, {})->OnEnd(outcome);
  }

  const std::shared_ptr<BlockingStore> store_;
  const std::uint64_t max_read_bytes_;
  const GetRequest request_;
  std::shared_ptr<GetHandler> handler_;
  ObjectInfo version_;
  int openings_ = 0;
  bool started_ = false;
  ByteRange left_;  // Not yet read.
  std::vector<std::byte> buffer_;
  std::span<const std::byte> ready_;  // Read, and not yet delivered.
};

class BlockingOrigin final : public Origin {
 public:
  BlockingOrigin(std::shared_ptr<BlockingStore> store, BlockingOptions options)
      : store_(std::move(store)),
        options_(std::move(options)),
        stepper_(Stepper::Make(std::max<std::size_t>(options_.threads, 1))) {}

  std::string Identity() const override { return options_.identity; }

  void Head(const ObjectName& name, Callback<ObjectInfo> done) override {
    stepper_->Start(std::make_shared<BlockingHead>(store_, name, std::move(done)));
  }

  std::shared_ptr<Transfer> Get(const GetRequest& request,
                                std::shared_ptr<GetHandler> handler) override {
    auto get = std::make_shared<BlockingGet>(
        store_, std::max<std::uint64_t>(options_.max_read_bytes, 1), request, std::move(handler));
    stepper_->Start(get);
    return get;
  }

 private:
  const std::shared_ptr<BlockingStore> store_;
  const BlockingOptions options_;
  const std::shared_ptr<Stepper> stepper_;
};

}  // namespace
}  // namespace ebbcache::s3

namespace ebbcache {

std::shared_ptr<Origin> MakeOrigin(std::shared_ptr<BlockingStore> store, BlockingOptions options) {
  return std::make_shared<s3::BlockingOrigin>(std::move(store), std::move(options));
}

}  // namespace ebbcache
