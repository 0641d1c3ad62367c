# Builds ebbcache from git as part of a project:
#   cmake -S examples/fetch_content -B /tmp/fetched -DEBBCACHE_URL=URL && cmake --build /tmp/fetched
cmake_minimum_required(VERSION 3.25)
project(ebbcache_fetched LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(ebbcache GIT_REPOSITORY "${EBBCACHE_URL}" GIT_TAG main)
FetchContent_MakeAvailable(ebbcache)

add_executable(memoize ../memoize.cc)
target_link_libraries(memoize PRIVATE ebbcache::elastic)
