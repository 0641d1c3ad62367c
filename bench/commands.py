"""How the commands' times grow with the number of cached objects."""
import signal
import statistics
import time
from collections import defaultdict
from collections.abc import Callable

from bench.context import Context, random_objects, running
from bench.harness.load import Script, whole_objects
from bench.harness.origin import Origin
from bench.harness.process import KIB, Failure
from bench.report import Cell, Table

COUNTS = [1_000, 10_000]


def seconds_for(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def time_commands(context: Context, origin: Origin) -> dict[str, float]:
    with running(context.ebbcache(origin)) as cache:
        seconds = {"warm": seconds_for(lambda: cache.run("warm", "s3://data/"))}
        cache.settle()
        origin.traffic()
        seconds["status"] = seconds_for(lambda: cache.run("status", "s3://data/"))
        for name, how in ("start-up", signal.SIGTERM), ("start-up after kill -9", signal.SIGKILL):
            cache.stop(how)
            seconds[name] = seconds_for(cache.start)
        Script(cache, origin.root, whole_objects(origin.root), ranged=False).run(connections=16)
        if fetched := origin.traffic().bytes:
            raise Failure(f"{fetched} warmed bytes were fetched again")
        seconds["purge"] = seconds_for(lambda: cache.run("purge", "s3://data/"))
    return seconds


def commands(context: Context) -> Table:
    """warm, status, start-up and purge, with 1,000 objects and with 10,000"""
    rows: dict[str, dict[str, Cell]] = defaultdict(dict)
    for count in COUNTS:
        with Origin(context.home("origin"), random_objects(count, 64 * KIB), 0, 0) as origin:
            runs = [time_commands(context, origin) for _ in range(context.options.runs)]
        for name in runs[0]:
            rows[name] |= {"Command": name,
                           f"{count:,} objects": statistics.median(run[name] for run in runs)}
    return Table("Seconds for objects of 64 KiB, with an origin that does not wait",
                 list(rows.values()))
