#pragma once

#include <cstddef>
#include <utility>

namespace ebbcache::elastic {

std::size_t PageBytes();

// Anonymous memory, zero at first, whose pages can be given back one by one.
class Mapping {
 public:
  enum class Pages {
    kSmall,
    kHugeIfPossible,  // Only for memory that is given back whole.
  };

  Mapping() = default;
  // Rounds up to whole pages, which cost nothing until written. Throws std::bad_alloc.
  explicit Mapping(std::size_t bytes, Pages pages = Pages::kSmall);
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(other.size_) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

  // Gives whole pages back. They stay readable, as zeros. False, with nothing changed, if the
  // process has locked its memory.
  bool Release(std::size_t offset, std::size_t bytes);

 private:
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace ebbcache::elastic
