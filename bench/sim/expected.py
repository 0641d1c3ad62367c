"""Checks the simulator against known results: misses exactly, and costs within 0.01%."""
import math
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.sim.simulate import make_parser, read_rows, simulate

Check = tuple[str, float, float, float]  # What, ours, expected, relative tolerance.


def checks(binary: Path, folder: Path) -> Iterator[Check]:
    for row in read_rows(folder / "expected-fixed.csv"):
        [result] = simulate(binary, folder / row["file"], "--policy", row["policy"],
                            "--capacity", row["capacity"])
        for figure in ("misses", "miss_bytes"):
            yield (f"{row['file']} {row['policy']} {row['capacity']} {figure}",
                   result[figure], int(row[figure]), 0)
    windows: dict[str, list[str]] = {"expected-elastic": [],
                                     "second-half": ["--measure-from", "half"]}
    for table, window in windows.items():
        for row in read_rows(folder / f"{table}.csv"):
            for result in simulate(binary, folder / f"{row['trace']}.csv.zst", *window,
                                   "--policy", "opt,breakeven", "--rent", row["rent"]):
                policy = result["policy"]
                what = f"{table} {row['trace']} {row['rent']} {policy}"
                if not window:
                    yield f"{what} misses", result["misses"], int(row[f"{policy}_misses"]), 0
                cost = row[policy if window else f"{policy}_cost"]
                yield f"{what} cost", result["cost"], float(cost), 1e-4


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds the traces, expected-fixed.csv, "
                        "expected-elastic.csv and second-half.csv")
    options = parser.parse_args()
    results = list(checks(options.binary, options.folder))
    wrong = [(what, ours, expected) for what, ours, expected, tolerance in results
             if not math.isclose(ours, expected, rel_tol=tolerance)]
    for what, ours, expected in wrong:
        print(f"{what}: {ours}, expected {expected}")
    worst = max(abs(ours / expected - 1) for _, ours, expected, _ in results)
    print(f"{len(results) - len(wrong)} of {len(results)} figures match; "
          f"the largest relative difference is {worst:.1e}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
