// A line of an S3 server access log starts: owner, bucket, [time], address, requester, request id,
// operation, key, "request line", status, error code, bytes sent, object size. Quotes inside the
// request line are not escaped.
#include <algorithm>
#include <chrono>
#include <string>

#include "base/check.h"
#include "base/text.h"
#include "ebbcache/options.h"
#include "trace/cells.h"
#include "trace/formats.h"
#include "trace/recorded_format.h"

namespace ebbcache::trace {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

// Removes the spaces, and then the text up to and including `end`, from the front of `rest`.
std::string_view TakeWord(std::string_view& rest, char end = ' ') {
  rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  const std::string_view word = rest.substr(0, rest.find(end));
  rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  return word;
}

struct LogLineStart {
  std::string_view bucket;
  std::string_view time;
  std::string_view operation;  // Empty if the line is not from such a log.
};

LogLineStart TakeLineStart(std::string_view& rest) {
  TakeWord(rest);
  const std::string_view bucket = TakeWord(rest);
  const std::string_view time = TakeWord(rest, ']');
  for (int skipped = 0; skipped < 3; ++skipped) TakeWord(rest);
  const std::string_view operation = TakeWord(rest);
  if (!time.starts_with('[') || operation.find('.') == kNowhere) return {};
  return {bucket, time.substr(1), operation};
}

// The request line ends at the first quote that a status follows.
std::string_view TakeRequestLine(std::string_view& rest) {
  if (!rest.starts_with('"')) return TakeWord(rest);
  for (auto quote = rest.find("\" ", 1); quote != kNowhere; quote = rest.find("\" ", quote + 1)) {
    std::string_view after = rest.substr(quote + 1);
    if (TakeWord(after).find_first_not_of("0123456789-") != kNowhere) continue;
    const std::string_view request = rest.substr(0, quote);
    rest.remove_prefix(quote + 1);
    return request;
  }
  rest = {};
  return {};
}

std::string_view VersionIn(std::string_view request) {
  const std::size_t at = std::min(request.find("?versionId="), request.find("&versionId="));
  if (at == kNowhere) return {};
  return request.substr(at + 1, request.find_first_of("& ", at + 1) - at - 1);
}

Result<void> ReadLogLine(std::string_view rest, Sink& sink) {
  const auto bad = [](const char* cause) { return Error{ErrorCode::kInvalidArgument, cause}; };
  const auto skip = [&](std::string_view note) {
    sink.Note(note);
    return Result<void>();
  };
  if (rest.find_first_not_of(" \t\r") == kNowhere) return {};
  if (rest.find('\r') < rest.size() - 1)
    return bad("a line ends in CR alone: end lines in LF or CRLF");
  const LogLineStart start = TakeLineStart(rest);
  if (start.operation.empty()) return bad("this is not a line of an S3 server access log");
  const auto time = ParseTime(start.time, std::chrono::seconds(1));
  if (!time) return time.error().In("time");
  if (start.operation != "REST.GET.OBJECT" && start.operation != "WEBSITE.GET.OBJECT") {
    return skip("requests other than GETs of objects were skipped");
  }
  const std::string_view key = TakeWord(rest);
  const std::string_view version = VersionIn(TakeRequestLine(rest));
  const std::string_view status = TakeWord(rest);
  TakeWord(rest);
  const std::string_view sent = TakeWord(rest);
  const std::string_view object_size = TakeWord(rest);
  if (rest.empty()) return bad("the line is cut short");
  if (status != "200" && status != "206") return skip("failed or conditional GETs were skipped");
  const auto size = ParseBytes(sent == "-" ? "0" : sent);
  if (!size) return size.error().In("bytes sent");

  const bool whole = sent == object_size;
  if (!whole && *size > 0) {
    sink.Note(
        "GETs read part of an object, and the log has no offsets: equal lengths of one "
        "object were taken for the same range, which may overstate the hits");
  }
  Request& request = sink.Begin();
  request = {.time = *time,
             .size = *size,
             .operation = static_cast<std::uint8_t>(whole ? Operation::kWhole : Operation::kRange),
             .partial = !whole};
  for (const std::string_view part : {start.bucket, key, version, object_size}) {
    request.key = CombineKeys(request.key, std::hash<std::string_view>()(part));
  }
  if (const char* problem = sink.Commit()) return bad(problem);
  return {};
}

}  // namespace

bool LooksLikeS3Log(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \r\n"), text.size()));
  std::string_view line = TakeWord(text, '\n');
  return !TakeLineStart(line).operation.empty();
}

Result<void> ReadS3Log(Input& input, Sink& sink) {
  std::string line;
  std::uint64_t number = 1;
  const auto end_line = [&]() -> Result<void> {
    const auto read = ReadLogLine(line, sink);
    if (!read) return input.ErrorAt(number, read.error().message);
    line.clear();
    ++number;
    return {};
  };
  while (!input.chunk().empty()) {
    for (std::string_view rest = input.chunk(); !rest.empty();) {
      const std::size_t end = rest.find('\n');
      line += rest.substr(0, end);
      if (line.size() > kMaxLineBytes) {
        return input.ErrorAt(number, "the line is over the limit of 65536 bytes");
      }
      if (end == kNowhere) break;
      EBB_TRY(end_line());
      rest.remove_prefix(end + 1);
    }
    EBB_TRY(input.Advance());
  }
  return end_line();
}

}  // namespace ebbcache::trace
