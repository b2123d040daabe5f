"""Merges of scattered keys, alone and with the reading of their changes.

The tables are clustered, and the key is the order's number or the flight's, so no file can be skipped. Of a
merge's events, half update a row, a tenth are stale and change nothing, a tenth delete a row, and the rest
insert one. A time is the median of three different merges, but for the largest, which runs once. All engines
must end with the same rows.

Every engine has its caches filled, and Lance has a B-tree on the key. Lance takes two
commits, and ClickHouse a query, a delete and an insert. Of the peers, only delta-rs has a feed with deleted
rows and the earlier values of updated ones. It is on.
"""

from collections import defaultdict
from statistics import median

import pyarrow as pa

from benchmarks import tables
from benchmarks.answers import Digest, agree, digest
from benchmarks.edits import Edits
from benchmarks.engines import ENGINES, Delta, Engine, Flightd
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.timing import Times, seconds, timed
from benchmarks.workloads import Workload, in_both_sizes, real

MEMORY_MIB = 256


class Merges:
    """The first engine's answers are the ones to match."""

    def __init__(self, workload: Workload) -> None:
        self.workload, self.edits, run = workload, Edits(workload), workload.run
        counts = run.pick({100: 3, 5000: 3}, {100: 1})
        self.events = {count: [self.edits.events(count) for _ in range(n)] for count, n in counts.items()}
        self.largest = self.edits.events(workload.count // 10) if workload.main else None
        # By the number of keys.
        self.merging: dict[int, Times] = defaultdict(dict)
        self.with_feed: dict[int, Times] = defaultdict(dict)
        self.answers: dict[object, Digest] = {}

    def check(self, what: str, key: object, rows: pa.Table) -> None:
        answer = digest(rows)
        agree(what, answer, self.answers.setdefault(key, answer))

    def merge(self, engine: Engine, events: pa.Table) -> float:
        return seconds(engine.merge, events, self.edits.id, self.edits.changed)

    def read_feed(self, engine: Engine, key: object) -> float:
        took, changes = timed(engine.last_changes)
        columns = [*self.edits.rows.column_names, "_change_type"]
        self.check(f"{engine.name}'s changes", key, pa.table(changes).select(columns))
        return took

    def check_rows(self, engine: Engine) -> None:
        self.check(f"{engine.name}'s rows after the merges", "rows", engine.scan(None, self.edits.checked))

    def time(self, engine: Engine) -> None:
        has_feed = isinstance(engine, Flightd | Delta)
        for count, some in self.events.items():
            times = [
                (self.merge(engine, events), self.read_feed(engine, (count, i)) if has_feed else 0)
                for i, events in enumerate(some)
            ]
            self.merging[count][engine.name] = median(took for took, _ in times)
            if has_feed:
                self.with_feed[count][engine.name] = median(map(sum, times))
        if self.largest:
            self.merging[len(self.largest)][engine.name] = self.merge(engine, self.largest)
        self.check_rows(engine)


def measure_memory(run: Run, merges: Merges, ours: Flightd, events: pa.Table) -> None:
    """Undoes the last merge, and repeats it in a new server with little memory."""
    ours.client.act("restore", table=tables.TABLE, version=ours.version - 1)
    ours.server.stop()
    with Flightd(ours.server.data, "--memory", f"{MEMORY_MIB}MiB") as small:
        name = f"Merge {len(events):,} keys"
        run.record(Figure(f"{name} in {MEMORY_MIB} MiB", merges.merge(small, events) * 1000, "ms"))
        peak = tables.peak_mib(small.server)
        run.record(Figure(f"{name}, peak resident memory", peak, "MiB", at_most=1.25 * MEMORY_MIB))
        merges.check_rows(small)


def measure_workload(run: Run, workload: Workload) -> None:
    merges = Merges(workload)
    for kind in ENGINES:
        with kind.changing(workload) as engine:
            engine.prepare(workload)
            engine.warm()
            if isinstance(engine, Delta):
                engine.table.alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
            merges.time(engine)
            if isinstance(engine, Flightd) and merges.largest:
                measure_memory(run, merges, engine, merges.largest)
    for count, times in merges.merging.items():
        case = f"{count:,} keys, {workload.name}"
        run.compare("Merge", case, [times], 2, size=workload.size)
        if workload.main:
            run.compare("Merge beside delta-rs", case, [times], 2 if count > 5000 else 20, among=[Delta.name])
        run.times(case, times)
    for count, times in merges.with_feed.items():
        run.compare(
            "Merge and read its changes", f"{count:,} keys, {workload.name}", [times], 10, size=workload.size
        )


def measure(run: Run) -> None:
    for workload in in_both_sizes(run, [Workload(run, "sales", run.rows), real(run)]):
        with run.step(workload.name):
            measure_workload(run, workload)
