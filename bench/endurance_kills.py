"""Kills a cache that is filling and evicting, again and again, and looks at what is left."""
import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from bench.context import Context, progress
from bench.endurance import PAGE, Objects, data_files, extents, random_read
from bench.harness.cache import Cache
from bench.harness.load import Script
from bench.harness.origin import Origin, Read
from bench.harness.process import KIB, MIB, Failure, allocated_bytes, wait_until
from bench.report import Table

CYCLES = 200
DISK = 64 * MIB
READS = 400  # In a cycle. They fit on the disk together, so a fill that is gone was lost.
MOST_SECONDS_LOST = 2


def finished_fills(origin: Origin) -> list[tuple[float, Read]]:
    """The GETs since the last call, each with the time of its last byte."""
    origin.settle()
    lines = [line.split() for line in origin.requests.read_text().splitlines()]
    origin.requests.write_text("")
    return [(float(end), Read(name[1:], int(offset), int(length)))
            for _, end, verb, offset, length, name in lines if verb == "GET" and int(length)]


def overlap(a: Read, b: Read) -> bool:
    return a.name == b.name and a.offset < b.offset + b.length and b.offset < a.offset + a.length


def kill_under_load(cache: Cache, objects: Objects, totals: Counter[str]) -> float:
    """Returns the time of the kill. The load is a burst, or lasts longer than what may be lost."""
    rng = objects.rng
    # Not at the ends of objects, where the cache would also fetch what it need not keep.
    reads = [random_read(objects.pick(), 3 * MIB, rng.randrange(1, 128 * KIB), rng)
             for _ in range(READS)]
    burst = rng.random() < 0.6
    script = Script(cache, objects.root, reads)
    with ThreadPoolExecutor(1) as pool:
        before = cache.stats()["requests"]
        load = pool.submit(script.run, 16, rate=0 if burst else READS / 3.5, tolerant=True)
        due = rng.randrange(1 if burst else READS * 2 // 3, READS - 32)
        wait_until(lambda: load.done() or (cache.stats()["requests"] >= before + due), "the load")
        totals["MiB evicted"] += cache.stats()["disk_evicted_bytes"] // MIB
        killed = time.monotonic()
        cache.process.kill()
    cache.stop()
    totals["Replies checked"] += load.result().requests - load.result().failures
    return killed


def check_stopped(cache: Cache) -> None:
    check = subprocess.run([cache.binary, "check", cache.cache_dir], capture_output=True, text=True,
                           check=False)
    if check.returncode:
        raise Failure(f"ebbcache check: {check.stdout}{check.stderr}")
    if (allocated := allocated_bytes(cache.cache_dir)) > DISK:
        raise Failure(f"{allocated} bytes are allocated, over the limit of {DISK}")


def stored_bytes(cache: Cache) -> int:
    return sum(-(-len(part) // PAGE) * PAGE for file in data_files(cache) for part in extents(file))


def restart_and_reclaim(cache: Cache, totals: Counter[str]) -> None:
    before = stored_bytes(cache)
    cache.start()
    wait_until(lambda: (stored_bytes(cache), len(data_files(cache)))
               == tuple(map(cache.stats().get, ("disk_data_bytes", "disk_files"))),
               "the files to hold only what the index names: space has leaked", 20)
    totals["Kills that left bytes to reclaim"] += stored_bytes(cache) < before


def kills(context: Context) -> Table:
    """200 times kill -9 under load: no wrong byte, no leaked space, at most 2 s of fills lost"""
    objects = Objects(context.home("objects"), 64, random.Random(context.options.seed))
    totals: Counter[str] = Counter()
    oldest_lost = 0.0
    with Origin(context.home("origin"), objects.root, 0, 0) as origin, ExitStack() as stack:
        cache = context.ebbcache(origin, "--disk", str(DISK), "--ram", "16MiB",
                                 "--read-ahead", "off")
        cache.start()
        stack.callback(cache.stop)
        for cycle in range(max(1, round(CYCLES * context.options.fraction))):
            killed = kill_under_load(cache, objects, totals)
            fills = finished_fills(origin)
            check_stopped(cache)
            changed = objects.pick()
            origin.stop()
            objects.overwrite(changed)
            origin.start()
            restart_and_reclaim(cache, totals)

            if fills:
                Script(cache, objects.root, [read for _, read in fills]).run(4)
            again = [read for _, read in finished_fills(origin) if read.name != changed]
            ages = [killed - end for end, read in fills if any(overlap(read, r) for r in again)]
            oldest_lost = max([oldest_lost, *ages])
            if oldest_lost > MOST_SECONDS_LOST:
                raise Failure(f"a kill lost a fill that had ended {oldest_lost:.1f} s before")
            totals.update({"Kills": 1, "Replies checked": len(fills), "Fills": len(fills),
                           "Fills lost": len(ages)})
            if cycle % 10 == 9:
                progress(f"{cycle + 1} kills; the oldest fill lost had {oldest_lost:.3f} s")
    figures = [*sorted(totals.items()), ("Age of the oldest fill lost, s", oldest_lost)]
    return Table("kill -9 under load, with no wrong byte and no leaked space",
                 [{"Figure": name, "Value": value} for name, value in figures])
