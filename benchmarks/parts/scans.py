"""Selective scans of all columns, beside DuckDB on its own format and the readers of delta-rs's files.

DuckDB runs in process, on a table that is Z-ordered by quantile ranks. flightd and DuckDB warm up with a
full scan and 24 filters of each kind. Then 12 other filters of each kind are timed, once each. A time is
the geometric mean over the filters. delta-rs's Z-ordered files are read by delta-rs, Polars and DuckDB
(with and without pruning by the log). Those within 1.5 times of the fastest on the warm-up's filters are
timed, and the best for each kind counts.

"Sending alone" is a scan with no filter, and a limit of as many rows: what the connection takes, however
quickly the rows are found.
"""

from collections.abc import Sequence
from statistics import geometric_mean

from benchmarks import peers, sales, tables
from benchmarks.answers import Digest, agree, digest
from benchmarks.figures import Figure
from benchmarks.peers import Reader
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.timing import seconds, timed
from benchmarks.workloads import Filters, Workload, flatten, unseen_filters, workloads

# Seconds by kind of filter.
Times = dict[str, float]

WARM, UNCACHED, DUCKDB, DELTA = "flightd", "flightd, no cache", "DuckDB", "delta-rs's files"
SENDING = "Sending alone"


class Race:
    """Times readers on the same filters. The first reader's answers are the ones to match."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.warm_up, self.filters = unseen_filters(workload, *workload.run.pick((12, 24), (2, 2)))
        self.answers: dict[str, Digest] = {}

    def time(self, name: str, read: Reader, kind: str) -> float:
        times = []
        for terms in self.filters[kind]:
            took, rows = timed(read, terms)
            where, answer = sales.sql(terms), digest(rows)
            agree(f"{name} on {self.workload.name}, {where}", answer, self.answers.setdefault(where, answer))
            times.append(took)
        return geometric_mean(times)

    def time_kinds(self, name: str, read: Reader, warm_up: Filters) -> Times:
        for terms in flatten(warm_up):
            read(terms)
        return {kind: self.time(name, read, kind) for kind in self.filters}

    def trial(self, kind: str) -> list[sales.Filter]:
        return self.warm_up[kind][: max(len(self.workload.keys), 2)]

    def best(self, readers: dict[str, Reader], kind: str) -> tuple[float, str]:
        trials = {name: sum(seconds(read, t) for t in self.trial(kind)) for name, read in readers.items()}
        limit = 1.5 * self.workload.run.pick(min, max)(trials.values())
        return min((self.time(name, readers[name], kind), name) for name in readers if trials[name] <= limit)


def time_sending(server: Server, filters: list[sales.Filter]) -> float:
    times = []
    for count in [server.get(TABLE, where=sales.sql(terms)).num_rows for terms in filters]:
        took, rows = timed(server.get, TABLE, limit=count)
        digest(rows)  # As in a race, this leaves the server idle and the CPU's caches cold.
        agree("rows under a limit", rows.num_rows, count)
        times.append(took)
    return geometric_mean(times)


def time_engines(run: Run, workload: Workload) -> dict[str, Times]:
    race, times = Race(workload), {}
    with peers.open_duckdb(workload) as connection:
        agree("DuckDB's rows", digest(connection.sql("FROM t").to_arrow_table()), workload.digest())
        times[DUCKDB] = race.time_kinds(DUCKDB, peers.duckdb_reader(connection), race.warm_up)

    with run.server() as server:

        def read(terms: sales.Filter) -> object:
            return server.get(TABLE, where=sales.sql(terms))

        tables.load_clustered(server, workload)
        tables.check(server, workload.digest())
        times[WARM] = race.time_kinds(WARM, read, race.warm_up)
        times[SENDING] = {kind: time_sending(server, filters) for kind, filters in race.filters.items()}
        percent = tables.percent_read(server, workload.filters())
        tables.restart_without_cache(server)
        times[UNCACHED] = race.time_kinds(UNCACHED, read, {kind: race.trial(kind) for kind in race.filters})

    readers = peers.delta_readers(workload)
    for reader in readers.values():
        reader(race.warm_up["range"][-1])
    times[DELTA] = {}
    for kind in race.filters:
        times[DELTA][kind], winner = race.best(readers, kind)
        row = {
            f"{engine} (ms)": times[engine][kind] * 1000
            for engine in (WARM, SENDING, UNCACHED, DUCKDB, DELTA)
        }
        run.detail(
            {"Filters": f"{workload.name}, {kind}", **row, "Best reader": winner, "% read": percent[kind]}
        )

    if workload.main:
        for kind, limit in {"point": 4, "box": 0.6}.items():
            run.record(
                Figure(f"Rows read by {kind} filters, {workload.name}", percent[kind], "%", at_most=limit)
            )
        for kind in race.filters:
            run.faster(
                f"Scans, warm, {kind}, {workload.name}",
                times[WARM][kind],
                DELTA,
                times[DELTA][kind],
                2,
                headline=False,
            )
    return times


def record(run: Run, name: str, measured: Sequence[dict[str, Times]]) -> None:
    def mean(engine: str) -> float:
        return geometric_mean(took for times in measured for took in times[engine].values())

    for state, ours, other, target in (
        ("warm", WARM, DUCKDB, 2),
        ("warm", WARM, DELTA, 10),
        ("no cache", UNCACHED, DELTA, 3),
    ):
        run.faster(f"Scans, {state}, {name}", mean(ours), other, mean(other), target, len(measured) > 1)
    if len(measured) > 1:
        for other in (DUCKDB, DELTA):
            floor, theirs = mean(SENDING) * 1000, mean(other) * 1000
            run.record(Figure(f"{SENDING}, {name}", floor, "ms", other, theirs, speedup=True))


def measure(run: Run) -> None:
    by_size: dict[str, list[dict[str, Times]]] = {}
    for workload in workloads(run):
        times = time_engines(run, workload)
        record(run, workload.name, [times])
        by_size.setdefault("small" if workload.small else "large", []).append(times)
    for size, measured in by_size.items():
        if len(measured) > 1:
            record(run, f"all {len(measured)} {size} workloads", measured)
