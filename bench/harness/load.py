"""Drives bench/tools/load.cc, which checks every byte that it reads."""
import json
import os
import random
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from bench.harness import s3
from bench.harness.origin import Read
from bench.harness.process import ROOT, Failure, Server, files_under


@dataclass
class Outcome:
    requests: int
    failures: int
    bytes: int
    seconds: float
    p50: float
    p99: float
    slowest: float
    server_cpu: float  # Seconds.


def whole_objects(root: Path) -> list[Read]:
    return [Read(str(file.relative_to(root)), 0, file.stat().st_size) for file in files_under(root)]


def in_pieces(reads: Sequence[Read], size: int) -> list[Read]:
    return [Read(read.name, read.offset + start, min(size, read.length - start))
            for read in reads for start in range(0, read.length, size)]


def random_reads(root: Path, size: int, count: int, seed: int = 1) -> list[Read]:
    """Unaligned ranges, spread evenly over the bytes under `root`."""
    rng = random.Random(seed)
    objects = [whole for whole in whole_objects(root) if whole.length > size]
    chosen = rng.choices(objects, [whole.length for whole in objects], k=count)
    return [Read(whole.name, rng.randrange(whole.length - size), size) for whole in chosen]


class Script:
    """Signed GETs for one server, of objects whose true bytes are under `root`."""

    def __init__(self, server: Server, root: Path, reads: Sequence[Read], ranged: bool = True,
                 keep_alive: bool = True) -> None:
        self.server = server
        entries = []
        for read in reads:
            headers = s3.signed_headers("GET", server.port, read.name,
                                        s3.range_header(read.offset, read.length) if ranged else {})
            if not keep_alive:
                headers["connection"] = "close"
            lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            head = f"GET /{quote(read.name)} HTTP/1.1\r\n{lines}\r\n"
            entries.append(f"{read.offset} {read.length} {len(head)} {root}/{read.name}\n{head}")
        self.text = "".join(entries).encode()

    def run(self, connections: int, seconds: float = 0, rate: float = 0,
            tolerant: bool = False) -> Outcome:
        """Runs once through, or for `seconds`; at full speed, or at `rate` requests a second.

        A tolerant run counts failures that a client can see, and lets the server be killed.
        """
        command = ["taskset", "-c", max(os.sched_getaffinity(0)), ROOT / "build/bench/load",
                   self.server.port, connections, seconds, rate, *["tolerant"] * tolerant]
        before = self.server.cpu_seconds()
        done = subprocess.run(list(map(str, command)), input=self.text, capture_output=True,
                              check=False)
        if done.returncode:
            raise Failure(f"{done.stderr.decode(errors='replace')}\n{self.server.log()}")
        return Outcome(**json.loads(done.stdout), server_cpu=self.server.cpu_seconds() - before)
