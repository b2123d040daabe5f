"""Selective scans after 10,000 appends of 100 rows, with no manual OPTIMIZE, beside those after FULL.

Four writers append to an empty table with default properties. It counts as settled once its version has
stood still for twelve seconds. A twin table then gets the same rows and OPTIMIZE FULL. The two take turns
at each of about 600 filters that the warm-up did not use. A time is the geometric mean, and a count the mean.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import geometric_mean, mean

from benchmarks import sales, tables
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.timing import seconds
from benchmarks.workloads import Filters, Workload, flatten, unseen_filters

TWIN = "twin"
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


def scan_milliseconds(server: Server, filters: Filters) -> list[float]:
    """Returns the time for the table and for its twin. They take turns, so a slow spell slows both."""
    times: dict[str, list[float]] = {TABLE: [], TWIN: []}
    for i, terms in enumerate(flatten(filters)):
        for table in (TABLE, TWIN) if i % 2 else (TWIN, TABLE):
            times[table].append(seconds(server.get, table, where=sales.sql(terms)) * 1000)
    return [geometric_mean(of_table) for of_table in times.values()]


def counts(server: Server, table: str, filters: Filters) -> dict[str, float]:
    plans = [server.act("explain", table=table, where=sales.sql(terms)) for terms in flatten(filters)]
    return {name: mean(plan[name] for plan in plans) for name in plans[0]}


def measure(run: Run) -> None:
    workload = Workload(run, "sales", run.rows // 10)
    rows = workload.rows()
    warm_up, filters = unseen_filters(workload, *run.pick((200, 40), (2, 2)))
    starts = range(0, rows.num_rows, BATCH_ROWS)

    def write(writer: int, client: Server) -> None:
        for start in starts[writer::WRITERS]:
            client.put(TABLE, rows.slice(start, BATCH_ROWS))

    with run.server() as server:
        server.create(TABLE, rows.schema, cluster_by=workload.keys)
        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(write, range(WRITERS), tables.connections(server, WRITERS)))
        waited = wait_until_still(server, run.pick(12, 0))
        tables.load(server, rows, workload.keys, TWIN)
        tables.rebuild(server, TWIN)
        for table in TABLE, TWIN:
            tables.check(server, workload.digest(), table)
        scan_milliseconds(server, warm_up)
        ours, full = scan_milliseconds(server, filters)
        settled, rebuilt = counts(server, TABLE, filters), counts(server, TWIN, filters)
    run.record(Figure(f"Scan time after {len(starts):,} appends", ours, "ms", "FULL", full, at_most=1.5))
    for name, count, unit, most in (
        ("Rows read", "rows_read", "rows", 1.5),
        ("Row groups read", "row_groups_read", "row groups", None),
        ("Files", "files_total", "files", None),
    ):
        run.record(Figure(name, settled[count], unit, "FULL", rebuilt[count], at_most=most))
    run.record(Figure("From the last append until settled", waited, "s"))
