// Where every format puts its rows.
#pragma once

#include <array>
#include <cstdint>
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

  // A blank request to fill in, where it will be handed on from.
  Request& Begin() { return batch_[filled_] = {}; }
  // Adds the request that was begun. Returns why it cannot be part of this trace, or null. One of
  // no bytes becomes a note.
  [[nodiscard]] const char* Commit() {
    const Request& request = batch_[filled_];
    if (request.size == 0) {
      Note("rows of 0 bytes were skipped");
      return nullptr;
    }
    if (request.has_offset || summary_.has_offsets) {
      if (const char* problem = CheckOffsets(request)) return problem;
    }
    if (summary_.bytes > 1ULL << 62U) return "the sizes add up to over the limit of 4 EiB";
    ++summary_.requests;
    summary_.bytes += request.size;
    if (request.has_cost) summary_.has_costs = true;
    if (request.time < summary_.last) ++summary_.out_of_order;
    if (request.time < summary_.first) summary_.first = request.time;
    if (request.time > summary_.last) summary_.last = request.time;
    if (++filled_ == batch_.size()) Flush();
    return nullptr;
  }

  // Counts `rows` that were skipped or interpreted. `what` is plural: "comments were skipped".
  void Note(std::string_view what, std::uint64_t rows = 1);
  // The number for a word of the `op` column, whatever its letter case. It is the same in every
  // trace unless two words collide. Words past the tenth are kOtherOperation.
  std::uint8_t OperationNamed(std::string_view word);
  // Hands on the last batch.
  void Flush();

  const Summary& summary() const { return summary_; }

 private:
  const char* CheckOffsets(const Request& request);

  Consumer consume_;
  std::array<Request, 512> batch_;
  std::size_t filled_ = 0;
  Summary summary_;
  std::vector<std::pair<std::string, std::uint8_t>> spellings_;  // So few that a scan is fastest.
};

}  // namespace ebbcache::trace
