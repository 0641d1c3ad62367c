"""pyarrow reads leased columns straight from the cache's sparse file, through examples/declare."""
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bench.harness.process import ROOT

DISK_MIB = 48
COLUMNS = ["c3", "c17", "user", "tags"]
OTHER_KEYS = [f"other-{number}" for number in range(16)]


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A bucket with a table larger than the cache, and other objects that overflow it too."""
    bucket = tmp_path_factory.mktemp("origin") / "bucket"
    bucket.mkdir()
    rng = np.random.default_rng(1)
    rows = 100_000
    columns = {f"c{number}": rng.random(rows) for number in range(60)}
    columns["user"] = pa.StructArray.from_arrays(
        [rng.integers(0, 1 << 40, rows), rng.integers(0, 50, rows).astype(str)], ["id", "plan"])
    columns["tags"] = pa.ListArray.from_arrays(np.arange(rows + 1) * 2, rng.random(2 * rows))
    pq.write_table(pa.table(columns), bucket / "table", row_group_size=25_000,
                   write_page_index=True)
    for key in OTHER_KEYS:
        (bucket / key).write_bytes(rng.bytes(6 << 20))
    subprocess.run(["cmake", "--build", ROOT / "build", "--target", "declare_example"], check=True)
    time.sleep(2)  # A file that has just changed is not cached.
    return bucket.parent


def declare(origin, cache, columns):
    command = [ROOT / "build/bench/declare_example", origin, cache, str(DISK_MIB), "bucket",
               "table", *columns]
    return subprocess.Popen(command, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE)


def test_pyarrow_reads_leased_columns_while_eviction_runs(origin, tmp_path):
    table = origin / "bucket/table"
    expected = pq.read_table(table, columns=COLUMNS)
    with ThreadPoolExecutor(1) as pool, declare(origin, tmp_path / "cache", COLUMNS) as holder:
        line = holder.stdout.readline()
        assert line, holder.stderr.read()
        path = Path(line.rstrip("\n"))
        assert path.stat().st_size == table.stat().st_size
        assert os.stat(path).st_blocks * 512 < table.stat().st_size / 5

        def churn():
            for key in OTHER_KEYS * 3:
                print(key, file=holder.stdin, flush=True)
                evicted = int(holder.stdout.readline().split()[0])
            return evicted

        evicted = pool.submit(churn)
        while not evicted.done():
            assert pq.read_table(path, columns=COLUMNS).equals(expected)
        assert evicted.result() > 2 * DISK_MIB << 20
        assert pq.read_table(path, columns=COLUMNS, memory_map=True).equals(expected)
    assert holder.returncode == 0


@pytest.mark.parametrize("columns, words",
                         [(["usr"], "near matches: 'user'"), ([], "has room for")])
def test_a_declaration_that_cannot_be_met_says_why(origin, tmp_path, columns, words):
    with declare(origin, tmp_path / "cache", columns) as holder:
        assert words in holder.communicate(timeout=60)[1]
    assert holder.returncode == 1
