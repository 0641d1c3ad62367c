// What `simulate` and `train` share: the trace, how to read it, and what things cost.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/flags.h"
#include "cli/progress_line.h"
#include "sim/candidate.h"
#include "trace/trace.h"

namespace ebbcache::cli {

struct TraceInput {
  // The flags set this object, which must outlive them.
  Flag PathsFlag();
  void AddCostFlags(std::vector<Flag>& flags);
  void AddFormatFlags(std::vector<Flag>& flags);

  // Reads the trace, and says on standard error which rows were skipped or interpreted.
  Result<trace::Trace> Open(ProgressLine& progress, trace::Consumer consume = {}) const;
  // Fails, before the long work, if `output` is the trace, is a folder or has none. Empty is no
  // output.
  Result<void> CheckOutput(const std::string& output) const;

  std::vector<std::string> paths;
  trace::ReadOptions options;
  sim::Conditions conditions;
  std::optional<Rent> rent;
};

// Whether both name one file, which need not exist yet. An empty path names none.
bool AreSameFile(const std::string& a, const std::string& b);

}  // namespace ebbcache::cli
