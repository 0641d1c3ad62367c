#include "elastic/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

namespace ebbcache::elastic {

std::size_t PageBytes() { return static_cast<std::size_t>(getpagesize()); }

Mapping::Mapping(std::size_t bytes, Pages pages)
    : size_((bytes + PageBytes() - 1) / PageBytes() * PageBytes()) {
  void* data = mmap(nullptr, size_, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  data_ = static_cast<std::byte*>(data);
  madvise(data_, size_, pages == Pages::kSmall ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the contents.
bool Mapping::Release(std::size_t offset, std::size_t bytes) {
  return madvise(data_ + offset, bytes, MADV_DONTNEED) == 0;
}

}  // namespace ebbcache::elastic
