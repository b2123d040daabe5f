"""16 writers, a deleter and an OPTIMIZE loop on one table, for a minute.

Writers append 100 rows at a time. The deleter removes one product after another, from old and new rows
alike. No client retries. `auto_optimize` is off, so that every rewrite is the loop's. At the end, the
table must hold just what the acknowledged jobs left.
"""

import itertools
import sys
import time
from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from benchmarks import tables
from benchmarks.answers import agree, digest
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.timing import repeat_together
from benchmarks.workloads import TWO_KEYS, Feed, Workload

WRITERS = 16


class Jobs:
    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        self.failures: list[pa.ArrowException] = []
        # Rows, by product.
        self.deleted: list[int] = []
        self.optimized_at: list[float] = []

    def append(self, client: Server) -> None:
        client.put(TABLE, self.feed.next())

    def delete(self, client: Server) -> None:
        self.deleted.append(
            client.act("delete", table=TABLE, where=f"product_id = {len(self.deleted)}")["rows"]
        )

    def optimize(self, client: Server) -> None:
        if client.act("optimize", table=TABLE)["files_removed"]:
            self.optimized_at.append(time.perf_counter())

    def attempt(self, job: Callable[[Server], None], client: Server) -> None:
        try:
            job(client)
        except pa.ArrowException as error:
            print(f"{job.__name__} failed: {error}", file=sys.stderr)
            self.failures.append(error)


def check(server: Server, first: pa.Table, jobs: Jobs) -> None:
    sent, products = pa.concat_tables([first, jobs.feed.rows()]), len(jobs.deleted)
    kept = sent.filter(pc.field("product_id") >= products)
    tables.check(server, digest(kept), where=f"product_id >= {products}")
    agree("rows", server.get(TABLE, columns=[]).num_rows, sent.num_rows - sum(jobs.deleted))
    revived = server.get(TABLE, where=f"product_id < {products} AND order_id < {first.num_rows}")
    agree("deleted rows that are back", revived.num_rows, 0)


def measure(run: Run) -> None:
    first = Workload(run, "sales", run.rows // 10).rows()
    jobs = Jobs(Feed(run, 100, run.pick(10_000, 100), first_id=first.num_rows))
    work = [jobs.append] * WRITERS + [jobs.delete, jobs.optimize]
    with run.server() as server:
        tables.load(server, first, TWO_KEYS)
        tables.rebuild(server)
        clients = zip(work, tables.connections(server, len(work)), strict=True)
        attempts = [partial(jobs.attempt, job, client) for job, client in clients]
        start = time.perf_counter()
        took = repeat_together(attempts, run.pick(60, 0.5))
        agree("failed jobs", jobs.failures, [])
        check(server, first, jobs)
    gap = max(
        later - earlier for earlier, later in itertools.pairwise([start, *jobs.optimized_at, start + took])
    )
    run.record(Figure("Failed jobs", len(jobs.failures), "jobs", at_most=0))
    run.record(Figure("Longest time without a finished OPTIMIZE", gap, "s", at_most=15))
    run.record(Figure("OPTIMIZEs committed", len(jobs.optimized_at), "jobs"))
    run.record(Figure("Appends committed", len(jobs.feed.given), "jobs"))
    run.record(Figure("Deletes committed", len(jobs.deleted), "jobs"))
