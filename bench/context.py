"""What every benchmark is handed: its options, its data, and folders for its servers."""
import argparse
import os
import random
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.harness.cache import Cache
from bench.harness.process import MIB, AnyServer, Server, files_under

DATA = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ebbcache-dev/data"


def progress(text: str) -> None:
    print(f"  {text}", file=sys.stderr, flush=True)


def kept_data(name: str, write: Callable[[Path], None]) -> Path:
    """A folder that `write` fills the first time, and later runs reuse."""
    folder = DATA / name
    if not folder.exists():
        progress(f"writing {folder}")
        unfinished = folder.with_suffix(".unfinished")
        unfinished.mkdir(parents=True, exist_ok=True)
        write(unfinished)
        os.sync()
        unfinished.rename(folder)
    return folder


def random_objects(count: int, size: int) -> Path:
    """An origin's root, whose bucket "data" has `count` objects of random bytes."""
    def write(root: Path) -> None:
        rng = random.Random(1)
        (root / "data").mkdir(exist_ok=True)
        for index in range(count):
            with open(root / f"data/{index:06}.bin", "wb") as file:
                for start in range(0, size, 16 * MIB):
                    file.write(rng.randbytes(min(16 * MIB, size - start)))
    return kept_data(f"random-{count}x{size}", write)


def link_files(source: Path, folder: Path) -> None:
    """Makes the files under `source` appear under `folder` too."""
    for file in files_under(source):
        link = folder / file.relative_to(source)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file.resolve())


class Context:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.homes = 0

    def home(self, kind: str) -> Path:
        self.homes += 1
        return self.scratch / f"{self.homes}-{kind}"

    def wants(self, system: str) -> bool:
        """Whether --systems names this one, with or without the variant after its comma."""
        chosen = self.options.systems
        return not chosen or system in chosen or system.partition(",")[0] in chosen

    def ebbcache(self, origin: Server, *flags: str) -> Cache:
        """--flags replace the benchmark's own `flags`, which come in pairs."""
        extra = shlex.split(self.options.flags)
        kept = [word for flag, value in zip(flags[::2], flags[1::2]) if flag not in extra
                for word in (flag, value)]
        return Cache(self.home("ebbcache"), origin.url, *kept, *extra, binary=self.options.binary)


@contextmanager
def running(server: AnyServer) -> Iterator[AnyServer]:
    """Runs a cache, and then removes what it stored."""
    try:
        with server:
            yield server
    finally:
        shutil.rmtree(server.cache_dir, ignore_errors=True)
