cmake_minimum_required(VERSION 3.25)
project(ebbcache VERSION 0.1.0 LANGUAGES CXX)

set(EBBCACHE_COMPONENTS "" CACHE STRING "Any of elastic;rocksdb;ebbcache;program, if not all")
option(EBBCACHE_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
include(CMakeDependentOption)
cmake_dependent_option(EBBCACHE_TESTS "Build the tests" ON
                       "PROJECT_IS_TOP_LEVEL;NOT EBBCACHE_COMPONENTS" OFF)
cmake_dependent_option(EBBCACHE_BENCHMARKS "Add the benchmark targets" ON
                       "PROJECT_IS_TOP_LEVEL;NOT EBBCACHE_COMPONENTS" OFF)
option(EBBCACHE_WERROR "Treat compiler warnings as errors" OFF)
set(EBBCACHE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/targets.cmake)
include(cmake/components.cmake)

# In order: a folder may use only those before it, and only the ones that it links.
foreach(folder base policy store parquet trace s3 cache elastic rocksdb sim server cli)
  if(folder IN_LIST ebb_folders AND EXISTS ${PROJECT_SOURCE_DIR}/src/${folder}/CMakeLists.txt)
    add_subdirectory(src/${folder})
  endif()
endforeach()
ebb_name_libraries()

if(EBBCACHE_INSTALL)
  include(cmake/install.cmake)
elseif(NOT PROJECT_IS_TOP_LEVEL)
  # Inside another project, only what that project links is built.
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL TRUE)
endif()

if(EBBCACHE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(EBBCACHE_BENCHMARKS)
  ebb_add_subfolders(bench)
endif()
