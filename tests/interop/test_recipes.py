"""The recipes of docs/clients.md work as they are printed."""
import os
import re
import subprocess
import sys

import pyarrow.compute
import pyarrow.dataset
import pytest

from bench.harness.process import ROOT
from bench.queries import open_duckdb

RECIPES = [recipe for recipe in re.findall(r"^## ([^\n]+)\n[^#]*?```(\w+)\n(.*?)```",
                                           (ROOT / "docs/clients.md").read_text(), re.M | re.S)
           if "untested" not in recipe[0]]


def test_every_client_has_one():
    assert {name for name, _, _ in RECIPES} >= {"DuckDB", "pyarrow", "polars", "boto3", "AWS CLI",
                                                "Dask"}


@pytest.mark.parametrize("name, language, code", RECIPES, ids=[recipe[0] for recipe in RECIPES])
def test_recipe(name, language, code, lake, cache, tmp_path):
    assert "127.0.0.1:9080" in code
    code = code.replace("127.0.0.1:9080", f"127.0.0.1:{cache.port}")
    if language == "sql":
        db = open_duckdb()
        db.sql("load httpfs")
        output = str(db.sql(code).fetchone()[0])
    else:
        interpreter = {"python": sys.executable, "sh": "/bin/sh"}[language]
        output = subprocess.check_output([interpreter, "-c", code], cwd=tmp_path, text=True)

    if os.listdir(tmp_path):
        assert ((tmp_path / "t000.parquet").read_bytes()
                == (lake / "events/t000.parquet").read_bytes())
    else:
        users = pyarrow.dataset.dataset(lake / "events").to_table(["user_id"])["user_id"]
        assert int(output) == pyarrow.compute.max(users).as_py()
    assert cache.stats()["reads"] > 0
