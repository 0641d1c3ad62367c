"""The real clients' queries over the lake, with the origin at 30 ms and 50 MiB/s a request."""
import os
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import ContextManager

from bench import queries
from bench.context import Context, kept_data, link_files, progress, running
from bench.harness.cache import Cache
from bench.harness.load import Script, random_reads
from bench.harness.origin import USD_PER_GIB, Origin, Traffic
from bench.harness.peers import NGINX_SLICE, Nginx
from bench.harness.process import GIB, KIB, Failure, Server, allocated_bytes, files_under
from bench.queries import BUCKET, Query
from bench.report import Cell, Table

MB = 1e6
SYSTEMS = ["none", "nginx", "ebbcache"]


class Lake:
    """The data, the chosen queries, and a running origin."""

    def __init__(self, context: Context, origin: Origin) -> None:
        self.context = context
        self.origin = origin
        seed, names = context.options.columns, context.options.queries
        every = queries.with_other_columns(seed) if seed else queries.QUERIES
        self.queries = [query for query in every if not names or query.name in names]
        self.mix = self.queries if names else [q for q in self.queries if q.table == "events"]
        self.answers = {q.name: q.true_answer(origin.root / BUCKET) for q in self.queries}

    def cache(self, system: str, *flags: str) -> Server:
        if system == "nginx":
            return Nginx(self.context.home("nginx"), self.origin, NGINX_SLICE, os.cpu_count() or 1)
        return self.context.ebbcache(self.origin, *flags)

    def empty(self, system: str, *flags: str) -> ContextManager[Server]:
        """Runs an empty cache; for the system "none", that is the origin itself."""
        return nullcontext(self.origin) if system == "none" else running(self.cache(system, *flags))

    def time(self, query: Query, server: Server) -> float:
        seconds, answer = query.run(server.url)
        if answer != self.answers[query.name]:
            raise Failure(f"{query.name} answered {answer}, not {self.answers[query.name]}")
        return seconds

    def run_mix(self, label: str, server: Server, restarts: bool = False) -> tuple[Traffic, float]:
        seconds = []
        for query in self.mix:
            seconds.append(self.time(query, server))
            if restarts and isinstance(server, Cache):
                server.restart()
        traffic = self.origin.traffic()
        server.settle()
        progress(f"{label}: {summary(traffic)}, {' + '.join(f'{s:.2f}' for s in seconds)} s")
        return traffic, sum(seconds)


def summary(traffic: Traffic) -> str:
    return f"{len(traffic.gets)} GETs, {traffic.heads} HEADs, {traffic.bytes / MB:.1f} MB"


def counts(traffic: Traffic) -> dict[str, Cell]:
    return {"Origin GETs": len(traffic.gets), "HEADs": traffic.heads,
            "Origin MB": traffic.bytes / MB}


def lake_folder(context: Context) -> Path:
    def generate(folder: Path) -> None:
        from bench import lake_data
        lake_data.write_events(folder / "events", context.options.seed)
        lake_data.write_lineitem(folder / "lineitem")

    given: Path | None = context.options.lake
    return given or kept_data(f"lake-{context.options.seed}", generate)


@contextmanager
def open_lake(context: Context) -> Iterator[Lake]:
    home = context.home("origin")
    link_files(lake_folder(context), home / "root" / BUCKET)
    with Origin(home, home / "root") as origin:
        yield Lake(context, origin)


def mix(context: Context) -> Table:
    """the events queries back to back: requests, bytes, disk and bills; then warm and restarted"""
    table = Table("The events mix from an empty cache", plotted=["Origin GETs", "Origin MB",
                                                                 "Disk MB", "Seconds"])
    variants: dict[str, list[str]] = {
        "none": [], "nginx": [], "ebbcache,default": [], "ebbcache,emptied": [],
        "ebbcache,cross-region": ["--prices", "cross-region"],
        "ebbcache,internet": ["--prices", "internet"]}
    floor = 0
    with open_lake(context) as lake:
        for label in filter(context.wants, variants):
            with lake.empty(label, "--ram", "256MiB", *variants[label]) as server:
                traffic, seconds = lake.run_mix(label, server, restarts=label.endswith("emptied"))
                if server is lake.origin:
                    floor = traffic.distinct_bytes()
                    table.notes.append(f"The floor is {floor / MB:.0f} MB.")
                stored = server.cache_dir.exists()
                disk = allocated_bytes(server.cache_dir) if stored else 0
                table.rows.append(
                    {"Cache": label, **counts(traffic), "Disk MB": disk / MB,
                     "Disk / floor": disk / floor if floor else "",
                     "Inodes": len(list(server.cache_dir.rglob("*"))), "Seconds": seconds,
                     **{f"{prices} $": traffic.bill(prices) for prices in USD_PER_GIB}})
                if isinstance(server, Cache) and label.endswith("default"):
                    table.notes.append(f"ebbcache has {server.stats()['disk_files']} data files.")
                    table.notes.append(f"Warm: {summary(lake.run_mix('warm', server)[0])}.")
                    server.restart()
                    again = lake.run_mix("restarted", server)[0]
                    table.notes.append(f"After a restart: {summary(again)}.")
    return table


def medians(title: str, seconds: dict[str, dict[str, list[float]]]) -> Table:
    """A row for each system, and a column for each query."""
    rows: list[dict[str, Cell]] = [
        {"Cache": system, **{name: statistics.median(runs) for name, runs in times.items()}}
        for system, times in seconds.items()]
    return Table(title, rows, plotted=list(rows[0])[1:])


