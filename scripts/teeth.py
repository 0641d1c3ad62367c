#!/usr/bin/env python3
"""Shows that the model test has teeth: with any one safeguard taken out, it has to fail.

It works on a scratch copy of the checkout, and needs the packages that `./dev test` installs.
Any arguments go to CMake.
"""
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Edit:
    file: str
    old: str  # A regular expression, which must match once.
    new: str


MUTANTS = {
    "the checksum": Edit("src/cache/block_checksum.h", r"store::Checksum\(bytes\)",
                         "bytes.size()"),
    "If-Match on fills": Edit("src/cache/fetcher.cc", r"range, std::string\(version\.etag\(\)\)\}",
                              "range}"),
    "the comparison of a fill's ETag": Edit("src/cache/fill_handler.cc", r"same_version = [^;]+;",
                                            "same_version = true;"),
    "the pin": Edit("src/cache/disk_tier.cc", r"pins\.merged = policy::Merged\(all\);", ""),
}


def build(copy: Path, *arguments: object) -> None:
    # With these, ccache can reuse what it compiled in the checkout itself.
    environment = os.environ | {"CCACHE_BASEDIR": str(copy), "CCACHE_NOHASHDIR": "1"}
    done = subprocess.run(["cmake", *map(str, arguments)], cwd=copy, env=environment, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    if done.returncode:
        sys.exit(f"teeth: the build failed:\n{done.stdout}")


def model_failure(copy: Path) -> str | None:
    """The seed and the complaint with which the model test fails, if it does."""
    build(copy, "--build", "build", "--target", "cache_test", "--parallel", os.cpu_count())
    done = subprocess.run([copy / "build/tests/cache_test", "--gtest_filter=Model.*"], text=True,
                          capture_output=True, check=False)
    if not done.returncode:
        return None
    found = re.search(r"([^\n]*)\nGoogle Test trace:\n.*EBBCACHE_MODEL_SEEDS=(\d+)", done.stdout)
    if not found:
        sys.exit(f"teeth: the test ended without a verdict:\n{done.stdout}{done.stderr}")
    return f"seed {found[2]}: {found[1]}"


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="ebbcache-teeth-") as scratch:
        copy = Path(scratch) / "checkout"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".git", "build", "build-*"))
        launcher = ["-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"] if shutil.which("ccache") else []
        build(copy, "-B", "build", "-G", "Ninja", *launcher, *sys.argv[1:])
        if failure := model_failure(copy):
            sys.exit(f"teeth: the test fails with nothing taken out: {failure}")
        print("with nothing taken out: it passes", flush=True)
        toothless = 0
        for name, edit in MUTANTS.items():
            original = (copy / edit.file).read_text()
            changed, count = re.subn(edit.old, edit.new, original)
            if count != 1:
                sys.exit(f"teeth: {edit.file} has {count} matches of {edit.old}, not one")
            (copy / edit.file).write_text(changed)
            failure = model_failure(copy)
            (copy / edit.file).write_text(original)
            print(f"without {name}: {f'it fails at {failure}' if failure else 'IT STILL PASSES'}",
                  flush=True)
            toothless += failure is None
    return 1 if toothless else 0


if __name__ == "__main__":
    sys.exit(main())
