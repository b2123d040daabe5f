"""Appends of 100 rows from 1 and 16 writers, beside delta-rs.

Writers are threads, each with its own connection or table handle, and run for three seconds. flightd
syncs every commit; delta-rs is not made to. With 16 writers, the better of delta-rs's two rates counts.
"""

from functools import partial

from deltalake import CommitProperties, DeltaTable, write_deltalake

from benchmarks import tables
from benchmarks.answers import agree, digest
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.timing import repeat_together
from benchmarks.workloads import TWO_KEYS, Feed


def flightd_rate(run: Run, writers: int, duration: float) -> float:
    feed = Feed(run, 100, 1000)

    def append(client: Server) -> None:
        client.put(TABLE, feed.next())

    with run.server() as server:
        server.create(TABLE, feed.pool.schema, cluster_by=TWO_KEYS)
        took = repeat_together([partial(append, c) for c in tables.connections(server, writers)], duration)
        tables.check(server, digest(feed.rows()))
    return len(feed.given) / took


def delta_rate(run: Run, writers: int, duration: float) -> float:
    feed = Feed(run, 100, 1000)
    patient = CommitProperties(max_commit_retries=100_000)

    def append(table: DeltaTable) -> None:
        write_deltalake(table, feed.next(), mode="append", commit_properties=patient)

    with run.scratch() as folder:
        DeltaTable.create(folder, feed.pool.schema)
        took = repeat_together([partial(append, DeltaTable(folder)) for _ in range(writers)], duration)
        agree("delta-rs's rows", digest(DeltaTable(folder).scan()), digest(feed.rows()))
    return len(feed.given) / took


def measure(run: Run) -> None:
    duration, best = run.pick(3, 0.1), 0.0
    for writers, target in {1: 1, 16: 10}.items():
        ours, theirs = flightd_rate(run, writers, duration), delta_rate(run, writers, duration)
        best = max(best, theirs)
        name = f"100-row appends, {writers} at a time"
        run.record(Figure(name, ours, "commits/s", "delta-rs", best, at_least=target, headline=True))
        run.detail({"Writers": writers, "flightd (commits/s)": ours, "delta-rs (commits/s)": theirs})
