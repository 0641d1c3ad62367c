"""Measures ebbcache beside its peers. Every benchmark checks the bytes or answers that it reads."""
import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench import endurance_kills, endurance_soak, endurance_start
from bench import commands, hits, lake, memory, queries, transfers
from bench.context import Context
from bench.harness.cache import BINARY
from bench.harness.process import ROOT, Failure
from bench.report import Table, describe_machine
from bench.week import week

BENCHMARKS: dict[str, Callable[[Context], Table]] = {
    "lake-mix": lake.mix,
    "lake-cold": lake.cold,
    "lake-warm": lake.warm,
    "lake-selective": lake.selective,
    "lake-declared": lake.declared,
    "lake-writes": lake.writes,
    "week": week.bills,
    "hits-ram": hits.ram,
    "hits-connections": hits.connections,
    "hits-disk": hits.disk,
    "download": transfers.download,
    "fills": transfers.fills,
    "through": transfers.through,
    "idle": memory.idle,
    "commands": commands.commands,
    "endurance-kills": endurance_kills.kills,
    "endurance-soak": endurance_soak.soak,
    "endurance-start": endurance_start.start,
}
# Folders of bench/ that hold programs of their own.
FOLDERS = sorted({path.parent.name for pattern in ("*/CMakeLists.txt", "*/run.py")
                  for path in (ROOT / "bench").glob(pattern)} - {"tools", *BENCHMARKS})


def run_folder(name: str) -> None:
    """Builds the folder's programs, and runs its run.py or else each of them."""
    folder = ROOT / "bench" / name
    targets = [target for file in folder.glob("CMakeLists.txt")
               for target in re.findall(r"ebb_benchmark\((\w+)", file.read_text())]
    if targets:
        subprocess.run(["cmake", "--build", ROOT / "build", "--target", *targets], check=True,
                       stdout=sys.stderr)
    if (folder / "run.py").exists():
        subprocess.run([sys.executable, folder / "run.py"], check=True)
    else:
        for target in targets:
            subprocess.run([ROOT / "build/bench" / target], check=True)


def parse_arguments() -> argparse.Namespace:
    listing = [f"  {name:18}{function.__doc__}" for name, function in BENCHMARKS.items()]
    listing += [f"  {name:18}the programs in bench/{name}" for name in FOLDERS]
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__, epilog="\n".join(["benchmarks:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a benchmark, `lake`, `hits` or `all`; "
        "default: lake-mix hits-ram")
    add("--runs", type=int, default=1, help="runs to take the median of; published figures use 5")
    add("--seconds", type=float, default=2, help="length of each run of hits")
    add("--systems", nargs="+", metavar="NAME", help="only these rows, as in: none ebbcache")
    add("--queries", nargs="+", choices=[query.name for query in queries.QUERIES])
    add("--sizes", nargs="+", choices=list(hits.SIZES))
    add("--seed", type=int, default=1, help="of the generated lake")
    add("--columns", type=int, metavar="SEED", help="query other columns, drawn with this seed")
    add("--lake", type=Path, help="a lake that is already generated")
    add("--gib", type=int, default=5, help="size of the object for `through`")
    add("--fraction", type=float, default=1, help="of an endurance run's length or size")
    add("--flags", default="", help="more flags for `ebbcache serve`: --flags='--read-ahead off'")
    add("--binary", type=Path, default=BINARY, help="another build of ebbcache")
    add("--out", type=Path, default=ROOT / "build/results", help="for the tables and plots")
    add("--keep", type=Path, metavar="DIR", help="a new folder that keeps the servers' logs")
    options = parser.parse_args()

    known = [*BENCHMARKS, *FOLDERS]
    groups = {name: [each for each in known if name in ("all", each, each.partition("-")[0])]
              for name in options.names or ["lake-mix", "hits-ram"]}
    for name, members in groups.items():
        if not members:
            parser.error(f"no benchmark is named {name}; there are: {' '.join(known)}")
    if options.runs < 1 or options.seconds <= 0:
        parser.error("--runs and --seconds must be positive")
    if options.keep and options.keep.exists():
        parser.error(f"--keep: {options.keep} exists")
    options.names = [member for members in groups.values() for member in members]
    return options


def main() -> None:
    options = parse_arguments()
    print(describe_machine(), end="\n\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "build") as scratch:
        context = Context(options, Path(options.keep or scratch).resolve())
        for name in options.names:
            if name in FOLDERS:
                run_folder(name)
                continue
            table = BENCHMARKS[name](context)
            print(table.markdown(), flush=True)
            table.save(options.out / name)


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"bench: {failure}")
