#include "s3/directory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "base/check.h"
#include "base/text.h"
#include "s3/errors.h"
#include "s3/http.h"

namespace ebbcache::s3 {
namespace {

// A file's times move in ticks, so a second change soon after a first may leave them as they were.
constexpr std::chrono::seconds kSettlingTime(2);

// Whether `path` is the one spelling of what it names: "a//b" and "a/../b" are other keys.
bool IsPlainPath(std::string_view path) {
  if (path.empty() || path.ends_with('/') || path.find('\0') != std::string_view::npos)
    return false;
  while (!path.empty()) {
    const std::string_view part = TakeUntil(path, '/');
    if (part.empty() || part == "." || part == "..") return false;
  }
  return true;
}

bool IsBucketFolder(std::string_view name) {
  return IsPlainPath(name) && name.find('/') == std::string_view::npos;
}

Error NoSuchKey() { return S3Error(404, "NoSuchKey", "The specified key does not exist."); }
Error FileChanged() { return {ErrorCode::kPreconditionFailed, "the file has changed"}; }

Error UnreadableFile(int cause) {
  return {ErrorCode::kUnavailable, SystemError("cannot read the origin's file", cause).message};
}

bool IsVersion(const UniqueFd& file, const ObjectInfo& version) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && FileEtag(status) == version.etag;
}

}  // namespace

Result<std::shared_ptr<Directory>> Directory::Open(const std::filesystem::path& root,
                                                   std::shared_ptr<Clock> clock) {
  std::error_code failure;
  const std::filesystem::path real = std::filesystem::canonical(root, failure);
  UniqueFd folder(failure ? -1 : open(real.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) {
    const int cause = failure ? failure.value() : errno;
    return SystemError("cannot open the directory " + Quoted(root.string()), cause);
  }
  std::shared_ptr<Directory> directory(
      new Directory(std::move(folder), "file://" + real.string(), std::move(clock)));
  if (const auto probe = directory->OpenPath(".", O_PATH); !probe) {
    return probe.error().In("a directory origin needs openat2, from Linux 5.6");
  }
  return directory;
}

Result<UniqueFd> Directory::OpenPath(const std::string& path, int flags) const {
  constexpr int kMaxRaces = 8;  // EAGAIN means that a rename raced with the check.
  const open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC),
                     .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
  for (int race = 0; race < kMaxRaces; ++race) {
    const long fd = syscall(SYS_openat2, root_.get(), path.c_str(), &how, sizeof how);
    if (fd >= 0) return UniqueFd(static_cast<int>(fd));
    if (errno != EAGAIN && errno != EINTR) break;
  }
  switch (errno) {
    case ENOENT:
    case ENOTDIR:
    case ENAMETOOLONG:
    case ELOOP:
    case EXDEV:
    case ENXIO:
      return NoSuchKey();
    case EACCES:
      return S3Error(403, "AccessDenied", "The cache may not read this file.");
    default:
      return UnreadableFile(errno);
  }
}

Result<struct stat> Directory::StatPath(const std::string& path) const {
  const Result<UniqueFd> file = OpenPath(path, O_PATH);
  EBB_TRY(file);
  struct stat status{};
  if (fstat(file->get(), &status) != 0) return UnreadableFile(errno);
  return status;
}

Result<struct stat> Directory::StatBucket(const std::string& bucket) const {
  Result<struct stat> status = IsBucketFolder(bucket) ? StatPath(bucket) : NoSuchKey();
  if (status ? S_ISDIR(status->st_mode) : status.error().code != ErrorCode::kNotFound)
    return status;
  return S3Error(404, "NoSuchBucket", "The specified bucket does not exist.");
}

Result<ObjectInfo> Directory::Stat(const ObjectName& name) {
  const Instant now = clock_->Calendar();
  const bool well_named = IsBucketFolder(name.bucket) && IsPlainPath(name.key);
  const Result<struct stat> file =
      well_named ? StatPath(name.bucket + "/" + name.key) : NoSuchKey();
  if (!file || !S_ISREG(file->st_mode)) {
    EBB_TRY(StatBucket(name.bucket));
    return file ? NoSuchKey() : file.error();
  }
  if (!name.version_id.empty() && name.version_id != "null") {
    return S3Error(404, "NoSuchVersion", "A directory keeps no versions.");
  }
  const Instant changed(std::chrono::seconds(file->st_ctim.tv_sec) +
                        Duration(file->st_ctim.tv_nsec));
  return ObjectInfo{.size = static_cast<std::uint64_t>(file->st_size),
                    .etag = FileEtag(*file),
                    .last_modified = FileDate(*file),
                    .headers = {{"content-type", "application/octet-stream"}},
                    .cacheable = now - changed >= kSettlingTime};
}

Result<void> Directory::Read(const ObjectName& name, const ObjectInfo& version,
                             std::uint64_t offset, std::span<std::byte> out) {
  // The file may have become a FIFO or a terminal since.
  const auto file = OpenPath(name.bucket + "/" + name.key, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file) return file.error().code == ErrorCode::kNotFound ? FileChanged() : file.error();
  if (!IsVersion(*file, version)) return FileChanged();
  while (!out.empty()) {
    const ssize_t count = pread(file->get(), out.data(), out.size(), static_cast<off_t>(offset));
    if (count == 0) return FileChanged();
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return UnreadableFile(errno);
    out = out.subspan(count);
    offset += count;
  }
  if (!IsVersion(*file, version)) return FileChanged();
  return {};
}

// The dashes also tell clients that it is not an MD5 to check the bytes against.
std::string FileEtag(const struct stat& file) {
  return fmt::format("\"{:x}-{:x}-{:x}{:08x}-{:x}{:08x}\"", file.st_ino, file.st_size,
                     file.st_mtim.tv_sec, file.st_mtim.tv_nsec, file.st_ctim.tv_sec,
                     file.st_ctim.tv_nsec);
}

std::chrono::sys_seconds FileDate(const struct stat& file) {
  constexpr std::time_t kLastSecondOf9999 = 253'402'300'799;
  return std::chrono::sys_seconds(
      std::chrono::seconds(std::clamp<std::time_t>(file.st_mtim.tv_sec, 0, kLastSecondOf9999)));
}

Result<Backend> OpenDirectoryBackend(const std::filesystem::path& root,
                                     std::shared_ptr<Clock> clock) {
  const auto directory = Directory::Open(root, std::move(clock));
  EBB_TRY(directory);
  return Backend{
      MakeOrigin(*directory, {.identity = (*directory)->identity(), .max_read_bytes = 256_KiB}),
      MakeDirectoryUpstream(*directory)};
}

}  // namespace ebbcache::s3

namespace ebbcache {

Result<std::shared_ptr<Origin>> OpenDirectoryOrigin(const std::filesystem::path& root,
                                                    std::shared_ptr<Clock> clock) {
  const Result<s3::Backend> backend = s3::OpenDirectoryBackend(root, std::move(clock));
  EBB_TRY(backend);
  return backend->origin;
}

}  // namespace ebbcache
