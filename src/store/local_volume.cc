// The real Volume: DIR/data holds the sparse files, and DIR/index the database.
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <mutex>
#include <system_error>
#include <utility>

#include "base/check.h"
#include "ebbcache/file_system.h"
#include "store/directory_claim.h"
#include "store/file_io.h"
#include "store/pages.h"
#include "store/rocks_index.h"

namespace ebbcache {
namespace store {
namespace {

// It opens a file for each call, so that descriptors stay few and a deleted file is noticed.
class LocalVolume final : public Volume {
 public:
  explicit LocalVolume(VolumeOptions options)
      : options_(std::move(options)),
        data_(options_.directory / "data"),
        index_(options_.directory / "index", options_.disk_bytes) {}

  // Claims the directory and makes its folders. It runs again whenever they turn out to be missing:
  // the disk was full at first, or somebody removed them.
  Result<void> Prepare() {
    const std::lock_guard lock(prepare_mutex_);
    struct stat held{};
    if (!lock_ || fstat(lock_.get(), &held) != 0 || held.st_nlink == 0 ||
        faccessat(lock_.get(), "data", F_OK, 0) != 0) {
      lock_ = UniqueFd();
      Result<UniqueFd> claimed = ClaimDirectory(options_);
      EBB_TRY(claimed);
      lock_ = std::move(*claimed);
    }
    if (options_.read_only) return {};
    // The folders keep the files private even where the directory is not ours to change.
    fchmod(lock_.get(), 0700);
    for (const char* folder : {"data", "index"}) {
      if ((mkdirat(lock_.get(), folder, 0700) != 0 && errno != EEXIST) ||
          fchmodat(lock_.get(), folder, 0700, 0) != 0) {
        return SystemError("cannot use " + Quoted((options_.directory / folder).native()), errno);
      }
    }
    return {};
  }

  Result<void> Read(FileId id, std::uint64_t offset, std::span<std::byte> out) override {
    const UniqueFd file = OpenDirect(id, O_RDONLY);
    if (!file) return Failure("cannot open", id);
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(file.get(), out.data(), out.size(), static_cast<off_t>(offset)));
    if (count < 0) return Failure("cannot read", id);
    std::ranges::fill(out.subspan(count), std::byte{0});
    DropCachedPages(file);
    return {};
  }

  Result<std::uint64_t> Write(FileId id, std::uint64_t file_size, std::uint64_t offset,
                              std::span<const std::byte> bytes) override {
    UniqueFd file = OpenDirect(id, O_WRONLY | O_CREAT);
    if (!file && errno == ENOENT) {
      EBB_TRY(Prepare());
      file = OpenDirect(id, O_WRONLY | O_CREAT);
    }
    if (!file) return Failure("cannot create", id);
    if (auto written = WriteAt(file.get(), offset, bytes); !written) {
      return written.error().In(Quoted(Name(id)));
    }
    const auto size = static_cast<off_t>(file_size);
    if (lseek(file.get(), 0, SEEK_END) != size && ftruncate(file.get(), size) != 0) {
      return Failure("cannot size", id);
    }
    DropCachedPages(file);
    return AllocatedBytesOf(file.get());
  }

  Result<std::uint64_t> Punch(FileId id, ByteRange range) override {
    const UniqueFd file = OpenDirect(id, O_WRONLY);
    if (!file) return Failure("cannot open", id);
    EBB_TRY(PunchHole(file.get(), range));
    return AllocatedBytesOf(file.get());
  }

  Result<std::uint64_t> Allocated(FileId id) override {
    struct stat status{};
    if (lstat(Name(id).c_str(), &status) != 0) return Failure("cannot stat", id);
    return AllocatedBytesOf(status);
  }

  Result<std::uint64_t> Written(FileId id) override {
    const UniqueFd file = OpenDirect(id, O_RDONLY);
    if (!file) return Failure("cannot open", id);
    std::uint64_t bytes = 0;
    for (off_t start = 0, end = 0; (start = lseek(file.get(), end, SEEK_DATA)) >= 0;) {
      end = lseek(file.get(), start, SEEK_HOLE);
      if (end <= start) return Failure("cannot seek in", id);
      bytes += WholePages(static_cast<std::uint64_t>(end - start));
    }
    if (errno != ENXIO) return Failure("cannot seek in", id);
    return bytes;
  }

