"""Full scans, beside a pyarrow Flight server that holds the table in memory, in a process of its own.

The two take turns. A time is the median of 7 scans of a large table or 25 of a small one, after two that
warm up.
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

Scans = dict[str, Callable[[], pa.Table]]


def race(workload: Workload, scans: Scans) -> list[float]:
    """Returns the seconds of each scan."""
    for name, scan in scans.items():
        scan()
        agree(f"{name}'s rows of {workload.name}", digest(scan()), workload.digest())
    rounds = [
        [seconds(scan) for scan in scans.values()]
        for _ in range(workload.run.pick(25 if workload.small else 7, 1))
    ]
    return [median(times) for times in zip(*rounds, strict=True)]


def measure(run: Run) -> None:
    for workload in workloads(run, every_key_set=False):
        with memory_server.serving(workload.path()) as client, run.server() as server:
            scans: Scans = {
                "flightd": partial(server.get, TABLE),
                "pyarrow": lambda: client.do_get(flight.Ticket(b"")).read_all(),
            }
            tables.load_clustered(server, workload)
            ours, peer = race(workload, scans)
            run.faster(f"Full scan, warm, {workload.name}", ours, "pyarrow", peer, 1, workload.main)
            tables.restart_without_cache(server)
            ours, peer = race(workload, scans)
            run.faster(f"Full scan, no cache, {workload.name}", ours, "pyarrow", peer, 0.5, workload.main)
