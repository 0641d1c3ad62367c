"""Checks format, clang-tidy, the scripts, and that the source folders depend one way."""
import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# A folder of src/ may include these, and whatever they may include.
MAY_INCLUDE: dict[str, list[str]] = {
    "base": [],
    "policy": ["base"],
    "store": ["base"],
    "parquet": ["base"],
    "trace": ["base"],
    "s3": ["base"],
    "cache": ["policy", "store", "parquet"],
    "elastic": ["policy"],
    "rocksdb": ["elastic"],
    "sim": ["policy", "trace"],
    "server": ["cache", "s3", "trace"],
    "cli": ["server", "sim"],
}


@dataclass
class Check:
    name: str
    command: list[str]

    def passes(self) -> bool:
        start = time.monotonic()
        done = subprocess.run(self.command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              text=True, check=False)
        verdict = f"FAILED\n{done.stdout}" if done.returncode else "ok"
        print(f"{self.name} ({time.monotonic() - start:.0f} s): {verdict}", flush=True)
        return done.returncode == 0


def reachable(folder: str) -> set[str]:
    return {folder}.union(*map(reachable, MAY_INCLUDE[folder]))


def layering_errors(files: list[Path]) -> list[str]:
    errors = []
    for file in files:
        if file.parts[0] == "include":
            allowed = {"ebbcache"}
        elif file.parts[0] != "src":
            continue
        elif file.parts[1] in MAY_INCLUDE:
            allowed = {"ebbcache"} | reachable(file.parts[1])
        else:
            errors.append(f"{file}: add its folder to MAY_INCLUDE in scripts/lint.py")
            continue
        used = set(re.findall(r'^#include "([^/"]+)/', file.read_text(), re.MULTILINE))
        used.discard("embedded")  # The build makes these from the folder's own files.
        errors += [f"{file}: may not include {folder}/" for folder in sorted(used - allowed)]
    return errors


def tidy_checks(sources: list[Path], scratch: Path) -> list[Check]:
    """One check for each CMake target, as a single unit, so that headers are parsed once."""
    targets: dict[Path, str] = {}
    flags: dict[str, list[str]] = {}
    for entry in json.loads(Path("build/lint/compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        target = re.sub(r".*CMakeFiles/(.*?)\.dir/.*", r"\1", words[words.index("-o") + 1])
        targets.setdefault(Path(entry["file"]).resolve(), target)
        flags[target] = [word for word in words[1:words.index("-o")] if word != "-Werror"]
    batches: dict[str, list[Path]] = defaultdict(list)
    for source in sources:
        unlisted = source.parent if source.parts[0] == "src" else source
        batches[targets.get(ROOT / source, str(unlisted))].append(ROOT / source)

    # For programs that are built outside the main tree, such as the examples.
    plain = ["-std=c++20", *(f"-I{ROOT / folder}" for folder in ("include", "src", "tests"))]
    checks = []
    largest_first = sorted(batches, key=lambda name: -sum(f.stat().st_size for f in batches[name]))
    for index, name in enumerate(largest_first):
        unit = scratch / f"{index}.cc"
        unit.write_text("".join(f'#include "{source}"\n' for source in batches[name]))
        checks.append(Check(f"clang-tidy {name}", [
            "clang-tidy-19", "--quiet", "--config-file=.clang-tidy", str(unit), "--",
            *flags.get(name, plain), "-w"]))
    return checks


def tool_checks(files: list[Path]) -> list[Check]:
    def ending(*suffixes: str) -> list[str]:
        return [str(file) for file in files if file.suffix in suffixes]

    scripts = [name for name in ending("") if re.match(rb"#!.*sh\n", Path(name).read_bytes())]
    python = ["/usr/bin/python3", "-m"]
    tools = [
        ("clang-format", ["clang-format-19", "--dry-run", "--Werror"], ending(".cc", ".h")),
        ("flake8", [*python, "flake8"], ending(".py")),
        ("mypy", [*python, "mypy"], [n for n in ending(".py") if not n.startswith("tests/")]),
        ("shellcheck", ["shellcheck", "--external-sources"], ending(".sh") + scripts),
    ]
    return [Check(name, command + inputs) for name, command, inputs in tools if inputs]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("folders", nargs="*", metavar="FOLDER", help="such as src/s3; default: all")
    folders = parser.parse_args().folders
    os.chdir(ROOT)
    for folder in folders:
        if not Path(folder).exists():
            parser.error(f"{folder} is not in the checkout; name folders as in src/s3 or tests/s3")
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *folders],
        text=True)
    files = [Path(name) for name in listing.split("\0") if Path(name).is_file()]

    errors = layering_errors([file for file in files if file.suffix in (".cc", ".h")])
    print("layers:", "\n".join(["FAILED", *errors]) if errors else "ok", flush=True)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        sources = [file for file in files if file.suffix == ".cc"]
        checks = tidy_checks(sources, Path(scratch)) + tool_checks(files)
        results = list(pool.map(Check.passes, checks))
    return 0 if all(results) and not errors else 1


if __name__ == "__main__":
    sys.exit(main())
