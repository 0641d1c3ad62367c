// A RocksDB database with one value in each block, and a Zipf reader for it.
#pragma once

#include <fmt/core.h>
#include <rocksdb/db.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace ebbcache::bench {

inline constexpr std::size_t kBlockBytes = 4096;
inline constexpr std::size_t kValueBytes = 4040;

inline void Check(const rocksdb::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

// Uncompressed, with its indexes outside the block cache.
class Database {
 public:
  // Creates it if `directory` does not exist.
  Database(const std::filesystem::path& directory, std::uint32_t blocks,
           const std::shared_ptr<rocksdb::Cache>& cache) {
    rocksdb::BlockBasedTableOptions table;
    table.block_cache = cache;
    rocksdb::Options options;
    options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
    options.compression = rocksdb::kNoCompression;
    options.use_direct_reads = true;
    if (!std::filesystem::exists(directory)) Create(directory, blocks, options);
    rocksdb::DB* db = nullptr;
    Check(rocksdb::DB::OpenForReadOnly(options, directory, &db));
    db_.reset(db);
  }

  void Read(std::uint32_t block) const {
    rocksdb::PinnableSlice value;
    Check(db_->Get({}, db_->DefaultColumnFamily(), KeyOf(block), &value));
    if (value.size() != kValueBytes || value[0] != static_cast<char>(block)) {
      throw std::runtime_error("a read gave the wrong value");
    }
  }

 private:
  static std::string KeyOf(std::uint32_t block) { return fmt::format("{:010}", block); }

  static void Create(const std::filesystem::path& directory, std::uint32_t blocks,
                     rocksdb::Options options) {
    options.create_if_missing = true;
    rocksdb::DB* opened = nullptr;
    Check(rocksdb::DB::Open(options, directory, &opened));
    const std::unique_ptr<rocksdb::DB> db(opened);
    rocksdb::IngestExternalFileOptions moving;
    moving.move_files = true;
    for (std::uint32_t block = 0; block < blocks;) {
      const std::string path = directory / "incoming";
      rocksdb::SstFileWriter file({}, options);
      Check(file.Open(path));
      for (const std::uint32_t end = std::min(block + 16384, blocks); block < end; ++block) {
        Check(file.Put(KeyOf(block), std::string(kValueBytes, static_cast<char>(block))));
      }
      Check(file.Finish());
      Check(db->IngestExternalFile({path}, moving));
    }
  }

  std::unique_ptr<rocksdb::DB> db_;
};

// The share of reads that each block gets under Zipf 0.9, in no order.
inline std::vector<double> ZipfShares(std::uint32_t blocks) {
  std::vector<double> shares(blocks);
  double sum = 0;
  for (std::uint32_t rank = 0; rank < blocks; ++rank) {
    sum += shares[rank] = std::pow(rank + 1, -0.9);
  }
  for (double& share : shares) share /= sum;
  std::ranges::shuffle(shares, std::mt19937(1));
  return shares;
}

inline std::vector<std::uint32_t> DrawBlocks(const std::vector<double>& shares, std::size_t count,
                                             std::uint64_t seed) {
  std::discrete_distribution<std::uint32_t> draw(shares.begin(), shares.end());
  std::mt19937_64 random(seed);
  std::vector<std::uint32_t> blocks(count);
  for (std::uint32_t& block : blocks) block = draw(random);
  return blocks;
}

}  // namespace ebbcache::bench
