# Builds against an installed ebbcache:
#   cmake -S examples -B /tmp/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/examples
cmake_minimum_required(VERSION 3.25)
project(ebbcache_examples LANGUAGES CXX)

find_package(ebbcache 0.1 REQUIRED COMPONENTS elastic rocksdb ebbcache)

add_executable(memoize memoize.cc)
target_link_libraries(memoize PRIVATE ebbcache::elastic)

add_executable(rocksdb_block_cache rocksdb_block_cache.cc)
target_link_libraries(rocksdb_block_cache PRIVATE ebbcache::rocksdb)

foreach(example read_range own_origin declare)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE ebbcache::ebbcache)
endforeach()
