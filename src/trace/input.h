// The bytes of a trace's files.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "ebbcache/result.h"

struct archive;

namespace ebbcache::trace {

// One file, decompressed, a chunk at a time.
class Input {
 public:
  // A whole number of oracleGeneral records, and more than the longest line.
  static constexpr std::size_t kChunkBytes = 24 * 8192;

  Input(archive* source, std::string name, std::span<char> buffer)
      : source_(source), name_(std::move(name)), buffer_(buffer) {}

  // For messages, in quotes.
  const std::string& name() const { return name_; }
  // The bytes that Advance last read: kChunkBytes of them until the last chunk, and then none.
  std::string_view chunk() const { return chunk_; }
  Result<void> Advance();

  // Drops a UTF-8 byte-order mark from the first chunk.
  void SkipByteOrderMark();
  // `cause`, led by the file and the line.
  Error ErrorAt(std::uint64_t line, std::string_view cause) const;

 private:
  archive* source_;
  std::string name_;
  std::span<char> buffer_;
  std::string_view chunk_;
};

// Calls `read` with the file at `path` ("-" for standard input), or with each file in it if it is
// a tar or zip archive. The first chunk is ready, and is not empty.
Result<void> ForEachInput(const std::string& path, const std::function<Result<void>(Input&)>& read);

}  // namespace ebbcache::trace
