"""Real engines get the same rows through the cache as they do direct."""
import functools
import shutil
import signal

import pytest

from engines import COLUMNS, ENGINES, parquet_bytes, read_lake


@pytest.fixture(scope="module")
def truth(lake, minio):
    """An engine's rows with no cache."""
    return functools.cache(lambda engine: read_lake(engine, minio.url))


def fetched(cache):
    cache.settle()
    return cache.stats()["origin_bytes"]


@pytest.mark.parametrize("engine", ENGINES)
def test_cold_warm_and_restarted(engine, truth, cache):
    expected = truth(engine)
    assert [table.num_rows > 30_000 for table in expected] == [True, True]

    assert read_lake(engine, cache.url) == expected
    cold = fetched(cache)
    assert cold > 0
    assert read_lake(engine, cache.url) == expected
    assert fetched(cache) == cold

    cache.restart()
    assert read_lake(engine, cache.url) == expected
    assert fetched(cache) == 0

    cache.stop(signal.SIGKILL)
    cache.start()
    assert read_lake(engine, cache.url) == expected
    assert fetched(cache) == 0


def test_killed_before_its_fills_are_stored(truth, cache):
    expected = truth("polars")
    for _ in range(2):
        assert read_lake("polars", cache.url) == expected
        cache.stop(signal.SIGKILL)
        cache.start()
    assert read_lake("polars", cache.url) == expected


@pytest.mark.parametrize("flags", ["--ram 0", "--disk 0", "--ram 0 --disk 0", "--lease 0",
                                   "--ram 4MiB --disk 16MiB", "--prices internet"])
def test_other_settings(flags, truth, start_cache):
    cache = start_cache(*flags.split())
    for engine in "duckdb", "polars", "boto3":
        assert read_lake(engine, cache.url) == truth(engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_changes_behind_the_cache_are_seen_at_once(engine, direct, bucket, cache):
    def numbers():
        return ENGINES[engine](cache.url, f"{bucket}/table", ["n"])["n"].to_pylist()

    def put(name, first):
        direct.put_object(Bucket=bucket, Key=f"table/{name}.parquet", Body=parquet_bytes(first))

    assert len(parquet_bytes(0)) == len(parquet_bytes(500_000))
    put("a", 0)
    put("b", 100_000)
    assert numbers() == list(range(200_000))
    put("b", 500_000)
    assert numbers() == [*range(100_000), *range(500_000, 600_000)]
    direct.delete_object(Bucket=bucket, Key="table/a.parquet")
    assert numbers() == list(range(500_000, 600_000))


def test_a_directory_is_an_origin_too(lake, truth, start_cache, tmp_path):
    shutil.copytree(lake, tmp_path / "lake")
    cache = start_cache(origin=tmp_path)
    for engine in ENGINES:
        assert read_lake(engine, cache.url) == truth(engine)


@pytest.mark.parametrize("engine", ["duckdb", "pyarrow"])
def test_declared_columns_are_not_fetched_again(engine, lake, truth, cache):
    for folder, columns in COLUMNS.items():
        cache.run("warm", f"s3://{folder}/", "--columns", ",".join(columns))
    warmed = fetched(cache)
    whole = sum(file.stat().st_size for file in lake.glob("*/*"))
    assert 0 < cache.stats()["disk_data_bytes"] < whole * 0.7

    assert read_lake(engine, cache.url) == truth(engine)
    assert fetched(cache) == warmed
