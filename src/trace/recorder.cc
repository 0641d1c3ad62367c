#include "trace/recorder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <iterator>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "base/whole_file.h"
#include "trace/recorded_format.h"

namespace ebbcache::trace {
namespace {

// Percent-encodes whatever a reader of CSV could take for structure.
void AppendEscaped(std::string_view text, std::string& out) {
  for (const unsigned char c : text) {
    if (c <= ' ' || c == 0x7f || c == '%' || c == '#' || c == '"' || c == ',' || c == ';') {
      fmt::format_to(std::back_inserter(out), "%{:02X}", c);
    } else {
      out += static_cast<char>(c);
    }
  }
}

// Leaves `file` as a trace that ends with a whole line.
Result<void> PrepareToAppend(int file) {
  const std::string header =
      fmt::format("{}{}\ntime,key,size,offset,object_size,op\n", kRecordedMark, kRecordedVersion);
  struct stat status{};
  if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return Error{ErrorCode::kInvalidArgument, "another process is recording to it"};
  }
  if (fstat(file, &status) != 0) return SystemError("cannot read", errno);
  if (status.st_size == 0) return WriteFully(file, header);

  std::string text(std::min<std::size_t>(status.st_size, kMaxLineBytes), '\0');
  if (pread(file, text.data(), text.size(), 0) < 0) return SystemError("cannot read", errno);
  if (!text.starts_with(header)) {
    return Error{ErrorCode::kInvalidArgument,
                 "it holds something other than a trace that this version records"};
  }
  // A crash may have cut the last line short.
  const off_t tail = status.st_size - std::ssize(text);
  if (pread(file, text.data(), text.size(), tail) < 0) return SystemError("cannot read", errno);
  if (text.ends_with('\n')) return {};
  if (ftruncate(file, tail + static_cast<off_t>(text.rfind('\n') + 1)) != 0) {
    return SystemError("cannot write", errno);
  }
  return WriteFully(file, fmt::format("{}1\n", kLostMark));
}

}  // namespace

Result<std::unique_ptr<Recorder>> Recorder::Open(const std::filesystem::path& path,
                                                 RecorderOptions options) {
  std::string name = "recording to " + Quoted(path.string());
  UniqueFd file(open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!file) return SystemError(name, errno);
  if (const auto ready = PrepareToAppend(file.get()); !ready) return ready.error().In(name);
  return std::unique_ptr<Recorder>(
      new Recorder(std::move(file), std::move(name), std::move(options)));
}

Recorder::Recorder(UniqueFd file, std::string name, RecorderOptions options)
    : file_(std::move(file)),
      name_(std::move(name)),
      options_(std::move(options)),
      writer_([this] { WriteUntilStopped(); }) {}

Recorder::~Recorder() {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  wake_.notify_one();
  writer_.join();
}

void Recorder::Record(const ReadEvent& event) {
  const std::int64_t time = event.time.time_since_epoch().count();
  const std::lock_guard lock(mutex_);
  if (waiting_.size() >= options_.buffer_bytes) {
    ++lost_;
    return;
  }
  // The scheme keeps a spreadsheet from taking a name for a formula.
  fmt::format_to(std::back_inserter(waiting_), "{}.{:09},s3://", time / 1'000'000'000,
                 time % 1'000'000'000);
  AppendEscaped(event.bucket, waiting_);
  waiting_ += '/';
  AppendEscaped(event.key, waiting_);
  waiting_ += '#';
  AppendEscaped(event.etag, waiting_);
  fmt::format_to(std::back_inserter(waiting_), ",{},{},{},{}\n", event.range.length,
                 event.range.offset, event.object_size,
                 kOperationNames.at(static_cast<std::size_t>(event.operation)));
  if (waiting_.size() >= options_.buffer_bytes / 8) wake_.notify_one();
}

void Recorder::WriteUntilStopped() {
  const auto warn = [&](const std::string& what) {
    if (options_.on_warning) options_.on_warning(name_ + ": " + what);
  };
  std::string lines;
  bool failed = false;
  for (bool last = false; !last;) {
    std::uint64_t lost = 0;
    lines.clear();
    {
      std::unique_lock lock(mutex_);
      wake_.wait_for(lock, std::chrono::milliseconds(200),
                     [&] { return stopped_ || waiting_.size() > options_.buffer_bytes / 8; });
      lines.swap(waiting_);
      lost = std::exchange(lost_, 0);
      last = stopped_;
    }
    if (failed) continue;
    if (lost > 0) {
      lines += fmt::format("{}{}\n", kLostMark, lost);
      warn(fmt::format("the disk is too slow, and {} reads were lost", lost));
    }
    if (const auto written = WriteFully(file_.get(), lines); !written) {
      failed = true;
      warn(written.error().message + "; recording has stopped");
    }
  }
}

}  // namespace ebbcache::trace
