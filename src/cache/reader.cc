#include "ebbcache/reader.h"

#include <cstring>
#include <utility>

#include "cache/block_stream.h"
#include "cache/core.h"

namespace ebbcache {

void Bytes::CopyTo(std::byte* out, std::size_t count) const {
  if (data != nullptr) {
    std::memcpy(out, data, count);
  } else {
    store::ReadMemoryFile(fd, offset, {out, count});
  }
}

Reader::Reader() = default;
Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

Result<Reader::Progress> Reader::Pump(ByteSink& sink) {
  while (!stream_ && position_ < end_) {
    const ByteRange rest{position_, end_ - position_};
    const auto [offered, taken] = core_->SendFromRam(*version_, rest, sink);
    position_ += taken;
    if (taken < offered) return Progress::kSinkFull;
    if (offered == 0) {  // It has left RAM since the reader was opened.
      const cache::Purpose purpose{policy::Classify(range_, version_->size()), range_.length};
      stream_ = std::make_shared<cache::BlockStream>(*core_, version_, rest, purpose);
    }
  }
  if (position_ == end_) return Progress::kDone;
  return stream_->Pump(position_, sink);
}

void Reader::OnReady(std::function<void()> wake) { stream_->OnReady(std::move(wake)); }

}  // namespace ebbcache
