"""Full scans, beside a pyarrow Flight server that holds the table in memory, in a process of its own.

A time is the median of three scans, after two that warm up.
"""

from collections.abc import Callable
from functools import partial
from statistics import median

import pyarrow as pa
import pyarrow.flight as flight

from benchmarks import memory_server, tables
from benchmarks.answers import agree, digest
from benchmarks.run import Run
from benchmarks.tables import TABLE
from benchmarks.timing import seconds
from benchmarks.workloads import Workload, workloads


def time_scans(name: str, workload: Workload, scan: Callable[[], pa.Table]) -> float:
    scan()
    agree(f"{name}'s rows of {workload.name}", digest(scan()), workload.digest())
    return median(seconds(scan) for _ in range(workload.repeats(3)))


def measure(run: Run) -> None:
    for workload in workloads(run, every_key_set=False):
        with memory_server.serving(workload.path()) as client:
            peer = time_scans("pyarrow", workload, lambda: client.do_get(flight.Ticket(b"")).read_all())
        with run.server() as server:
            tables.load_clustered(server, workload)
            warm = time_scans("flightd", workload, partial(server.get, TABLE))
            tables.restart_without_cache(server)
            uncached = time_scans("flightd", workload, partial(server.get, TABLE))
        run.faster(f"Full scan, warm, {workload.name}", warm, "pyarrow", peer, 1, workload.main)
        run.faster(f"Full scan, no cache, {workload.name}", uncached, "pyarrow", peer, 0.5, workload.main)
