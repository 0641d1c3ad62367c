"""nginx, Varnish and rclone, each with the best settings that we know."""
import grp
import os
import pwd
import shutil
from pathlib import Path

from bench.harness.process import ACCESS_KEY, SECRET_KEY, Server


class Nginx(Server):
    """Sends listings to `origin`, and treats objects as the directives in `objects` say."""

    def __init__(self, home: Path, origin: Server, objects: str, workers: int = 1,
                 disk: str = "10g") -> None:
        super().__init__(home)
        temporaries = "".join(f"{kind}_temp_path {home}/{kind};"
                              for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (home / "nginx.conf").write_text(f"""
            user {pwd.getpwuid(os.getuid()).pw_name} {grp.getgrgid(os.getgid()).gr_name};
            daemon off;
            pid {home}/pid;
            worker_processes {workers};
            events {{ worker_connections 8192; }}
            http {{
              {temporaries}
              access_log off;
              sendfile on;
              tcp_nopush off;
              keepalive_requests 100000000;
              open_file_cache max=4096 inactive=1h;
              open_file_cache_valid 1h;
              proxy_cache_path {self.cache_dir} keys_zone=objects:16m max_size={disk} inactive=1d
                               use_temp_path=off manager_files=10000 manager_sleep=10ms;
              proxy_http_version 1.1;
              proxy_buffer_size 256k;
              proxy_buffers 8 256k;
              upstream origin {{
                server 127.0.0.1:{origin.port};
                keepalive 128;
                keepalive_requests 100000000;
              }}
              server {{
                listen 127.0.0.1:{self.port} backlog=4096;
                proxy_set_header Connection "";
                location ~ ^/[^/]+/?$ {{ proxy_pass http://origin; }}
                location / {{ {objects} }}
              }}
            }}""")
        self.command = ["nginx", "-e", "stderr", "-p", home, "-c", home / "nginx.conf"]


def nginx_slices(size: str, more: str = "") -> str:
    return f"""
        slice {size};
        proxy_cache objects;
        proxy_cache_key $uri$slice_range;
        proxy_cache_valid 200 206 1d;
        proxy_cache_lock on;
        proxy_set_header Range $slice_range;
        proxy_set_header Connection "";
        proxy_pass http://origin;
        {more}"""


NGINX_SLICE = nginx_slices("1m")

NGINX_PASS_THROUGH = """
    client_max_body_size 0;
    client_body_buffer_size 1m;
    proxy_request_buffering off;
    proxy_buffering off;
    proxy_pass http://origin;"""


class Varnish(Server):
    """Keeps whole objects in memory."""

    def __init__(self, home: Path, origin: Server) -> None:
        super().__init__(home)
        (home / "cache.vcl").write_text(f"""vcl 4.1;
            backend origin {{ .host = "127.0.0.1"; .port = "{origin.port}"; }}
            sub vcl_recv {{ return (hash); }}
            sub vcl_backend_response {{ set beresp.ttl = 1d; return (deliver); }}""")
        self.command = [shutil.which("varnishd"), "-F", "-j", "none", "-T", "none",
                        "-n", home / "work", "-a", f"127.0.0.1:{self.port}",
                        "-f", home / "cache.vcl", "-s", "malloc,2G", "-p", "thread_pools=1",
                        "-p", "thread_pool_min=1100", "-p", "listen_depth=4096"]


class Rclone(Server):
    """rclone's sparse-file cache, served over HTTP."""

    def __init__(self, home: Path, origin: Server, bucket: str) -> None:
        super().__init__(home)
        self.command = [
            "rclone", "serve", "http", f":s3:{bucket}", "--config", os.devnull,
            "--addr", f"127.0.0.1:{self.port}", "--baseurl", f"/{bucket}",
            "--s3-provider", "Other", "--s3-endpoint", origin.url,
            "--s3-access-key-id", ACCESS_KEY, "--s3-secret-access-key", SECRET_KEY,
            "--cache-dir", self.cache_dir, "--vfs-cache-mode", "full", "--vfs-fast-fingerprint",
            "--use-server-modtime", "--dir-cache-time", "24h", "--buffer-size", "0", "--quiet"]
