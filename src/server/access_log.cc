#include "server/access_log.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cerrno>
#include <memory>

#include "base/text.h"
#include "base/whole_file.h"
#include "s3/http.h"
#include "s3/uri.h"

namespace ebbcache::server {
namespace {

// JSON cannot hold bytes that are not UTF-8, and a client can send them.
std::string AsAscii(std::string_view text) {
  std::string out;
  for (const char& c : text) {
    if (static_cast<unsigned char>(c) < 0x7f) {
      out += c;
    } else {
      s3::AppendEncoded(out, {&c, 1}, s3::Slash::kKeep);
    }
  }
  return out;
}

}  // namespace

std::string AccessLine(const AccessRecord& record) {
  using std::chrono::floor;
  const auto second = floor<std::chrono::seconds>(record.time);
  const boost::json::object line{
      {"time", fmt::format("{:.19}.{:03}Z", s3::FormatIsoDate(second),
                           floor<std::chrono::milliseconds>(record.time - second).count())},
      {"client", record.client},
      {"key_id", AsAscii(record.key_id)},
      {"method", record.method},
      {"path", AsAscii(record.path)},
      {"range", AsAscii(record.range)},
      {"status", record.status},
      {"error", AsAscii(record.error)},
      {"bytes_sent", record.bytes_sent},
      {"duration_us", floor<std::chrono::microseconds>(record.duration).count()},
      {"complete", record.complete}};
  return boost::json::serialize(line) + '\n';
}

Result<void> AccessLog::Open(const std::filesystem::path& path) {
  UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!file) return SystemError("cannot open the access log " + Quoted(path.string()), errno);
  writer_.Post(
      [this, next = std::make_shared<UniqueFd>(std::move(file))] { file_ = std::move(*next); });
  return {};
}

void AccessLog::Add(const AccessRecord& record) {
  const std::string line = AccessLine(record);
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() > kMaxWaitingBytes) {
    ++lost_;
    return;
  }
  if (waiting_.empty()) writer_.Post([this] { WriteWaiting(); });
  waiting_ += line;
}

void AccessLog::WriteWaiting() {
  std::unique_lock lock(mutex_);
  const std::string lines = std::exchange(waiting_, {});
  const std::uint64_t lost = std::exchange(lost_, 0);
  lock.unlock();
  if (lost > 0) warn_(fmt::format("the access log is too slow, and lost {} lines", lost));
  const auto written = WriteFully(file_.get(), lines);
  if (!written && !failing_) warn_(written.error().In("the access log").message);
  failing_ = !written;
}

}  // namespace ebbcache::server
