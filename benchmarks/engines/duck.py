"""DuckDB on its own format, and on a Parquet file that it wrote. It also Z-orders rows for other peers."""

import math
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from benchmarks import sales
from benchmarks.engines.base import Engine, Layout, enum_values, group_rows, joined, merge_clauses
from benchmarks.workloads import BATCH_ROWS, Workload

# The curve has several cells to each row group.
Z_BITS = 14


def connect(name: str = "") -> duckdb.DuckDBPyConnection:
    """Connections with the same name share a database and its cache, until the last is closed."""
    connection = duckdb.connect(f":memory:{name}")
    connection.execute("SET enable_progress_bar = false; SET parquet_metadata_cache = true")
    return connection


def z_value(connection: duckdb.DuckDBPyConnection, table: str, keys: list[str]) -> str:
    """Returns SQL that interleaves the bits of the keys' quantile ranks.

    A rank comes from a binary search of a sample's quantiles, which spares a sort for each key.
    """
    if len(keys) == 1:
        return keys[0]
    bits = math.ceil(Z_BITS / len(keys))
    sample = connection.sql(f"SELECT {', '.join(keys)} FROM {table} USING SAMPLE 20000 ROWS").to_arrow_table()

    def search(key: str, values: list[Any], bit: int, z: int) -> str:
        if bit < 0:
            return str(z)
        half = len(values) // 2
        below = search(key, values[:half], bit - 1, z)
        above = search(key, values[half:], bit - 1, z | 1 << (bit * len(keys) + keys.index(key)))
        return f"CASE WHEN {key} < {sales.literal(values[half])} THEN {below} ELSE {above} END"

    return " + ".join(search(key, sorted(sample[key].to_pylist()), bits - 1, 0) for key in keys)


def ordered(connection: duckdb.DuckDBPyConnection, workload: Workload, layout: Layout) -> str:
    """Returns a SELECT of the workload's rows in a layout."""
    connection.register("loaded", workload.rows())
    columns, order = "*", workload.keys
    if Layout.ENUMS in layout:
        enums = {name: ", ".join(map(sales.literal, v)) for name, v in enum_values(workload.rows()).items()}
        columns = f"* REPLACE ({', '.join(f'{name}::ENUM({v}) AS {name}' for name, v in enums.items())})"
    if Layout.CLUSTERED in layout:
        # The rows of a cell are sorted too, so that an index finds equal values side by side.
        order = [z_value(connection, "loaded", workload.keys), *order]
    return f"SELECT {columns} FROM loaded ORDER BY {', '.join(order)}"


def in_order(workload: Workload, layout: Layout) -> pa.Table:
    with connect() as connection:
        rows = connection.sql(ordered(connection, workload, layout)).to_arrow_table(BATCH_ROWS)
    return rows.cast(workload.rows().schema)


class DuckDB(Engine):
    name = "DuckDB"
    storage = "duckdb"
    multiprocess = False
    query_layouts = [Layout.CLUSTERED | Layout.ENUMS, Layout.SORTED | Layout.ENUMS]

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.connection = connect(folder.name)
        self.connection.execute("SET preserve_insertion_order = false")
        if (folder / "db").exists():
            self.attach("db")

    def attach(self, name: str, rows_in_group: int = 122_880) -> None:
        options = f"STORAGE_VERSION 'latest', ROW_GROUP_SIZE {rows_in_group}"
        self.connection.execute(
            f"ATTACH IF NOT EXISTS '{self.folder / name}' AS {name} ({options}); USE {name}"
        )

    def close(self) -> None:
        self.connection.close()

    def execute(self, sql: str, source: pa.Table) -> None:
        self.connection.register("s", source)
        self.connection.execute(sql)

    def create(self, workload: Workload) -> None:
        self.attach("db")
        self.execute("CREATE TABLE t AS FROM s", workload.rows()[:0])

    def append(self, rows: pa.Table) -> None:
        self.execute("INSERT INTO t FROM s", rows)

    def write_in_order(self, select: str) -> None:
        self.connection.execute(
            f"SET preserve_insertion_order = true; CREATE TABLE t AS {select}; CHECKPOINT;"
            "SET preserve_insertion_order = false"
        )

    def load(self, workload: Workload, layout: Layout) -> None:
        if not layout:
            return super().load(workload, layout)
        self.attach("db", group_rows(workload))
        self.write_in_order(ordered(self.connection, workload, layout))
        for column in workload.indexed:
            self.connection.execute(f"CREATE INDEX by_{column} ON t ({column})")

    def optimize(self, workload: Workload) -> None:
        self.attach("rebuilt", group_rows(workload))
        self.write_in_order(f"FROM db.t ORDER BY {z_value(self.connection, 'db.t', workload.keys)}")

    def stored_bytes(self) -> int:
        sizes = "pragma_database_size() WHERE database_name = current_database()"
        return int(self.select(f"SELECT block_size * used_blocks FROM {sizes}")[0][0].as_py())

    def warm(self) -> None:
        self.select("SELECT max(hash(COLUMNS(*))) FROM t")

    def scan(self, terms: sales.Filter | None = None, columns: list[str] | None = None) -> Any:
        return self.select(sales.select(terms, columns))

    def select(self, sql: str) -> pa.Table:
        return self.connection.sql(sql).to_arrow_table()

    def delete(self, where: str) -> None:
        self.connection.execute(f"DELETE FROM t WHERE {where}")

    def update(self, where: str, column: str, value: str) -> None:
        self.connection.execute(f"UPDATE t SET {column} = {value} WHERE {where}")

    def upsert(self, rows: pa.Table, on: list[str]) -> None:
        clauses = "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
        self.execute(f"MERGE INTO t USING s ON {joined(on)} {clauses}", rows)

    def merge(self, events: pa.Table, on: str, newer: str) -> None:
        names = [name for name in events.column_names if name != "op"]
        update = f"UPDATE SET {', '.join(f'{name} = s.{name}' for name in names if name != on)}"
        insert = f"INSERT VALUES ({', '.join(f's.{name}' for name in names)})"
        self.execute(f"MERGE INTO t USING s ON {joined([on])} {merge_clauses(newer, update, insert)}", events)


class Parquet(DuckDB):
    name = "DuckDB on Parquet"
    storage = "parquet"
    query_layouts = [Layout.CLUSTERED]

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.file = folder / "t.parquet"
        if self.file.exists():
            self.connection.execute(f"CREATE VIEW t AS FROM '{self.file}'")

    def load(self, workload: Workload, layout: Layout) -> None:
        options = f"PARQUET_VERSION v2, COMPRESSION snappy, ROW_GROUP_SIZE {2 * group_rows(workload)}"
        self.connection.execute("SET preserve_insertion_order = true")
        self.connection.execute(
            f"COPY ({ordered(self.connection, workload, layout)}) TO '{self.file}' ({options})"
        )
