"""Writes through the cache leave the origin as they do direct, and are read back at once."""
import io
import random
import subprocess

import botocore.exceptions
import pyarrow
import pyarrow.dataset
import pytest

from bench.harness.process import MIB
from bench.queries import open_duckdb, open_pyarrow
from engines import ENGINES
from servers import client, contents, read

TRUST_ALL = ("--trust", "*=forever")  # So that only the write itself can refresh the cache.


def noise(size, seed):
    return random.Random(seed).randbytes(size)


@pytest.fixture
def both_ways(minio, direct, new_bucket):
    """Does each step direct in one bucket and through the cache in another, and compares them."""
    plain, proxied = new_bucket(), new_bucket()

    def run(endpoint, step, verify=None):
        step(minio.url, plain)
        step(endpoint, proxied)
        expected = contents(direct, plain)
        assert contents(direct, proxied) == expected
        assert contents(client(endpoint, verify), proxied) == expected
        return expected
    run.bucket = proxied
    return run


def test_aws_cli(both_ways, start_cache, tmp_path):
    cache = start_cache(*TRUST_ALL)

    def aws(*words):
        return both_ways(cache.url, lambda endpoint, bucket: subprocess.run(
            ["aws", "--endpoint-url", endpoint, "s3", *(w.format(f"s3://{bucket}") for w in words)],
            cwd=tmp_path, check=True, stdout=subprocess.DEVNULL))

    (tmp_path / "day=1").mkdir()
    for name, size in {"big": 17 * MIB, "day=1/a+b c.csv": 1000, "empty": 0, "gone": 5}.items():
        (tmp_path / name).write_bytes(noise(size, 1))
    # Alone: after MinIO's answer to an empty PUT, botocore misreads that connection's next reply.
    aws("cp", "empty", "{}/data/empty")
    sync = ["sync", "--exclude", "empty", ".", "{}/data"]
    assert len(aws(*sync)) == 4
    (tmp_path / "gone").unlink()
    (tmp_path / "day=1/a+b c.csv").write_bytes(b"changed")
    assert aws(*sync, "--delete")["data/day=1/a+b c.csv"][0] == b"changed"
    assert aws("cp", "big", "{}/data/empty", "--metadata", "k=v")["data/empty"][-1] == {"k": "v"}
    assert len(aws("cp", "--recursive", "{}/data", "{}/copy")) == 6
    assert len(aws("rm", "--recursive", "{}/data")) == 3
    with pytest.raises(botocore.exceptions.ClientError, match="NoSuchKey"):
        read(client(cache.url), both_ways.bucket, "data/big")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_boto3_uploads(scheme, both_ways, start_cache, certificates):
    certificate = str(certificates / "public.crt")
    tls = ["--tls-cert", certificate, "--tls-key", certificates / "private.key"]
    cache = start_cache(*TRUST_ALL, *(tls if scheme == "https" else []))
    extra = {"ContentType": "text/csv", "ContentEncoding": "gzip", "Metadata": {"k": "v"}}
    for seed, size in enumerate([20 * MIB, 20 * MIB, 70_000, 0]):
        body = noise(size, seed)

        def upload(endpoint, bucket):
            client(endpoint, certificate).upload_fileobj(io.BytesIO(body), bucket, "k", extra)
        stored, etag, *_ = both_ways(cache.url.replace("http", scheme), upload, certificate)["k"]
        assert stored == body
        assert etag.endswith('-3"') == (size == 20 * MIB)


def test_refused_and_abandoned_writes_change_nothing(direct, bucket, start_cache):
    cached = client(start_cache(*TRUST_ALL).url)
    target = {"Bucket": bucket, "Key": "k"}
    cached.put_object(**target, Body=b"first", IfNoneMatch="*")
    assert read(cached, bucket, "k") == b"first"
    with pytest.raises(botocore.exceptions.ClientError, match="PreconditionFailed"):
        cached.put_object(**target, Body=b"second", IfNoneMatch="*")
    with pytest.raises(botocore.exceptions.ClientError, match="Checksum|BadDigest"):
        cached.put_object(**target, Body=b"third", ChecksumCRC32="AAAAAA==")
    upload = {**target, "UploadId": cached.create_multipart_upload(**target)["UploadId"]}
    cached.upload_part(**upload, PartNumber=1, Body=b"fourth")
    assert len(cached.list_parts(**upload)["Parts"]) == 1
    cached.abort_multipart_upload(**upload)
    assert read(cached, bucket, "k") == read(direct, bucket, "k") == b"first"


def test_a_batch_delete_is_seen_at_once(bucket, start_cache):
    cached = client(start_cache(*TRUST_ALL).url)
    for key in "a", "b&<c>", "kept":
        cached.put_object(Bucket=bucket, Key=key, Body=b"x")
        assert read(cached, bucket, key) == b"x"
    cached.delete_objects(Bucket=bucket,
                          Delete={"Objects": [{"Key": "a"}, {"Key": "b&<c>"}], "Quiet": True})
    for key in "a", "b&<c>":
        with pytest.raises(botocore.exceptions.ClientError, match="NoSuchKey"):
            read(cached, bucket, key)
    assert read(cached, bucket, "kept") == b"x"


def write_with_duckdb(table, endpoint, bucket):
    db = open_duckdb(endpoint)
    db.register("source", table)
    db.sql("set threads = 1")  # So that both runs write the same bytes.
    db.sql(f"copy source to 's3://{bucket}/t' (format parquet, partition_by (day), "
           "overwrite_or_ignore)")


def write_with_pyarrow(table, endpoint, bucket):
    pyarrow.dataset.write_dataset(
        table, f"{bucket}/t", filesystem=open_pyarrow(endpoint), format="parquet",
        partitioning=["day"], partitioning_flavor="hive", use_threads=False,
        existing_data_behavior="delete_matching")


@pytest.mark.parametrize("engine, write", [("duckdb", write_with_duckdb),
                                           ("pyarrow", write_with_pyarrow)])
def test_partitioned_writes(engine, write, both_ways, start_cache):
    cache = start_cache(*TRUST_ALL)
    for first in 0, 1_000_000:
        numbers = range(first, first + 90_000)
        table = pyarrow.table({"day": [f"day {n % 3}" for n in numbers], "n": numbers})
        stored = both_ways(cache.url, lambda endpoint, bucket: write(table, endpoint, bucket))
        assert sum(key.endswith(".parquet") for key in stored) == 3
        back = ENGINES[engine](cache.url, f"{both_ways.bucket}/t", ["day", "n"])
        assert back.sort_by("n").to_pydict() == table.to_pydict()
