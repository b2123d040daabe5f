"""OPTIMIZE FULL, beside delta-rs's Z-order and a Z-ordered rebuild in DuckDB.

Each engine starts from the rows in its own storage, unclustered. A time is the median of three.
flightd has `auto_optimize` off, so that all the work is left to the call.
Sizes compare flightd's default files with delta-rs's, both in Snappy. delta-rs is told which columns a
dictionary does not suit.
"""

from statistics import median

from deltalake import DeltaTable

from benchmarks import peers, tables
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.tables import TABLE
from benchmarks.timing import seconds
from benchmarks.workloads import Workload, workloads


def build_flightd(workload: Workload) -> tuple[float, int]:
    """Returns the seconds that OPTIMIZE FULL takes, and the bytes that it leaves."""
    with workload.run.server() as server:
        tables.load(server, workload.rows(), workload.keys)
        took = seconds(tables.rebuild, server)
        tables.check(server, workload.digest())
        return took, server.act("describe", table=TABLE)["bytes"]


def measure(run: Run) -> None:
    for workload in workloads(run):
        repeats = range(run.pick(3, 1))
        times, sizes = zip(*(build_flightd(workload) for _ in repeats), strict=True)
        others = {
            "delta-rs": median(peers.build_delta(workload) for _ in repeats),
            "DuckDB": median(peers.build_duckdb(workload) for _ in repeats),
        }
        best = min(others, key=others.__getitem__)
        run.faster(f"OPTIMIZE FULL, {workload.name}", median(times), best, others[best], 2, workload.main)
        delta_mb = peers.delta_bytes(DeltaTable(peers.delta_folder(workload))) / 1e6
        run.record(Figure(f"Size, {workload.name}", sizes[0] / 1e6, "MB", "delta-rs", delta_mb, at_most=1.1))
        run.detail({"Seconds": workload.name, "flightd": median(times), **others})
