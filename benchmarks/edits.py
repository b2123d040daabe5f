"""Seeded changes to a workload's rows, which every engine is given in the same order."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks import sales
from benchmarks.workloads import Workload

# A column that names a customer or the like, and an integer without nulls that changes may set.
COLUMNS = {"lineitem": ("l_partkey", "l_suppkey"), "flights": ("tailnum", "distance")}


class Edits:
    def __init__(self, workload: Workload) -> None:
        self.rows, self.rng = workload.rows(), np.random.default_rng(workload.run.seed)
        self.id = workload.unique[0]
        self.customer, self.changed = COLUMNS.get(workload.source, ("customer_id", "product_id"))
        # These columns show whether every change was made.
        self.checked = [*workload.unique, self.customer, self.changed]
        self.next_id = pc.max(self.rows[self.id]).as_py() + 1

    def pick(self, count: int) -> pa.Table:
        return self.rows.take(
            self.rng.choice(self.rows.num_rows, min(count, self.rows.num_rows), replace=False)
        )

    def one_customer(self) -> str:
        """Returns a filter."""
        return sales.sql(
            [(self.customer, value := self.pick(20)[self.customer].drop_null()[0].as_py(), value)]
        )

    def altered(self, rows: pa.Table, new: np.ndarray, raised: np.ndarray) -> pa.Table:
        """Gives unused ids to the rows in the mask `new`, and adds 1 to `changed` in those of `raised`."""
        columns = {
            self.id: np.where(new, self.next_id + np.arange(len(rows)), rows[self.id].to_numpy()),
            self.changed: rows[self.changed].to_numpy() + raised,
        }
        self.next_id += len(rows)
        for name, values in columns.items():
            rows = rows.set_column(rows.schema.get_field_index(name), rows.field(name), pa.array(values))
        return rows

    def upserted(self, count: int) -> pa.Table:
        """Half replace rows picked at random, and half are new."""
        rows = self.pick(count)
        return self.altered(rows, np.arange(len(rows)) % 2 == 1, np.full(len(rows), True))

    def events(self, count: int) -> pa.Table:
        """Half update a row, a tenth are stale, a tenth delete a row, and the rest insert one."""
        rows = self.pick(count)
        kind = np.arange(len(rows)) % 10
        return self.altered(rows, kind >= 7, kind < 5).append_column(
            "op", pa.array(np.where(kind == 6, "d", "u"))
        )
