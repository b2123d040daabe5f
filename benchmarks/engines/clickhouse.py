"""ClickHouse, as chdb. A process can have one folder open at a time, and no other process can share it."""

import os
import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from chdb.session import Session

from benchmarks import sales
from benchmarks.engines import duck
from benchmarks.engines.base import Engine, Layout, enum_values, sorted_too
from benchmarks.workloads import Workload

SETTINGS = {
    # These two would remember answers.
    "use_query_cache": 0,
    "use_query_condition_cache": 0,
    # This one holds decompressed columns, as the other engines' caches do.
    "use_uncompressed_cache": 1,
    "merge_tree_max_rows_to_use_cache": 10**10,
    "merge_tree_max_bytes_to_use_cache": 10**12,
    "output_format_arrow_compression_method": "'none'",
    "session_timezone": "'UTC'",
    # Of the settings tried, these load a large table the fastest.
    "max_insert_threads": os.cpu_count(),
    "min_insert_block_size_rows": 1 << 18,
    "insert_allow_materialized_columns": 1,
    # A delete writes a small patch, as an update does, and rewrites no column.
    "lightweight_delete_mode": "'lightweight_update_force'",
}
CACHE_BYTES = 4 << 30
# Patches need the first two.
TABLE_SETTINGS = "enable_block_number_column = 1, enable_block_offset_column = 1, old_parts_lifetime = 0"
TYPES = {"date32[day]": "Date", "timestamp[us]": "DateTime64(6)", "double": "Float64"}


def columns_of(rows: pa.Table) -> str:
    """A column is LowCardinality if it has few values, and Nullable only if it has nulls."""
    enums, columns = enum_values(rows), []
    for field in rows.schema:
        if pa.types.is_decimal(field.type):
            name = f"Decimal({field.type.precision}, {field.type.scale})"
        else:
            name = TYPES.get(str(field.type), str(field.type).capitalize())
        name = f"Nullable({name})" if rows[field.name].null_count else name
        columns.append(f"{field.name} {f'LowCardinality({name})' if field.name in enums else name}")
    return ", ".join(columns)


def literal(_: str, value: Any) -> str:
    """A bare 0.07 would be a float. A string takes the column's type."""
    return f"'{value}'" if isinstance(value, Decimal) else sales.literal(value)


