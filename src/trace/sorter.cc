#include "trace/sorter.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <functional>
#include <queue>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "base/whole_file.h"

namespace ebbcache::trace {
namespace {

constexpr std::size_t kMergeBatch = 1024;

void SortByTime(std::vector<Request>& requests) {
  if (!std::ranges::is_sorted(requests, {}, &Request::time)) {
    std::ranges::stable_sort(requests, {}, &Request::time);
  }
}

// The unread part of a run.
struct RunCursor {
  std::uint64_t next = 0;
  std::uint64_t end = 0;
  std::vector<Request> loaded;
  std::size_t at = 0;

  // Makes loaded[at] the run's earliest request. At its end, `loaded` is empty.
  Result<void> Load(int file) {
    if (at < loaded.size()) return {};
    at = 0;
    loaded.resize(std::min<std::uint64_t>(end - next, kMergeBatch));
    const auto bytes = static_cast<ssize_t>(loaded.size() * sizeof(Request));
    if (pread(file, loaded.data(), bytes, static_cast<off_t>(next * sizeof(Request))) != bytes) {
      return SystemError("cannot read the sorted trace back", errno);
    }
    next += loaded.size();
    return {};
  }
};

}  // namespace

Result<void> Sorter::Add(std::span<const Request> requests) {
  held_.reserve(run_length_);
  for (const Request& request : requests) {
    if (held_.size() == run_length_) EBB_TRY(Spill());
    held_.push_back(request);
  }
  return {};
}

Result<void> Sorter::Finish() {
  if (!file_) {
    SortByTime(held_);
    return {};
  }
  EBB_TRY(Spill());
  held_.shrink_to_fit();
  return {};
}

Result<void> Sorter::Spill() {
  const char* variable = std::getenv("TMPDIR");
  // Unlike /tmp, /var/tmp is seldom in memory.
  const std::string folder = variable != nullptr && *variable != '\0' ? variable : "/var/tmp";
  const std::string what = "sorting the trace in " + Quoted(folder) + " (set TMPDIR to move it)";
  if (!file_) {
    std::string path = folder + "/ebbcache-sort-XXXXXX";
    file_ = UniqueFd(mkostemp(path.data(), O_CLOEXEC));
    if (!file_ || unlink(path.c_str()) != 0) return SystemError(what, errno);
  }
  SortByTime(held_);
  const auto written = WriteFully(
      file_.get(), {reinterpret_cast<const char*>(held_.data()), held_.size() * sizeof(Request)});
  if (!written) return written.error().In(what);
  run_ends_.push_back((run_ends_.empty() ? 0 : run_ends_.back()) + held_.size());
  held_.clear();
  return {};
}

Result<void> Sorter::Read(const Consumer& consume) const {
  if (file_) return Merge(consume);
  for (std::size_t i = 0; i < held_.size(); i += kMergeBatch) {
    consume(std::span(held_).subspan(i, std::min(kMergeBatch, held_.size() - i)));
  }
  return {};
}

Result<void> Sorter::Merge(const Consumer& consume) const {
  using Head = std::pair<Instant, std::size_t>;  // The earlier run wins a tie.
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  std::vector<RunCursor> runs;
  for (const std::uint64_t end : run_ends_) {
    runs.push_back({.next = runs.empty() ? 0 : runs.back().end, .end = end});
    EBB_TRY(runs.back().Load(file_.get()));
    heads.emplace(runs.back().loaded[0].time, runs.size() - 1);
  }
  std::vector<Request> batch;
  while (!heads.empty()) {
    const std::size_t index = heads.top().second;
    heads.pop();
    RunCursor& run = runs[index];
    while (!run.loaded.empty()) {
      const Head head{run.loaded[run.at].time, index};
      if (!heads.empty() && heads.top() < head) {
        heads.push(head);
        break;
      }
      if (batch.size() == kMergeBatch) {
        consume(batch);
        batch.clear();
      }
      batch.push_back(run.loaded[run.at++]);
      EBB_TRY(run.Load(file_.get()));
    }
  }
  consume(batch);
  return {};
}

}  // namespace ebbcache::trace
