// A library for LD_PRELOAD that makes a process's disk fill up, fail or stall on command.
//
// FAULTY_DISK names a file whose first byte is the present state of its file system: 'f' for full,
// 'e' for an EIO in every third call, 's' for calls that hang while it lasts, and otherwise well.
// Memory files, sockets and the standard streams are left alone.

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "wire.h"

namespace {

// Whether a call on `fd` is to fail. If so, it sets errno.
bool Strikes(int fd, bool allocates) {
  static const auto& control = *new ebbcache::bench::MappedFile(std::getenv("FAULTY_DISK"));
  static std::atomic<unsigned> calls = 0;
  const volatile char& state = control.bytes.front();
  struct stat status{};
  if (fd <= STDERR_FILENO || fstat(fd, &status) != 0 || status.st_dev != control.status.st_dev) {
    return false;
  }
  while (state == 's') std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const bool full = state == 'f' && allocates;
  if (!full && (state != 'e' || ++calls % 3 != 0)) return false;
  errno = full ? ENOSPC : EIO;
  return true;
}

template <typename Function>
Function* Real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-*): the names are libc's.
extern "C" {

ssize_t pread(int fd, void* out, size_t size, off_t offset) {
  static auto* const real = Real<decltype(pread)>("pread");
  return Strikes(fd, false) ? -1 : real(fd, out, size, offset);
}

ssize_t pwrite(int fd, const void* bytes, size_t size, off_t offset) {
  static auto* const real = Real<decltype(pwrite)>("pwrite");
  return Strikes(fd, true) ? -1 : real(fd, bytes, size, offset);
}

ssize_t write(int fd, const void* bytes, size_t size) {
  static auto* const real = Real<decltype(write)>("write");
  return Strikes(fd, true) ? -1 : real(fd, bytes, size);
}

int fallocate(int fd, int mode, off_t offset, off_t size) {
  static auto* const real = Real<decltype(fallocate)>("fallocate");
  return Strikes(fd, false) ? -1 : real(fd, mode, offset, size);
}
}
// NOLINTEND(readability-*)
