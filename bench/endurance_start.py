"""Starts a cache whose index has a million objects, beside one that has only the hot set."""
import os
import statistics
import subprocess
import time
from collections.abc import Callable

from bench import hits
from bench.context import Context, progress, random_objects, running
from bench.harness import s3
from bench.harness.cache import Cache
from bench.harness.load import Script, random_reads, whole_objects
from bench.harness.origin import Origin
from bench.harness.process import KIB, MIB, ROOT, Failure, files_under, wait_until
from bench.memory import private_bytes
from bench.report import Cell, Table

OBJECTS = 1_000_000
HOT_OBJECTS = 1024
SECONDS_TO_FIRST, SECONDS_TO_INDEX, HIT_RATIO = 2, 10, 1.5


def memory_bound(cached_bytes: int, objects: int) -> float:
    return 0.003 * cached_bytes + 400 * objects


def drop_index_from_page_cache(cache: Cache) -> None:
    for file in files_under(cache.cache_dir / "index"):
        with open(file, "rb") as opened:
            os.fsync(opened)
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_start(cache: Cache, origin: Origin) -> dict[str, float]:
    """Reads one small range over and over, until the cache holds it."""
    name = "data/000000.bin"
    truth = (origin.root / name).read_bytes()[:KIB]
    waits = []

    def read() -> bool:
        sent = time.monotonic()
        headers = s3.signed_headers("GET", cache.port, name, s3.range_header(0, KIB))
        if s3.fetch(cache.port, f"/{name}", headers) != truth:
            raise Failure("wrong bytes while the index loads")
        waits.append(time.monotonic() - sent)
        return True

    def seconds_until(condition: Callable[[], object], what: str) -> float:
        wait_until(lambda: read() and condition(), what, 300)
        return time.monotonic() - began

    drop_index_from_page_cache(cache)
    began = time.monotonic()
    cache.start()
    return {"First request served, s": seconds_until(lambda: True, "a reply"),
            "Whole index usable, s": seconds_until(lambda: cache.stats()["hits"], "a hit"),
            # The blocks of the empty files are then found to take no room.
            "Files compared with it, s": seconds_until(
                lambda: cache.stats()["disk_bytes"] < 2048 * MIB, "the files to be looked at"),
            "Slowest request meanwhile, s": max(waits)}


def measure(context: Context, cache: Cache, origin: Origin) -> dict[str, float]:
    starts = []
    for _ in range(min(3, context.options.runs)):
        cache.stop_cleanly()
        starts.append(time_start(cache, origin))
        progress(str(starts[-1]))
    figures = {name: statistics.median(start[name] for start in starts) for name in starts[0]}
    time.sleep(6)  # The server gives back what loading freed, every 5 s.
    stats = cache.stats()
    figures |= {"Objects": stats["disk_files"], "MiB in the index": stats["disk_data_bytes"] / MIB,
                "MiB of memory": private_bytes(cache.process.pid) / MIB}

    origin.traffic()
    Script(cache, origin.root, whole_objects(origin.root)).run(4)
    cache.settle()
    cache.pin([min(os.sched_getaffinity(0))])
    script = Script(cache, origin.root, random_reads(origin.root, 4 * KIB, 65_536))
    figures["CPU for a 4 KiB RAM hit, µs"] = hits.cpu_us(hits.repeat(context, script))
    if fetched := origin.traffic().bytes:
        raise Failure(f"{fetched} bytes of the hot set were fetched again")
    return figures


def start(context: Context) -> Table:
    """start-up, index memory and hit cost with 1 million objects and 10 million blocks"""
    root = random_objects(HOT_OBJECTS, MIB)
    with Origin(context.home("origin"), root, 0, 0) as origin, running(context.ebbcache(
            origin, "--disk", "200GiB", "--trust", "*=forever", "--threads", "1",
            *hits.IN_RAM)) as cache:
        Script(cache, root, whole_objects(root)).run(4)
        cache.settle()
        small = measure(context, cache, origin)
        cache.stop_cleanly()
        count = round(OBJECTS * context.options.fraction)
        progress(f"adding {count:,} objects")
        subprocess.run([ROOT / "build/bench/big_index", cache.cache_dir, origin.url, str(count)],
                       check=True)
        large = measure(context, cache, origin)

    def added(name: str) -> float:
        return large[name] - small[name]
    bound = memory_bound(round(added("MiB in the index") * MIB), count) / MIB
    hit = "CPU for a 4 KiB RAM hit, µs"
    limits = {"First request served, s": SECONDS_TO_FIRST,
              "Whole index usable, s": SECONDS_TO_INDEX,
              "MiB of memory": small["MiB of memory"] + bound, hit: HIT_RATIO * small[hit]}
    rows: list[dict[str, Cell]] = [
        {"Figure": name, "Hot set alone": small[name], "Large index": large[name],
         "Limit": limits.get(name, "")} for name in small]
    over = [name for name, limit in limits.items() if large[name] > limit]
    return Table("Starting with a large index", rows,
                 [f"Over the limit: {'; '.join(over)}."] if over else [])