class ClickHouse(Engine):
    name = "ClickHouse"
    storage = "clickhouse"
    multiprocess = False

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.session = Session(f"{folder}?uncompressed_cache_size={CACHE_BYTES}")
        self.session.query("SET " + ", ".join(f"{name} = {value}" for name, value in SETTINGS.items()))
        self.session.query("CREATE DATABASE IF NOT EXISTS db")
        self.session.query("USE db")
        # It loads a table at its first use, which is part of opening it.
        self.session.query("SELECT sum(total_rows) FROM system.tables WHERE database = 'db'")

    @classmethod
    def scan_layouts(cls, workload: Workload) -> Sequence[Layout]:
        return sorted_too(workload)

    def close(self) -> None:
        self.session.close()

    def execute(self, sql: str, source: pa.Table | None = None) -> None:
        self.session.query(sql, tables=None if source is None else {"s": source})

    def query(self, sql: str, source: pa.Table | None = None) -> pa.Table:
        """The rows stay in the result's buffer. chdb's own format "ArrowTable" frees that too soon."""
        result = self.session.query(sql, "ArrowStream", tables=None if source is None else {"s": source})
        view = pa.py_buffer(result.get_memview().view())
        return pa.ipc.open_stream(pa.foreign_buffer(view.address, view.size, result)).read_all()

    def define(self, table: str, workload: Workload, order: str, more: Sequence[str] = ()) -> None:
        """Makes a table with a minmax index on each key, and a bloom filter on each indexed column."""
        minmax = [f"INDEX by_{key} {key} TYPE minmax GRANULARITY 1" for key in workload.keys]
        bloom = [f"INDEX by_{c} {c} TYPE bloom_filter(0.0001) GRANULARITY 1" for c in workload.indexed]
        items = ", ".join([self.columns, *more, *minmax, *bloom])
        self.execute(
            f"CREATE TABLE {table} ({items}) ENGINE = MergeTree ORDER BY ({order}) SETTINGS {TABLE_SETTINGS}"
        )

    def fill(self, table: str, select: str, source: pa.Table | None = None) -> None:
        """Leaves one part. One block is sorted once, where several would need a merge."""
        block = "min_insert_block_size_rows = 1000000000, min_insert_block_size_bytes = 0"
        self.execute(f"INSERT INTO {table} {select} SETTINGS {block}, max_insert_threads = 1", source)

    def create(self, workload: Workload) -> None:
        self.execute(f"CREATE TABLE t ({columns_of(workload.rows())}) ENGINE = MergeTree ORDER BY ()")

    def append(self, rows: pa.Table) -> None:
        self.execute("INSERT INTO t SELECT * FROM Python(s)", rows)

    def load(self, workload: Workload, layout: Layout) -> None:
        if not layout:
            return super().load(workload, layout)
        rows = workload.rows()
        self.prepare(workload)
        if layout == Layout.SORTED or len(workload.keys) == 1:
            self.define("t", workload, ", ".join(workload.keys))
        else:
            # The hidden column z is a row's position on the curve.
            rows = duck.in_order(workload, layout).append_column("z", pa.array(np.arange(rows.num_rows)))
            self.define("t", workload, "z", ["z UInt32 MATERIALIZED 0 CODEC(Delta, LZ4)"])
        self.fill(f"t ({', '.join(rows.column_names)})", "SELECT * FROM Python(s)", rows)
        # Only a merge picks a codec for each column.
        self.execute("OPTIMIZE TABLE t FINAL")

    def prepare(self, workload: Workload) -> None:
        self.columns = columns_of(workload.rows())

    def optimize(self, workload: Workload) -> None:
        """A table's order is fixed, so the nearest equal is to copy it to one that is sorted by the keys."""
        self.define("rebuilt", workload, ", ".join(workload.keys))
        self.fill("rebuilt", "SELECT * FROM t")
        self.execute("EXCHANGE TABLES t AND rebuilt")

    def stored_bytes(self) -> int:
        sizes = self.select("SELECT total_bytes FROM system.tables WHERE database = 'db' AND name = 't'")
        return int(sizes[0][0].as_py())

    def warm(self) -> None:
        self.execute("SELECT * FROM t FORMAT Null")

    def scan(self, terms: sales.Filter | None = None, columns: list[str] | None = None) -> Any:
        return self.query(sales.select(terms, columns, write=literal))

    def select(self, sql: str) -> pa.Table:
        sql = re.sub(r"quantile_cont\((\w+), ([\d.]+)\)", r"quantileExactInclusive(\2)(\1)", sql)
        return self.query(sql)

    def delete(self, where: str) -> None:
        self.execute(f"DELETE FROM t WHERE {where}")

    def update(self, where: str, column: str, value: str) -> None:
        self.execute(f"UPDATE t SET {column} = {value} WHERE {where}")

    def upsert(self, rows: pa.Table, on: list[str]) -> None:
        """It has no MERGE, so this is a delete and an insert, which are not one commit."""
        self.delete_keys(rows, on)
        self.append(rows)

    def delete_keys(self, rows: pa.Table, on: list[str]) -> None:
        keys = ", ".join(on)
        self.execute(f"DELETE FROM t WHERE ({keys}) IN (SELECT {keys} FROM Python(s))", rows)

    def merge(self, events: pa.Table, on: str, newer: str) -> None:
        older = f"s.op <> 'd' AND s.{newer} <= t.{newer}"
        stale = f"SELECT t.{on} FROM t JOIN Python(s) AS s USING {on} WHERE {older}"
        found = self.query(stale, events)
        fresh = events.filter(~pc.field(on).isin(found[0].combine_chunks()))
        self.delete_keys(fresh, [on])
        self.append(fresh.filter(pc.field("op") != "d").drop_columns("op"))
