"""Selective scans from 32 clients, beside the peers, and then beside ingest and OPTIMIZE.

Each client is a process, and sends point and box filters on date and customer without a pause for five
seconds, of which the first is not counted. The clients of DuckDB and ClickHouse are threads with a connection
each, since only those share a cache. Lance's each load the pages of the B-trees that they need.

Then one more process appends 10,000 rows to flightd ten times a second, and another runs OPTIMIZE in a loop.
Every answer's count of the first rows is checked against DuckDB's.
"""

import itertools
from functools import partial

import numpy as np
import pyarrow as pa

from benchmarks import crowd, sales
from benchmarks.answers import agree
from benchmarks.crowd import Crowd, Job, Step
from benchmarks.engines import ClickHouse, DuckDB, Engine, Flightd, Lance
from benchmarks.engines.delta import ByDuckDB
from benchmarks.figures import Figure
from benchmarks.parts.commits import writer
from benchmarks.parts.contention import optimize
from benchmarks.run import Run
from benchmarks.tables import TABLE
from benchmarks.timing import OURS, peers_in
from benchmarks.workloads import Feed, Workload, unseen_filters

PERIOD_SECONDS = 0.1
BUSY = f"{OURS}, beside ingest and OPTIMIZE"

# Filters, each with the number of the table's first rows that pass it.
Counts = list[tuple[sales.Filter, int]]


def scan(counts: Counts, first_rows: int, first: int, engine: Engine, done: int) -> None:
    terms, expected = counts[(first + done) % len(counts)]
    ids = pa.table(engine.scan(terms))["order_id"].to_numpy()
    agree(f"{engine.name}, {terms}", np.count_nonzero(ids < first_rows), expected)


def serve(
    run: Run, clients: Crowd, engine: Engine, counts: Counts, beside: list[Job]
) -> tuple[dict[str, float], list[list[Step]]]:
    """Returns the measures of the scans, and the steps of the other jobs."""
    count, (duration, ignored) = run.pick(32, 1), run.pick((5, 1), (0.05, 0))
    firsts = (i * len(counts) // count for i in range(count))
    jobs = [Job(engine.connector(), partial(scan, counts, run.rows, first)) for first in firsts]
    steps = clients.run([*jobs, *beside], duration, engine.multiprocess)
    start = min(of_client[0].start for of_client in steps) + ignored
    counted = [step for of_client in steps[:count] for step in of_client if step.end >= start]
    median, high = np.percentile([1000 * (step.end - step.start) for step in counted], [50, 99])
    rate = len(counted) / (max(step.end for step in counted) - start)
    return {"Scans a second": rate, "Median (ms)": median, "99th percentile (ms)": high}, steps[count:]


def measure(run: Run) -> None:
    workload = Workload(run, "sales", run.rows)
    _, drawn = unseen_filters(workload, run.pick(200, 4), 0)
    filters = list(itertools.chain.from_iterable(zip(drawn["point"], drawn["box"], strict=False)))
    with DuckDB.reading(workload) as duckdb:
        counts = [(terms, len(duckdb.scan(terms, ["order_id"]))) for terms in filters]
    feed, measures = Feed(run.seed, run.rows // 1000, 50, first_id=run.rows), {}
    with crowd.processes(run.pick(34, 3)) as clients:
        with Flightd.reading(workload) as ours:
            measures[OURS], _ = serve(run, clients, ours, counts, [])
            beside = [writer(ours, feed, 0, PERIOD_SECONDS), Job(ours.connector(), optimize, PERIOD_SECONDS)]
            measures[BUSY], (appends, rewrites) = serve(run, clients, ours, counts, beside)
            appended = len(appends) * feed.batch_rows
            agree(
                "rows after the ingest", ours.client.act("describe", table=TABLE)["rows"], run.rows + appended
            )
        for peer in (DuckDB, ByDuckDB, Lance, ClickHouse):
            with run.step(peer.name), peer.reading(workload) as engine:
                measures[peer.name], _ = serve(run, clients, engine, counts, [])

    rates = {name: measured["Scans a second"] for name, measured in measures.items()}
    best, name = max(peers_in(rates), key=rates.__getitem__), "Selective scans from 32 clients"
    run.record(Figure(name, rates[OURS], "scans/s", best, rates[best], 2).in_summary(name, workload.name))
    busy, alone = (measures[state]["99th percentile (ms)"] for state in (BUSY, OURS))
    run.record(Figure("99th percentile beside ingest and OPTIMIZE", busy, "ms", "alone", alone, at_most=3))
    run.record(Figure("Appended meanwhile", appended, "rows"))
    run.record(Figure("Rewritten meanwhile", sum(step.result for step in rewrites), "rows"))
    for engine_name, measured in measures.items():
        run.detail({"Engine": engine_name, **measured})
