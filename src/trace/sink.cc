#include "trace/sink.h"

#include <algorithm>

#include "trace/cells.h"
#include "trace/recorded_format.h"

namespace ebbcache::trace {

const char* Sink::CheckOffsets(const Request& request) {
  if (summary_.requests == 0) summary_.has_offsets = request.has_offset;
  if (request.has_offset != summary_.has_offsets) {
    return "some files of this trace have offsets and others do not: ignore them with "
           "--columns offset=-";
  }
  summary_.lacks_object_sizes |= request.object_size == 0;
  const std::uint64_t limit = request.object_size == 0 ? kMaxBytes : request.object_size;
  return request.offset + request.size > limit ? "offset + size is past the object's end" : nullptr;
}

void Sink::Note(std::string_view what, std::uint64_t rows) {
  auto note = summary_.notes.find(what);
  if (note == summary_.notes.end()) note = summary_.notes.emplace(what, 0).first;
  note->second += rows;
}

std::uint8_t Sink::OperationNamed(std::string_view word) {
  for (const auto& [spelling, number] : spellings_) {
    if (spelling == word) return number;
  }
  const std::string name = Simplified(word);
  std::size_t number =
      std::ranges::find(kOperationNames, name, Simplified) - kOperationNames.begin();
  if (number == kOperationNames.size()) {
    constexpr std::size_t kOwnWords = kOtherOperation - kOperationNames.size();
    const std::size_t home = std::hash<std::string>()(name) % kOwnWords;
    for (std::size_t step = 0;; ++step) {
      if (step == kOwnWords) {
        Note("rows have an op beyond the first ten kinds, and were taken for one kind");
        return kOtherOperation;
      }
      number = kOperationNames.size() + (home + step) % kOwnWords;
      const auto taken = summary_.operations.find(number);
      if (taken == summary_.operations.end() || Simplified(taken->second) == name) break;
    }
  }
  summary_.operations.emplace(number, word);
  if (spellings_.size() < 32) spellings_.emplace_back(word, number);
  return static_cast<std::uint8_t>(number);
}

void Sink::Flush() {
  if (filled_ > 0) consume_(std::span(batch_).first(std::exchange(filled_, 0)));
}

}  // namespace ebbcache::trace
