import itertools
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from bench import lake_data
from bench.harness.cache import Cache
from bench.harness.process import files_under, isolated_environment
from servers import Minio, client

_environment = isolated_environment() | {"PATH": f"{sys.prefix}/bin:{os.environ['PATH']}"}
os.environ.clear()
os.environ.update(_environment)
_bucket_numbers = itertools.count()


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def direct(minio):
    """A boto3 client that goes behind the cache's back."""
    return client(minio.url)


@pytest.fixture(scope="session")
def lake(tmp_path_factory, direct):
    """A small lake: in the returned folder, and in the bucket "lake"."""
    folder = tmp_path_factory.mktemp("lake")
    lake_data.write_events(folder / "events", seed=1, files=18, total_rows=40_000)
    lake_data.write_lineitem(folder / "lineitem", files=2, rows=250_000)
    direct.create_bucket(Bucket="lake")
    for file in files_under(folder):
        direct.upload_file(file, "lake", str(file.relative_to(folder)))
    return folder


@pytest.fixture
def new_bucket(direct):
    def create():
        name = f"bucket-{next(_bucket_numbers)}"
        direct.create_bucket(Bucket=name)
        return name
    return create


@pytest.fixture
def bucket(new_bucket):
    return new_bucket()


@pytest.fixture
def start_cache(tmp_path_factory, minio):
    """Starts caches in front of MinIO. Each must exit cleanly when the test ends."""
    with ExitStack() as stack:
        def start(*flags, origin=minio.url):
            cache = stack.enter_context(Cache(tmp_path_factory.mktemp("cache"), origin, *flags))
            stack.callback(lambda: print(cache.log()))  # pytest shows it if the test fails.
            return cache
        yield start


@pytest.fixture
def cache(start_cache):
    return start_cache()


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder with a self-signed public.crt for 127.0.0.1, and its private.key."""
    folder = tmp_path_factory.mktemp("certificates")
    command = """openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1
        -addext subjectAltName=IP:127.0.0.1 -keyout private.key -out public.crt"""
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder
