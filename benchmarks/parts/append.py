"""A bulk append to a new table, beside delta-rs.

A time is the median of three. flightd syncs its files and its commit; delta-rs is not made to. It is told
which columns a dictionary does not suit. Keys play no part in an append, so one set stands for all.

"Receiving alone" is the same upload under a request id that has been used, whose rows the server reads
off the connection and drops.
"""

from functools import partial
from statistics import median

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from benchmarks import peers, tables
from benchmarks.answers import agree, digest
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.timing import seconds
from benchmarks.workloads import workloads


def time_receiving(server: Server, rows: pa.Table) -> list[float]:
    upload = partial(server.put, TABLE, rows, request_id="once", expected_rows=rows.num_rows)
    upload()
    return [seconds(upload) for _ in range(3)]


def measure(run: Run) -> None:
    for workload in workloads(run, every_key_set=False):
        rows, ours, receiving, theirs = workload.rows(), [], [], []
        properties = peers.delta_properties(workload, clustered=False)
        for repeat in range(run.pick(3, 1)):
            with run.server() as server:
                server.create(TABLE, rows.schema, cluster_by=workload.keys)
                ours.append(seconds(server.put, TABLE, rows))
                if repeat == 0:
                    tables.check(server, workload.digest())
                    receiving = time_receiving(server, rows)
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
        times = {"flightd": ours, "Receiving alone": receiving, "delta-rs": theirs}
        run.detail(
            {"Milliseconds": workload.name, **{name: median(took) * 1000 for name, took in times.items()}}
        )
