"""Signed S3 requests, for scripts that run without an SDK or must not pay for one."""
import functools
import hashlib
import hmac
import http.client
import time
from collections.abc import Mapping
from contextlib import closing
from urllib.parse import quote

from bench.harness.process import ACCESS_KEY, REGION, SECRET_KEY, Failure

EMPTY_SHA256 = hashlib.sha256().hexdigest()


@functools.cache
def _signing_key(scope: str) -> bytes:
    key = f"AWS4{SECRET_KEY}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key


def signed_headers(method: str, port: int, name: str, extra: Mapping[str, str],
                   payload_hash: str = EMPTY_SHA256, query: str = "") -> dict[str, str]:
    """The headers of a SigV4 request for "bucket/key", with `extra` among them.

    Requires: the names in `extra` are in lower case, and `query` is sorted and encoded.
    """
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope = f"{now[:8]}/{REGION}/s3/aws4_request"
    headers = dict(sorted({"host": f"127.0.0.1:{port}", "x-amz-date": now,
                           "x-amz-content-sha256": payload_hash, **extra}.items()))
    names = ";".join(headers)
    lines = "".join(f"{header}:{value}\n" for header, value in headers.items())
    canonical = f"{method}\n/{quote(name)}\n{query}\n{lines}\n{names}\n{payload_hash}"
    text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
    signature = hmac.digest(_signing_key(scope), text.encode(), "sha256").hex()
    return headers | {"authorization": f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, "
                                       f"SignedHeaders={names}, Signature={signature}"}


def range_header(offset: int, length: int) -> dict[str, str]:
    return {"range": f"bytes={offset}-{offset + length - 1}"}


def body_of(connection: http.client.HTTPConnection, what: str) -> bytes:
    """Reads the reply, which must be a success."""
    reply = connection.getresponse()
    body = reply.read()
    if reply.status >= 300:
        raise Failure(f"{what}: {reply.status} {body[:500].decode(errors='replace')}")
    return body


def connect(port: int) -> "closing[http.client.HTTPConnection]":
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120))


def fetch(port: int, target: str, headers: Mapping[str, str] | None = None) -> bytes:
    with connect(port) as connection:
        connection.request("GET", target, headers=headers or {})
        return body_of(connection, target)
