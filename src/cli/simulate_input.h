// What `simulate` and `train` share: the trace, how to read it, and what things cost.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/flags.h"
#include "sim/candidate.h"
#include "trace/trace.h"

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

struct TraceInput {
  // The flags set this object, which must outlive them.
  Flag PathsFlag();
  void AddCostFlags(std::vector<Flag>& flags);
  void AddFormatFlags(std::vector<Flag>& flags);

  // Reads the trace, and says on standard error which rows were skipped or interpreted.
  Result<trace::Trace> Open(ProgressLine& progress, trace::Consumer consume = {}) const;
  // Fails if writing `output` would overwrite the trace.
  Result<void> CheckIsNotInput(const std::string& output) const;

  std::vector<std::string> paths;
  trace::ReadOptions options;
  sim::Conditions conditions;
  std::optional<Rent> rent;
};

}  // namespace ebbcache::cli
