#include "trace/trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "trace/formats.h"

namespace ebbcache::trace {

namespace fs = std::filesystem;

Result<Trace> Trace::Open(const std::vector<std::string>& paths, ReadOptions options,
                          const FirstPass& pass) {
  Trace trace(std::move(options));
  for (const std::string& path : paths) EBB_TRY(trace.AddFiles(path));
  EBB_TRY(trace.Survey(pass));

  Summary& summary = trace.summary_;
  const auto note = [&](const char* what, std::uint64_t count) {
    if (count > 0) summary.notes[what] = count;
  };
  note("hidden files and folders were skipped", trace.hidden_files_);
  note("rows were out of time order, and were sorted", summary.out_of_order);
  note("objects have no size, and were taken to end where their last range does",
       trace.object_ends_.size());
  // A spreadsheet writes the dates from 2000 to 2100 as these numbers.
  if (trace.options_.time_unit == std::chrono::seconds(1) && summary.requests > 0 &&
      summary.first >= Instant(std::chrono::seconds(36526)) &&
      summary.last < Instant(std::chrono::seconds(73051))) {
    note("times were read as seconds; if they are a spreadsheet's days, give --time-unit d",
         summary.requests);
  }
  if (summary.requests > 0) return trace;
  std::string cause = "the trace has no requests";
  for (const auto& [what, count] : summary.notes) cause += fmt::format("; {} {}", count, what);
  return Error{ErrorCode::kInvalidArgument, cause}.In(
      Quoted(fmt::format("{}", fmt::join(paths, " "))));
}

Result<void> Trace::AddFiles(const std::string& path) {
  std::error_code error;
  const fs::file_status status = path == "-" ? fs::file_status() : fs::status(path, error);
  if (error) return SystemError(Quoted(path), error.value());
  if (!fs::is_directory(status)) {
    rereadable_ &= fs::is_regular_file(status);
    files_.push_back(path);
    return {};
  }
  std::vector<std::string> inside;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      ++hidden_files_;
    } else {
      inside.push_back(entry->path());
    }
  }
  if (error) return SystemError(Quoted(path), error.value());
  std::ranges::sort(inside, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  for (const std::string& entry : inside) EBB_TRY(AddFiles(entry));
  return {};
}

namespace {

// `take` is also given the summary of the requests so far, its batch included.
Result<Summary> ParseFiles(
    const std::vector<std::string>& files, const ReadOptions& options,
    const std::function<void(std::span<const Request>, const Summary&)>& take) {
  Sink sink([&](std::span<const Request> batch) { take(batch, sink.summary()); });
  for (const std::string& file : files) {
    EBB_TRY(ForEachInput(file, [&](Input& input) { return ReadAnyFormat(input, options, sink); }));
  }
  sink.Flush();
  return sink.summary();
}

}  // namespace

Result<void> Trace::Survey(const FirstPass& pass) {
  Result<void> kept;
  const auto keep = [&](std::span<const Request> batch) {
    if (sorted_ && kept) kept = sorted_->Add(batch);
  };
  if (!rereadable_ || !pass.consume) sorted_.emplace(options_.requests_in_memory);
  auto summary = ParseFiles(files_, options_, [&](auto batch, const Summary& so_far) {
    if (rereadable_ && so_far.requests > options_.requests_in_memory) sorted_.reset();
    keep(batch);
    if (so_far.lacks_object_sizes) {
      for (const Request& request : batch) {
        if (request.object_size != 0) continue;
        std::uint64_t& end = object_ends_[request.key];
        end = std::max(end, request.offset + request.size);
      }
    } else if (pass.consume && so_far.out_of_order == 0) {
      pass.consume(batch);
    }
    if (pass.on_progress) pass.on_progress(so_far.requests);
  });
  EBB_TRY(summary);
  summary_ = *std::move(summary);
  if (!sorted_ && summary_.out_of_order > 0) {
    sorted_.emplace(options_.requests_in_memory);
    EBB_TRY(ReadFiles(keep));
  }
  EBB_TRY(kept);
  return sorted_ ? sorted_->Finish() : Result<void>();
}

Result<void> Trace::ReadFiles(const Consumer& consume) const {
  // A trace that is still being recorded has grown since it was surveyed.
  std::uint64_t left = summary_.requests;
  const auto summary = ParseFiles(files_, options_, [&](auto batch, const Summary&) {
    batch = batch.first(std::min<std::uint64_t>(left, batch.size()));
    left -= batch.size();
    if (!batch.empty()) consume(batch);
  });
  EBB_TRY(summary);
  if (left == 0) return {};
  return Error{ErrorCode::kInvalidArgument, "the trace's files shrank while they were being read"};
}

Result<void> Trace::Read(const Consumer& consume) const {
  std::vector<Request> sized;
  const Consumer with_object_sizes = [&](std::span<const Request> batch) {
    sized.assign(batch.begin(), batch.end());
    for (Request& request : sized) {
      if (request.object_size == 0) request.object_size = object_ends_.at(request.key);
    }
    consume(sized);
  };
  const Consumer& take = summary_.lacks_object_sizes ? with_object_sizes : consume;
  return sorted_ ? sorted_->Read(take) : ReadFiles(take);
}

}  // namespace ebbcache::trace
