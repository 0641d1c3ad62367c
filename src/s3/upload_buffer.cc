#include "s3/upload_buffer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "s3/digest.h"

namespace ebbcache::s3 {
namespace {

std::string ChunkHead(std::uint64_t size) { return fmt::format("{:x}\r\n", size); }

std::uint64_t FramedSize(std::uint64_t size) {
  return size == 0 ? 0 : ChunkHead(size).size() + size + 2;
}

std::string LastChunk(std::string_view name, std::string_view value) {
  return fmt::format("0\r\n{}:{}\r\n\r\n", name, value);
}

}  // namespace

UploadBuffer::UploadBuffer(std::uint64_t payload_bytes, std::string trailer_name)
    : payload_bytes_(payload_bytes),
      trailer_name_(std::move(trailer_name)),
      wire_bytes_(payload_bytes),
      finished_(payload_bytes == 0 && trailer_name_.empty()) {
  if (trailer_name_.empty()) return;
  trailer_value_bytes_ = Checksum::Named(trailer_name_)->TakeBase64().size();
  wire_bytes_ = payload_bytes / kChunkBytes * FramedSize(kChunkBytes) +
                FramedSize(payload_bytes % kChunkBytes) + LastChunk(trailer_name_, "").size() +
                trailer_value_bytes_;
}

UploadBuffer::Written UploadBuffer::Write(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (bytes.size() > payload_bytes_ - written_) return {.ok = false};
  const bool framed = !trailer_name_.empty();
  while (!bytes.empty()) {
    const std::uint64_t in_chunk = written_ % kChunkBytes;
    if (framed && in_chunk == 0) {
      if (written_ > 0) filling_ += "\r\n";
      filling_ += ChunkHead(std::min(kChunkBytes, payload_bytes_ - written_));
    }
    const std::string_view part = bytes.substr(0, kChunkBytes - in_chunk);
    filling_ += part;
    written_ += part.size();
    bytes.remove_prefix(part.size());
    if (written_ == payload_bytes_) {
      held_back_ = filling_.back() + std::string(framed ? "\r\n" : "");
      filling_.pop_back();
    }
  }
  const bool full = !small() && written_ < payload_bytes_ && filling_.size() >= kWindowBytes;
  writer_waits_ |= full;
  return {.full = full, .wake = !filling_.empty() && std::exchange(reader_waits_, false)};
}

UploadBuffer::Written UploadBuffer::Finish(std::string_view trailer_value) {
  const std::lock_guard lock(mutex_);
  if (finished_) return {};
  if (written_ < payload_bytes_ || trailer_value.size() != trailer_value_bytes_) {
    return {.ok = false};
  }
  finished_ = true;
  filling_ += held_back_;
  if (!trailer_name_.empty()) filling_ += LastChunk(trailer_name_, trailer_value);
  return {.wake = true};
}

UploadBuffer::Taken UploadBuffer::Read(std::span<char> out) {
  Taken taken;
  if (sent_ == sending_.size()) {
    const std::lock_guard lock(mutex_);
    reader_waits_ = filling_.empty();
    if (reader_waits_) return taken;
    sending_.swap(filling_);
    filling_.clear();
    sent_ = 0;
    ++swaps_;
    taken.room = std::exchange(writer_waits_, false);
  }
  taken.bytes = sending_.copy(out.data(), out.size(), sent_);
  sent_ += taken.bytes;
  return taken;
}

bool UploadBuffer::finished() {
  const std::lock_guard lock(mutex_);
  return finished_;
}

bool UploadBuffer::Rewind() {
  if (swaps_ > 1) return false;
  sent_ = 0;
  return true;
}

}  // namespace ebbcache::s3
