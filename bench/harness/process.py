"""Servers as child processes, and what the kernel knows of them."""
import os
import resource
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
ACCESS_KEY, SECRET_KEY, REGION = "made-up-key", "made-up-secret", "us-east-1"

AnyServer = TypeVar("AnyServer", bound="Server")


class Failure(Exception):
    """A server misbehaved, or a reply was wrong."""


def isolated_environment() -> dict[str, str]:
    """This process's environment with made-up keys, and no way to reach the user's account."""
    kept = {name: value for name, value in os.environ.items()
            if not name.startswith(("AWS_", "EBBCACHE_")) and not name.lower().endswith("_proxy")}
    return kept | {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION, "AWS_DEFAULT_REGION": REGION, "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"waited {seconds:.0f} s for {what}")
        time.sleep(0.01)


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def allocated_bytes(folder: Path) -> int:
    """As du counts them. Files may come and go meanwhile."""
    du = subprocess.run(["du", "-s", "-B1", folder], capture_output=True, check=False)
    return int(du.stdout.split()[0])


class Server:
    """A process that listens on a loopback port, and runs for the length of a `with` block."""

    def __init__(self, home: Path) -> None:
        home.mkdir(parents=True, exist_ok=True)
        self.home = home
        self.cache_dir = home / "cache"
        self.port = free_port()
        self.command: Sequence[object] = []
        self.environment: Mapping[str, str] = {}
        self.process: subprocess.Popen[bytes]

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def __enter__(self: AnyServer) -> AnyServer:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def start(self) -> None:
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        with open(self.home / "log", "ab") as log:
            self.process = subprocess.Popen(
                list(map(str, self.command)), env={**isolated_environment(), **self.environment},
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            wait_until(self._ready_or_dead, f"{self.command[0]} to listen")
        except BaseException:
            self.stop()
            raise

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Returns the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def ready(self) -> bool:
        with socket.create_connection(("127.0.0.1", self.port)):
            return True

    def settle(self) -> None:
        """Waits for work that outlasts the replies."""

    def log(self) -> str:
        return (self.home / "log").read_text(errors="replace")

    def pids(self) -> list[int]:
        """The process and its children, such as nginx's workers."""
        children = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True,
                                  check=False)
        return [self.process.pid, *map(int, children.stdout.split())]

    def pin(self, cpus: Iterable[int]) -> None:
        for pid in self.pids():
            for thread in os.listdir(f"/proc/{pid}/task"):
                os.sched_setaffinity(int(thread), set(cpus))

    def cpu_seconds(self) -> float:
        """User and system time of every thread, from the clock of clock_getcpuclockid(3)."""
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self.pids())

    def _ready_or_dead(self) -> bool:
        if self.process.poll() is not None:
            raise Failure(f"{self.command[0]} exited with {self.process.returncode}:\n{self.log()}")
        try:
            return self.ready()
        except OSError:
            return False
