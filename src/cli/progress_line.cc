#include "cli/progress_line.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace ebbcache::cli {

ProgressLine::ProgressLine() : on_terminal_(isatty(STDERR_FILENO) != 0) { Due(); }

bool ProgressLine::Due() {
  if (!on_terminal_) return false;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) return false;
  next_ = now + std::chrono::milliseconds(200);
  return true;
}

void ProgressLine::Show(std::string_view text) {
  fmt::print(stderr, "\r{}\033[K", text);
  shown_ = true;
}

void ProgressLine::Erase() {
  if (std::exchange(shown_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace ebbcache::cli
