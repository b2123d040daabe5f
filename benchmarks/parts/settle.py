"""Selective scans after 10,000 appends of 100 rows, with no manual OPTIMIZE, beside those after FULL.

Four writers append to an empty table with default properties. It counts as settled once its version has
stood still for twelve seconds. A time is the geometric mean of 120 filters that the warm-up did not use.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from benchmarks import tables
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.workloads import Workload, unseen_filters

WRITERS = 4
BATCH_ROWS = 100
GIVE_UP_SECONDS = 180


def wait_until_still(server: Server, still_seconds: float) -> float:
    """Returns the seconds until the last commit."""
    start = changed = time.monotonic()
    version = server.act("describe", table=TABLE)["version"]
    while time.monotonic() < min(changed + still_seconds, start + GIVE_UP_SECONDS):
        time.sleep(0.1)
        if (latest := server.act("describe", table=TABLE)["version"]) != version:
            version, changed = latest, time.monotonic()
    return changed - start


def measure(run: Run) -> None:
    workload = Workload(run, "sales", run.rows // 10)
    rows = workload.rows()
    warm_up, filters = unseen_filters(workload, *run.pick((40, 40), (2, 2)))
    starts = range(0, rows.num_rows, BATCH_ROWS)

    def write(writer: int, client: Server) -> None:
        for start in starts[writer::WRITERS]:
            client.put(TABLE, rows.slice(start, BATCH_ROWS))

    def cost(server: Server) -> tuple[float, float, int]:
        tables.check(server, workload.digest())
        tables.scan_seconds(server, warm_up)
        percent = mean(tables.percent_read(server, filters).values())
        return (
            tables.scan_seconds(server, filters) * 1000,
            percent,
            server.act("describe", table=TABLE)["files"],
        )

    with run.server() as server:
        server.create(TABLE, rows.schema, cluster_by=workload.keys)
        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(write, range(WRITERS), tables.connections(server, WRITERS)))
        waited = wait_until_still(server, run.pick(12, 0))
        settled = cost(server)
        tables.rebuild(server)
        full = cost(server)
    run.record(
        Figure(f"Scan time after {len(starts):,} appends", settled[0], "ms", "FULL", full[0], at_most=1.5)
    )
    run.record(Figure("Rows read", settled[1], "%", "FULL", full[1], at_most=1.5))
    run.record(Figure("Files", settled[2], "files", "FULL", full[2]))
    run.record(Figure("From the last append until settled", waited, "s"))
