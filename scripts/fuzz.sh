#!/usr/bin/env bash
# Runs fuzzers. Usage: fuzz.sh FOLDER [NAME...] [-FLAG...], where FOLDER holds the built programs.
# Without libFuzzer flags, each has a short run from its seeds. With any, it keeps its corpus.
set -euo pipefail
cd "$1"
names=() flags=()
for word in "${@:2}"; do
  if [[ $word == -* ]]; then flags+=("$word"); else names+=("$word"); fi
done
mapfile -t all < <(find . -maxdepth 1 -type f -executable -printf '%f\n' | sort)

for name in "${names[@]}"; do
  [[ -x $name && -f $name ]] || { echo "dev: no fuzzer $name: choose from ${all[*]}" >&2 && exit 2; }
done
((${#names[@]})) || names=("${all[@]}")
corpus=corpus
if ((${#flags[@]} == 0)); then
  corpus=$(mktemp -d)
  trap 'rm -rf "$corpus"' EXIT
  flags=(-seed=1 -runs=50000)
fi

for name in "${names[@]}"; do
  mkdir -p "$corpus/$name"
  if ! "./$name" --seeds="$corpus/$name" -artifact_prefix="$PWD/$name-" -max_len=4096 -timeout=60 \
    -malloc_limit_mb=512 -entropic_scale_per_exec_time=1 "${flags[@]}" "$corpus/$name" 2>"$name.log"; then
    grep -av '^#[0-9]' "$name.log" | tail -n 100 >&2
    exit 1
  fi
  echo "$name: no finding in $(tail -n 1 "$name.log" | cut -d ' ' -f 2) inputs"
done
