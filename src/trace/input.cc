#include "trace/input.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <memory>
#include <vector>

#include "base/check.h"
#include "base/text.h"
#include "base/unique_fd.h"

namespace ebbcache::trace {
namespace {

Error Unreadable(archive* source, const std::string& name) {
  const char* cause = archive_error_string(source);
  return {ErrorCode::kCorrupt,
          fmt::format("{}: cannot read: {}", name, cause != nullptr ? cause : "damaged data")};
}

}  // namespace

Result<void> Input::Advance() {
  std::size_t filled = 0;
  while (filled < buffer_.size()) {
    const la_ssize_t count = archive_read_data(source_, &buffer_[filled], buffer_.size() - filled);
    if (count < 0) return Unreadable(source_, name_);
    if (count == 0) break;
    filled += count;
  }
  chunk_ = {buffer_.data(), filled};
  return {};
}

void Input::SkipByteOrderMark() {
  if (chunk_.starts_with("\xef\xbb\xbf")) chunk_.remove_prefix(3);
}

Error Input::ErrorAt(std::uint64_t line, std::string_view cause) const {
  return {ErrorCode::kInvalidArgument, fmt::format("{}, line {}: {}", name_, line, cause)};
}

Result<void> ForEachInput(const std::string& path,
                          const std::function<Result<void>(Input&)>& read) {
  const std::string name = path == "-" ? "standard input" : Quoted(path);
  const UniqueFd file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return SystemError(name, errno);

  const std::unique_ptr<archive, decltype(&archive_read_free)> source(archive_read_new(),
                                                                      archive_read_free);
  // Not every filter: libarchive runs other programs for some.
  for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_zstd,
                             archive_read_support_filter_xz, archive_read_support_filter_bzip2,
                             archive_read_support_filter_lz4, archive_read_support_format_tar,
                             archive_read_support_format_zip, archive_read_support_format_raw,
                             archive_read_support_format_empty}) {
    support(source.get());
  }
  if (archive_read_open_fd(source.get(), file.get(), Input::kChunkBytes) != ARCHIVE_OK) {
    return Unreadable(source.get(), name);
  }

  std::vector<char> buffer(Input::kChunkBytes);
  for (bool first = true;; first = false) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(source.get(), &entry);
    if (status == ARCHIVE_EOF) {
      // Zeros end a tar archive, whatever follows them.
      if (!first || archive_format(source.get()) == ARCHIVE_FORMAT_EMPTY) return {};
      return Error{ErrorCode::kCorrupt, name + ": it starts with zeros, or is an empty archive"};
    }
    if (status < ARCHIVE_WARN) return Unreadable(source.get(), name);
    const char* member = archive_entry_pathname(entry);
    const bool plain = archive_format(source.get()) == ARCHIVE_FORMAT_RAW || member == nullptr;
    Input input(source.get(), plain ? name : Quoted(member) + " in " + name, buffer);
    EBB_TRY(input.Advance());
    if (!input.chunk().empty()) EBB_TRY(read(input));
  }
}

}  // namespace ebbcache::trace
