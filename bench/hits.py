"""Hits on random unaligned ranges of 1 GiB. The server has one core, and the client another."""
import json
import os
import statistics
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import ContextManager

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


@contextmanager
def filled(context: Context, systems: list[str], *flags: str) -> Iterator[dict[str, Server]]:
    """Runs the systems side by side, each holding all the data. Fails if one asks the origin."""
    with Origin(context.home("origin"), data(), 0, 0) as origin, ExitStack() as stack:
        makers: dict[str, Callable[[Path], Server]] = {
            **{name: partial(Nginx, origin=origin, objects=NGINX[name]) for name in NGINX},
            "varnish": lambda home: Varnish(home, origin),
            "rclone": lambda home: Rclone(home, origin, "data"),
            "bare sendfile": lambda home: Origin(home, data(), 0, 0, logged=False),
            "ebbcache": lambda _: context.ebbcache(origin, "--trust", "*=forever", "--threads", "1",
                                                   *flags)}
        servers = {system: stack.enter_context(running(makers[system](context.home("peer"))))
                   for system in filter(context.wants, systems)}
        for server in servers.values():
            read_all(server)
            if isinstance(server, Cache):
                server.settle()
            server.pin([min(os.sched_getaffinity(0))])
        os.sync()
        origin.traffic()
        yield servers
        if missed := origin.traffic().gets:
            raise Failure(f"the origin had {len(missed)} GETs while hits were timed")


def script(server: Server, size: int, keep_alive: bool = True) -> Script:
    reads = random_reads(data(), size, min(65_536, 4 * GIB // size))
    return Script(server, data(), reads, keep_alive=keep_alive)


def repeat(context: Context, load: Script, connections: int = CONNECTIONS,
           rate: float = 0) -> list[Outcome]:
    return [load.run(connections, context.options.seconds, rate)
            for _ in range(context.options.runs)]


def by_turns(context: Context, servers: dict[str, Server], size: int, keep_alive: bool = True,
             connections: int = CONNECTIONS, rate: float = 0,
             around: Callable[[Server], ContextManager[None]] = lambda _: nullcontext(),
             ) -> dict[str, list[Outcome]]:
    """One run of each server, then the next of each, so that a noisy minute falls on all alike."""
    loads = {system: script(server, size, keep_alive) for system, server in servers.items()}
    runs: dict[str, list[Outcome]] = {system: [] for system in servers}
    for system in list(servers) * context.options.runs:
        with around(servers[system]):
            runs[system].append(loads[system].run(connections, context.options.seconds, rate))
    for system, outcomes in runs.items():
        progress(f"{system}, {size // KIB} KiB: {cpu_us(outcomes):.1f} µs, "
                 f"{per_second(outcomes):,.0f} a second")
    return runs


def table_of(title: str, figures: dict[str, dict[str, float]]) -> Table:
    """From each column's figure for each server."""
    return Table(title, [{"Server": system, **{name: figures[name][system] for name in figures}}
                         for system in next(iter(figures.values()))], plotted=list(figures))


def each(figure: Callable[[list[Outcome]], float],
         runs: dict[str, list[Outcome]]) -> dict[str, float]:
    return {system: figure(outcomes) for system, outcomes in runs.items()}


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
    systems = [*FOR_RAM, "varnish", "rclone", "ebbcache", "bare sendfile"]
    with filled(context, systems, *IN_RAM) as servers:
        if cache := servers.get("ebbcache"):
            read_all(cache, 18)  # It moves hot bytes into huge pages, where nginx's are already.
        table = table_of("Server CPU for a RAM hit, µs", {
            size: each(cpu_us, by_turns(context, servers, SIZES[size])) for size in sizes})
        if isinstance(cache, Cache) and (from_disk := cache.stats()["bytes_from_disk"]):
            table.notes.append(f"ebbcache read {from_disk / MIB:.0f} MiB of these from its disk.")
    add_ratios(table)
    return table


def connections(context: Context) -> Table:
    """p99 at half of nginx's peak, a new connection per request, and 1,000 connections"""
    size = (context.options.sizes or ["4KiB"])[0]
    with filled(context, [*FOR_SMALL, "varnish", "ebbcache"], *IN_RAM) as servers:
        run = partial(by_turns, context, servers, SIZES[size])
        peaks = each(per_second, run())
        half = max([peaks[name] for name in peaks if name in NGINX] or peaks.values()) / 2
        crowd = run(connections=1000)
        table = table_of(f"RAM hits of {size} under other loads", {
            "p99 µs, half load": each(p99_us, run(rate=half)),
            "CPU µs, new connections": each(cpu_us, run(keep_alive=False)),
            "CPU µs, 1,000 connections": each(cpu_us, crowd),
            "p99 µs, 1,000 connections": each(p99_us, crowd)})
    table.notes.append(f"Half load is {half:,.0f} requests a second.")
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

    def capped(server: Server) -> ContextManager[None]:
        return page_cache_dropped(server.cache_dir) if isinstance(server, Nginx) else nullcontext()

    def mib_per_second(runs: list[Outcome]) -> float:
        return statistics.median(run.bytes / run.seconds for run in runs) / MIB

    with filled(context, [*FOR_DISK, "ebbcache"], "--ram", "0") as servers:
        table = table_of("Disk hits, MiB/s", {
            size: each(mib_per_second, by_turns(context, servers, SIZES[size], around=capped))
            for size in sizes})
    if context.wants("fio"):
        table.rows.append({"Server": "fio", **{
            size: statistics.median(fio_mib_per_second(context, SIZES[size])
                                    for _ in range(context.options.runs)) for size in sizes}})
    add_ratios(table, higher_is_better=True)
    return table
