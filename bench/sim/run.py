"""Times the simulator on a Zipf trace, on one thread, beside libCacheSim's cachesim if given."""
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench.sim.simulate import BUILD, make_parser

CAPACITY = 4 << 30  # About a thirteenth of the default trace's distinct bytes.
RENT = 500_000  # With a miss costing 1, a page of the mean size breaks even in 4 minutes.
POLICIES = ["lru", "s3fifo", "gdsf", "learned"]
FORMATS = {"binary": "zipf.oracleGeneral.bin", "csv": "zipf.csv"}


@dataclass
class Timing:
    seconds: float
    peak_mib: float
    output: str


def measure(command: list[object], folder: Path, runs: int) -> Timing:
    """The run of median elapsed time."""
    timings = []
    for _ in range(runs):
        with tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            process = subprocess.Popen([str(word) for word in command], cwd=folder, stdout=output,
                                       stderr=subprocess.STDOUT)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            output.seek(0)
            if status != 0:
                raise SystemExit(f"{command[0]} failed:\n{output.read()}")
            timings.append(Timing(seconds, usage.ru_maxrss / 1024, output.read()))
    median = statistics.median_low(timing.seconds for timing in timings)
    return next(timing for timing in timings if timing.seconds == median)


def write_trace(folder: Path, requests: int, objects: int) -> None:
    measure([BUILD / "bench/zipf_trace", requests, objects, *FORMATS.values()], folder, 1)


def cachesim_command(cachesim: Path, trace_format: str, policy: str) -> list[object]:
    command: list[object] = [cachesim.resolve(), FORMATS[trace_format],
                             "csv" if trace_format == "csv" else "oracleGeneral", policy, CAPACITY,
                             "--num-thread=1"]
    if trace_format == "csv":
        command += ["-t", "time-col=1,obj-id-col=2,obj-size-col=3,has-header=1,obj-id-is-num=1"]
    return command


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--cachesim", type=Path, help="libCacheSim's program, built elsewhere")
    parser.add_argument("--requests", type=int, default=20_000_000)
    parser.add_argument("--objects", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=1, help="runs to take the median of")
    parser.add_argument("--policies", nargs="+", choices=POLICIES, default=POLICIES)
    parser.add_argument("--formats", nargs="+", choices=list(FORMATS), default=list(FORMATS))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="holds the trace between runs")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)) / f"{options.requests}-{options.objects}"
        if not folder.exists():
            folder.mkdir(parents=True)
            write_trace(folder, options.requests, options.objects)
        print("| Policy | Format | M requests/s | cachesim | Ratio | Peak MiB | cachesim "
              "| Miss rate | cachesim |\n" + "|---" * 9 + "|")
        for trace_format in options.formats:
            peers: dict[str, Timing] = {}
            for policy in options.policies:
                ours = measure([options.binary.resolve(), "simulate", FORMATS[trace_format],
                                "--policy", policy, "--capacity", CAPACITY, "--miss-cost", 1,
                                "--rent", RENT, "--threads", 1, "--json"], folder, options.runs)
                [result] = json.loads(ours.output)["results"]
                cells = [policy, trace_format, f"{options.requests / ours.seconds / 1e6:.1f}", "",
                         "", f"{ours.peak_mib:.0f}", "",
                         f"{result['misses'] / result['requests']:.4f}", ""]
                if options.cachesim:
                    name = "lru" if policy == "learned" else policy
                    if name not in peers:
                        peers[name] = measure(cachesim_command(
                            options.cachesim, trace_format, name), folder, options.runs)
                    peer = peers[name]
                    cells[3] = f"{options.requests / peer.seconds / 1e6:.2f}"
                    cells[4] = f"{peer.seconds / ours.seconds:.1f}x"
                    cells[6] = f"{peer.peak_mib:.0f}"
                    cells[8] = re.findall(r"req, miss ratio ([\d.]+)", peer.output)[-1]
                print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
