"""Memory as the machine pays for it, which RSS alone does not show."""
import os
import re
import subprocess
import time
from pathlib import Path

from bench.context import Context, progress, random_objects, running
from bench.harness.load import Script, in_pieces, whole_objects
from bench.harness.origin import Origin
from bench.harness.process import KIB, MIB, Server, files_under
from bench.report import Table


def private_bytes(pid: int) -> int:
    """Resident anonymous memory: the heap, stacks and private mappings."""
    found = re.findall(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[0]) * KIB


def memory_file_bytes(pid: int) -> int:
    """Pages of the process's memfds, mapped or not."""
    blocks = {}
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        try:
            if os.readlink(descriptor).startswith("/memfd:"):
                status = descriptor.stat()
                blocks[status.st_ino] = status.st_blocks
        except FileNotFoundError:  # It was closed meanwhile.
            continue
    return sum(blocks.values()) * 512


def page_cache_bytes(folder: Path) -> int:
    """By mincore(2)."""
    resident = subprocess.run(["fincore", "--bytes", "--noheadings", "--output=RES",
                               *map(str, files_under(folder))], capture_output=True, check=False)
    return sum(map(int, resident.stdout.split()))


def idle(context: Context) -> Table:
    """fills 512 MiB of the RAM tier, then waits with no traffic until the TTLs have passed"""
    root = random_objects(8, 128 * MIB)
    table = Table("Memory before and after 512 MiB of reads, MiB", plotted=["Total"])

    def measure(moment: str, server: Server) -> None:
        pid = server.process.pid
        parts = {"Private": private_bytes(pid), "Memory files": memory_file_bytes(pid),
                 "Page cache": page_cache_bytes(server.cache_dir)}
        parts["Total"] = sum(parts.values())
        table.rows.append({"Moment": moment, **{name: size / MIB for name, size in parts.items()}})

    with Origin(context.home("origin"), root, 0, 0) as origin:
        with running(context.ebbcache(origin, "--ram", "1GiB")) as cache:
            measure("started", cache)
            Script(cache, root, in_pieces(whole_objects(root)[:4], MIB)).run(connections=4)
            measure(f"filled ({cache.stats()['ram_bytes'] / MIB:.0f} in the tier)", cache)
            start = time.monotonic()
            while (held := cache.stats()["ram_bytes"]) and time.monotonic() - start < 900:
                progress(f"{held / MIB:.0f} MiB in the RAM tier")
                time.sleep(10)
            measure(f"idle for {time.monotonic() - start:.0f} s", cache)
    return table
