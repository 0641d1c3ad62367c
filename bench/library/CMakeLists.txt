ebb_benchmark(parquet_footer parquet_footer.cc ebb_parquet)
ebb_benchmark(elastic_hits elastic_hits.cc ebb_rocksdb)
ebb_benchmark(rocksdb_days rocksdb_days.cc ebb_rocksdb)
ebb_benchmark(rocksdb_hits rocksdb_hits.cc ebb_rocksdb)
