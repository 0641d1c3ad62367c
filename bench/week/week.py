"""Runs week.cc, and tabulates what it prints."""
import csv
import subprocess
import sys
import tempfile

from bench.context import Context
from bench.harness.origin import USD_PER_GIB
from bench.harness.process import ROOT
from bench.lake import MB, lake_folder
from bench.report import Table


def bills(context: Context) -> Table:
    """the bill for a week of queries on a fake clock, beside LRU caches at their best sizes"""
    subprocess.run(["cmake", "--build", ROOT / "build", "--target", "week_bills"], check=True,
                   stdout=sys.stderr)
    # The clock is fake, so a disk's speed would change nothing but how long this takes.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        output = subprocess.check_output(
            [ROOT / "build/bench/week_bills", lake_folder(context) / "events", scratch,
             str(context.options.seed), *USD_PER_GIB], text=True)
    table = Table("The bill for a week", plotted=["Origin MB", "Mean disk MB", "Cents"])
    for prices, cache, requests, fetched, disk, ram, usd in csv.reader(output.splitlines()):
        table.rows.append({
            "Cache": f"{cache}, {prices}", "Requests": int(requests),
            "Origin MB": int(fetched) / MB, "Mean disk MB": float(disk) / MB,
            "Mean RAM MB": float(ram) / MB, "Cents": 100 * float(usd)})
    return table
