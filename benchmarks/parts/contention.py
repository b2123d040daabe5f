"""16 writers, a deleter and an OPTIMIZE loop on one table, each in a process of its own, for 30 seconds.

Writers append 100 rows at a time. The deleter removes one product after another, from old and new rows
alike. No client retries, and a job that fails ends the part. `auto_optimize` is off, so that every rewrite is
the loop's. At the end, the table must hold just what the acknowledged jobs left.
"""

import itertools

import pyarrow as pa
import pyarrow.compute as pc

from benchmarks import crowd, tables
from benchmarks.answers import agree, digest
from benchmarks.crowd import Job
from benchmarks.engines import Flightd, Remote
from benchmarks.figures import Figure
from benchmarks.parts.commits import writer
from benchmarks.run import Run
from benchmarks.server import Client
from benchmarks.tables import TABLE
from benchmarks.workloads import TWO_KEYS, Feed, Workload


def delete(ours: Remote, product: int) -> int:
    return int(ours.client.act("delete", table=TABLE, where=f"product_id = {product}")["rows"])


def optimize(ours: Remote, _: int) -> int:
    return int(ours.client.act("optimize", table=TABLE)["rows_rewritten"])


def check(client: Client, first: pa.Table, appended: pa.Table, deleted: list[int]) -> None:
    """`deleted` is the number of rows, by product."""
    sent, products = pa.concat_tables([first, appended]), len(deleted)
    kept = sent.filter(pc.field("product_id") >= products)
    tables.check(client, digest(kept), where=f"product_id >= {products}")
    agree("rows", client.get(TABLE, columns=[]).num_rows, sent.num_rows - sum(deleted))
    revived = client.get(TABLE, where=f"product_id < {products} AND order_id < {first.num_rows}")
    agree("deleted rows that are back", revived.num_rows, 0)


def measure(run: Run) -> None:
    first, count = Workload(run, "sales", run.rows // 10).rows(), run.pick(16, 1)
    feed = Feed(run.seed, 100, run.pick(10_000, 100), first_id=first.num_rows)
    with run.scratch() as folder, Flightd(folder) as ours, crowd.processes(count + 2) as clients:
        tables.load(ours.client, first, TWO_KEYS)
        tables.rebuild(ours.client)
        jobs = [Job(ours.connector(), delete), Job(ours.connector(), optimize)]
        jobs += [writer(ours, feed, 10 * number) for number in range(count)]
        deletes, rewrites, *writers = clients.run(jobs, run.pick(30, 0.3))
        appended = [step.result for steps in writers for step in steps]
        check(ours.client, first, feed.rows(appended), [step.result for step in deletes])
    optimized_at = [step.end for step in rewrites if step.result]
    moments = itertools.pairwise([rewrites[0].start, *optimized_at, rewrites[-1].end])
    gap = max(later - earlier for earlier, later in moments)
    run.record(Figure("Longest time without a finished OPTIMIZE", gap, "s", at_most=15))
    run.record(Figure("OPTIMIZEs committed", len(optimized_at), "jobs"))
    run.record(Figure("Appends committed", len(appended), "jobs"))
    run.record(Figure("Deletes committed", len(deletes), "jobs"))
