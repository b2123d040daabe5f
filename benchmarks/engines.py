"""DuckDB and ClickHouse as engines that answer SELECT on a table `t`, in each layout that may suit them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from chdb.session import Session

from benchmarks import peers, sales
from benchmarks.timing import seconds
from benchmarks.workloads import Workload

Ask = Callable[[str], pa.Table]

SORTED, ZORDERED = "sorted", "zordered"
LAYOUTS = (SORTED, ZORDERED)
MOST_ENUM_VALUES = 1000
CLICKHOUSE_SETTINGS = {
    # These two would remember answers.
    "use_query_cache": 0,
    "use_query_condition_cache": 0,
    # This one holds decompressed columns, as the other engines' caches do.
    "use_uncompressed_cache": 1,
    "merge_tree_max_rows_to_use_cache": 10**10,
    "merge_tree_max_bytes_to_use_cache": 10**12,
    "output_format_arrow_compression_method": "'none'",
    "session_timezone": "'UTC'",
}
CLICKHOUSE_CACHE_BYTES = 4 << 30


def enum_values(rows: pa.Table) -> dict[str, list[str]]:
    """Returns the sorted values of each string column that has few."""
    return {
        field.name: sorted(pc.unique(rows[field.name]).to_pylist())
        for field in rows.schema
        if pa.types.is_string(field.type) and len(pc.unique(rows[field.name][:20_000])) <= MOST_ENUM_VALUES
    }


def build_duckdb(workload: Workload, folder: Path) -> None:
    """Writes a database for each layout, and the Z-ordered rows as Parquet."""
    rows, group_rows = workload.rows(), peers.group_rows(workload)
    enums = {name: ", ".join(map(sales.literal, values)) for name, values in enum_values(rows).items()}
    casts = ", ".join(f"{name}::ENUM({values}) AS {name}" for name, values in enums.items())
    with peers.connect_duckdb() as connection:
        connection.register("loaded", rows)
        orders = {SORTED: ", ".join(workload.keys), ZORDERED: peers.z_value(connection, workload.keys)}
        options = f"STORAGE_VERSION 'latest', ROW_GROUP_SIZE {group_rows}"
        for layout, order in orders.items():
            connection.execute(
                f"ATTACH '{folder}/{layout}' AS {layout} ({options});"
                f"CREATE TABLE {layout}.t AS SELECT * REPLACE ({casts}) FROM loaded ORDER BY {order};"
                f"CHECKPOINT {layout}"
            )
        options = f"PARQUET_VERSION v2, COMPRESSION snappy, ROW_GROUP_SIZE {2 * group_rows}"
        connection.execute(f"COPY {ZORDERED}.t TO '{folder}/t.parquet' ({options})")


def clickhouse_columns(rows: pa.Table) -> str:
    """A column is LowCardinality if it has few values, and Nullable only if it has nulls."""
    enums, columns = enum_values(rows), []
    for field in rows.schema:
        if pa.types.is_decimal(field.type):
            name = f"Decimal({field.type.precision}, {field.type.scale})"
        else:
            names = {"date32[day]": "Date", "timestamp[us]": "DateTime64(6)", "double": "Float64"}
            name = names.get(str(field.type), str(field.type).capitalize())
        name = f"Nullable({name})" if rows[field.name].null_count else name
        columns.append(f"{field.name} {f'LowCardinality({name})' if field.name in enums else name}")
    return ", ".join(columns)


def connect_clickhouse(folder: Path) -> Session:
    session = Session(f"{folder}/clickhouse?uncompressed_cache_size={CLICKHOUSE_CACHE_BYTES}")
    session.query("SET " + ", ".join(f"{name} = {value}" for name, value in CLICKHOUSE_SETTINGS.items()))
    return session


def build_clickhouse(workload: Workload, folder: Path) -> None:
    """Makes a database for each layout, whose table is one part with a minmax index on each key.

    The Z-ordered table is ordered by a hidden column: the position of the row in the Parquet file.
    """
    rows = pq.read_table(folder / "t.parquet")
    columns, names = clickhouse_columns(workload.rows()), ", ".join(rows.column_names)
    rows = rows.append_column("z", pa.array(np.arange(rows.num_rows)))
    indexes = ", ".join(f"INDEX by_{key} {key} TYPE minmax GRANULARITY 1" for key in workload.keys)
    one_block = f"min_insert_block_size_rows = {rows.num_rows + 1}, min_insert_block_size_bytes = 0"
    with connect_clickhouse(folder) as session:
        session.query(f"SET {one_block}, max_insert_threads = 1, insert_allow_materialized_columns = 1")
        for layout, order in {SORTED: ", ".join(workload.keys), ZORDERED: "z"}.items():
            session.query(f"CREATE DATABASE {layout}")
            session.query(
                f"CREATE TABLE {layout}.t ({columns}, z UInt32 MATERIALIZED 0, {indexes})"
                f" ENGINE = MergeTree ORDER BY ({order})"
            )
            session.query(f"INSERT INTO {layout}.t ({names}, z) SELECT * FROM Python(rows)")
            session.query(f"OPTIMIZE TABLE {layout}.t FINAL SETTINGS optimize_skip_merged_partitions = 1")


def build(workload: Workload) -> float:
    with workload.run.caching(peers.cache_name("engines", workload)) as folder:
        return seconds(build_duckdb, workload, folder) + seconds(build_clickhouse, workload, folder)


def folder_of(workload: Workload) -> Path:
    return peers.prepared("engines", workload, build)


def asking(connection: duckdb.DuckDBPyConnection) -> Ask:
    connection.execute("SET preserve_insertion_order = false")
    # This reads every column into DuckDB's cache.
    connection.execute("SELECT max(hash(COLUMNS(*))) FROM t").fetchall()
    return lambda sql: connection.sql(sql).to_arrow_table()


def duckdb_layouts(workload: Workload) -> Iterator[tuple[str, Ask]]:
    """Yields each layout's name, and a function that may be called until the next is yielded."""
    for layout in LAYOUTS:
        with peers.connect_duckdb() as connection:
            connection.execute(f"ATTACH '{folder_of(workload)}/{layout}' AS db (READ_ONLY); USE db")
            yield layout, asking(connection)


def parquet_layouts(workload: Workload) -> Iterator[tuple[str, Ask]]:
    """Is `duckdb_layouts` for DuckDB on Parquet."""
    with peers.connect_duckdb() as connection:
        connection.execute(f"CREATE VIEW t AS FROM '{folder_of(workload)}/t.parquet'")
        yield ZORDERED, asking(connection)


def clickhouse_layouts(workload: Workload) -> Iterator[tuple[str, Ask]]:
    """Is `duckdb_layouts` for ClickHouse."""
    with connect_clickhouse(folder_of(workload)) as session:

        def ask(sql: str) -> pa.Table:
            sql = re.sub(r"quantile_cont\((\w+), ([\d.]+)\)", r"quantileExactInclusive(\2)(\1)", sql)
            return pa.ipc.open_stream(session.query(sql, "ArrowStream").bytes()).read_all()

        for layout in LAYOUTS:
            session.query(f"USE {layout}")
            session.query("SELECT * FROM t FORMAT Null")
            yield layout, ask
