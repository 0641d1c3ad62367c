"""A running `ebbcache serve`."""
import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.harness import s3
from bench.harness.process import (ROOT, Failure, Server, free_port, isolated_environment,
                                   wait_until)

BINARY = ROOT / "build/ebbcache"


class Cache(Server):
    def __init__(self, home: Path, origin: object, *flags: object, binary: Path = BINARY) -> None:
        super().__init__(home)
        self.binary = binary
        self.admin_port = free_port()
        self.command = [binary, "serve", "--origin", origin, "--dir", self.cache_dir,
                        "--listen", f"127.0.0.1:{self.port}",
                        "--admin", f"127.0.0.1:{self.admin_port}", *flags]

    def __exit__(self, *error: object) -> None:
        self.stop_cleanly()

    def ready(self) -> bool:
        s3.fetch(self.admin_port, "/healthz")
        return super().ready()

    def stop_cleanly(self) -> None:
        if status := self.stop():
            raise Failure(f"ebbcache exited with {status}:\n{self.log()}")

    def restart(self) -> None:
        self.stop_cleanly()
        self.start()

    def stats(self) -> Any:
        return json.loads(s3.fetch(self.admin_port, "/stats"))

    def settle(self) -> None:
        def idle() -> bool:
            stats = self.stats()
            return not (stats["unwritten_bytes"] or stats["in_flight_bytes"])
        wait_until(idle, "ebbcache to finish its fetches and disk writes")

    def run(self, *arguments: object, endpoints: Sequence[Server] = ()) -> str:
        """Runs a command such as `warm`, by default against this cache, and returns its output."""
        command = [str(self.binary), *map(str, arguments),
                   *(f"--endpoint={server.url}" for server in endpoints or [self])]
        done = subprocess.run(command, env=isolated_environment(), capture_output=True, text=True,
                              timeout=600, check=False)
        if done.returncode:
            raise Failure(f"{' '.join(command)}: {done.stderr}")
        return done.stdout
