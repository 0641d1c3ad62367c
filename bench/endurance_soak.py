"""Keeps a small cache busy while its origin and its disk go wrong, and watches what it holds."""
import os
import random
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.context import Context, progress, running
from bench.endurance import Objects, data_files, extents, frozen, random_read
from bench.harness import s3
from bench.harness.cache import Cache
from bench.harness.load import Outcome, Script
from bench.harness.origin import Origin, Read
from bench.harness.process import KIB, MIB, ROOT, Failure, allocated_bytes, wait_until
from bench.memory import memory_file_bytes, private_bytes
from bench.report import Cell, Table

ROUNDS, ROUND_SECONDS = 20, 60
CONNECTIONS, RATE = 1000, 400
DISK, RAM = 128 * MIB, 32 * MIB
ORIGIN_FAULT_PERIOD = 50
SPELL_SECONDS = 3
COUNTERS = {"origin_retries": "Requests that the cache sent again",
            "origin_errors": "Requests that the origin failed for good",
            "disk_errors": "Disk errors", "corrupt_blocks": "Damaged blocks found",
            "versions_changed": "Overwrites found"}


@dataclass
class Sample:
    allocated: int
    memory: int
    descriptors: int


class Soak:
    def __init__(self, cache: Cache, origin: Origin, objects: Objects, disk_state: Path) -> None:
        self.cache = cache
        self.origin = origin
        self.objects = objects
        self.disk_state = disk_state
        self.rng = objects.rng
        self.samples: list[list[Sample]] = []  # For each round.

    def reads(self, count: int) -> list[Read]:
        """Half go to a few objects, so that both tiers are hit as well as churned."""
        names = list(self.objects.sizes)
        reads = []
        for _ in range(count):
            name = self.rng.choice(self.rng.choice([names, names[:12]]))
            size = self.objects.sizes[name]
            most = self.rng.choices([4 * KIB, 128 * KIB, size], [100, 99, 1])[0]
            reads.append(random_read(name, size, self.rng.randint(1, most), self.rng))
        return reads

    def damage_a_file(self) -> None:
        file = self.rng.choice(data_files(self.cache))
        if not (parts := extents(file)):
            return
        offset = self.rng.choice(self.rng.choice(parts))
        dice = self.rng.randrange(20)
        if dice == 0:
            file.unlink()
        elif dice == 1:
            os.truncate(file, offset)
        else:
            with open(file, "r+b", buffering=0) as opened:
                byte = os.pread(opened.fileno(), 1, offset)[0]
                os.pwrite(opened.fileno(), bytes([byte ^ 1]), offset)

    def watch(self, seconds: float) -> None:
        pid = self.cache.process.pid
        for _ in range(round(seconds * 4)):
            time.sleep(0.25)
            with frozen(self.cache):
                sample = Sample(allocated_bytes(self.cache.cache_dir),
                                private_bytes(pid) + memory_file_bytes(pid),
                                len(os.listdir(f"/proc/{pid}/fd")))
                if self.rng.random() < 0.25:
                    self.damage_a_file()
            if sample.allocated > DISK:
                raise Failure(f"{sample.allocated} bytes are allocated, over the limit of {DISK}")
            self.samples[-1].append(sample)

    def set_origin_faults(self, period: int) -> None:
        s3.fetch(self.origin.port, f"/faults/{period}")

    def set_disk(self, state: bytes) -> None:
        with open(self.disk_state, "r+b") as file:
            file.write(state)

    @contextmanager
    def spell(self, kind: str) -> Iterator[None]:
        disk_states = {"disk full": b"f", "disk failing": b"e", "disk stalled": b"s"}
        if kind in disk_states:
            self.set_disk(disk_states[kind])
        elif kind == "origin down":
            self.origin.stop()
        else:
            self.set_origin_faults(1)
        try:
            yield
        finally:
            self.set_disk(b"-")
            if kind == "origin down":
                self.origin.start()
            self.set_origin_faults(ORIGIN_FAULT_PERIOD)

    def round(self) -> Outcome:
        """A minute of load, with one spell of each kind of trouble. Then an object changes."""
        self.samples.append([])
        kinds = ["disk full", "disk failing", "disk stalled", "origin down", "origin storm"]
        self.set_origin_faults(ORIGIN_FAULT_PERIOD)
        script = Script(self.cache, self.objects.root, self.reads(RATE * ROUND_SECONDS))
        with ThreadPoolExecutor(1) as pool:
            load = pool.submit(script.run, CONNECTIONS, rate=RATE, tolerant=True)
            for kind in self.rng.sample(kinds, len(kinds)):
                self.watch(ROUND_SECONDS / len(kinds) - SPELL_SECONDS - 1)
                with self.spell(kind):
                    self.watch(SPELL_SECONDS)
            while not load.done():
                self.watch(0.25)
        outcome = load.result()
        self.origin.stop()
        self.objects.overwrite(changed := self.objects.pick())
        self.origin.start()
        # A GET of the whole object is an open, which must see the change.
        Script(self.cache, self.objects.root, [Read(changed, 0, self.objects.sizes[changed])],
               ranged=False).run(1)
        return outcome

    def check_recovery(self) -> None:
        """With the faults over, no read fails, and the disk takes blocks again."""
        before = self.cache.stats()["disk_writes"]

        def writes_again() -> bool:
            Script(self.cache, self.objects.root, self.reads(RATE)).run(16, rate=RATE)
            return bool(self.cache.stats()["disk_writes"] > before)
        wait_until(writes_again, "the cache to write to its disk again", 20)

    def level(self, name: str, field: str, unit: int) -> dict[str, Cell]:
        """Fails if the last quarter's median is a tenth above the second's."""
        def median(first: int) -> float:
            rounds = self.samples[len(self.samples) * first // 4:][:max(1, len(self.samples) // 4)]
            return statistics.median(float(getattr(one, field)) / unit
                                     for each in rounds for one in each)
        early, late = median(1), median(3)
        most = max(getattr(one, field) / unit for each in self.samples for one in each)
        if late > 1.1 * early:
            raise Failure(f"{name} grew from {early:.0f} to {late:.0f}")
        return {"Figure": name, "Value": f"{early:,.1f}, {late:,.1f}, {most:,.1f}"}


def soak(context: Context) -> Table:
    """20 minutes with 1,000 connections, constant eviction, a bad origin and a bad disk"""
    objects = Objects(context.home("objects"), 128, random.Random(context.options.seed))
    disk_state = objects.root.with_name("disk-state")
    disk_state.write_bytes(b"f")
    with Origin(context.home("origin"), objects.root, 5, 0, logged=False) as origin:
        cache = context.ebbcache(origin, "--disk", str(DISK), "--ram", str(RAM))
        cache.environment = {"LD_PRELOAD": str(ROOT / "build/bench/libfaulty_disk.so"),
                             "FAULTY_DISK": str(disk_state)}
        with running(cache):
            run = Soak(cache, origin, objects, disk_state)
            Script(cache, objects.root, run.reads(100)).run(4)  # It began on a full disk.
            run.set_disk(b"-")
            run.check_recovery()
            outcomes = []
            for number in range(max(1, round(ROUNDS * context.options.fraction))):
                outcomes.append(run.round())
                memory = statistics.median(sample.memory for sample in run.samples[-1])
                progress(f"round {number + 1}: {outcomes[-1].failures} visible failures, slowest "
                         f"{outcomes[-1].slowest:.1f} s, memory {memory / MIB:.1f} MiB")
            run.check_recovery()
            stats = cache.stats()
    if unseen := [name for name in ("origin_retries", "disk_errors", "corrupt_blocks",
                                    "disk_evicted_bytes") if not stats[name]]:
        raise Failure(f"the faults did not reach the cache: {unseen} stayed at 0")
    figures: dict[str, Cell] = {
        "Minutes": sum(outcome.seconds for outcome in outcomes) / 60,
        "Requests": sum(outcome.requests for outcome in outcomes),
        "Requests that failed visibly": sum(outcome.failures for outcome in outcomes),
        "Slowest request, s": max(outcome.slowest for outcome in outcomes),
        "MiB checked": sum(outcome.bytes for outcome in outcomes) // MIB,
        "MiB evicted from the disk": int(stats["disk_evicted_bytes"] // MIB),
        **{label: int(stats[name]) for name, label in COUNTERS.items()}}
    return Table("A soak with injected faults, and no wrong byte",
                 [*({"Figure": name, "Value": value} for name, value in figures.items()),
                  run.level(f"MiB allocated, of {DISK // MIB}", "allocated", MIB),
                  run.level("MiB of memory", "memory", MIB),
                  run.level("Descriptors", "descriptors", 1)],
                 ["Three values are the medians of the second and last quarters, and the most."])
