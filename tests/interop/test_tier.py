"""Dask, HAProxy and three caches, with the settings in deploy/."""
import json
import signal
import threading

import dask.dataframe
import distributed
import pyarrow.dataset
import pytest

from bench.harness import s3
from bench.harness.process import ROOT, wait_until
from engines import COLUMNS, parquet_bytes, with_duckdb
from servers import Haproxy, client

EVENTS = COLUMNS["lake/events"]


@pytest.fixture(scope="module", autouse=True)
def dask_cluster():
    with distributed.Client(n_workers=2, threads_per_worker=1, host="127.0.0.1",
                            dashboard_address="127.0.0.1:0"):
        yield


@pytest.fixture
def caches(start_cache):
    return [start_cache("--config", ROOT / "deploy/shard.toml") for _ in range(3)]


@pytest.fixture
def tier(caches, tmp_path):
    with Haproxy(tmp_path, caches) as haproxy:
        yield haproxy


def table(tier, folder, columns):
    return dask.dataframe.read_parquet(f"s3://{folder}/", columns=columns, storage_options={
        "endpoint_url": tier.url, "use_listings_cache": False})


def holdings(cache, prefix="s3://lake/"):
    """Cached bytes by object."""
    status = json.loads(cache.run("status", prefix, "--objects", "--json"))
    return {entry["name"]: entry["cached_bytes"] for entry in status["entries"]}


def test_each_object_has_one_home_and_losing_it_changes_no_answer(lake, caches, tier):
    expected = pyarrow.dataset.dataset(lake / "events").to_table(EVENTS).to_pydict()

    def answer(frame):
        return pyarrow.Table.from_pandas(frame.compute(), preserve_index=False).to_pydict()

    events = table(tier, "lake/events", EVENTS)
    assert answer(events) == expected
    before = [holdings(cache) for cache in caches]
    assert all(before)
    assert (sorted(name for held in before for name in held)
            == [f"s3://lake/events/{file.name}" for file in sorted(lake.glob("events/*"))])

    victim, *survivors = caches
    fetched = sum(cache.stats()["origin_bytes"] for cache in survivors)
    reads = victim.stats()["reads"]

    def kill_at_its_next_read():
        wait_until(lambda: victim.stats()["reads"] > reads, "the query to reach the cache")
        victim.stop(signal.SIGKILL)

    killer = threading.Thread(target=kill_at_its_next_read)
    killer.start()
    assert answer(events) == expected
    killer.join()
    assert [holdings(cache) for cache in survivors] != before[1:], "it died after the query"

    assert answer(events) == expected
    after = [holdings(cache) for cache in survivors]
    moved = [name for old, new in zip(before[1:], after) for name in new.keys() - old.keys()]
    assert sorted(moved) == sorted(before[0])
    refetched = sum(cache.stats()["origin_bytes"] for cache in survivors) - fetched
    assert refetched <= sum((lake / name.removeprefix("s3://lake/")).stat().st_size
                            for name in before[0])
    assert all(old.items() <= new.items() for old, new in zip(before[1:], after))
    victim.start()


def test_the_next_query_sees_an_overwrite(direct, bucket, tier):
    for first, writer in [(0, direct), (700_000, direct), (1_400_000, client(tier.url))]:
        for index in range(6):
            writer.put_object(Bucket=bucket, Key=f"t/{index}.parquet",
                              Body=parquet_bytes(first + index * 100_000))
        total = table(tier, f"{bucket}/t", ["n"])["n"].sum().compute()
        assert total == sum(range(first, first + 600_000))


def test_every_spelling_of_a_key_has_the_same_home(direct, bucket, caches, tier):
    for day in range(8):
        name = f"{bucket}/day={day}/a b"
        direct.put_object(Bucket=bucket, Key=f"day={day}/a b", Body=b"x")
        for spelling in f"day={day}/a%20b", f"day%3D{day}/a%20b", f"day%3d{day}/a+b":
            headers = s3.signed_headers("GET", tier.port, name, {})
            assert s3.fetch(tier.port, f"/{bucket}/{spelling}", headers) == b"x"
    assert sum(len(holdings(cache, f"s3://{bucket}/")) for cache in caches) == 8


def test_warm_status_and_purge_span_the_shards(lake, caches, tier):
    def fetched():
        return sum(cache.stats()["origin_bytes"] for cache in caches)

    def cached_objects():
        status = caches[0].run("status", "s3://lake/", "--json", endpoints=caches)
        return json.loads(status)["total"]["objects"]

    caches[0].run("warm", "s3://lake/events/", "--columns", ",".join(EVENTS), endpoints=[tier])
    warmed = fetched()
    assert cached_objects() == len(list(lake.glob("events/*")))
    with_duckdb(tier.url, "lake/events", EVENTS)
    assert fetched() == warmed
    caches[0].run("purge", "s3://lake/events/", endpoints=caches)
    assert cached_objects() == 0
