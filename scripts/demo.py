"""Reads a generated table through ebbcache, cold and warm, and prints what the cache saved."""
import sys
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path
from xml.etree import ElementTree

from bench.harness import s3
from bench.harness.cache import Cache
from bench.harness.process import MIB, ROOT, Failure, allocated_bytes
from scripts.demo_table import Layout, write_parquet

FILES, ROW_GROUPS, ROWS = 24, 2, 4096
COLUMNS = [f"c{index:02}" for index in range(100)]
WANTED = [0, 1, 2, 17, 58, 91]
WARM_RUNS = 8


@dataclass
class Use:
    """What some queries asked of the origin, and the cost with the cache's rent."""
    requests: int = 0
    size: int = 0
    usd: float = 0

    def __add__(self, other: "Use") -> "Use":
        return Use(*(a + b for a, b in zip(astuple(self), astuple(other))))

    def row(self, label: str, disk: int = 0) -> str:
        return (f"{label:30}{self.requests:10,}{self.size / MIB:10.1f}{disk / MIB:10.1f}"
                f"{self.usd:12.6f}")


def query(cache: Cache, bucket: Path, layouts: dict[str, Layout]) -> tuple[Use, Use]:
    """Reads as an engine does: the listing, then each file's footer and wanted columns.

    Returns the use of the origin without the cache, and with it.
    """
    before = cache.stats()
    requests, size = 1, 0
    search = "list-type=2&prefix=events%2F"
    listing = s3.fetch(cache.port, f"/{bucket.name}?{search}",
                       s3.signed_headers("GET", cache.port, bucket.name, {}, query=search))
    for key in (str(entry.text) for entry in ElementTree.fromstring(listing).iterfind(".//{*}Key")):
        truth, layout, name = (bucket / key).read_bytes(), layouts[key], f"{bucket.name}/{key}"
        chunks = [group[column] for group in layout.chunks for column in WANTED]
        for offset, length in [layout.footer, *chunks]:
            headers = s3.signed_headers("GET", cache.port, name, s3.range_header(offset, length))
            if s3.fetch(cache.port, f"/{name}", headers) != truth[offset:offset + length]:
                raise Failure(f"wrong bytes from {name} at {offset}")
            requests, size = requests + 1, size + length
    cache.settle()
    change = {name: value - before[name] for name, value in cache.stats().items()
              if isinstance(value, (int, float))}
    return (Use(requests, size, change["bill_uncached_usd"]),
            Use(change["forwarded_lists"] + change["origin_gets"] + change["origin_heads"],
                change["origin_bytes"], change["bill_usd"]))


def compare(home: Path, bucket: Path, layouts: dict[str, Layout], prices: str) -> None:
    runs = ["cold"] + ["warm"] * WARM_RUNS + ["after a restart"]
    without, with_cache = Use(), Use()
    print(f"\n{'--prices ' + prices:30}{'Requests':>10}{'MiB':>10}{'Disk MiB':>10}{'USD':>12}")
    with Cache(home, bucket.parent, "--ram", "256MiB", "--prices", prices) as cache:
        for index, run in enumerate(runs):
            if run == "after a restart":
                cache.restart()
            direct, cached = query(cache, bucket, layouts)
            without, with_cache = without + direct, with_cache + cached
            disk = allocated_bytes(cache.cache_dir)
            if index == 0:
                print(direct.row("One query, no cache"))
            if index == runs.index(run):
                print(cached.row(f"One query, {run}", disk))
    print(without.row(f"{len(runs)} queries, no cache"))
    print(with_cache.row(f"{len(runs)} queries, ebbcache", disk),
          f"  {without.usd / with_cache.usd:.1f}x less")


def demo(scratch: Path) -> None:
    bucket = scratch / "origin/lake"
    (bucket / "events").mkdir(parents=True)
    keys = [f"events/part-{index:02}.parquet" for index in range(FILES)]
    layouts = {key: write_parquet(bucket / key, COLUMNS, ROW_GROUPS, ROWS) for key in keys}
    print(f"The origin is a directory with {FILES} Parquet files of {len(COLUMNS)} columns, "
          f"{allocated_bytes(bucket) / MIB:.0f} MiB in all.\n"
          f"A query reads {len(WANTED)} columns over HTTP with signed requests, and checks every "
          "byte.\nRequests and MiB are those that reach the origin. USD is S3's list price plus "
          "rent for RAM.", flush=True)
    time.sleep(2.1)  # A file that changed in the last 2 s is not cached.
    for prices in "same-region", "cross-region":
        compare(scratch / prices, bucket, layouts, prices)
    print("\nWithin a region bytes are free, so ebbcache fetches more of them to save requests.\n"
          "To serve your own buckets: build/ebbcache serve --origin aws  (see docs/clients.md)")


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory(prefix="demo-", dir=ROOT / "build") as folder:
            demo(Path(folder))
    except Failure as failure:
        sys.exit(f"demo: {failure}")
