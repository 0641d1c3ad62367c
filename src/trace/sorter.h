// Puts requests in time order, however many there are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/unique_fd.h"
#include "ebbcache/result.h"
#include "trace/request.h"

namespace ebbcache::trace {

// A stable merge sort. Runs that do not fit in memory go to a nameless file in $TMPDIR.
class Sorter {
 public:
  explicit Sorter(std::size_t run_length) : run_length_(run_length) {}

  Result<void> Add(std::span<const Request> requests);
  // Call once, after the last Add.
  Result<void> Finish();
  // Requires: Finish succeeded. Any number of threads may read at once.
  Result<void> Read(const Consumer& consume) const;

 private:
  Result<void> Spill();
  Result<void> Merge(const Consumer& consume) const;

  std::size_t run_length_;
  std::vector<Request> held_;
  UniqueFd file_;
  std::vector<std::uint64_t> run_ends_;  // In requests, from the file's start.
};

}  // namespace ebbcache::trace
