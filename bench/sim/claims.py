"""Tests the paper's two claims against fixed-size GDSF, trace by trace.

1. An elastic cache costs less as capacity grows: compared at the capacity that holds everything,
   and, more strictly, with each at its own cheapest power of two.
2. It misses less at an equal mean size: GDSF is given the unbounded elastic cache's mean size.

Each figure is elastic over fixed, so below 1 the claim holds. "Paper" is the cheapest of the
paper's four policies, each evicting by GDSF.
"""
from pathlib import Path

from bench.sim.simulate import Result, make_parser, read_rows, simulate

PAPER = ["breakeven", "randomized", "perpage-breakeven", "perpage-randomized"]
DAY = 86400


def cheapest(results: list[Result]) -> Result:
    return min(results, key=lambda result: float(result["cost"]))


def ratios(binary: Path, trace: Path, rent: str) -> list[float]:
    """Both forms of the first claim and then the second, each for the paper's and for learned."""
    [second_half] = simulate(binary, trace, "--policy", "lru", "--capacity", 1,
                             "--measure-from", "half")
    window = "paper" if second_half["byte_seconds"] > 2 * DAY else "half"

    def run(policies: list[str], *capacities: int) -> list[Result]:
        sizes = ["--capacity", ",".join(map(str, capacities))] if capacities else []
        return simulate(binary, trace, "--policy", ",".join(policies), *sizes, "--rent", rent,
                        "--eviction", "gdsf", "--measure-from", window)

    fixed = run(["gdsf"])
    capacities = [result["capacity"] for result in fixed]
    seconds = fixed[-1]["byte_seconds"] / capacities[-1]
    columns = []
    for policies in (PAPER, ["learned"]):
        elastic = run(policies, *capacities)
        roomy = cheapest([result for result in elastic if result["capacity"] == capacities[-1]])
        [equal] = run(["gdsf"], round(roomy["byte_seconds"] / seconds))
        columns.append([roomy["cost"] / fixed[-1]["cost"],
                        cheapest(elastic)["cost"] / cheapest(fixed)["cost"],
                        roomy["misses"] / equal["misses"]])
    return [ratio for pair in zip(*columns) for ratio in pair]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("rows", type=Path,
                        help="a CSV with the columns trace and rent, beside each TRACE.csv.zst")
    options = parser.parse_args()
    print("| Trace | Rent | Cost, all fits: paper | learned | Cost, best sizes: paper | learned "
          "| Misses, equal size: paper | learned |\n" + "|---" * 8 + "|")
    table = []
    for row in read_rows(options.rows):
        trace = options.rows.with_name(f"{row['trace']}.csv.zst")
        table.append(ratios(options.binary, trace, row["rent"]))
        cells = [f"{ratio:.3f}" if ratio < 1 else f"**{ratio:.3f}**" for ratio in table[-1]]
        print(f"| {row['trace']} | {float(row['rent']):.3g} | {' | '.join(cells)} |", flush=True)
    held = [f"{sum(ratio < 1 for ratio in column)} of {len(table)}" for column in zip(*table)]
    print(f"| Holds on | | {' | '.join(held)} |")


if __name__ == "__main__":
    main()
