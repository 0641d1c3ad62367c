// What the modelled origin and the load generator share. Both must take as little CPU as possible
// from the servers being measured, and talk only to the benchmarks' own peers.
#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <system_error>

#include "base/unique_fd.h"

namespace ebbcache::bench {

using SteadyClock = std::chrono::steady_clock;

inline void Require(bool succeeded, const std::string& what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

// A file that stays open and mapped until the process ends.
struct MappedFile {
  explicit MappedFile(const std::string& path) : fd(open(path.c_str(), O_RDONLY)) {
    Require(fd && fstat(fd.get(), &status) == 0, path);
    if (status.st_size == 0) return;
    const void* memory = mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, fd.get(), 0);
    Require(memory != MAP_FAILED, path);
    bytes = {static_cast<const char*>(memory), static_cast<std::size_t>(status.st_size)};
  }

  UniqueFd fd;
  struct stat status{};
  std::string_view bytes;
};

inline sockaddr_in Loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

inline void EnableOption(int socket, int level, int option) {
  const int on = 1;
  Require(setsockopt(socket, level, option, &on, sizeof on) == 0, "setsockopt");
}

// The number that `text` starts with, or `otherwise`.
inline std::uint64_t LeadingNumber(std::string_view text, std::uint64_t otherwise = 0) {
  std::from_chars(text.data(), text.data() + text.size(), otherwise);
  return otherwise;
}

// The value of a header, or nothing. `line_start` is as in "\r\nRange: ".
inline std::string_view HeaderValue(const std::string& head, const char* line_start) {
  const char* found = strcasestr(head.c_str(), line_start);
  if (found == nullptr) return {};
  const std::string_view rest = found + std::strlen(line_start);
  return rest.substr(0, rest.find('\r'));
}

}  // namespace ebbcache::bench
