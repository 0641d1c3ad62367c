"""Bulk bytes on their way from or to the origin."""
import hashlib
import os
import random
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from bench.context import Context, link_files, progress, random_objects, running
from bench.harness import s3
from bench.harness.cache import Cache
from bench.harness.load import Script, in_pieces, whole_objects
from bench.harness.origin import Origin
from bench.harness.peers import NGINX_PASS_THROUGH, NGINX_SLICE, Nginx
from bench.harness.process import GIB, MIB, Server, allocated_bytes
from bench.memory import memory_file_bytes, private_bytes
from bench.report import Table


@contextmanager
def sampled(measure: Callable[[], int], interval: float) -> Iterator[list[int]]:
    """The values of `measure`, from before the block to after it."""
    samples = [measure()]
    done = threading.Event()

    def sample() -> None:
        while not done.wait(interval):
            samples.append(measure())

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()
    samples.append(measure())


def download(context: Context) -> Table:
    """one cold GET of 1 GiB, with the origin at 30 ms and 50 MiB/s a request"""
    root = random_objects(1, GIB)
    table = Table("A cold 1 GiB download", plotted=["MiB/s"])
    with Origin(context.home("origin"), root) as origin:
        for system in filter(context.wants, ["none", "ebbcache"]):
            seconds = []
            for _ in range(1 if system == "none" else context.options.runs):
                with (nullcontext(origin) if system == "none"
                      else running(context.ebbcache(origin))) as server:
                    outcome = Script(server, root, whole_objects(root), ranged=False).run(1)
                    seconds.append(outcome.seconds)
                gets = len(origin.traffic().gets)
                progress(f"{system}: {outcome.seconds:.2f} s, {outcome.server_cpu:.2f} s of CPU")
            table.rows.append({"Cache": system, "MiB/s": 1024 / statistics.median(seconds),
                               "Origin GETs": gets})
    if len(table.rows) == 2:
        direct, cached = (float(row["MiB/s"]) for row in table.rows)
        table.notes.append(f"ebbcache is {cached / direct:.1f}x as fast as one direct stream.")
    return table


def fills(context: Context) -> Table:
    """1 MiB misses that keep a 128 MiB cache evicting, with an origin that does not wait"""
    source = random_objects(8, 128 * MIB) / "data"
    root = context.home("root")
    buckets = [f"pass{index}" for index in range(context.options.runs)]
    for bucket in buckets:
        link_files(source, root / bucket)
    reads = in_pieces(whole_objects(source), MIB)
    random.Random(1).shuffle(reads)
    table = Table("Cold fills under constant eviction", plotted=["MiB/s", "Peak disk MiB"],
                  notes=["Each cache is limited to 128 MiB of disk."])
    with Origin(context.home("origin"), root, 0, 0) as origin:
        for system in filter(context.wants, ["nginx", "ebbcache"]):
            server = (Nginx(context.home("nginx"), origin, NGINX_SLICE, os.cpu_count() or 1,
                            disk="128m") if system == "nginx" else
                      context.ebbcache(origin, "--trust", "*=forever", "--disk", "128MiB",
                                       "--ram", "64MiB"))
            with running(server), sampled(lambda: allocated_bytes(server.cache_dir), 0.5) as disk:
                # nginx evicts late, so a second pass over the same names would partly hit.
                runs = [Script(server, root, [replace(read, name=f"{bucket}/{read.name}")
                                              for read in reads]).run(connections=16)
                        for bucket in buckets]
            table.rows.append({
                "Cache": system,
                "MiB/s": statistics.median(run.bytes / run.seconds for run in runs) / MIB,
                "CPU s a GiB": statistics.median(run.server_cpu / run.bytes for run in runs) * GIB,
                "Fetched / read": origin.traffic().bytes / sum(run.bytes for run in runs),
                "Peak disk MiB": max(disk) / MIB})
    return table


def upload(server: Server, root: Path, name: str, payload_hash: str) -> float:
    """Seconds for one PUT, whose bytes the origin compares with its own."""
    length = {"content-length": str((root / name).stat().st_size)}
    start = time.perf_counter()
    with s3.connect(server.port) as connection, open(root / name, "rb") as file:
        connection.request("PUT", f"/{name}", headers=s3.signed_headers(
            "PUT", server.port, name, length, payload_hash))
        connection.sock.sendfile(file)
        s3.body_of(connection, f"PUT {name}")
    return time.perf_counter() - start


def through(context: Context) -> Table:
    """one huge upload and download, beside nginx passing them through"""
    root = random_objects(1, context.options.gib * GIB)
    [whole] = whole_objects(root)
    with open(root / whole.name, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    transfers: dict[str, Callable[[Server], float]] = {
        "Download": lambda server: Script(server, root, [whole], ranged=False).run(1).seconds,
        "Upload": lambda server: upload(server, root, whole.name, "UNSIGNED-PAYLOAD"),
        "Upload with SHA-256": lambda server: upload(server, root, whole.name, digest)}
    table = Table(f"One {context.options.gib} GiB object, with an origin that does not wait",
                  plotted=[f"{name} MiB/s" for name in transfers],
                  notes=["Added MiB is the peak growth of the server's memory, less its RAM tier."])

    with Origin(context.home("origin"), root, 0, 0) as origin:
        for system in filter(context.wants, ["nginx", "ebbcache"]):
            table.rows.append({"Proxy": system})
            for name, transfer in transfers.items():
                seconds, added = [], 0
                for _ in range(context.options.runs):
                    server = (Nginx(context.home("nginx"), origin, NGINX_PASS_THROUGH)
                              if system == "nginx" else context.ebbcache(origin, "--ram", "256MiB"))
                    with running(server), sampled(memory_beyond_tier(server), 0.05) as memory:
                        seconds.append(transfer(server))
                    added = max(added, max(memory) - memory[0])
                    progress(f"{system} {name}: {seconds[-1]:.2f} s")
                table.rows[-1][f"{name} MiB/s"] = whole.length / MIB / statistics.median(seconds)
                table.rows[-1][f"{name}: added MiB"] = added / MIB
    return table


def memory_beyond_tier(server: Server) -> Callable[[], int]:
    pids = server.pids()

    def measure() -> int:
        tier = int(server.stats()["ram_bytes"]) if isinstance(server, Cache) else 0
        return sum(private_bytes(pid) + memory_file_bytes(pid) for pid in pids) - tier
    return measure
