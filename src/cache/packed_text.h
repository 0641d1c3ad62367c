#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

#include "base/check.h"

namespace ebbcache::cache {

// N strings that never change, behind one pointer. The catalog holds millions of names, and a
// std::string for each part would take more than the text.
template <std::size_t N>
class PackedText {
 public:
  explicit PackedText(const std::array<std::string_view, N>& parts) {
    Ends ends;
    std::size_t end = sizeof ends;
    for (std::size_t i = 0; i < N; ++i)
      ends[i] = static_cast<std::uint32_t>(end += parts[i].size());
    EBB_CHECK(end <= UINT32_MAX);
    bytes_ = std::make_unique_for_overwrite<Chars>(end);
    std::memcpy(bytes_.get(), &ends, sizeof ends);
    char* next = bytes_.get() + sizeof ends;
    for (const std::string_view part : parts) next = std::ranges::copy(part, next).out;
  }

  std::string_view operator[](std::size_t i) const {
    Ends ends;
    std::memcpy(&ends, bytes_.get(), sizeof ends);
    return {bytes_.get() + (i == 0 ? sizeof ends : ends[i - 1]), bytes_.get() + ends[i]};
  }

 private:
  using Ends = std::array<std::uint32_t, N>;
  using Chars = char[];  // NOLINT(modernize-avoid-c-arrays): its size is known only at run time.

  std::unique_ptr<Chars> bytes_;  // Where each part ends, and then the parts.
};

}  // namespace ebbcache::cache
