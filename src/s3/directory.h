// A local directory as an origin: each subfolder is a bucket, and each regular file an object.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/unique_fd.h"
#include "ebbcache/origins.h"
#include "s3/upstream.h"

namespace ebbcache::s3 {

// Every path is resolved by the kernel beneath the root, so no key or link leads outside it.
// Thread-safe.
class Directory final : public BlockingStore {
 public:
  static Result<std::shared_ptr<Directory>> Open(const std::filesystem::path& root,
                                                 std::shared_ptr<Clock> clock);

  const std::string& identity() const { return identity_; }

  Result<ObjectInfo> Stat(const ObjectName& name) override;
  Result<void> Read(const ObjectName& name, const ObjectInfo& version, std::uint64_t offset,
                    std::span<std::byte> out) override;

  // `path` is relative to the root. Whatever is missing or lies outside is kNotFound.
  Result<UniqueFd> OpenPath(const std::string& path, int flags) const;
  Result<struct stat> StatPath(const std::string& path) const;
  // Fails with NoSuchBucket.
  Result<struct stat> StatBucket(const std::string& bucket) const;

 private:
  Directory(UniqueFd root, std::string identity, std::shared_ptr<Clock> clock)
      : root_(std::move(root)), identity_(std::move(identity)), clock_(std::move(clock)) {}

  const UniqueFd root_;
  const std::string identity_;
  const std::shared_ptr<Clock> clock_;
};

// Made of the file's inode, size, mtime and ctime.
std::string FileEtag(const struct stat& file);
std::chrono::sys_seconds FileDate(const struct stat& file);

// Lists `directory`, and refuses to change it.
std::shared_ptr<Upstream> MakeDirectoryUpstream(std::shared_ptr<const Directory> directory);

Result<Backend> OpenDirectoryBackend(const std::filesystem::path& root,
                                     std::shared_ptr<Clock> clock);

}  // namespace ebbcache::s3
