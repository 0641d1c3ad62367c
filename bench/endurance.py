"""What the long runs share: objects that can be overwritten, and a view into the cache's files."""
import os
import random
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.harness.origin import Read
from bench.harness.process import KIB, MIB, Server

PAGE = 4 * KIB


class Objects:
    """An origin's root, with objects of about 4 MiB."""

    def __init__(self, root: Path, count: int, rng: random.Random) -> None:
        self.root = root
        self.rng = rng
        self.writes = 0
        self.sizes = {f"data/{index:04}": 4 * MIB + index for index in range(count)}
        (root / "data").mkdir(parents=True)
        for name in self.sizes:
            self.overwrite(name)

    def overwrite(self, name: str) -> None:
        """With other bytes of the same size. The origin must be stopped meanwhile."""
        self.writes += 1
        (self.root / name).write_bytes(self.rng.randbytes(self.sizes[name]))
        os.utime(self.root / name, (0, 1_600_000_000 + self.writes))  # The ETag has the time.

    def pick(self) -> str:
        return self.rng.choice(list(self.sizes))


def random_read(name: str, limit: int, length: int, rng: random.Random) -> Read:
    return Read(name, rng.randrange(limit - length + 1), length)


def data_files(cache: Server) -> list[Path]:
    return sorted((cache.cache_dir / "data").iterdir())


def extents(file: Path) -> list[range]:
    """The parts of a file that are not holes."""
    found = [range(0)]
    try:
        with open(file, "rb", buffering=0) as opened:
            while True:
                start = opened.seek(found[-1].stop, os.SEEK_DATA)
                found.append(range(start, opened.seek(start, os.SEEK_HOLE)))
    except OSError:  # There is no more data, or no file.
        return found[1:]


@contextmanager
def frozen(server: Server) -> Iterator[None]:
    """Stops the process, so that its files hold still."""
    server.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, server.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)
