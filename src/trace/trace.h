// A trace in any format, as requests in time order.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ebbcache/result.h"
#include "trace/read_options.h"
#include "trace/request.h"
#include "trace/sorter.h"

namespace ebbcache::trace {

// A long trace whose files are in order is read from them again each time. Any other is kept by a
// Sorter. So memory stays bounded, but for 40 bytes an object where their sizes must be inferred.
class Trace {
 public:
  struct FirstPass {
    // Told how many requests have been read so far.
    std::function<void(std::uint64_t)> on_progress{};
    // For a caller that needs one pass only: takes the requests as they are checked. What it was
    // given counts only if `streamed()`; otherwise the caller starts again with Read.
    Consumer consume{};
  };

  // Reads every row of `paths`: files, folders (in order of name) and "-" for standard input. Fails
  // at the first bad row, naming its file, its line and the cause, or if there is no request.
  static Result<Trace> Open(const std::vector<std::string>& paths, ReadOptions options,
                            const FirstPass& pass);

  const Summary& summary() const { return summary_; }
  // Whether the files' own order and contents needed no correction.
  bool streamed() const { return summary_.out_of_order == 0 && !summary_.lacks_object_sizes; }

  // Gives the requests by time, and in the files' order at equal times. Thread-safe.
  Result<void> Read(const Consumer& consume) const;

 private:
  explicit Trace(ReadOptions options) : options_(std::move(options)) {}
  Result<void> AddFiles(const std::string& path);
  Result<void> Survey(const FirstPass& pass);
  Result<void> ReadFiles(const Consumer& consume) const;

  ReadOptions options_;
  std::vector<std::string> files_;
  std::uint64_t hidden_files_ = 0;
  bool rereadable_ = true;
  Summary summary_;
  std::optional<Sorter> sorted_;
  std::unordered_map<std::uint64_t, std::uint64_t> object_ends_;
};

}  // namespace ebbcache::trace
