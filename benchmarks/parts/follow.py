"""The time from a commit's acknowledgement to its batch at a follower of the change feed, on loopback.

One connection appends 100 rows at a time, 500 times, and waits each time until a thread with another has
received them. A batch that comes before the acknowledgement counts as 0. The small scan is a warm one of a
table of 100 rows. Times are medians.
"""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import pyarrow as pa
import pyarrow.flight as flight

from benchmarks.answers import agree, digest
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.tables import TABLE
from benchmarks.timing import seconds
from benchmarks.workloads import TWO_KEYS, Feed


def receive(stream: flight.FlightStreamReader) -> tuple[float, pa.RecordBatch]:
    """Returns the next rows, and when they came. A background OPTIMIZE sends a batch with none."""
    while not (batch := stream.read_chunk().data).num_rows:
        pass
    return time.perf_counter(), batch


def measure(run: Run) -> None:
    commits = run.pick(500, 5)
    feed, batches, delays, totals = Feed(run.seed, 100, commits), [], [], []
    with run.server() as server, flight.connect(server.url) as follower, ThreadPoolExecutor(1) as thread:
        server.put("small", feed.batch(0))
        scan = median(seconds(server.get, "small") for _ in range(commits))
        server.create(TABLE, feed.batch(0).schema, cluster_by=TWO_KEYS)
        ticket = json.dumps({"table": TABLE, "changes_after": 1, "follow": True})
        stream = follower.do_get(flight.Ticket(ticket.encode()))
        for i in range(commits):
            rows, waiting, start = feed.batch(i), thread.submit(receive, stream), time.perf_counter()
            server.put(TABLE, rows)
            acknowledged = time.perf_counter()
            received, batch = waiting.result()
            batches.append(batch.select(rows.column_names))
            delays.append(max(received - acknowledged, 0))
            totals.append(received - start)
        stream.cancel()
    agree("the follower's rows", digest(pa.Table.from_batches(batches)), digest(feed.rows(range(commits))))
    delay = median(delays) * 1000
    run.record(Figure("From a commit to a follower", delay, "ms", "a small scan", scan * 1000, at_most=3))
    run.detail(
        {
            "From the acknowledgement (ms)": delay,
            "99th percentile (ms)": sorted(delays)[commits * 99 // 100] * 1000,
            "From the append's start (ms)": median(totals) * 1000,
        }
    )
