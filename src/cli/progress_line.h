#pragma once

#include <chrono>
#include <string_view>

namespace ebbcache::cli {

// One line of a terminal's standard error that is rewritten, and erased at the end.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine() { Erase(); }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // True a few times a second, on a terminal.
  bool Due();
  void Show(std::string_view text);
  void Erase();

 private:
  bool on_terminal_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point next_;
};

}  // namespace ebbcache::cli
