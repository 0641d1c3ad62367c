#include "store/rocks_index.h"

#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/check.h"
#include "store/file_io.h"

namespace ebbcache::store {
namespace {

class SilentLogger final : public rocksdb::Logger {
 public:
  void Logv(const char*, va_list) override {}
  void Logv(const rocksdb::InfoLogLevel, const char*, va_list) override {}
};

rocksdb::Options IndexOptions(std::uint64_t buffer_bytes) {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.allow_fallocate = false;  // Or an empty index takes 74 MiB.
  options.info_log = std::make_shared<SilentLogger>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.write_buffer_size = buffer_bytes;
  options.max_manifest_file_size = buffer_bytes;
  options.target_file_size_base = 4 * buffer_bytes;
  options.level_compaction_dynamic_level_bytes = true;
  options.max_bytes_for_level_base = 4 * buffer_bytes;
  options.level0_file_num_compaction_trigger = 2;
  options.compression = rocksdb::kNoCompression;  // Most of a row is checksums.
  options.max_open_files = 64;
  options.max_file_opening_threads = 1;
  options.max_bgerror_resume_count = 0;  // Reopening is the one way back from a failure.
  rocksdb::BlockBasedTableOptions table;
  table.no_block_cache = true;  // It is only ever scanned, once.
  table.block_size = 32_KiB;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

Result<void> FromStatus(const rocksdb::Status& status) {
  if (status.ok()) return {};
  ErrorCode code = status.IsCorruption() ? ErrorCode::kCorrupt : ErrorCode::kIo;
  if (status.IsNoSpace()) code = ErrorCode::kNoSpace;
  return Error{code, "index: " + status.ToString()};
}

}  // namespace

RocksIndex::RocksIndex(std::filesystem::path directory, std::uint64_t disk_bytes)
    : directory_(std::move(directory)),
      buffer_bytes_(std::clamp(disk_bytes / 512, 64_KiB, 4_MiB)) {}

RocksIndex::~RocksIndex() = default;

void RocksIndex::Close() { db_.reset(); }

Result<void> RocksIndex::Scan(
    const std::function<bool(std::string_view, std::string_view)>& visit) {
  std::error_code error;
  if (!std::filesystem::exists(directory_, error) || std::filesystem::is_empty(directory_, error)) {
    return {};
  }
  rocksdb::Options options = IndexOptions(buffer_bytes_);
  options.create_if_missing = false;
  rocksdb::DB* opened = nullptr;
  EBB_TRY(FromStatus(rocksdb::DB::OpenForReadOnly(options, directory_, &opened)));
  const std::unique_ptr<rocksdb::DB> db(opened);
  const std::unique_ptr<rocksdb::Iterator> row(db->NewIterator({}));
  row->SeekToFirst();
  while (row->Valid() && visit(row->key().ToStringView(), row->value().ToStringView())) row->Next();
  return FromStatus(row->status());
}

Result<void> RocksIndex::Write(std::span<const IndexChange> changes) {
  if (!db_) {
    rocksdb::DB* opened = nullptr;
    EBB_TRY(FromStatus(rocksdb::DB::Open(IndexOptions(buffer_bytes_), directory_, &opened)));
    db_.reset(opened);
  }
  rocksdb::WriteBatch batch;
  for (const IndexChange& change : changes) {
    EBB_TRY(
        FromStatus(change.value ? batch.Put(change.key, *change.value) : batch.Delete(change.key)));
  }
  Result<void> written = FromStatus(db_->Write({}, &batch));
  if (!written) Close();
  return written;
}

Result<void> RocksIndex::Clear() {
  Close();
  std::error_code error;
  std::filesystem::remove_all(directory_, error);
  if (error) return SystemError("cannot remove the index", error.value());
  return {};
}

Volume::Overhead RocksIndex::Measure() const {
  std::uint64_t allocated = Volume::kPageBytes;
  std::uint64_t tables = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator file(directory_, error), end; !error && file != end;
       file.increment(error)) {
    struct stat status{};
    if (stat(file->path().c_str(), &status) != 0) continue;
    allocated += AllocatedBytesOf(status);
    if (file->path().extension() == ".sst") tables += AllocatedBytesOf(status);
  }
  // A compaction may copy every table. Beside them: two logs, a flush, a manifest, and settings.
  const std::uint64_t steady = 2 * tables + 4 * buffer_bytes_ + 64_KiB;
  return {.allocated = allocated, .reserved = std::max(steady, allocated + 2 * buffer_bytes_)};
}

}  // namespace ebbcache::store
