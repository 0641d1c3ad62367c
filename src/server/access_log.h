#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "base/thread_pool.h"
#include "base/unique_fd.h"
#include "ebbcache/result.h"
#include "ebbcache/units.h"

namespace ebbcache::server {

// One request. There is no place here for its query or headers, which may hold secrets.
struct AccessRecord {
  Instant time{};
  Duration duration{};
  std::string client{};
  std::string key_id{};  // Set only once the signature has been verified.
  std::string method{};
  std::string path{};  // As it was sent.
  std::string range{};
  std::string error{};  // S3's code.
  int status = 0;       // 0 if no reply began.
  std::uint64_t bytes_sent = 0;
  bool complete = false;
};

// One line of JSON, in ASCII whatever the client sent.
std::string AccessLine(const AccessRecord& record);

// Appends lines to a file from a thread of its own. Thread-safe.
class AccessLog {
 public:
  // `warn` hears of lines that were lost to a slow or failing disk.
  explicit AccessLog(std::function<void(std::string_view)> warn) : warn_(std::move(warn)) {}

  // Starts or goes on with `path`, which is created private. After a failure nothing has changed.
  Result<void> Open(const std::filesystem::path& path);

  // Never waits for the disk.
  void Add(const AccessRecord& record);

 private:
  static constexpr std::size_t kMaxWaitingBytes = 8_MiB;

  void WriteWaiting();

  const std::function<void(std::string_view)> warn_;
  std::mutex mutex_;
  std::string waiting_;
  std::uint64_t lost_ = 0;
  UniqueFd file_;  // This and the next are the writer's.
  bool failing_ = false;
  ThreadPool writer_{1};
};

}  // namespace ebbcache::server
