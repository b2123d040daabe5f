"""Lance, with a B-tree on each key. It cannot cluster, so it is given its rows in order."""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks import sales
from benchmarks.engines import duck
from benchmarks.engines.base import Engine, Layout, sorted_too
from benchmarks.workloads import BATCH_ROWS, Workload

# One fragment is the quickest to search.
FILE_ROWS = 1 << 30
# In a merge, a key takes about as long through the B-tree as this many of the table's rows take in a join.
ROWS_PER_KEY = 10_000


class Lance(Engine):
    name = "Lance"
    storage = "lance"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        if (folder / "_versions").exists():
            self.dataset = lance.dataset(folder)

    @classmethod
    def scan_layouts(cls, workload: Workload) -> Sequence[Layout]:
        return sorted_too(workload)

    def write(self, rows: pa.Table, indexed: Sequence[str] = ()) -> None:
        mode = "overwrite" if hasattr(self, "dataset") else "create"
        self.dataset = lance.write_dataset(rows, self.folder, mode=mode, max_rows_per_file=FILE_ROWS)
        self.index(indexed)

    def index(self, columns: Sequence[str]) -> None:
        for column in columns:
            self.dataset.create_scalar_index(column, "BTREE", name=column)

    def create(self, workload: Workload) -> None:
        self.write(workload.rows().schema.empty_table())

    def append(self, rows: pa.Table) -> None:
        """Lance gives up after 20 conflicts, where the other engines' writers go on."""
        while True:
            try:
                self.dataset.insert(rows)
                return
            except OSError as error:
                if "Commit conflict" not in str(error):
                    raise

    def load(self, workload: Workload, layout: Layout) -> None:
        if not layout:
            return super().load(workload, layout)
        self.write(duck.in_order(workload, layout), workload.indexed or workload.keys)

    def optimize(self, workload: Workload) -> None:
        """Its compaction keeps the order of rows, so the nearest equal is to sort them and index them."""
        rows = self.scan().combine_chunks()
        self.write(rows.sort_by([(key, "ascending") for key in workload.keys]), workload.keys)

    def stored_bytes(self) -> int:
        files = (file for fragment in self.dataset.get_fragments() for file in fragment.data_files())
        return sum((self.folder / "data" / file.path).stat().st_size for file in files)

    def warm(self) -> None:
        for index in self.dataset.describe_indices():
            self.dataset.prewarm_index(index.name)

    def where(self, terms: sales.Filter) -> str:
        def literal(key: str, value: Any) -> str:
            if not isinstance(value, Decimal):
                return sales.literal(value)
            column = self.dataset.schema.field(key).type
            return f"decimal({column.precision}, {column.scale}) '{value}'"

        return sales.sql(terms, literal)

    def scan(self, terms: sales.Filter | None = None, columns: list[str] | None = None) -> Any:
        where = self.where(terms) if terms else None
        return self.dataset.to_table(columns, where, batch_size=BATCH_ROWS, scan_in_order=False)

    def select(self, sql: str) -> pa.Table:
        # Its mean of decimals would be rounded to a few places.
        sql = re.sub(r"avg\((\w+)\)", r"avg(CAST(\1 AS DOUBLE))", sql)
        return self.dataset.sql(sql).table_name("t").build().to_stream_reader().read_all()

    def prepare(self, workload: Workload) -> None:
        self.row_count = workload.count
        if self.dataset.has_index:
            self.index(workload.unique[:1])

    def delete(self, where: str) -> None:
        self.dataset.delete(where)

    def update(self, where: str, column: str, value: str) -> None:
        self.dataset.update({column: value}, where)

    def merger(self, rows: pa.Table, on: list[str]) -> Any:
        return self.dataset.merge_insert(on).use_index(len(rows) * ROWS_PER_KEY < self.row_count)

    def upsert(self, rows: pa.Table, on: list[str], condition: str | None = None) -> None:
        merge = self.merger(rows, on).when_matched_update_all(condition)
        merge.when_not_matched_insert_all().execute(rows)

    def merge(self, events: pa.Table, on: str, newer: str) -> None:
        """It takes two commits: one merge cannot both update and delete."""
        deletes, rows = pc.equal(events["op"], "d"), events.drop_columns("op")
        self.merger(events, [on]).when_matched_delete().execute(rows.filter(deletes))
        self.upsert(rows.filter(pc.invert(deletes)), [on], f"source.{newer} > target.{newer}")
