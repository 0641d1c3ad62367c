"""Single requests get MinIO's own answers, and MinIO accepts the cache's signatures."""
import random
import urllib.error
import urllib.request

import botocore.exceptions
import pytest

from bench.harness.process import wait_until
from servers import Minio, client, read

BODY = random.Random(1).randbytes(700_000)
# MinIO cannot store "//", ".." or a part of over 255 bytes; tests/server has those.
ODD_KEYS = ["day=2024-01-01/a b.parquet", "a+b", "a b", "a%2Bb", "100%", "what?", "#hash", "a&b=c",
            "naïve/日本語/🦆", "CASE", "case", "~!*'()", "a,b;c:d@e$f", '<"quoted">', "tab\there",
            "[{^`|}]", "/".join(["long" * 50] * 4)]


def outcome(call, **arguments):
    """What a caller can see of a reply, be it a success or an error."""
    try:
        reply = call(**arguments)
    except botocore.exceptions.ClientError as error:
        return error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"]["Code"]
    fields = """ETag LastModified ContentLength ContentRange ContentType ContentEncoding
        ContentDisposition CacheControl Metadata VersionId Contents CommonPrefixes IsTruncated"""
    return (reply["ResponseMetadata"]["HTTPStatusCode"], *map(reply.get, fields.split()),
            reply["Body"].read() if "Body" in reply else None)


def test_odd_keys_are_distinct_and_hit(direct, bucket, cache):
    cached = client(cache.url)
    for key in ODD_KEYS:
        direct.put_object(Bucket=bucket, Key=key, Body=key.encode())
    for key in ODD_KEYS * 2:
        assert read(cached, bucket, key) == key.encode()
    assert cache.stats()["origin_bytes"] == len("".join(ODD_KEYS).encode())

    for arguments in {}, {"Delimiter": "/"}, {"Prefix": "a+"}, {"StartAfter": "a b", "MaxKeys": 3}:
        assert (outcome(cached.list_objects_v2, Bucket=bucket, **arguments)
                == outcome(direct.list_objects_v2, Bucket=bucket, **arguments))
    pages = cached.get_paginator("list_objects_v2").paginate(Bucket=bucket,
                                                             PaginationConfig={"PageSize": 4})
    assert sorted(pages.search("Contents[].Key")) == sorted(ODD_KEYS)


def test_odd_keys_can_be_written_copied_and_deleted(direct, bucket, cache):
    cached = client(cache.url)
    for key in ODD_KEYS:
        cached.put_object(Bucket=bucket, Key=key, Body=key.encode())
        cached.copy_object(Bucket=bucket, Key=f"copy/{key}",
                           CopySource={"Bucket": bucket, "Key": key})
        assert read(direct, bucket, f"copy/{key}") == read(cached, bucket, key) == key.encode()
        cached.delete_object(Bucket=bucket, Key=key)
        assert outcome(cached.get_object, Bucket=bucket, Key=key) == (404, "NoSuchKey")


def test_ranges_conditions_and_errors(direct, bucket, cache):
    etag = direct.put_object(Bucket=bucket, Key="k", Body=BODY, ContentType="text/csv",
                             ContentEncoding="gzip", CacheControl="max-age=5",
                             Metadata={"owner": "a b"})["ETag"]
    direct.put_object(Bucket=bucket, Key="empty", Body=b"")
    modified = direct.head_object(Bucket=bucket, Key="k")["LastModified"]
    ranges = "-10 0-0 16383-16384 699999- 300000-9999999 -9999999 700000-700001".split()
    cases = [{"Range": f"bytes={text}"} for text in ranges] + [
        {}, {"Key": "empty"}, {"Key": "absent"}, {"Key": "absent", "Range": "bytes=5-9"},
        {"Bucket": "absent"}, {"IfMatch": etag}, {"IfMatch": '"other"'}, {"IfNoneMatch": etag},
        {"IfNoneMatch": '"other"'}, {"IfModifiedSince": modified},
        {"IfUnmodifiedSince": "2001-01-01"}, {"PartNumber": 1},
        {"ResponseContentType": "text/html", "ResponseContentDisposition": "inline"}]
    cached = client(cache.url)
    for case in cases * 2:
        arguments = {"Bucket": bucket, "Key": "k", **case}
        for call in "get_object", "head_object":
            assert (outcome(getattr(cached, call), **arguments)
                    == outcome(getattr(direct, call), **arguments)), (call, case)


def test_versions(direct, bucket, cache):
    cached = client(cache.url)
    cached.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    old, new = (cached.put_object(Bucket=bucket, Key="k", Body=body)["VersionId"]
                for body in (b"old", b"new"))
    for _ in range(2):
        assert read(cached, bucket, "k", VersionId=old) == b"old"
        assert read(cached, bucket, "k") == b"new"
    cached.delete_object(Bucket=bucket, Key="k", VersionId=new)
    assert read(cached, bucket, "k") == b"old"
    assert outcome(cached.get_object, Bucket=bucket, Key="k", VersionId=new)[0] == 404


def test_a_cached_object_needs_a_valid_signature(direct, bucket, cache):
    def status_of(url):
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(url)
        return refusal.value.code

    target = {"Bucket": bucket, "Key": ODD_KEYS[0]}
    direct.put_object(**target, Body=BODY)
    cached = client(cache.url)
    url = cached.generate_presigned_url("get_object", target)
    for _ in range(2):
        assert urllib.request.urlopen(url).read() == BODY
    assert cache.stats()["origin_bytes"] == len(BODY)

    assert status_of(url.partition("?")[0]) == 403
    assert status_of(url.replace("Expires=3600", "Expires=7200")) == 403
    stranger = client(cache.url, aws_access_key_id="made-up-key", aws_secret_access_key="wrong")
    assert outcome(stranger.get_object, **target) == (403, "SignatureDoesNotMatch")

    upload = urllib.request.Request(cached.generate_presigned_url("put_object", target), b"new",
                                    {"Content-Type": "text/plain"}, method="PUT")
    urllib.request.urlopen(upload)
    assert urllib.request.urlopen(url).read() == read(direct, bucket, ODD_KEYS[0]) == b"new"


def test_an_origin_over_https(certificates, start_cache, tmp_path):
    certificate = str(certificates / "public.crt")
    with Minio(tmp_path, certificates) as minio:
        origin = minio.url.replace("http:", "https:")
        direct = client(origin, verify=certificate)
        wait_until(lambda: outcome(direct.create_bucket, Bucket="secure")[0] == 200, "MinIO")
        cache = start_cache("--ca-bundle", certificate, origin=origin)
        client(cache.url).put_object(Bucket="secure", Key="k", Body=BODY)
        assert read(client(cache.url), "secure", "k") == read(direct, "secure", "k") == BODY
