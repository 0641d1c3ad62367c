if(EBBCACHE_TESTS)
  find_package(benchmark REQUIRED)
  ebb_benchmark(s3_bench s3_bench.cc ebb_mock_s3 benchmark::benchmark_main)
endif()
