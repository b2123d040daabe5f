"""SELECT, look-ups, reads from a replica, merges and the change feed, through each interface.

The server has `--store` on a folder, and one replica. The table is clustered, is in the cache of both, and
has an index on its id. The interfaces take turns, and a time is a median. A merge's events are those of
`merge`. ADBC has no merge of rows in memory, so it ingests them into a table and runs MERGE INTO. A process's
start, the time of `flightd version`, is taken off the command line's times.

An interface may take 1.15 times as long as bare Flight, or 2 ms more. A replica may take 1.15 times as long
as the primary. Reads must agree between interfaces, and each merge's feed must have the rows that it calls
for.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from operator import methodcaller
from statistics import median

import pyarrow as pa

from benchmarks import interfaces, questions, sales, tables
from benchmarks.answers import agree, agree_on_rows, digest
from benchmarks.edits import Edits
from benchmarks.engines.base import merge_clauses
from benchmarks.figures import Figure
from benchmarks.interfaces import BARE, Interface, Upload
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.timing import Times, seconds, shuffled, timed
from benchmarks.workloads import LARGE, Workload, in_both_sizes, real

Fronts = dict[str, Interface]
Connect = Callable[[str], AbstractContextManager[Fronts]]
Read = Callable[[Interface], pa.Table]


def time_reads(fronts: Fronts, reads: Sequence[Read], floats_may_differ: bool = False) -> Times:
    """Each read is made once untimed, so that all interfaces find the same in the cache."""
    times: dict[str, list[float]] = {name: [] for name in fronts}
    for turn, read in enumerate(reads):
        expected = read(fronts[BARE])
        answer = digest(expected) if turn == 0 else None
        for name in shuffled(fronts):
            start = seconds(fronts[name].start)
            took, rows = timed(read, fronts[name])
            times[name].append(took - start)
            agree(f"the shape of the rows through {name}", rows.shape, expected.shape)
            if answer and floats_may_differ:
                agree_on_rows(f"the rows through {name}", rows, expected, ordered=False)
            elif answer:
                agree(f"the rows through {name}", digest(rows), answer)
    return {name: median(taken) for name, taken in times.items()}


class Features:
    def __init__(self, workload: Workload, primary: Server, fronts: Fronts) -> None:
        self.run, self.workload, self.primary, self.fronts = workload.run, workload, primary, fronts
        self.edits = Edits(workload)
        # How often a short call is timed, and a long one.
        self.often, self.seldom = self.run.pick((21, 3 if workload.size == LARGE else 9), (1, 1))
        # A job of Spark's takes seconds, and has no target.
        self.of_spark = "Spark" in fronts
        if self.of_spark:
            self.often = self.seldom = self.run.pick(3, 1)

    def record(self, work: str, times: Times) -> None:
        case, bare = f"{work}, {self.workload.name}", times[BARE] * 1000
        self.run.times(case, times)
        for name, took in times.items():
            if name != BARE:
                most = None if self.of_spark else max(1.15, 1 + 2 / bare)
                self.run.record(Figure(f"{name}, {case}", took * 1000, "ms", BARE, bare, at_most=most))

    def select(self) -> None:
        statements = questions.statements(self.workload, self.often)
        filtered = next(some for question, some in statements.items() if question.kind == questions.FILTERED)
        grouped = [some for question, some in statements.items() if question.kind == questions.GROUPED][-1]
        for work, some in {
            "SELECT of a few rows": filtered,
            "SELECT of many groups": grouped[: self.seldom],
        }.items():
            self.record(work, time_reads(self.fronts, [methodcaller("select", sql) for sql in some], True))

    def look_up(self) -> None:
        for count, rounds in {1: self.often, 1000: self.seldom}.items():
            lists = (self.edits.pick(count)[self.edits.id].to_pylist() for _ in range(rounds))
            reads = [
                methodcaller("scan", f"{self.edits.id} IN ({', '.join(map(str, some))})") for some in lists
            ]
            self.record(f"Look-up of {count:,} by id", time_reads(self.fronts, reads))

    def read_replica(self, replica: Fronts) -> None:
        filters = self.workload.filters(self.often)["box"]
        scans = {"Selective scan": list(map(sales.sql, filters)), "Full scan": [""] * self.seldom}
        for work, wheres in scans.items():
            reads = [methodcaller("scan", where) for where in wheres]
            # Apart, so that each server is timed on a read that it has just made.
            ours, primary = (
                time_reads({BARE: of[BARE]}, reads)[BARE] * 1000 for of in (replica, self.fronts)
            )
            agree("a replica's rows", digest(reads[0](replica[BARE])), digest(reads[0](self.fronts[BARE])))
            name = f"{work} of a replica"
            self.record(name, time_reads(replica, reads))
            self.run.record(
                Figure(f"{name}, {self.workload.name}", ours, "ms", "the primary", primary, at_most=1.15)
            )

    def version(self) -> int:
        return int(self.primary.act("describe", table=TABLE)["version"])

    def merge(self, count: int, rounds: int) -> None:
        """A merge is undone before the next, so that every interface has the same work."""
        times: dict[str, list[float]] = {name: [] for name in self.fronts}
        tenths = {"update_preimage": 5, "update_postimage": 5, "insert": 3, "delete": 1}
        with self.run.scratch() as folder:
            upload, before = Upload.of(self.edits.events(count), folder), self.version()
            for turn in range(rounds):
                for name in shuffled(self.fronts):
                    front = self.fronts[name]
                    if self.version() != before:
                        self.primary.act("restore", table=TABLE, version=before)
                    start = seconds(front.start)
                    took = seconds(front.merge, upload, self.edits.id, merge_clauses(self.edits.changed))
                    times[name].append(took - start)
                    if turn == 0:
                        feed = self.primary.get(
                            TABLE, changes_after=self.version() - 1, columns=["_change_type"]
                        )
                        found = {kind: n * 10 / count for kind, n in Counter(feed[0].to_pylist()).items()}
                        agree(f"the changes of a merge through {name}", found, tenths)
        self.record(f"Merge of {count:,}", {name: median(taken) for name, taken in times.items()})
        reads = [methodcaller("changes", self.version())] * rounds
        self.record(f"Feed of a merge of {count:,}", time_reads(self.fronts, reads))
        self.primary.act("restore", table=TABLE, version=before)


def measure_workload(run: Run, workload: Workload, connect: Connect = interfaces.connect) -> None:
    with run.scratch() as store, run.server("--store", str(store)) as primary:
        tables.load(primary, workload.rows(), workload.keys)
        tables.rebuild(primary)
        primary.act("alter_table", table=TABLE, properties={"index_columns": workload.unique})
        with connect(primary.url) as fronts:
            features = Features(workload, primary, fronts)
            tables.check(primary, workload.digest())
            features.select()
            features.look_up()
            with run.server("--store", str(store), "--replica") as replica:
                tables.check(replica, workload.digest(), min_version=features.version())
                with connect(replica.url) as of_replica:
                    features.read_replica(of_replica)
            features.merge(100, min(features.often, 7))
            if not run.quick:
                features.merge(min(workload.count // 100 * 10, 100_000), 3)


def measure(run: Run) -> None:
    found = [Workload(run, "sales", run.rows), real(run)]
    for workload in in_both_sizes(run, run.pick(found, found[1:])):
        with run.step(workload.name):
            measure_workload(run, workload)
