"""The six lake queries. Each takes max() of its columns, so each must read all of them.

As a program, it runs the query given as JSON in a fresh client, and prints seconds and answer.
"""
import datetime
import json
import random
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from bench.harness.process import (ACCESS_KEY, REGION, ROOT, SECRET_KEY, Failure,
                                   isolated_environment)

BUCKET = "lake"
FILTERS: dict[str, tuple[str, Any, Any]] = {  # Column, lowest value, first value beyond.
    "B6": ("l_shipdate", datetime.date(1994, 1, 1), datetime.date(1995, 1, 1)),
    "Bk": ("l_orderkey", 700_000, 700_100),
}
Prepared = Callable[[], Any]


@dataclass
class Query:
    name: str
    client: str
    table: str
    columns: list[str]

    def sql(self, folder: str) -> str:
        where = ""
        if self.name in FILTERS:
            where = "where {0} >= '{1}' and {0} < '{2}'".format(*FILTERS[self.name])
        maxima = ", ".join(f"max({column})" for column in self.columns)
        return f"select {maxima} from read_parquet('{folder}/{self.table}/*.parquet') {where}"

    def run(self, endpoint: str) -> tuple[float, list[str]]:
        """Seconds, without the client's start-up, and the answer."""
        done = subprocess.run(
            [sys.executable, "-m", "bench.queries", json.dumps(asdict(self)), endpoint], cwd=ROOT,
            env=isolated_environment(), capture_output=True, text=True, timeout=600, check=False)
        if done.returncode:
            raise Failure(f"{self.name} failed at {endpoint}:\n{done.stderr[-2000:]}")
        seconds, answer = json.loads(done.stdout)
        return seconds, answer

    def true_answer(self, lake: Path) -> list[str]:
        return list(map(str, open_duckdb().sql(self.sql(str(lake))).fetchone()))


QUERIES = [Query(name, client, table, columns.split()) for name, client, table, columns in [
    ("A1", "duckdb", "events", "event_time user_id event_type country p040"),
    ("A2", "polars", "events", "event_time user_id event_type revenue p040 p201 p555 p902"),
    ("A3", "pyarrow", "events", "user_id event_type platform p007 p120 p201 p333 p480 p777 p950"),
    ("B1", "duckdb", "lineitem",
     "l_quantity l_extendedprice l_discount l_tax l_returnflag l_linestatus l_shipdate"),
    ("B6", "polars", "lineitem", "l_quantity l_extendedprice l_discount l_shipdate"),
    ("Bk", "pyarrow", "lineitem", "l_orderkey l_partkey l_shipmode l_comment"),
]]


def with_other_columns(seed: int) -> list[Query]:
    """The queries with the events columns permuted, dense and sparse each among their own kind."""
    rng = random.Random(seed)
    dense = "event_time user_id session_id event_type country platform app_version revenue".split()
    renamed: dict[str, str] = {}
    for names in dense, [f"p{rank:03}" for rank in range(992)]:
        renamed.update(zip(names, rng.sample(names, len(names))))
    return [replace(query, columns=[renamed.get(column, column) for column in query.columns])
            for query in QUERIES]


def duckdb_config() -> dict[str, Any]:
    """conda-forge's httpfs is unsigned, and nothing may be downloaded."""
    return {"extension_directory": f"{sys.prefix}/duckdb/extensions",
            "allow_unsigned_extensions": True, "autoinstall_known_extensions": False}


def open_duckdb(endpoint: str = "") -> Any:
    import duckdb
    db = duckdb.connect(config=duckdb_config())
    db.sql("set enable_progress_bar = false")
    if endpoint:
        db.sql(f"""load httpfs; create secret (type s3, key_id '{ACCESS_KEY}',
            secret '{SECRET_KEY}', region '{REGION}', url_style 'path', use_ssl false,
            endpoint '{endpoint.removeprefix("http://")}')""")
    return db


def open_pyarrow(endpoint: str) -> Any:
    import pyarrow.fs
    return pyarrow.fs.S3FileSystem(access_key=ACCESS_KEY, secret_key=SECRET_KEY, region=REGION,
                                   endpoint_override=endpoint)


def polars_options(endpoint: str) -> dict[str, str]:
    return {"aws_endpoint_url": endpoint, "aws_allow_http": "true", "aws_region": REGION,
            "aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}


def prepare_duckdb(query: Query, endpoint: str) -> Prepared:
    db = open_duckdb(endpoint)
    return lambda: db.sql(query.sql(f"s3://{BUCKET}")).fetchone()


def prepare_polars(query: Query, endpoint: str) -> Prepared:
    import polars

    def run() -> Any:
        scan = polars.scan_parquet(f"s3://{BUCKET}/{query.table}/*.parquet",
                                   storage_options=polars_options(endpoint),
                                   credential_provider=None)
        if query.name in FILTERS:
            column, low, beyond = FILTERS[query.name]
            scan = scan.filter(polars.col(column).is_between(low, beyond, closed="left"))
        return scan.select(polars.col(query.columns).max()).collect().row(0)
    return run


def prepare_pyarrow(query: Query, endpoint: str) -> Prepared:
    from pyarrow import compute, dataset
    file_system = open_pyarrow(endpoint)
    where = None
    if query.name in FILTERS:
        column, low, beyond = FILTERS[query.name]
        where = (dataset.field(column) >= low) & (dataset.field(column) < beyond)

    def run() -> Any:
        files = dataset.dataset(f"{BUCKET}/{query.table}/", filesystem=file_system)
        table = files.to_table(columns=query.columns, filter=where)
        return [compute.max(column).as_py() for column in table.columns]
    return run


PREPARE = {"duckdb": prepare_duckdb, "polars": prepare_polars, "pyarrow": prepare_pyarrow}


def main() -> None:
    query = Query(**json.loads(sys.argv[1]))
    run = PREPARE[query.client](query, sys.argv[2])
    start = time.perf_counter()
    answer = run()
    print(json.dumps([time.perf_counter() - start, list(map(str, answer))]))


if __name__ == "__main__":
    main()
