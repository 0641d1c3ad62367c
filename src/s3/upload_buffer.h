// Carries a request's body from the thread that receives it to the thread that sends it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "ebbcache/units.h"

namespace ebbcache::s3 {

// Two buffers that are swapped: one being filled, one being sent. A payload with a trailer is
// framed as unsigned aws-chunked. Invariant: its last byte cannot be read before Finish().
class UploadBuffer {
 public:
  static constexpr std::size_t kWindowBytes = 512_KiB;

  // Requires: `trailer_name` is empty, or one that Checksum knows.
  UploadBuffer(std::uint64_t payload_bytes, std::string trailer_name);

  std::uint64_t wire_bytes() const { return wire_bytes_; }
  // Whether the whole payload fits, so that it can always be sent again.
  bool small() const { return payload_bytes_ <= kWindowBytes; }

  // The writer's side.
  struct Written {
    bool ok = true;     // False if the bytes do not fit what was announced.
    bool full = false;  // Wait until a Read reports room.
    bool wake = false;  // The reader is waiting for this.
  };
  Written Write(std::string_view bytes);
  Written Finish(std::string_view trailer_value);

  // The reader's side.
  struct Taken {
    std::size_t bytes = 0;  // If none, wait until a write says to wake.
    bool room = false;      // The writer is waiting for this.
  };
  Taken Read(std::span<char> out);
  bool finished();
  // Goes back to the first byte, if that is still here.
  bool Rewind();

 private:
  static constexpr std::uint64_t kChunkBytes = 256_KiB;

  const std::uint64_t payload_bytes_;
  const std::string trailer_name_;
  std::size_t trailer_value_bytes_ = 0;
  std::uint64_t wire_bytes_;

  std::mutex mutex_;
  std::string filling_;
  std::string held_back_;
  std::uint64_t written_ = 0;
  bool finished_;
  bool writer_waits_ = false;
  bool reader_waits_ = false;

  std::string sending_;  // The reader's alone, as are the next two.
  std::size_t sent_ = 0;
  std::uint64_t swaps_ = 0;
};

}  // namespace ebbcache::s3
