// A Volume's index, in RocksDB.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "ebbcache/file_system.h"

namespace rocksdb {
class DB;
}  // namespace rocksdb

namespace ebbcache::store {

// Opens the database when it is needed, and again after any failure, so that it comes back when the
// disk does. Its log, manifest and memory are bounded. One caller at a time.
class RocksIndex {
 public:
  RocksIndex(std::filesystem::path directory, std::uint64_t disk_bytes);
  ~RocksIndex();

  // Changes nothing on disk, and so works on a full one. A missing database has no rows.
  Result<void> Scan(const std::function<bool(std::string_view, std::string_view)>& visit);
  Result<void> Write(std::span<const IndexChange> changes);
  Result<void> Clear();
  void Close();

  Volume::Overhead Measure() const;

 private:
  const std::filesystem::path directory_;
  const std::uint64_t buffer_bytes_;
  std::unique_ptr<rocksdb::DB> db_;
};

}  // namespace ebbcache::store
