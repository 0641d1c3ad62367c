// Gives RocksDB an elastic block cache. Usage: rocksdb_block_cache DATABASE_DIRECTORY
#include <ebbcache/rocksdb_cache.h>
#include <rocksdb/db.h>
#include <rocksdb/table.h>

#include <iostream>

using namespace ebbcache::literals;

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: rocksdb_block_cache DATABASE_DIRECTORY\n";
    return 2;
  }
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = ebbcache::NewRocksDbCache(8_GiB);  // In place of rocksdb::NewLRUCache.

  rocksdb::Options options;
  options.create_if_missing = true;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  rocksdb::DB* opened = nullptr;
  rocksdb::Status status = rocksdb::DB::Open(options, argv[1], &opened);
  const std::unique_ptr<rocksdb::DB> db(opened);

  std::string value;
  if (status.ok()) status = db->Put({}, "tide", "ebb");
  if (status.ok()) status = db->Flush({});
  if (status.ok()) status = db->Get({}, "tide", &value);
  if (!status.ok()) {
    std::cerr << status.ToString() << '\n';
    return 1;
  }
  std::cout << "read " << value << " through " << table.block_cache->Name() << '\n';
}