def cold(context: Context) -> Table:
    """each query alone, from an empty cache"""
    seconds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with open_lake(context) as lake:
        for query in lake.queries:
            for system in list(filter(context.wants, SYSTEMS)) * context.options.runs:
                with lake.empty(system) as server:
                    seconds[system][query.name].append(took := lake.time(query, server))
                    traffic = lake.origin.traffic()
                progress(f"{query.name} {system}: {took:.3f} s, {summary(traffic)}")
    table = medians(f"Cold queries, seconds (median of {context.options.runs})", seconds)
    events = [query.name for query in lake.queries if query.table == "events"]
    if events and "none" in seconds:
        for row in table.rows:
            row["Speed-up on events"] = statistics.geometric_mean(
                float(table.rows[0][name]) / float(row[name]) for name in events)
    return table


def warm(context: Context) -> Table:
    """each query from a full cache, beside nginx serving the files themselves"""
    seconds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    opens: dict[str, int] = {}
    with open_lake(context) as lake, ExitStack() as stack:
        root = lake.origin.root
        lister = stack.enter_context(Origin(context.home("lister"), root, 0, 0))
        servers: dict[str, Server] = {
            "nginx on local files": Nginx(context.home("files"), lister,
                                          f"root {root}; try_files $uri =404;",
                                          os.cpu_count() or 1),
            "ebbcache": context.ebbcache(lake.origin, "--trust", "*=forever")}
        for server in servers.values():
            stack.enter_context(running(server))
        for query in lake.queries:
            lake.time(query, servers["ebbcache"])
            servers["ebbcache"].settle()
            lake.origin.traffic()
            for system in list(servers) * context.options.runs:
                seconds[system][query.name].append(took := lake.time(query, servers[system]))
                progress(f"{query.name} {system}: {took:.3f} s")
            traffic = lake.origin.traffic()
            asked = traffic.listings + traffic.heads + len(traffic.gets)
            opens[query.name] = round(asked / context.options.runs)
    table = medians(f"Warm queries, seconds (median of {context.options.runs})", seconds)
    table.notes.append("Requests that ebbcache passed to the origin, at 30 ms each: "
                       + ", ".join(f"{name} {count}" for name, count in opens.items()) + ".")
    return table


def selective(context: Context) -> Table:
    """bytes fetched for the selective query Bk and for random readers"""
    table = Table("Readers that read-ahead cannot help", notes=[
        "The bound is twice the bytes asked for, in 16 KiB blocks, plus 256 KiB a file."])
    with open_lake(context) as lake:
        def add(reader: str, asked: Traffic) -> None:
            fetched = lake.origin.traffic()
            files = len({read.name for read in asked.gets})
            table.rows.append({
                "Reader": reader, "Its GETs": len(asked.gets), "Its MB": asked.bytes / MB,
                **counts(fetched),
                "Bound MB": (2 * asked.distinct_bytes(16 * KIB) + files * 256 * KIB) / MB})

        for query in (query for query in lake.queries if query.name == "Bk"):
            lake.time(query, lake.origin)
            asked = lake.origin.traffic()
            with lake.empty("ebbcache") as server:
                lake.time(query, server)
                add(query.name, asked)
        for size in 4 * KIB, 64 * KIB:
            reads = random_reads(lake.origin.root, size, 500, context.options.seed)
            with lake.empty("ebbcache") as server:
                Script(server, lake.origin.root, reads).run(connections=8)
                add(f"random {size // KIB} KiB", Traffic(reads))
    return table


def declared(context: Context) -> Table:
    """`ebbcache warm --columns`, then each query on those columns"""
    table = Table("Queries after `warm --columns`")
    with open_lake(context) as lake:
        for query in lake.queries:
            with running(context.ebbcache(lake.origin)) as cache:
                cache.run("warm", f"s3://{BUCKET}/{query.table}/", "--columns",
                          ",".join(query.columns))
                warming = lake.origin.traffic()
                cache.restart()  # So that bytes which only came along are gone.
                seconds = lake.time(query, cache)
                table.rows.append({"Query": query.name, "warm's GETs": len(warming.gets),
                                   "warm's MB": warming.bytes / MB,
                                   **counts(lake.origin.traffic()), "Seconds": seconds})
    return table


def writes(context: Context) -> Table:
    """what the events mix asks of the disk, counted by strace"""
    table = Table("Disk work for each GiB cached by the events mix")
    with open_lake(context) as lake:
        for system in filter(context.wants, SYSTEMS[1:]):
            server = lake.cache(system, "--ram", "256MiB")
            calls = server.home / "calls"
            server.command = ["strace", "-D", "-f", "-y", "-s0", "--seccomp-bpf", "-o", calls, "-e",
                              "trace=write,pwrite64,pwritev,pwritev2,fallocate", *server.command]
            with running(server):
                lake.run_mix(system, server)
                gib = allocated_bytes(server.cache_dir) / GIB
                written = sum(map(int, re.findall(r"^write_bytes: (\d+)", "".join(
                    Path(f"/proc/{pid}/io").read_text() for pid in server.pids()), re.MULTILINE)))
                files = len(files_under(server.cache_dir))
                lines = [line for line in calls.read_text().splitlines()
                         if f"<{server.cache_dir}/" in line]
            table.rows.append({
                "Cache": system, "Cached GiB": gib, "Files": files / gib,
                "Write calls": sum("fallocate" not in line for line in lines) / gib,
                "GiB written": written / GIB / gib,
                "Punches": sum("PUNCH_HOLE" in line for line in lines) / gib})
    return table
