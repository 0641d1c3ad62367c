// Finds the slot with the least value: the next page to expire, or GDSF's victim.
#pragma once

#include <bit>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "policy/access.h"
#include "policy/column.h"

namespace ebbcache::policy {

// A lazy tournament tree. It takes 8/7 of a value for each slot, and raising a value, which is what
// a hit does, is one store.
//
// Invariant: an inner node is at most the least of its children. It may be less, until a search
// passes through it. A slot without a value holds kNone, which is greater than all values.
template <typename T, T kNone>
class MinTree {
 public:
  // Requires: `slot` has been Set.
  T operator[](Slot slot) const { return levels_[0][slot]; }
  // No value is less than this.
  T bound() const { return levels_.empty() ? kNone : levels_.back()[0]; }
  void Prefetch(Slot slot) const {
    if (!levels_.empty()) levels_[0].Prefetch(slot);
  }

  void Set(Slot slot, T value) {
    while (slot >= slots_) Grow();
    T& leaf = levels_[0][slot];
    const bool lower = value < leaf;
    leaf = value;
    if (!lower) return;
    std::size_t i = slot / kFan;
    for (std::size_t level = 1; level < levels_.size() && value < levels_[level][i]; ++level) {
      levels_[level][i] = value;
      i /= kFan;
    }
  }

  // Takes away the least value, and returns its slot and the value. Requires: there is one.
  std::pair<Slot, T> PopLeast() {
    while (true) {
      const T least = bound();
      std::size_t level = levels_.size() - 1;
      std::size_t i = 0;
      for (; level > 0; --level) {
        const T* children = &levels_[level - 1][i * kFan];
        unsigned matching = 0;
        for (unsigned c = 0; c < kFan; ++c) matching |= unsigned{children[c] == least} << c;
        if (matching == 0) break;
        i = i * kFan + std::countr_zero(matching);
      }
      if (level > 0) {
        Tighten(level, i);
        continue;
      }
      levels_[0][i] = kNone;
      Tighten(1, i / kFan);
      return {static_cast<Slot>(i), least};
    }
  }

  // Likewise for any value below `limit`. It goes on from the last one, so that a run of calls is
  // one walk of the tree.
  std::optional<std::pair<Slot, T>> PopAnyBelow(T limit) {
    std::size_t level = 1;
    std::size_t i = resume_at_;
    while (bound() < limit) {
      T* children = &levels_[level - 1][i * kFan];
      unsigned below = 0;
      for (unsigned c = 0; c < kFan; ++c) below |= unsigned{children[c] < limit} << c;
      if (below == 0) {
        levels_[level++][i] = LeastOf(children);
        i /= kFan;
        continue;
      }
      const unsigned child = std::countr_zero(below);
      if (level == 1) {
        resume_at_ = i;
        return std::pair(static_cast<Slot>(i * kFan + child),
                         std::exchange(children[child], kNone));
      }
      --level;
      i = i * kFan + child;
    }
    return std::nullopt;
  }

  // Calls `visit(slot, value)` for each value below `limit`.
  template <typename Visit>
  void ForEachBelow(T limit, const Visit& visit) const {
    if (!levels_.empty()) Walk(levels_.size() - 1, 0, limit, visit);
  }

 private:
  static constexpr std::size_t kFan = 8;

  static T Least(T a, T b) { return a < b ? a : b; }
  static T LeastOf(const T* c) {
    return Least(Least(Least(c[0], c[1]), Least(c[2], c[3])),
                 Least(Least(c[4], c[5]), Least(c[6], c[7])));
  }

  [[gnu::noinline]] void Grow() {
    slots_ += Column<T>::kChunk;
    for (std::size_t level = 0, nodes = slots_;; ++level, nodes = (nodes + kFan - 1) / kFan) {
      if (level == levels_.size()) {
        const T least = bound();
        levels_.emplace_back().Grow(kNone);
        levels_.back()[0] = least;
      }
      if (levels_[level].size() < nodes) levels_[level].Grow(kNone);
      if (nodes == 1) return;
    }
  }

  // Sets node `i` of `level`, and each node above it, to the least of its children.
  void Tighten(std::size_t level, std::size_t i) {
    for (; level < levels_.size(); ++level, i /= kFan) {
      levels_[level][i] = LeastOf(&levels_[level - 1][i * kFan]);
    }
  }

  template <typename Visit>
  void Walk(std::size_t level, std::size_t i, T limit, const Visit& visit) const {
    if (levels_[level][i] >= limit) return;
    if (level == 0) {
      visit(static_cast<Slot>(i), levels_[0][i]);
      return;
    }
    for (std::size_t c = 0; c < kFan; ++c) Walk(level - 1, i * kFan + c, limit, visit);
  }

  std::vector<Column<T>> levels_;  // The leaves first. The last has one node.
  std::size_t slots_ = 0;
  std::size_t resume_at_ = 0;  // The node above the slot that PopAnyBelow last took.
};

}  // namespace ebbcache::policy
