"""A table of 100,000 files: planning, committing and starting.

One upload makes the files, with ten rows in each partition. Planning is a round trip of `explain`, for a
range of a column that is not the partition's. Starting lasts from the process's start to its first plan.
Times are medians, of 100 plans, 100 commits and three starts.
"""

from statistics import median
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from benchmarks import sales, tables
from benchmarks.answers import agree, digest
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.tables import TABLE
from benchmarks.timing import seconds

FILE_ROWS = 10
FEW_FILES = 100


class Times(NamedTuple):
    plan: float
    commit: float
    start: float


def time_table(run: Run, files: int) -> Times:
    count, calls = files * FILE_ROWS, run.pick(100, 3)
    rows = sales.rows(count, run.seed).append_column("shop", pa.array(np.arange(count) // FILE_ROWS))
    firsts = [int(first) for first in np.random.default_rng(run.seed).integers(0, count - 50, calls)]
    filters = [f"order_id BETWEEN {first} AND {first + 49}" for first in firsts]
    appends = [rows.slice(first - first % FILE_ROWS, FILE_ROWS) for first in firsts]
    with run.server() as server:

        def start() -> None:
            server.start()
            server.act("explain", table=TABLE, where=filters[0])

        server.create(TABLE, rows.schema, partition_by=["shop"])
        server.put(TABLE, rows)
        agree("files", server.act("describe", table=TABLE)["files"], files)
        plan = median(seconds(server.act, "explain", table=TABLE, where=where) for where in filters)
        tables.check(server, digest(rows.slice(firsts[0], 50)), where=filters[0])
        commit = median(seconds(server.put, TABLE, batch) for batch in appends)
        starts = []
        for _ in range(run.pick(3, 1)):
            server.stop()
            starts.append(seconds(start))
        agree("rows", server.act("describe", table=TABLE)["rows"], count + calls * FILE_ROWS)
    return Times(plan * 1000, commit * 1000, median(starts) * 1000)


def measure(run: Run) -> None:
    files = max(run.rows // 100, FEW_FILES)
    few, many = time_table(run, FEW_FILES), time_table(run, files)
    run.record(Figure(f"Plan a selective scan, {files:,} files", many.plan, "ms", at_most=5))
    run.record(Figure(f"Commit, {files:,} files", many.commit, "ms", "100 files", few.commit, at_most=2))
    run.record(Figure(f"Start, {files:,} files", many.start, "ms", at_most=2000))
