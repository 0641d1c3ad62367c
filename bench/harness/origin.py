"""The modelled origin (bench/tools/model_origin.cc), and the bill for what it was asked."""
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from bench.harness import s3
from bench.harness.process import GIB, ROOT, Server, wait_until

USD_PER_READ, USD_PER_LISTING = 0.0004 / 1000, 0.005 / 1000
USD_PER_GIB = {"same-region": 0.0, "cross-region": 0.02, "internet": 0.09}


@dataclass(frozen=True)
class Read:
    name: str  # "bucket/key"
    offset: int
    length: int


@dataclass
class Traffic:
    gets: list[Read]
    heads: int = 0
    listings: int = 0

    @property
    def bytes(self) -> int:
        return sum(read.length for read in self.gets)

    def bill(self, prices: str) -> float:
        return ((len(self.gets) + self.heads) * USD_PER_READ + self.listings * USD_PER_LISTING
                + self.bytes / GIB * USD_PER_GIB[prices])

    def distinct_bytes(self, block: int = 1) -> int:
        """Bytes that were read at least once, with each read widened to whole blocks."""
        total = 0
        reached: dict[str, int] = defaultdict(int)
        for read in sorted(self.gets, key=lambda read: read.offset):
            start = max(reached[read.name], read.offset // block * block)
            end = max(start, -(-(read.offset + read.length) // block) * block)
            total += end - start
            reached[read.name] = end
        return total


class Origin(Server):
    """Serves the subfolders of `root` as buckets. A speed of 0 is no limit."""

    def __init__(self, home: Path, root: Path, latency_ms: int = 30, mib_per_second: int = 50,
                 logged: bool = True) -> None:
        super().__init__(home)
        self.root = root
        self.requests = home / "requests"
        self.counted = 0
        self.command = [ROOT / "build/bench/model_origin", root, self.port, latency_ms,
                        mib_per_second, *([self.requests] if logged else [])]

    def settle(self) -> None:
        """Waits until the origin has been idle for 0.1 s, so that read-ahead is counted."""
        def idle() -> bool:
            before = self.requests.stat().st_size
            time.sleep(0.1)
            return s3.fetch(self.port, "/active") == b"0" and self.requests.stat().st_size == before
        wait_until(idle, "the origin to fall idle")

    def traffic(self) -> Traffic:
        """The requests since the last call."""
        self.settle()
        lines = self.requests.read_text().splitlines()[self.counted:]
        self.counted += len(lines)
        traffic = Traffic([])
        for line in lines:
            verb, offset, length, path = line.split(" ", 5)[2:]
            if verb == "GET":
                traffic.gets.append(Read(path[1:], int(offset), int(length)))
            traffic.heads += verb == "HEAD"
            traffic.listings += verb == "LIST"
        return traffic
