"""The 99th percentile of selective scans from 32 clients, with and without ingest and OPTIMIZE.

Each client is a thread with its own connection, and sends point and box filters on date and customer
without a pause, for eight seconds. Beside them, one writer appends 10,000 rows ten times a second, and
OPTIMIZE runs in a loop. Every answer's count of the first rows is checked against DuckDB's.
"""

import itertools
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import peers, sales, tables
from benchmarks.answers import agree
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.timing import repeat_together, timed
from benchmarks.workloads import Feed, Workload, unseen_filters

CLIENTS = 32
PAUSE_SECONDS = 0.1


def latencies(
    run: Run, server: Server, counts: dict[str, int], beside: list[Callable[[], None]]
) -> list[float]:
    """Returns the milliseconds of each scan."""
    filters, times = itertools.cycle(counts), []

    def scan(client: Server) -> None:
        where = next(filters)
        took, rows = timed(client.get, TABLE, where=where)
        times.append(took * 1000)
        agree(where, np.count_nonzero(rows["order_id"].to_numpy() < run.rows), counts[where])

    scans = [partial(scan, client) for client in tables.connections(server, CLIENTS)]
    repeat_together([*beside, *scans], run.pick(8, 0.2))
    return times


def measure(run: Run) -> None:
    workload = Workload(run, "sales", run.rows)
    warm_up, filters = unseen_filters(workload, *run.pick((200, 40), (4, 2)))
    with peers.open_duckdb(workload) as connection:
        pairs = zip(filters["point"], filters["box"], strict=False)
        counts = {
            where: connection.sql(f"SELECT count(*) FROM t WHERE {where}").fetchall()[0][0]
            for where in map(sales.sql, itertools.chain.from_iterable(pairs))
        }
    feed, rewritten = Feed(run, run.rows // 1000, 100, first_id=run.rows), []
    with run.server() as server:
        writer, optimizer = tables.connections(server, 2)

        def ingest() -> None:
            took, _ = timed(writer.put, TABLE, feed.next())
            time.sleep(max(PAUSE_SECONDS - took, 0))

        def optimize() -> None:
            rewritten.append(optimizer.act("optimize", table=TABLE)["rows_rewritten"])
            time.sleep(0 if rewritten[-1] else PAUSE_SECONDS)

        tables.load_clustered(server, workload)
        tables.check(server, workload.digest())
        tables.scan_seconds(server, warm_up)
        alone, busy = latencies(run, server, counts, []), latencies(run, server, counts, [ingest, optimize])
        appended = len(feed.given) * feed.batch_rows
        agree("rows after the ingest", server.act("describe", table=TABLE)["rows"], run.rows + appended)
    quiet_p99, busy_p99 = (float(np.percentile(times, 99)) for times in (alone, busy))
    run.record(
        Figure("99th percentile beside ingest and OPTIMIZE", busy_p99, "ms", "alone", quiet_p99, at_most=3)
    )
    run.record(Figure("Median beside them", float(np.median(busy)), "ms", "alone", float(np.median(alone))))
    run.record(Figure("Scans beside them", len(busy), "scans", "alone", len(alone)))
    run.record(Figure("Appended meanwhile", appended, "rows"))
    run.record(Figure("Rewritten meanwhile", sum(rewritten), "rows"))
