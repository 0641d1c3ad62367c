"""Runs `ebbcache simulate` for the scripts in this folder."""
import argparse
import csv
import json
import subprocess
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[2] / "build"

Result = dict[str, Any]


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--binary", type=Path, default=BUILD / "ebbcache")
    return parser


def simulate(binary: Path, trace: Path, *flags: object) -> list[Result]:
    """The results, with a miss costing 1."""
    command = [binary, "simulate", trace, "--miss-cost", 1, "--json", *flags]
    output = subprocess.check_output([str(word) for word in command])
    results: list[Result] = json.loads(output)["results"]
    return results


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
