"""Times `train`, `simulate` and `simulate --report` on a Zipf trace, and on ten times as much."""
import tempfile
from pathlib import Path

from bench.sim.run import FORMATS, measure, write_trace
from bench.sim.simulate import make_parser

COMMANDS = [["train"], ["simulate"], ["simulate", "--report", "report.html"]]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--requests", type=int, default=200_000, help="in the smaller trace")
    options = parser.parse_args()
    print("| Command | Requests | Seconds | Peak MiB |\n" + "|---" * 4 + "|")
    for requests in (options.requests, 10 * options.requests):
        with tempfile.TemporaryDirectory() as scratch:
            write_trace(Path(scratch), requests, requests // 10)
            for words in COMMANDS:
                timing = measure([options.binary.resolve(), *words, FORMATS["csv"]],
                                 Path(scratch), 1)
                print(f"| `{' '.join(words[:2])}` | {requests:,} | {timing.seconds:.2f} "
                      f"| {timing.peak_mib:.0f} |", flush=True)


if __name__ == "__main__":
    main()
