#!/usr/bin/env bash
# Builds and runs the examples as a user would. Usage: use_library.sh Installed|Fetched SOURCE BUILD
set -euo pipefail
source=$2 build=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# expect TEXT COMMAND...: the command succeeds, and prints TEXT.
expect() {
  local output
  output=$("${@:2}" 2>&1) && [[ $output == *"$1"* ]] && return
  echo "${*:2}: expected '$1', got: $output" >&2
  return 1
}

# Configures as if neither RocksDB nor curl were installed.
configure_bare() {
  PKG_CONFIG_LIBDIR=/nonexistent cmake -G Ninja -DCMAKE_DISABLE_FIND_PACKAGE_CURL=ON "$@"
}

fetched() {
  # A repository of the sources as they are now, committed or not.
  git init --quiet --initial-branch main upstream
  cp -r "$source"/{CMakeLists.txt,cmake,include,src} upstream
  git -C upstream add .
  git -C upstream -c user.name=test -c user.email=test@localhost commit --quiet --message sources
  configure_bare -S "$source/examples/fetch_content" -B fetched -DEBBCACHE_URL="file://$PWD/upstream"
  cmake --build fetched
  expect "2 hits, 2 misses" fetched/memoize
}

installed() {
  mkdir -p lake/bucket bare
  echo "the tide is out" >lake/bucket/key
  cmake --install "$build" --component library --prefix staged >/dev/null
  mv staged prefix # Nothing may remember where it was installed.

  cmake -G Ninja -S "$source/examples" -B examples -DCMAKE_PREFIX_PATH="$PWD/prefix"
  cmake --build examples
  expect "2 hits, 2 misses" examples/memoize
  expect "read ebb through Ebbcache" examples/rocksdb_block_cache database
  expect "abcxyz" examples/own_origin
  sleep 2 # A file that has just changed is not cached.
  expect "tide" examples/read_range lake cache bucket key 4 4
  expect "tide0 bytes came" examples/read_range lake cache bucket key 4 4
  expect "$PWD/cache/" examples/declare lake "$PWD/cache" 64 bucket key </dev/null

  export PKG_CONFIG_PATH
  PKG_CONFIG_PATH=$(dirname "$(find "$PWD/prefix" -name ebbcache.pc)")
  for pair in rocksdb_block_cache:ebbcache-rocksdb read_range:ebbcache; do
    read -ra flags <<<"$(pkg-config --libs "${pair#*:}")"
    "$CXX" "examples/CMakeFiles/${pair%:*}.dir/${pair%:*}.cc.o" "${flags[@]}" -o linked
  done
  read -ra flags <<<"$(pkg-config --cflags --libs ebbcache-elastic)"
  [[ ${flags[*]} != *rocksdb* && ${flags[*]} != *curl* && ${flags[*]} != *boost* ]]
  "$CXX" -std=c++20 "$source/examples/memoize.cc" "${flags[@]}" -o memoize
  expect "2 hits, 2 misses" ./memoize

  printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(bare CXX)' \
    'find_package(ebbcache REQUIRED)' 'add_executable(memoize ../examples/memoize.cc)' \
    'target_link_libraries(memoize ebbcache::elastic)' >bare/CMakeLists.txt
  cp "$source/examples/memoize.cc" examples
  expect "Leaving out ebbcache::rocksdb" configure_bare -S bare -B bare -DCMAKE_PREFIX_PATH="$PWD/prefix"
}

"${1,,}"
