// Where every format puts its rows.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/request.h"

namespace ebbcache::trace {

// Checks and counts requests, and hands them on in batches, in the order that they came.
class Sink {
 public:
  explicit Sink(Consumer consume) : consume_(std::move(consume)) {}

  // Returns why the request cannot be part of this trace, or null. One of no bytes becomes a note.
  [[nodiscard]] const char* Add(const Request& request);
  // Counts `rows` that were skipped or interpreted. `what` is plural: "comments were skipped".
  void Note(std::string_view what, std::uint64_t rows = 1);
  // The number for a word of the `op` column, whatever its letter case. It is the same in every
  // trace unless two words collide. Words past the tenth are kOtherOperation.
  std::uint8_t OperationNamed(std::string_view word);
  // Hands on the last batch.
  void Flush();

  const Summary& summary() const { return summary_; }

 private:
  Consumer consume_;
  std::vector<Request> batch_;
  Summary summary_;
  std::map<std::string, std::uint8_t, std::less<>> spellings_;
};

}  // namespace ebbcache::trace
