"""Merges of scattered keys, alone and with the reading of their changes, beside delta-rs with its feed on.

Both tables are clustered on date and customer, and the key is the order's number, so no file can be skipped.
Of a merge's events, half update a row, a tenth are stale and change nothing, a tenth delete a row, and the
rest insert one. A time is the median of three different merges, but for the largest, which runs once.
"""

import shutil
from statistics import median

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable

from benchmarks import peers, tables
from benchmarks.answers import agree, digest
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.timing import timed
from benchmarks.workloads import Workload

MEMORY_MIB = 256
# The product stands for the position of an event in its log.
DELETES, UPDATES, INSERTS = "s.op = 'd'", "s.product_id > t.product_id", "s.op <> 'd'"
CLAUSES = (
    f"WHEN MATCHED AND {DELETES} THEN DELETE WHEN MATCHED AND {UPDATES} THEN UPDATE SET * "
    f"WHEN NOT MATCHED AND {INSERTS} THEN INSERT *"
)


class Merges:
    def __init__(self, workload: Workload, server: Server, delta: DeltaTable) -> None:
        self.server, self.delta, self.properties = server, delta, peers.delta_properties(workload)
        self.rows, self.rng = workload.rows(), np.random.default_rng(workload.run.seed)
        self.next_id = self.rows.num_rows

    def events(self, count: int) -> pa.Table:
        rows = self.rows.take(self.rng.choice(self.rows.num_rows, count, replace=False))
        kind, ids = np.arange(count) % 10, rows["order_id"].to_numpy()
        changed = {
            "order_id": np.where(kind >= 7, self.next_id + np.arange(count), ids),
            "product_id": rows["product_id"].to_numpy() + (kind < 5).astype(np.int32),
        }
        self.next_id += count
        for name, values in changed.items():
            rows = rows.set_column(rows.schema.get_field_index(name), rows.field(name), pa.array(values))
        return rows.append_column("op", pa.array(np.where(kind == 6, "d", "u")))

    def ours(self, events: pa.Table) -> dict[str, int]:
        options = {"on": "order_id", "clauses": CLAUSES, "expected_rows": events.num_rows}
        return dict(self.server.put(TABLE, events, mode="merge", **options))

    def theirs(self, events: pa.Table) -> dict[str, int]:
        merger = self.delta.merge(
            events,
            "s.order_id = t.order_id",
            "s",
            "t",
            writer_properties=self.properties,
            streamed_exec=False,
        )
        merger.when_matched_delete(DELETES).when_matched_update_all(UPDATES, except_cols=["op"])
        return merger.when_not_matched_insert_all(INSERTS, except_cols=["op"]).execute()

    def merge(self, events: pa.Table) -> tuple[float, float, int]:
        """Returns the seconds of flightd and of delta-rs, and flightd's version."""
        ours, outcome = timed(self.ours, events)
        theirs, metrics = timed(self.theirs, events)
        for did in ("inserted", "updated", "deleted"):
            agree(f"rows {did}", outcome[did], metrics[f"num_target_rows_{did}"])
        return ours, theirs, outcome["version"]

    def merge_and_read(self, count: int) -> tuple[float, float, float, float]:
        """Returns the seconds of both to merge, and then of both to merge and read the changes."""
        ours, theirs, version = self.merge(self.events(count))
        our_read, our_changes = timed(self.server.get, TABLE, changes_after=version - 1, version=version)
        their_read, their_changes = timed(lambda: self.delta.load_cdf(self.delta.version()).read_all())
        columns = [*self.rows.column_names, "_change_type"]
        agree("changes", digest(our_changes.select(columns)), digest(pa.table(their_changes).select(columns)))
        return ours, theirs, ours + our_read, theirs + their_read


def measure(run: Run) -> None:
    workload = Workload(run, "sales", run.rows)
    with run.server() as server, run.scratch() as scratch:
        delta = DeltaTable(shutil.copytree(peers.delta_folder(workload), scratch / "delta"))
        delta.alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
        tables.load(server, workload.rows(), workload.keys)
        tables.rebuild(server)
        merges = Merges(workload, server, delta)
        for count in run.pick((100, 5000), (100,)):
            times = zip(*(merges.merge_and_read(count) for _ in range(run.pick(3, 1))), strict=True)
            ours, theirs, ours_read, theirs_read = map(median, times)
            run.faster(f"Merge {count:,} keys", ours, "delta-rs", theirs, 20)
            run.faster(
                f"Merge {count:,} keys and read the changes", ours_read, "delta-rs", theirs_read, 10, False
            )

        events = merges.events(run.rows // 10)
        ours, theirs, version = merges.merge(events)
        name, expected = f"Merge {events.num_rows:,} keys", digest(delta.scan())
        run.faster(name, ours, "delta-rs", theirs, 2)
        tables.check(server, expected)

        server.act("restore", table=TABLE, version=version - 1)
        server.stop()
        server.flags = ("--memory", f"{MEMORY_MIB}MiB")
        server.start()
        took, _ = timed(merges.ours, events)
        run.record(Figure(f"{name} in {MEMORY_MIB} MiB", took * 1000, "ms"))
        run.record(
            Figure(f"{name}, peak resident memory", tables.peak_mib(server), "MiB", at_most=1.25 * MEMORY_MIB)
        )
        tables.check(server, expected)
