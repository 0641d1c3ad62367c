// Writes the reads that a cache answers as a trace for the simulator.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "base/unique_fd.h"
#include "ebbcache/options.h"
#include "ebbcache/result.h"

namespace ebbcache::trace {

struct RecorderOptions {
  // Lines waiting for the disk. Reads that arrive beyond this are lost, and the trace says so.
  std::size_t buffer_bytes = 16_MiB;
  // Told, on the recorder's own thread, of lost reads, and of the write error that ends recording.
  std::function<void(std::string_view)> on_warning{};
};

// A thread of its own writes the file, within about 200 ms of each read. Thread-safe.
class Recorder {
 public:
  // Creates `path`, private to this user, or goes on with the trace that it holds. Refuses,
  // untouched, a file that holds anything else or that another recorder is writing.
  static Result<std::unique_ptr<Recorder>> Open(const std::filesystem::path& path,
                                                RecorderOptions options = {});
  // Writes what is waiting.
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  // Never waits for the disk, so it suits CacheOptions::on_read.
  void Record(const ReadEvent& event);

 private:
  Recorder(UniqueFd file, std::string name, RecorderOptions options);
  void WriteUntilStopped();

  const UniqueFd file_;
  const std::string name_;
  const RecorderOptions options_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::string waiting_;
  std::uint64_t lost_ = 0;
  bool stopped_ = false;
  std::thread writer_;
};

}  // namespace ebbcache::trace
