"""Each engine's way to read columns of the Parquet files under "bucket/folder", from scratch."""
import io

import polars
import pyarrow
import pyarrow.dataset
import pyarrow.parquet
import s3fs

from bench.queries import open_duckdb, open_pyarrow, polars_options
from servers import client


def with_duckdb(endpoint, folder, columns):
    query = f"select {', '.join(columns)} from 's3://{folder}/**/*.parquet'"
    return open_duckdb(endpoint).sql(query).to_arrow_table()


def with_pyarrow(endpoint, folder, columns):
    return pyarrow.dataset.dataset(f"{folder}/", filesystem=open_pyarrow(endpoint),
                                   partitioning="hive").to_table(columns)


def with_polars(endpoint, folder, columns):
    scan = polars.scan_parquet(f"s3://{folder}/**/*.parquet", credential_provider=None,
                               storage_options=polars_options(endpoint))
    return scan.select(columns).collect().to_arrow(compat_level=polars.CompatLevel.oldest())


def with_s3fs(endpoint, folder, columns):
    file_system = s3fs.S3FileSystem(endpoint_url=endpoint, skip_instance_cache=True)
    return pyarrow.dataset.dataset(folder, filesystem=file_system).to_table(columns)


def with_boto3(endpoint, folder, columns):
    s3 = client(endpoint)
    bucket, prefix = folder.split("/", 1)
    tables = []
    for entry in s3.list_objects_v2(Bucket=bucket, Prefix=f"{prefix}/")["Contents"]:
        s3.download_fileobj(bucket, entry["Key"], file := io.BytesIO())
        tables.append(pyarrow.parquet.read_table(file, columns=columns))
    return pyarrow.concat_tables(tables)


ENGINES = {"duckdb": with_duckdb, "pyarrow": with_pyarrow, "polars": with_polars,
           "s3fs": with_s3fs, "boto3": with_boto3}
COLUMNS = {"lake/events": ["event_time", "user_id", "event_type", "p002", "p040", "p555"],
           "lake/lineitem": ["l_orderkey", "l_extendedprice", "l_shipdate", "l_comment"]}


def read_lake(engine, endpoint):
    return [ENGINES[engine](endpoint, folder, columns) for folder, columns in COLUMNS.items()]


def parquet_bytes(first):
    """A file of 100,000 numbers from `first` up, in four row groups. All have the same size."""
    sink = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"n": range(first, first + 100_000)}), sink,
                                row_group_size=25_000, compression="none", use_dictionary=False)
    return sink.getvalue()
