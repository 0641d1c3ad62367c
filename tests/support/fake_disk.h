// A cache directory in memory, which can fail, rot and lose power.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "base/check.h"
#include "ebbcache/file_system.h"

namespace ebbcache::testing {

// It outlives the volumes that are claimed from it, as a disk outlives a process. Not thread-safe.
class FakeDisk final : public FileSystem {
 public:
  enum class Call { kRead, kWrite, kPunch, kRemove, kStat, kScanIndex, kWriteIndex };
  using Page = std::shared_ptr<std::string>;
  using File = std::map<std::uint64_t, Page>;  // By offset. The rest is holes.

  static constexpr std::uint64_t kOverheadBytes = 16_KiB;

  Result<std::unique_ptr<Volume>> Claim(const VolumeOptions&) override {
    dead = false;
    return std::make_unique<FakeVolume>(*this);
  }

  std::uint64_t DataBytes() const {
    std::uint64_t pages = 0;
    for (const auto& [id, file] : files) pages += file.size();
    return pages * Volume::kPageBytes;
  }

  // Undoes some of the changes since the last cut: any of the files', and the index's last few.
  void CutPower(std::mt19937_64& random) {
    for (auto change = unsynced_.rbegin(); change != unsynced_.rend(); ++change) {
      if (random() % 4 != 0) continue;
      if (change->before) {
        files[change->file][change->offset] = change->before;
      } else if (files.contains(change->file)) {
        files[change->file].erase(change->offset);
      }
    }
    for (std::size_t lost = random() % 4; lost > 0 && !index_history_.empty(); --lost) {
      index = std::move(index_history_.back());
      index_history_.pop_back();
    }
    unsynced_.clear();
    index_history_.clear();
  }

  // Changes one bit of a page, and not of the copies that a power cut may bring back.
  static void FlipBit(Page& page, std::size_t at) {
    page = std::make_shared<std::string>(*page);
    (*page)[at % page->size()] ^= 1;
  }

  std::map<FileId, File> files;
  std::map<std::string, std::string> index;
  std::uint64_t most_data_bytes = 0;
  bool dead = false;  // The process is gone: calls fail, and change nothing.
  // Runs at the start of each call, with no lock of the cache's held, and may fail the call.
  std::function<std::optional<ErrorCode>(Call)> before_call;

 private:
  struct PageChange {
    FileId file;
    std::uint64_t offset;
    Page before;
  };

  class FakeVolume final : public Volume {
   public:
    explicit FakeVolume(FakeDisk& disk) : disk_(disk) {}

    Result<void> Read(FileId id, std::uint64_t offset, std::span<std::byte> out) override {
      EBB_CHECK(offset % kPageBytes == 0 && out.size() % kPageBytes == 0);
      EBB_TRY(Enter(Call::kRead, id));
      const File& file = disk_.files[id];
      std::memset(out.data(), 0, out.size());
      for (auto page = file.lower_bound(offset); page != file.lower_bound(offset + out.size());
           ++page) {
        std::memcpy(&out[page->first - offset], page->second->data(), kPageBytes);
      }
      return {};
    }
    Result<std::uint64_t> Write(FileId id, std::uint64_t, std::uint64_t offset,
                                std::span<const std::byte> bytes) override {
      EBB_CHECK(offset % kPageBytes == 0 && bytes.size() % kPageBytes == 0);
      Result<void> entered = Enter(Call::kWrite);
      if (disk_.dead) return entered.error();
      if (!disk_.files.contains(id)) {  // No page of an earlier file of this name can come back.
        std::erase_if(disk_.unsynced_, [&](const PageChange& change) { return change.file == id; });
      }
      File& file = disk_.files[id];
      // A write that fails has got half way.
      for (std::size_t at = 0; at < bytes.size() / (entered ? 1 : 2); at += kPageBytes) {
        disk_.unsynced_.push_back({id, offset + at, file[offset + at]});
        file[offset + at] =
            std::make_shared<std::string>(reinterpret_cast<const char*>(&bytes[at]), kPageBytes);
      }
      disk_.most_data_bytes = std::max(disk_.most_data_bytes, disk_.DataBytes());
      EBB_TRY(entered);
      return file.size() * kPageBytes;
    }
    Result<std::uint64_t> Punch(FileId id, ByteRange range) override {
      EBB_TRY(Enter(Call::kPunch, id));
      Free(id, range);
      return disk_.files[id].size() * kPageBytes;
    }
    Result<std::uint64_t> Allocated(FileId id) override {
      EBB_TRY(Enter(Call::kStat, id));
      return disk_.files[id].size() * kPageBytes;
    }
    Result<void> Remove(FileId id) override {
      EBB_TRY(Enter(Call::kRemove));
      Free(id, {0, UINT64_MAX});
      disk_.files.erase(id);
      return {};
    }
    Result<std::vector<FileId>> ListFiles() override {
      EBB_TRY(Enter(Call::kStat));
      std::vector<FileId> ids;
      ids.reserve(disk_.files.size());
      for (const auto& [id, file] : disk_.files) ids.push_back(id);
      return ids;
    }
    std::filesystem::path PathOf(FileId id) const override { return std::to_string(id); }

    Result<void> ScanIndex(
        const std::function<bool(std::string_view, std::string_view)>& visit) override {
      EBB_TRY(Enter(Call::kScanIndex));
      for (const auto& [key, value] : disk_.index) {
        if (!visit(key, value)) break;
      }
      return {};
    }
    Result<void> WriteIndex(std::span<const IndexChange> changes) override {
      EBB_TRY(Enter(Call::kWriteIndex));
      if (disk_.index_history_.size() == 4)
        disk_.index_history_.erase(disk_.index_history_.begin());
      disk_.index_history_.push_back(disk_.index);
      for (const IndexChange& change : changes) {
        if (change.value) {
          disk_.index[change.key] = *change.value;
        } else {
          disk_.index.erase(change.key);
        }
      }
      return {};
    }
    Result<void> ClearIndex() override {
      EBB_TRY(Enter(Call::kWriteIndex));
      disk_.index.clear();
      return {};
    }
    Overhead MeasureOverhead() override { return {kOverheadBytes, kOverheadBytes}; }

   private:
    Result<void> Enter(Call call, std::optional<FileId> existing = std::nullopt) {
      const auto hook = disk_.before_call;  // It may replace itself.
      const std::optional<ErrorCode> fault = hook && !disk_.dead ? hook(call) : std::nullopt;
      if (disk_.dead) return Error{ErrorCode::kIo, "the process is gone"};
      if (fault) return Error{*fault, "injected fault"};
      if (existing && !disk_.files.contains(*existing))
        return Error{ErrorCode::kNotFound, "no file"};
      return {};
    }
    void Free(FileId id, ByteRange range) {
      File& file = disk_.files[id];
      for (auto page = file.lower_bound(range.offset);
           page != file.end() && page->first < range.end();) {
        disk_.unsynced_.push_back({id, page->first, page->second});
        page = file.erase(page);
      }
    }

    FakeDisk& disk_;
  };

  std::vector<PageChange> unsynced_;
  std::vector<std::map<std::string, std::string>> index_history_;
};

}  // namespace ebbcache::testing
