// An array with an element for each slot.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "policy/memory_hints.h"

namespace ebbcache::policy {

// Grows a chunk at a time, so that growing never copies and never doubles the memory.
template <typename T>
class Column {
 public:
  static constexpr std::size_t kChunk = 1024;

  std::size_t size() const { return chunks_.size() * kChunk; }
  T& operator[](std::size_t i) { return (*chunks_[i / kChunk])[i % kChunk]; }
  const T& operator[](std::size_t i) const { return (*chunks_[i / kChunk])[i % kChunk]; }

  // Adds kChunk copies of `value`.
  [[gnu::noinline]] void Grow(const T& value) {
    chunks_.push_back(std::make_unique_for_overwrite<std::array<T, kChunk>>());
    chunks_.back()->fill(value);
  }

  void Prefetch(std::size_t i) const {
    if (i >= size()) return;
    const auto* bytes = reinterpret_cast<const char*>(&(*this)[i]);
    PrefetchLine(bytes);
    if constexpr (64 % sizeof(T) != 0) PrefetchLine(bytes + sizeof(T) - 1);
  }

 private:
  std::vector<std::unique_ptr<std::array<T, kChunk>>> chunks_;
};

}  // namespace ebbcache::policy