  Result<void> Remove(FileId id) override {
    if (unlink(Name(id).c_str()) != 0 && errno != ENOENT) return Failure("cannot remove", id);
    return {};
  }

  Result<std::vector<FileId>> ListFiles() override {
    std::vector<FileId> ids;
    std::error_code error;
    for (std::filesystem::directory_iterator file(data_, error), end; !error && file != end;
         file.increment(error)) {
      const std::string name = file->path().filename();
      FileId id = 0;
      std::from_chars(name.data(), name.data() + name.size(), id, 16);
      if (Name(id) == file->path().native()) ids.push_back(id);  // Other names are not ours.
    }
    if (error && error != std::errc::no_such_file_or_directory) {
      return SystemError("cannot list " + Quoted(data_), error.value());
    }
    return ids;
  }

  std::filesystem::path PathOf(FileId id) const override { return Name(id); }

  Result<void> ScanIndex(
      const std::function<bool(std::string_view, std::string_view)>& visit) override {
    return index_.Scan(visit);
  }

  Result<void> WriteIndex(std::span<const IndexChange> changes) override {
    if (!index_works_) EBB_TRY(Prepare());
    Result<void> written = index_.Write(changes);
    index_works_ = written.ok();
    return written;
  }

  Result<void> ClearIndex() override {
    index_works_ = false;
    return index_.Clear();
  }

  Overhead MeasureOverhead() override {
    struct stat folder{};
    stat(data_.c_str(), &folder);
    const std::uint64_t fixed = AllocatedBytesOf(folder) + 2 * kPageBytes;  // Root and marker.
    const Overhead index = index_.Measure();
    return {.allocated = fixed + index.allocated, .reserved = fixed + index.reserved};
  }

 private:
  std::string Name(FileId id) const { return fmt::format("{}/{:010x}", data_, id); }

  Error Failure(std::string_view what, FileId id) const {
    const int cause = errno;
    Error error = SystemError(fmt::format("{} {}", what, Quoted(Name(id))), cause);
    if (cause == EMFILE || cause == ENFILE || cause == ENOMEM) error.code = ErrorCode::kOverloaded;
    return error;
  }

  // The page cache would be RAM that nobody is charged for, so the files bypass it.
  UniqueFd OpenDirect(FileId id, int flags) {
    flags |= O_NOFOLLOW | O_CLOEXEC;
    const std::string name = Name(id);
    if (direct_) {
      UniqueFd file(open(name.c_str(), flags | O_DIRECT, 0600));
      if (file || errno != EINVAL) return file;
      direct_ = false;
    }
    return UniqueFd(open(name.c_str(), flags, 0600));
  }

  void DropCachedPages(const UniqueFd& file) const {
    if (direct_) return;
    sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  }

  const VolumeOptions options_;
  const std::string data_;
  std::mutex prepare_mutex_;
  UniqueFd lock_;  // Outlives the index.
  RocksIndex index_;
  bool index_works_ = false;
  std::atomic<bool> direct_ = true;
};

class LocalDisks final : public FileSystem {
 public:
  Result<std::unique_ptr<Volume>> Claim(const VolumeOptions& options) override {
    VolumeOptions absolute = options;
    std::error_code ignored;  // An empty path stays empty, and the claim says so.
    absolute.directory = std::filesystem::absolute(options.directory, ignored);
    auto volume = std::make_unique<LocalVolume>(std::move(absolute));
    if (auto ready = volume->Prepare(); !ready && ready.error().code != ErrorCode::kNoSpace) {
      return ready.error();
    }
    return volume;
  }
};

}  // namespace
}  // namespace store

std::shared_ptr<FileSystem> LocalFileSystem() { return std::make_shared<store::LocalDisks>(); }

}  // namespace ebbcache
