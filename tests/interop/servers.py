"""MinIO, HAProxy, and boto3's view of a bucket."""
import re
import sys

import boto3
import botocore.config

from bench.harness import s3
from bench.harness.process import ACCESS_KEY, ROOT, SECRET_KEY, Failure, Server


class Minio(Server):
    def __init__(self, home, certificates=None):
        super().__init__(home)
        self.secure = certificates is not None
        self.command = [f"{sys.prefix}/bin/minio", "server", "--quiet", "--address",
                        f"127.0.0.1:{self.port}", "--certs-dir", certificates or home / "certs",
                        home / "data"]
        self.environment = {"MINIO_ROOT_USER": ACCESS_KEY, "MINIO_ROOT_PASSWORD": SECRET_KEY,
                            "MINIO_UPDATE": "off", "MINIO_BROWSER": "off",
                            "MINIO_CALLHOME_ENABLE": "off", "HOME": str(home)}

    def ready(self):
        if self.secure:
            return super().ready()
        try:
            s3.fetch(self.port, "/minio/health/cluster")
        except Failure:
            return False
        return True


class Haproxy(Server):
    """deploy/haproxy.cfg, with only its addresses changed."""

    def __init__(self, home, caches):
        super().__init__(home)
        config = (ROOT / "deploy/haproxy.cfg").read_text()
        config, binds = re.subn(r"bind \S+", f"bind 127.0.0.1:{self.port}", config)
        for number, cache in enumerate(caches, 1):
            config = re.sub(rf"\S+ id {number} port \d+",
                            f"127.0.0.1:{cache.port} id {number} port {cache.admin_port}", config)
        addresses = re.findall(r"^ *server \S+ ([^:]+)", config, re.MULTILINE)
        assert binds == 1 and addresses == ["127.0.0.1"] * len(caches)
        (home / "haproxy.cfg").write_text(config)
        self.command = ["haproxy", "-db", "-f", home / "haproxy.cfg"]


def client(endpoint, verify=None, **keys):
    """A boto3 client that does not retry, so that no failure is hidden."""
    config = botocore.config.Config(signature_version="s3v4", retries={"total_max_attempts": 1})
    return boto3.client("s3", endpoint_url=endpoint, verify=verify, config=config, **keys)


def read(s3_client, bucket, key, **arguments):
    return s3_client.get_object(Bucket=bucket, Key=key, **arguments)["Body"].read()


def contents(s3_client, bucket):
    """Every object's bytes, and the headers that its writer decides."""
    objects = {}
    for entry in s3_client.list_objects_v2(Bucket=bucket).get("Contents", []):
        reply = s3_client.get_object(Bucket=bucket, Key=entry["Key"])
        headers = "ETag ContentType ContentEncoding CacheControl Metadata".split()
        objects[entry["Key"]] = (reply["Body"].read(), *map(reply.get, headers))
    return objects
