"""Hits on random unaligned ranges of 1 GiB. The server has one core, and the client another."""
import json
import os
import statistics
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

from bench.context import Context, progress, random_objects, running
from bench.harness.cache import Cache
from bench.harness.load import Outcome, Script, in_pieces, random_reads, whole_objects
from bench.harness.origin import Origin
from bench.harness.peers import Nginx, Rclone, Varnish, nginx_slices
from bench.harness.process import GIB, KIB, MIB, Failure, Server, files_under
from bench.report import Cell, Table

SIZES = {"4KiB": 4 * KIB, "64KiB": 64 * KIB, "1MiB": MIB, "8MiB": 8 * MIB}
CONNECTIONS = 16
NGINX = {  # Each is the best that we found for some load.
    "nginx,copying": nginx_slices("1m", "sendfile off;"),
    "nginx,sendfile": nginx_slices("16m"),
    "nginx,corked": nginx_slices("16m", "tcp_nopush on;"),
    "nginx,sendfile by 60 KiB": nginx_slices("16m", "sendfile_max_chunk 60k;"),
    "nginx,threads copying": nginx_slices("1m", "sendfile off; aio threads; output_buffers 2 1m;"),
    "nginx,threads sendfile": nginx_slices("1m", "aio threads;")}
FOR_RAM = [name for name in NGINX if "threads" not in name]
FOR_SMALL = ["nginx,copying", "nginx,corked"]
FOR_DISK = ["nginx,sendfile", "nginx,threads copying", "nginx,threads sendfile"]
IN_RAM = ("--ram", "2GiB", "--ram-rent", "0.0001")  # TTLs that outlast the run.


def data() -> Path:
    return random_objects(8, 128 * MIB)


def read_all(server: Server, times: int = 1) -> None:
    Script(server, data(), in_pieces(whole_objects(data()), 8 * MIB) * times).run(1)


def filled(context: Context, systems: list[str], *flags: str) -> Iterator[tuple[str, Server]]:
    """Runs each system in turn, holding all the data. Fails if it then asks the origin."""
    with Origin(context.home("origin"), data(), 0, 0) as origin:
        makers: dict[str, Callable[[Path], Server]] = {
            **{name: partial(Nginx, origin=origin, objects=NGINX[name]) for name in NGINX},
            "varnish": lambda home: Varnish(home, origin),
            "rclone": lambda home: Rclone(home, origin, "data"),
            "bare sendfile": lambda home: Origin(home, data(), 0, 0, logged=False),
            "ebbcache": lambda _: context.ebbcache(origin, "--trust", "*=forever", "--threads", "1",
                                                   *flags)}
        for system in filter(context.wants, systems):
            with running(makers[system](context.home("peer"))) as server:
                read_all(server)
                origin.traffic()
                if isinstance(server, Cache):
                    server.settle()
                os.sync()
                server.pin([min(os.sched_getaffinity(0))])
                yield system, server
                if missed := origin.traffic().gets:
                    raise Failure(f"{system} sent {len(missed)} GETs to the origin while timed")


