"""Selective scans of all columns, with warm caches and with none.

Each engine warms up with a full scan and up to 24 filters of each kind. Then 12 other filters of each kind
are timed, once each, and a time is the geometric mean. For each kind, a peer's better layout counts, and then
the best peer. Without its cache, flightd is set against the peers that keep no rows in memory either: Lance
and the readers of delta-rs's files.

"Sending alone" is a scan with no filter, and a limit of as many rows: what the connection takes, however
quickly the rows are found. Where that is not twice as fast as the best peer, it sets the target.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

from benchmarks import sales, tables
from benchmarks.answers import Digest, agree, digest
from benchmarks.engines import DELTA_READERS, ClickHouse, DuckDB, Engine, Flightd, Lance, OnSocket, Remote
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.tables import TABLE
from benchmarks.timing import OURS, UNCACHED, UNIX, Series, Times, timed, warm_up
from benchmarks.workloads import Workload, unseen_filters, workloads

SENDING = f"{OURS}, sending alone"
FILE_READERS = [reader.name for reader in DELTA_READERS]


class Race:
    """Times engines on the same filters. The first engine's answers are the ones to match."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.warm_up, self.filters = unseen_filters(workload, *workload.run.pick((12, 24), (1, 1)))
        self.answers: dict[str, Digest] = {}
        # By kind of filter.
        self.times: dict[str, Times] = {kind: {} for kind in self.filters}

    def check(self, name: str, terms: sales.Filter, rows: Any) -> None:
        where, answer = sales.sql(terms), digest(rows)
        agree(f"{name} on {self.workload.name}, {where}", answer, self.answers.setdefault(where, answer))

    def time(self, name: str, engine: Engine, series: Callable[[str], Series] = lambda _: Series()) -> None:
        """`series` gives, for a kind of filter, the peers that this one may fall behind."""
        for filters in self.warm_up.values():
            warm_up(engine.scan, filters)
        for kind, filters in self.filters.items():
            if filters:
                took = series(kind).time(engine.scan, filters, partial(self.check, name))
                self.times[kind][name] = min(took, self.times[kind].get(name, took))

    def time_peers(self, peers: list[type[Engine]]) -> None:
        series: dict[str, Series] = defaultdict(Series)
        for peer in peers:
            for layout in peer.scan_layouts(self.workload):
                with peer.reading(self.workload, layout) as engine:
                    self.time(peer.name, engine, series.__getitem__)

    def time_sending(self, ours: Remote) -> None:
        for kind, filters in self.filters.items():
            times = []
            for count in (self.answers[sales.sql(terms)].rows for terms in filters):
                took, rows = timed(ours.client.get, TABLE, limit=count)
                digest(rows)  # As in a race, this leaves the server idle and the CPU's caches cold.
                agree("rows under a limit", rows.num_rows, count)
                times.append(took)
            if times:
                self.times[kind][SENDING] = geometric_mean(times)


def measure_workload(run: Run, workload: Workload) -> list[Times]:
    """Returns the times for each kind of filter."""
    race = Race(workload)
    with OnSocket.reading(workload) as ours:
        ours.tcp.warm()
        race.time(OURS, ours.tcp)
        race.time_sending(ours.tcp)
        race.time(UNIX, ours)
        percent = tables.percent_read(ours.client, workload.filters(run.pick(40, 2)))
    with Flightd.serving(workload, "--cache", "0") as uncached:
        race.time(UNCACHED, uncached)
    race.time_peers([DuckDB, ClickHouse])
    race.time_peers([*DELTA_READERS, Lance])

    for kind, times in race.times.items():
        run.times(f"{workload.name}, {kind}", times, **{"% read": percent[kind]})
    for kind, limit in {"point": 4, "box": 0.6}.items() if workload.main else ():
        run.record(Figure(f"Rows read by {kind} filters, {workload.name}", percent[kind], "%", at_most=limit))
    return [times for times in race.times.values() if times]


def record(run: Run, case: str, measures: list[Times], size: str = "") -> None:
    warm = run.compare("Selective scans, warm", case, measures, 2, size=size)
    sending = 1000 * geometric_mean(times[SENDING] for times in measures)
    if (warm.other or 0) < 2 * sending:
        warm.at_least = None
        run.record(Figure(warm.name, warm.ours, "ms", "sending alone", sending, at_most=1.25))
    run.compare("Selective scans, warm, Unix socket", case, measures, None, ours=UNIX, size=size)
    uncached = partial(run.compare, case=case, measures=measures, ours=UNCACHED)
    uncached("Selective scans, no cache", at_least=None, among=[*FILE_READERS, Lance.name], size=size)
    uncached("The same beside delta-rs's files", at_least=4, among=FILE_READERS)


def measure(run: Run) -> None:
    by_size: dict[str, list[list[Times]]] = defaultdict(list)
    for workload in workloads(run, sales.KEY_SETS):
        with run.step(workload.name):
            measures = measure_workload(run, workload)
            record(run, workload.name, measures, workload.size)
            by_size[workload.size].append(measures)
    for size, measured in by_size.items():
        if len(measured) > 1:
            record(run, f"all {len(measured)} {size} workloads", [t for some in measured for t in some])
