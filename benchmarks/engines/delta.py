"""delta-rs, and the other readers of its files. None reads the log again for a scan."""

from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import (
    ColumnProperties,
    CommitProperties,
    DeltaTable,
    QueryBuilder,
    WriterProperties,
    write_deltalake,
)

from benchmarks import sales
from benchmarks.engines import duck
from benchmarks.engines.base import Engine, Layout, group_rows, joined
from benchmarks.workloads import Workload

FILES = 64
PATIENT = CommitProperties(max_commit_retries=100_000)


def column_properties(rows: pa.Table) -> dict[str, ColumnProperties]:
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


class Delta(Engine):
    name = "delta-rs"
    storage = "delta"

    def __init__(self, folder: Path | str) -> None:
        """Also takes the URL of a table on S3."""
        super().__init__(Path(folder))
        self.properties = WriterProperties(compression="SNAPPY")
        if DeltaTable.is_deltatable(str(folder)):
            self.table = DeltaTable(folder)

    def tune(self, workload: Workload, rows_in_group: int | None) -> None:
        """Snappy is flightd's codec."""
        columns = column_properties(workload.rows())
        self.properties = WriterProperties(
            max_row_group_size=rows_in_group, compression="SNAPPY", column_properties=columns
        )

    def create(self, workload: Workload) -> None:
        self.table = DeltaTable.create(self.folder, workload.rows().schema)
        self.tune(workload, None)

    def append(self, rows: pa.Table) -> None:
        write_deltalake(
            self.table, rows, mode="append", writer_properties=self.properties, commit_properties=PATIENT
        )

    def load(self, workload: Workload, layout: Layout) -> None:
        super().load(workload, layout)
        self.table.vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False)

    def prepare(self, workload: Workload) -> None:
        # A Parquet row group costs more to open than DuckDB's, so it is larger.
        self.tune(workload, 2 * group_rows(workload))

    def optimize(self, workload: Workload) -> None:
        file_bytes = max(self.stored_bytes() // FILES, 4 << 20)
        self.table.optimize.z_order(workload.keys, None, file_bytes, writer_properties=self.properties)

    def stored_bytes(self) -> int:
        return sum(self.table.get_add_actions()["size_bytes"].to_pylist())

    @cached_property
    def datafusion(self) -> QueryBuilder:
        """Reads the version that was current at the first scan."""
        return QueryBuilder().register("t", self.table)

    def scan(self, terms: sales.Filter | None = None, columns: list[str] | None = None) -> Any:
        return self.datafusion.execute(sales.select(terms, columns, write=self.literal)).read_all()

    def literal(self, key: str, value: Any) -> str:
        """DataFusion would take a bare 1.15 for a float, and miss rows at the ends of a range."""
        if not isinstance(value, Decimal):
            return sales.literal(value)
        field = next(field for field in self.table.schema().fields if field.name == key)
        return f"CAST('{value}' AS {field.type.type})"

    def delete(self, where: str) -> None:
        self.table.delete(where, writer_properties=self.properties)

    def update(self, where: str, column: str, value: str) -> None:
        self.table.update({column: value}, predicate=where, writer_properties=self.properties)

    def merger(self, rows: pa.Table, on: list[str]) -> Any:
        return self.table.merge(
            rows, joined(on), "s", "t", writer_properties=self.properties, streamed_exec=False
        )

    def upsert(self, rows: pa.Table, on: list[str]) -> None:
        self.merger(rows, on).when_matched_update_all().when_not_matched_insert_all().execute()

    def merge(self, events: pa.Table, on: str, newer: str) -> None:
        merger = self.merger(events, [on]).when_matched_delete("s.op = 'd'")
        merger.when_matched_update_all(f"s.{newer} > t.{newer}", except_cols=["op"])
        merger.when_not_matched_insert_all("s.op <> 'd'", except_cols=["op"]).execute()

    def last_changes(self) -> Any:
        return self.table.load_cdf(self.table.version()).read_all()


class ByPolars(Delta):
    name = "Polars on delta-rs's files"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        if hasattr(self, "table"):
            self.frame = pl.scan_delta(self.table)
            self.schema = self.frame.collect_schema()

    def scan(self, terms: sales.Filter | None = None, columns: list[str] | None = None) -> Any:
        tests = [
            pl.col(key).is_between(pl.lit(low, self.schema[key]), pl.lit(high, self.schema[key]))
            for key, low, high in terms or []
        ]
        frame = self.frame.filter(tests) if tests else self.frame
        return (frame.select(columns) if columns else frame).collect()


class ByDuckDB(Delta):
    name = "DuckDB on delta-rs's files"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.files = self.table.file_uris() if hasattr(self, "table") else []
        self.connection = duck.connect()
        self.connection.execute("SET preserve_insertion_order = false")

    def close(self) -> None:
        self.connection.close()

    def scan(self, terms: sales.Filter | None = None, columns: list[str] | None = None) -> Any:
        files = self.files
        # Asking the log costs more than the footers of a few files.
        if terms and len(files) > 4:
            files = self.table.file_uris(file_pruning_predicate=sales.sql(terms)) or files[:1]
        return self.connection.sql(sales.select(terms, columns, f"read_parquet({files})")).to_arrow_table()


DELTA_READERS: list[type[Engine]] = [ByDuckDB, ByPolars, Delta]