def script(server: Server, size: int, keep_alive: bool = True) -> Script:
    reads = random_reads(data(), size, min(65_536, 4 * GIB // size))
    return Script(server, data(), reads, keep_alive=keep_alive)


def repeat(context: Context, load: Script, connections: int = CONNECTIONS,
           rate: float = 0) -> list[Outcome]:
    return [load.run(connections, context.options.seconds, rate)
            for _ in range(context.options.runs)]


def cpu_us(runs: list[Outcome]) -> float:
    return statistics.median(run.server_cpu / run.requests * 1e6 for run in runs)


def per_second(runs: list[Outcome]) -> float:
    return statistics.median(run.requests / run.seconds for run in runs)


def p99_us(runs: list[Outcome]) -> float:
    return statistics.median(run.p99 * 1e6 for run in runs)


def add_ratios(table: Table, higher_is_better: bool = False) -> None:
    """Adds a row: by what factor ebbcache beats the best nginx, column by column."""
    rows = {str(row["Server"]): row for row in table.rows}
    peers = [rows[system] for system in NGINX if system in rows]
    if peers and "ebbcache" in rows:
        ratios: dict[str, Cell] = {"Server": "ebbcache's lead over nginx"}
        for column, ours in list(rows["ebbcache"].items())[1:]:
            lead = [float(row[column]) / float(ours) for row in peers]
            ratios[column] = f"{1 / max(lead) if higher_is_better else min(lead):.2f}x"
        table.rows.append(ratios)


def ram(context: Context) -> Table:
    """server CPU for a RAM hit of each size, beside nginx, Varnish, rclone and bare sendfile"""
    sizes = context.options.sizes or list(SIZES)
    table = Table("Server CPU for a RAM hit, µs", plotted=sizes)
    for system, server in filled(context, [*FOR_RAM, "varnish", "rclone", "ebbcache",
                                           "bare sendfile"], *IN_RAM):
        row: dict[str, Cell] = {"Server": system}
        if isinstance(server, Cache):
            read_all(server, 18)  # It moves hot bytes into huge pages, where nginx's are already.
        for size in sizes:
            runs = repeat(context, script(server, SIZES[size]))
            row[size] = cpu_us(runs)
            progress(f"{system} {size}: {cpu_us(runs):.1f} µs, {per_second(runs):,.0f} a second")
        if isinstance(server, Cache) and (from_disk := server.stats()["bytes_from_disk"]):
            table.notes.append(f"ebbcache read {from_disk / MIB:.0f} MiB of these from its disk.")
        table.rows.append(row)
    add_ratios(table)
    return table


def connections(context: Context) -> Table:
    """p99 at half of nginx's peak, a new connection per request, and 1,000 connections"""
    size = (context.options.sizes or ["4KiB"])[0]
    table = Table(f"RAM hits of {size} under other loads")
    peak = max((per_second(repeat(context, script(server, SIZES[size])))
                for _, server in filled(context, FOR_SMALL)), default=0)
    for system, server in filled(context, [*FOR_SMALL, "varnish", "ebbcache"], *IN_RAM):
        load = script(server, SIZES[size])
        peak = peak or per_second(repeat(context, load))
        fresh = repeat(context, script(server, SIZES[size], keep_alive=False))
        crowd = repeat(context, load, 1000)
        table.rows.append({
            "Server": system, "p99 µs, half load": p99_us(repeat(context, load, rate=peak / 2)),
            "CPU µs, new connections": cpu_us(fresh), "CPU µs, 1,000 connections": cpu_us(crowd),
            "p99 µs, 1,000 connections": p99_us(crowd)})
        progress(str(table.rows[-1]))
    table.plotted = list(table.rows[0])[1:]
    table.notes.append(f"Half load is {peak / 2:,.0f} requests a second.")
    add_ratios(table)
    return table


@contextmanager
def page_cache_dropped(folder: Path) -> Iterator[None]:
    """Drops the folder's files from the page cache every 20 ms: a memory cap that needs no root."""
    files = [os.open(file, os.O_RDONLY) for file in files_under(folder)]
    done = threading.Event()

    def drop() -> None:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        while not done.wait(0.02):
            for file in files:
                os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)

    thread = threading.Thread(target=drop)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        for file in files:
            os.close(file)


def fio_mib_per_second(context: Context, size: int) -> float:
    report = subprocess.check_output([
        "fio", "--name=limit", f"--filename={context.scratch}/fio", "--size=1G", "--direct=1",
        "--rw=randread", f"--bs={size}", "--ioengine=libaio", f"--iodepth={CONNECTIONS}",
        "--time_based", f"--runtime={context.options.seconds * 1000:.0f}ms",
        "--output-format=json"])
    return float(json.loads(report)["jobs"][0]["read"]["bw_bytes"]) / MIB


def disk(context: Context) -> Table:
    """hits with --ram 0, beside nginx kept out of the page cache and fio with direct I/O"""
    sizes = context.options.sizes or ["64KiB", "1MiB"]
    table = Table("Disk hits, MiB/s", plotted=sizes)
    for system, server in filled(context, [*FOR_DISK, "ebbcache"], "--ram", "0"):
        row: dict[str, Cell] = {"Server": system}
        with page_cache_dropped(server.cache_dir) if system in NGINX else nullcontext():
            for size in sizes:
                runs = repeat(context, script(server, SIZES[size]))
                row[size] = per_second(runs) * SIZES[size] / MIB
                progress(f"{system} {size}: {row[size]:.0f} MiB/s, {cpu_us(runs):.0f} µs of CPU")
        table.rows.append(row)
    if context.wants("fio"):
        table.rows.append({"Server": "fio", **{
            size: statistics.median(fio_mib_per_second(context, SIZES[size])
                                    for _ in range(context.options.runs)) for size in sizes}})
    add_ratios(table, higher_is_better=True)
    return table
