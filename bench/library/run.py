"""Runs the library's benchmarks in a scratch folder, which needs 1 GiB and direct reads."""
import subprocess
import tempfile
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"


def main() -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        for program, *arguments in (
            ["elastic_hits"],
            ["ram_hits", f"{scratch}/ram"],
            ["rocksdb_hits", f"{scratch}/hits"],
            ["rocksdb_days"],  # With --dir, the same reads go through a database, for half an hour.
        ):
            print(f"\n# {program}", flush=True)
            subprocess.run([BUILD / "bench" / program, *arguments], check=True)


if __name__ == "__main__":
    main()
