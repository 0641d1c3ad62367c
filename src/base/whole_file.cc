#include "base/whole_file.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/text.h"
#include "base/unique_fd.h"

namespace ebbcache {

Result<void> WriteFully(int file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(file, text.data(), text.size());
    if (written < 0 && errno != EINTR) return SystemError("cannot write", errno);
    text.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return {};
}

Result<std::string> ReadWholeFile(const std::string& path, std::size_t most_bytes) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return SystemError(Quoted(path), errno);
  std::string text;
  std::array<char, 16384> buffer{};
  while (text.size() <= most_bytes) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count < 0 && errno != EINTR) return SystemError(Quoted(path), errno);
    text.append(buffer.data(), std::max<ssize_t>(count, 0));
  }
  return Error{ErrorCode::kInvalidArgument,
               Quoted(path) + " is over the limit of " + FormatSize(most_bytes)};
}

Result<void> WriteWholeFile(const std::string& path, std::string_view text) {
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) return SystemError(Quoted(path), errno);
  if (const auto written = WriteFully(file.get(), text); !written) {
    return written.error().In(Quoted(path));
  }
  return {};
}

}  // namespace ebbcache
