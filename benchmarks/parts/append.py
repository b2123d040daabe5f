"""A bulk append to a new table, beside delta-rs.

A time is the median of three. flightd syncs its files and its commit; delta-rs is not made to. It is told
which columns a dictionary does not suit. Keys play no part in an append, so one set stands for all.
"""

from statistics import median

from deltalake import DeltaTable, write_deltalake

from benchmarks import peers, tables
from benchmarks.answers import agree, digest
from benchmarks.run import Run
from benchmarks.tables import TABLE
from benchmarks.timing import seconds
from benchmarks.workloads import workloads


def measure(run: Run) -> None:
    for workload in workloads(run, every_key_set=False):
        rows, ours, theirs = workload.rows(), [], []
        properties = peers.delta_properties(workload, clustered=False)
        for repeat in range(workload.repeats(3)):
            with run.server() as server:
                server.create(TABLE, rows.schema, cluster_by=workload.keys)
                ours.append(seconds(server.put, TABLE, rows))
                if repeat == 0:
                    tables.check(server, workload.digest())
            with run.scratch() as folder:
                table = DeltaTable.create(folder, rows.schema)
                theirs.append(
                    seconds(write_deltalake, table, rows, mode="append", writer_properties=properties)
                )
                if repeat == 0:
                    agree("delta-rs's rows", digest(table.scan()), workload.digest())
        run.faster(
            f"Bulk append, {workload.name}", median(ours), "delta-rs", median(theirs), 2, workload.main
        )
