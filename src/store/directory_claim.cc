#include "store/directory_claim.h"

#include <fmt/format.h>
#include <sys/file.h>

#include <fstream>
#include <iterator>
#include <string>
#include <system_error>

#include "base/check.h"
#include "store/file_io.h"

namespace ebbcache::store {
namespace {

constexpr const char* kMarker = "EBBCACHE";
constexpr const char* kMarkerDraft = "EBBCACHE.new";

Error Refusal(std::string message) { return {ErrorCode::kInvalidArgument, std::move(message)}; }

Result<void> CheckMarker(const VolumeOptions& options) {
  std::ifstream marker(options.directory / kMarker);
  if (!marker) return SystemError(fmt::format("cannot read its {} file", kMarker), errno);
  std::string format_label;
  std::string origin_label;
  int format = 0;
  marker >> format_label >> format;
  if (format_label == "format" && format > kDiskFormat) {
    return Refusal(fmt::format("has format {}, and this ebbcache reads up to format {}: upgrade it",
                               format, kDiskFormat));
  }
  marker >> origin_label;
  marker.ignore();
  std::string origin(std::istreambuf_iterator<char>(marker), {});
  if (format_label != "format" || format < 1 || origin_label != "origin" ||
      !origin.ends_with('\n')) {
    return Refusal(fmt::format("its {} file is damaged: empty the directory", kMarker));
  }
  origin.pop_back();
  if (!options.read_only && origin != options.origin) {
    return Refusal(fmt::format("caches the origin {}, not {}: use another directory",
                               Quoted(origin), Quoted(options.origin)));
  }
  return {};
}

Result<void> CheckEmpty(const std::filesystem::path& directory) {
  std::error_code error;
  for (std::filesystem::directory_iterator file(directory, error), end; !error && file != end;
       file.increment(error)) {
    const std::string name = file->path().filename();
    if (name != kMarkerDraft && name != "lost+found") {
      return Refusal(fmt::format("holds files that are not a cache's, such as {}: use an empty one",
                                 Quoted(name)));
    }
  }
  if (error) return SystemError("cannot list it", error.value());
  return {};
}

Result<void> WriteMarker(int directory, const std::string& origin) {
  const UniqueFd draft(
      openat(directory, kMarkerDraft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!draft) return SystemError("cannot write in it", errno);
  const std::string text = fmt::format("format {}\norigin {}\n", kDiskFormat, origin);
  EBB_TRY(WriteAt(draft.get(), 0, std::as_bytes(std::span(text))));
  if (auto punched = PunchHole(draft.get(), {Volume::kPageBytes, Volume::kPageBytes}); !punched) {
    unlinkat(directory, kMarkerDraft, 0);
    return punched.error().In("its file system must support sparse files");
  }
  if (fsync(draft.get()) != 0 || renameat(directory, kMarkerDraft, directory, kMarker) != 0 ||
      fsync(directory) != 0) {
    return SystemError("cannot write in it", errno);
  }
  return {};
}

Result<UniqueFd> LockAndMark(const VolumeOptions& options) {
  if (options.directory.empty()) return Refusal("none was given");
  std::error_code error;
  if (!options.read_only) std::filesystem::create_directories(options.directory, error);
  if (error) return SystemError("cannot create it", error.value());
  UniqueFd directory(open(options.directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return SystemError("cannot open it", errno);
  if (flock(directory.get(), LOCK_EX | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK ? Refusal("is in use by another ebbcache")
                                : SystemError("cannot lock it", errno);
  }

  if (faccessat(directory.get(), kMarker, F_OK, 0) == 0) {
    EBB_TRY(CheckMarker(options));
  } else if (options.read_only) {
    return Refusal("is not a cache directory");
  } else {
    EBB_TRY(CheckEmpty(options.directory));
    EBB_TRY(WriteMarker(directory.get(), options.origin));
  }
  return directory;
}

}  // namespace

Result<UniqueFd> ClaimDirectory(const VolumeOptions& options) {
  Result<UniqueFd> directory = LockAndMark(options);
  if (!directory) {
    return directory.error().In("cache directory " + Quoted(options.directory.native()));
  }
  return directory;
}

}  // namespace ebbcache::store
