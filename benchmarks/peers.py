"""DuckDB and delta-rs: their clustered tables, and their readers."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import ColumnProperties, DeltaTable, QueryBuilder, WriterProperties, write_deltalake

from benchmarks import sales
from benchmarks.timing import seconds
from benchmarks.workloads import Workload

Reader = Callable[[sales.Filter], Any]

# The curve has several cells to each row group.
Z_BITS = 14
DELTA_FILES = 64


def cache_name(peer: str, workload: Workload) -> str:
    return f"{peer}-{workload.name}-seed{workload.run.seed}"


def prepared(peer: str, workload: Workload, build: Callable[[Workload], float]) -> Path:
    folder = workload.run.cache / cache_name(peer, workload)
    if not folder.exists():
        build(workload)
    return folder


def group_rows(workload: Workload) -> int:
    """Returns the size of DuckDB's row groups: 32,768 for 10M rows. Its default skips less."""
    return 2048 * max(round(math.sqrt(workload.count) / 200), 2)


def connect_duckdb() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false; SET parquet_metadata_cache = true")
    return connection


def z_value(connection: duckdb.DuckDBPyConnection, keys: list[str]) -> str:
    """Returns SQL that interleaves the bits of the keys' quantile ranks.

    A rank comes from a binary search of a sample's quantiles, which spares a sort for each key.
    """
    if len(keys) == 1:
        return keys[0]
    bits = math.ceil(Z_BITS / len(keys))
    sample = connection.sql(f"SELECT {', '.join(keys)} FROM loaded USING SAMPLE 20000 ROWS").to_arrow_table()

    def search(key: str, values: list[Any], bit: int, z: int) -> str:
        if bit < 0:
            return str(z)
        half = len(values) // 2
        below = search(key, values[:half], bit - 1, z)
        above = search(key, values[half:], bit - 1, z | 1 << (bit * len(keys) + keys.index(key)))
        return f"CASE WHEN {key} < {sales.literal(values[half])} THEN {below} ELSE {above} END"

    return " + ".join(search(key, sorted(sample[key].to_pylist()), bits - 1, 0) for key in keys)


def build_duckdb(workload: Workload) -> float:
    """Returns the seconds that it takes to rebuild a stored table in Z-order."""
    run = workload.run
    with (
        run.caching(cache_name("duckdb", workload)) as folder,
        run.scratch() as scratch,
        connect_duckdb() as connection,
    ):
        options = "STORAGE_VERSION 'latest'"
        connection.execute(f"ATTACH '{scratch}/db' AS source ({options}); USE source")
        connection.from_arrow(workload.rows()).create("loaded")
        connection.execute("CHECKPOINT source")
        options += f", ROW_GROUP_SIZE {group_rows(workload)}"
        connection.execute(f"ATTACH '{folder}/db' AS target ({options})")

        def rebuild() -> None:
            order = z_value(connection, workload.keys)
            connection.execute(f"CREATE TABLE target.t AS FROM loaded ORDER BY {order}; CHECKPOINT target")

        return seconds(rebuild)


def open_duckdb(workload: Workload) -> duckdb.DuckDBPyConnection:
    """Returns a connection whose table `t` is the workload, in Z-order."""
    connection = connect_duckdb()
    connection.execute(f"ATTACH '{prepared('duckdb', workload, build_duckdb)}/db' AS db (READ_ONLY); USE db")
    connection.execute("SET preserve_insertion_order = false")
    return connection


def duckdb_reader(connection: duckdb.DuckDBPyConnection) -> Reader:
    return lambda terms: connection.sql(f"FROM t WHERE {sales.sql(terms)}").to_arrow_table()


def delta_columns(rows: pa.Table) -> dict[str, ColumnProperties]:
    """Gives the columns whose values seldom repeat flightd's encodings in place of a dictionary.

    delta-rs tries one on every column by default, which makes its files larger and slower.
    """
    sample, columns = rows.slice(0, 20_000), {}
    for field in sample.schema:
        if pc.count_distinct(sample[field.name]).as_py() > sample.num_rows // 5:
            column = columns[field.name] = ColumnProperties(dictionary_enabled=False)
            if pa.types.is_string(field.type):
                column.encoding = "DELTA_LENGTH_BYTE_ARRAY"
            elif not pa.types.is_floating(field.type):
                column.encoding = "DELTA_BINARY_PACKED"
    return columns


def delta_properties(workload: Workload, clustered: bool = True) -> WriterProperties:
    """Snappy is flightd's codec. A Parquet row group costs more to open than DuckDB's, so it is larger."""
    return WriterProperties(
        max_row_group_size=2 * group_rows(workload) if clustered else None,
        compression="SNAPPY",
        column_properties=delta_columns(workload.rows()),
    )


def delta_bytes(table: DeltaTable) -> int:
    return sum(table.get_add_actions()["size_bytes"].to_pylist())


def build_delta(workload: Workload) -> float:
    """Returns the seconds that delta-rs takes to Z-order a stored table."""
    with workload.run.caching(cache_name("delta", workload)) as folder:
        write_deltalake(folder, workload.rows(), writer_properties=delta_properties(workload, False))
        table = DeltaTable(folder)
        file_bytes = max(delta_bytes(table) // DELTA_FILES, 4 << 20)
        properties = delta_properties(workload)
        took = seconds(table.optimize.z_order, workload.keys, None, file_bytes, writer_properties=properties)
        table.vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False)
        return took


def delta_folder(workload: Workload) -> Path:
    return prepared("delta", workload, build_delta)


def delta_readers(workload: Workload) -> dict[str, Reader]:
    """Returns the readers of delta-rs's Z-ordered files. None reads the log again for a scan."""
    table = DeltaTable(delta_folder(workload))
    files, datafusion, frame = table.file_uris(), QueryBuilder().register("t", table), pl.scan_delta(table)
    schema = frame.collect_schema()
    connection = connect_duckdb()
    connection.execute("SET preserve_insertion_order = false")

    def by_delta_rs(terms: sales.Filter) -> Any:
        return datafusion.execute(f"SELECT * FROM t WHERE {sales.sql(terms)}").read_all()

    def by_polars(terms: sales.Filter) -> Any:
        return frame.filter(
            pl.col(key).is_between(pl.lit(low, schema[key]), pl.lit(high, schema[key]))
            for key, low, high in terms
        ).collect()

    def by_duckdb(terms: sales.Filter, paths: list[str] = files) -> pa.Table:
        return connection.sql(f"FROM read_parquet({paths}) WHERE {sales.sql(terms)}").to_arrow_table()

    def by_duckdb_pruned(terms: sales.Filter) -> pa.Table:
        return by_duckdb(terms, table.file_uris(file_pruning_predicate=sales.sql(terms)) or files[:1])

    return {
        "delta-rs": by_delta_rs,
        "Polars": by_polars,
        "DuckDB": by_duckdb,
        "DuckDB, pruned": by_duckdb_pruned,
    }
