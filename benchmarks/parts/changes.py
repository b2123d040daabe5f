"""A delete and an update of one customer, and an upsert of 1,000 rows, beside delta-rs.

Both tables hold the sales, clustered on date and customer. Half of an upsert's rows replace orders picked
at random, and half are new. A time is the median of three different changes.
"""

import shutil
from statistics import median

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable

from benchmarks import peers, sales, tables
from benchmarks.answers import agree, digest
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.timing import timed
from benchmarks.workloads import Workload

UPSERT_ROWS = 1000


class Changes:
    """Each method makes one change to both tables, and returns the seconds of flightd and of delta-rs."""

    def __init__(self, workload: Workload, server: Server, delta: DeltaTable) -> None:
        self.workload, self.server, self.delta = workload, server, delta
        self.properties = peers.delta_properties(workload)
        self.rng = np.random.default_rng(workload.run.seed)
        self.next_id = workload.count

    def customer(self) -> str:
        row = int(self.rng.integers(self.workload.count))
        return f"customer_id = {self.workload.rows()['customer_id'][row]}"

    def delete(self) -> tuple[float, float]:
        where = self.customer()
        ours, outcome = timed(self.server.act, "delete", table=TABLE, where=where)
        theirs, metrics = timed(self.delta.delete, where, writer_properties=self.properties)
        agree(f"rows deleted by {where}", outcome["rows"], metrics["num_deleted_rows"])
        return ours, theirs

    def update(self) -> tuple[float, float]:
        where, change = self.customer(), {"product_id": "product_id + 1"}
        ours, outcome = timed(self.server.act, "update", table=TABLE, where=where, set=change)
        theirs, metrics = timed(self.delta.update, change, predicate=where, writer_properties=self.properties)
        agree(f"rows updated by {where}", outcome["rows"], metrics["num_updated_rows"])
        return ours, theirs

    def upsert(self) -> tuple[float, float]:
        rows = sales.rows(UPSERT_ROWS, self.workload.run.seed, self.next_id)
        self.next_id += UPSERT_ROWS
        ids = rows["order_id"].to_numpy().copy()
        ids[::2] = self.rng.choice(self.workload.count, UPSERT_ROWS // 2, replace=False)
        rows = rows.set_column(0, "order_id", pa.array(ids))

        def merge() -> None:
            on = "s.order_id = t.order_id"
            merger = self.delta.merge(
                rows, on, "s", "t", writer_properties=self.properties, streamed_exec=False
            )
            merger.when_matched_update_all().when_not_matched_insert_all().execute()

        ours, _ = timed(
            self.server.put, TABLE, rows, mode="upsert", on=["order_id"], expected_rows=UPSERT_ROWS
        )
        return ours, timed(merge)[0]


def measure(run: Run) -> None:
    workload = Workload(run, "sales", run.rows)
    with run.server() as server, run.scratch() as scratch:
        delta = DeltaTable(shutil.copytree(peers.delta_folder(workload), scratch / "delta"))
        tables.load_clustered(server, workload)
        changes = Changes(workload, server, delta)
        for name, change, target in (
            ("Delete one customer", changes.delete, 20),
            ("Update one customer", changes.update, 20),
            ("Upsert 1,000 rows", changes.upsert, 5),
        ):
            ours, theirs = zip(*(change() for _ in range(workload.repeats(3))), strict=True)
            run.faster(name, median(ours), "delta-rs", median(theirs), at_least=target)
        tables.check(server, digest(delta.scan()))
