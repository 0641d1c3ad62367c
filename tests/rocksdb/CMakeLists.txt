ebb_test(rocksdb ebb_rocksdb)
