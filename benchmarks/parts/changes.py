"""A delete and an update of one customer, and an upsert of 1,000 rows, beside delta-rs.

Both tables are clustered on the workload's keys. In lineitem, a part stands for the customer. Half of an
upsert's rows replace rows picked at random, and half are new. A time is the median of three
different changes.
"""

import shutil
from statistics import median
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable

from benchmarks import peers, tables
from benchmarks.answers import agree, digest
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.timing import timed
from benchmarks.workloads import Workload, workloads

UPSERT_ROWS = 1000


class Columns(NamedTuple):
    customer: str
    changed: str
    # These name one row. The first is an order's number.
    unique: list[str]


SALES = Columns("customer_id", "product_id", ["order_id"])
LINEITEM = Columns("l_partkey", "l_suppkey", ["l_orderkey", "l_linenumber"])


class Changes:
    """Each method makes one change to both tables, and returns the seconds of flightd and of delta-rs."""

    def __init__(self, workload: Workload, server: Server, delta: DeltaTable) -> None:
        self.workload, self.server, self.delta = workload, server, delta
        self.properties = peers.delta_properties(workload)
        self.rng = np.random.default_rng(workload.run.seed)
        self.rows, self.columns = workload.rows(), LINEITEM if workload.source == "lineitem" else SALES
        self.next_id = pc.max(self.rows[self.columns.unique[0]]).as_py() + 1

    def customer(self) -> str:
        name, row = self.columns.customer, int(self.rng.integers(self.rows.num_rows))
        return f"{name} = {self.rows[name][row]}"

    def upserted(self) -> pa.Table:
        picked = self.rng.choice(self.rows.num_rows, min(UPSERT_ROWS, self.rows.num_rows), replace=False)
        rows, order, changed = self.rows.take(picked), self.columns.unique[0], self.columns.changed
        ids = rows[order].to_numpy().copy()
        ids[1::2] = self.next_id + np.arange(len(ids) // 2)
        self.next_id += len(ids)
        for name, values in {order: ids, changed: rows[changed].to_numpy() + 1}.items():
            rows = rows.set_column(rows.schema.get_field_index(name), rows.field(name), pa.array(values))
        return rows

    def delete(self) -> tuple[float, float]:
        where = self.customer()
        ours, outcome = timed(self.server.act, "delete", table=TABLE, where=where)
        theirs, metrics = timed(self.delta.delete, where, writer_properties=self.properties)
        agree(f"rows deleted by {where}", outcome["rows"], metrics["num_deleted_rows"])
        return ours, theirs

    def update(self) -> tuple[float, float]:
        where, change = self.customer(), {self.columns.changed: f"{self.columns.changed} + 1"}
        ours, outcome = timed(self.server.act, "update", table=TABLE, where=where, set=change)
        theirs, metrics = timed(self.delta.update, change, predicate=where, writer_properties=self.properties)
        agree(f"rows updated by {where}", outcome["rows"], metrics["num_updated_rows"])
        return ours, theirs

    def upsert(self) -> tuple[float, float]:
        rows, unique = self.upserted(), self.columns.unique

        def merge() -> None:
            on = " AND ".join(f"s.{name} = t.{name}" for name in unique)
            merger = self.delta.merge(
                rows, on, "s", "t", writer_properties=self.properties, streamed_exec=False
            )
            merger.when_matched_update_all().when_not_matched_insert_all().execute()

        ours, _ = timed(self.server.put, TABLE, rows, mode="upsert", on=unique, expected_rows=rows.num_rows)
        return ours, timed(merge)[0]


def measure_workload(run: Run, workload: Workload) -> None:
    with run.server() as server, run.scratch() as scratch:
        delta = DeltaTable(shutil.copytree(peers.delta_folder(workload), scratch / "delta"))
        tables.load_clustered(server, workload)
        changes = Changes(workload, server, delta)
        for name, change, target in (
            ("Delete one customer", changes.delete, 20),
            ("Update one customer", changes.update, 20),
            ("Upsert 1,000 rows", changes.upsert, 5),
        ):
            ours, theirs = zip(*(change() for _ in range(run.pick(3, 1))), strict=True)
            run.faster(
                f"{name}, {workload.name}", median(ours), "delta-rs", median(theirs), target, workload.main
            )
        tables.check(server, digest(delta.scan()))


def measure(run: Run) -> None:
    for workload in workloads(run):
        measure_workload(run, workload)
