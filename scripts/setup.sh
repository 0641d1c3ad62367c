# shellcheck shell=bash disable=SC2034
# What each ./dev command needs, and how it is installed and built. Requires: $root, the checkout.
: "${root:?}"

build_packages=(g++ cmake ninja-build pkg-config libboost1.81-dev libboost-url1.81-dev
  libboost-json1.81-dev librocksdb-dev libcurl4-openssl-dev libssl-dev libisal-dev libcli11-dev
  libfmt-dev libpugixml-dev libarchive-dev libcsv-dev libtomlplusplus-dev libjs-chart.js)
test_packages=(git libgtest-dev libgmock-dev libbenchmark-dev)
sanitizer_packages=(clang-19 libclang-rt-19-dev llvm-19)
lint_packages=(python3 clang-format-19 clang-tidy-19 flake8 mypy shellcheck)
bench_packages=(fio procps rclone strace util-linux-extra)
client_packages=(minio-server python-duckdb duckdb-extension-httpfs pyarrow polars boto3
  's3fs>=2026' numpy pandas pytest awscli dask distributed selenium)
declare -A server_libraries=(
  [nginx]="libpcre2-8-0 libssl3 zlib1g"
  [haproxy]="liblua5.3-0 libopentracing-c-wrapper0 libpcre2-8-0 libssl3 libsystemd0"
  [prometheus]="libc6"
  [varnish]="libedit2 libjemalloc2 libncursesw6 libpcre2-8-0 libvarnishapi3")

dev_cache=${XDG_CACHE_HOME:-$HOME/.cache}/ebbcache-dev
clients=$dev_cache/clients
servers=$dev_cache/servers
export PATH=$PATH:/usr/sbin:$servers/usr/sbin:$servers/usr/bin
export AWS_EC2_METADATA_DISABLED=true

die() {
  echo "dev: $*" >&2
  exit 1
}

# Prints those of the named Debian packages that are not installed.
missing_packages() {
  comm -23 <(printf '%s\n' "$@" | sort -u) \
    <(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u)
}

apt_get() {
  local sudo=()
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get $*"
    sudo=(sudo)
  fi
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

update_apt_once() {
  [[ -v apt_updated ]] || apt_get update || echo "dev: going on with the old package lists" >&2
  apt_updated=1
}

need_apt() {
  command -v dpkg-query >/dev/null || die "this is not Debian; see the packages in scripts/setup.sh"
  local missing
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  echo "dev: installing ${missing[*]}" >&2
  update_apt_once
  apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Unpacks Debian's servers under $servers. Installing them would start and enable their services.
need_servers() {
  local name libraries
  for name in "$@"; do
    read -ra libraries <<<"${server_libraries[$name]}"
    need_apt "${libraries[@]}"
    command -v "$name" "${name}d" >/dev/null && continue
    echo "dev: unpacking $name into $servers" >&2
    update_apt_once
    mkdir -p "$servers"
    (cd "$servers" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$name" &&
      dpkg-deb -x "$name"_*.deb . && rm "$name"_*.deb)
  done
}

# Makes the conda-forge environment of real clients, with any further packages named.
need_clients() {
  local spec missing=() verb=create
  for spec in "${client_packages[@]}" "$@"; do
    compgen -G "$clients/conda-meta/${spec%%>*}-[0-9]*.json" >/dev/null || missing+=("$spec")
  done
  ((${#missing[@]})) || return 0
  command -v micromamba >/dev/null ||
    die "MinIO and the clients come from conda-forge. Install micromamba, or with conda run:
  conda create -p $clients -c conda-forge ${client_packages[*]@Q} $*"
  echo "dev: installing ${missing[*]} into $clients" >&2
  [[ -d $clients/conda-meta ]] && verb=install
  micromamba "$verb" -q -y -p "$clients" --override-channels -c conda-forge "${missing[@]}"
}

# configure FOLDER OPTION...: tests and benchmarks join the build once their packages are there.
configure() {
  local folder=$1 extras=ON options
  [[ -z $(missing_packages "${test_packages[@]}") ]] || extras=OFF
  read -ra options <<<"${EBBCACHE_CMAKE_OPTIONS:-}"
  # Compiling each target as one unit reads its headers once.
  [[ -f $folder/CMakeCache.txt ]] ||
    options=(-DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 "${options[@]}")
  cmake -S "$root" -B "$folder" -G Ninja --log-level=WARNING \
    -DEBBCACHE_TESTS=$extras -DEBBCACHE_BENCHMARKS=$extras "${options[@]}" "${@:2}" >/dev/null
}

# compile FOLDER TARGET...
compile() {
  cmake --build "$1" -j "$(nproc)" --target "${@:2}" >&2
}

build() {
  need_apt "${build_packages[@]}"
  configure "$root/build"
  compile "$root/build" "$@"
}

# build_sanitized asan|tsan TARGET...: in a folder of that name within build/.
build_sanitized() {
  local -A sanitizers=([asan]="address,undefined" [tsan]=thread)
  need_apt "${build_packages[@]}" "${test_packages[@]}" "${sanitizer_packages[@]}"
  # The warnings that count are g++'s: clang has some for libstdc++ 12's own headers.
  configure "$root/build/$1" -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -w" \
    -DEBBCACHE_SANITIZE="${sanitizers[$1]}" -DEBBCACHE_INSTALL=OFF
  compile "$root/build/$1" "${@:2}"
}

# run_tests FOLDER CTEST_ARG...
run_tests() {
  ctest --test-dir "$1" -j "$(nproc)" --output-on-failure --no-tests=error "${@:2}"
}
