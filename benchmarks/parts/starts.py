"""The first 10 and the first 100 selective scans after a start.

Every engine has just opened its table, and the files are in the page cache. flightd is a new process with
default settings, or with `--cache 0`. A peer is opened anew in the client's process, so its code is loaded
already. Starting, opening and connecting are not timed. The filters are points, ranges and boxes in turn, all
different, and follow each other without a pause. A time is their sum, and the median of 15 starts for the
first 10, and of 9 for the first 100. Engines take turns, in random order. A peer's better layout counts.

A peer that takes over twice as long as the best for the first 10 does not go on to 100.
"""

import itertools
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from benchmarks import sales
from benchmarks.answers import Digest, agree, digest
from benchmarks.engines import DELTA_READERS, ClickHouse, DuckDB, Engine, Flightd, Lance
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.timing import OURS, UNCACHED, Times, peers_in, take_turns, timed
from benchmarks.workloads import Workload, unseen_filters, workloads

Open = Callable[[], Engine]

PEERS: list[type[Engine]] = [DuckDB, *DELTA_READERS, Lance, ClickHouse]


class Starts:
    def __init__(self, workload: Workload, count: int) -> None:
        drawn = unseen_filters(workload, count, 0)[1].values()
        self.filters = [terms for some in itertools.zip_longest(*drawn) for terms in some if terms]
        self.answers: dict[int, Digest] = {}
        self.checked: set[tuple[str, int]] = set()

    def time(self, name: str, start: Open, count: int) -> float:
        """Returns the seconds of the first scans. An engine's first answers to them are checked."""
        with start() as engine:
            took, found = timed(lambda: [engine.scan(terms) for terms in self.filters[:count]])
        if (name, count) not in self.checked:
            self.checked.add((name, count))
            for i, answer in enumerate(map(digest, found)):
                agree(f"{name}, {sales.sql(self.filters[i])}", answer, self.answers.setdefault(i, answer))
        return took

    def race(self, engines: dict[str, Open], count: int, rounds: int, least: int) -> Times:
        trials = {name: partial(self.time, name, start, count) for name, start in engines.items()}
        return take_turns(rounds, trials, least=least)


def record(run: Run, workload: Workload, count: int, by_layout: Times) -> None:
    name, times = f"First {count} scans after a start", Times()
    for engine, took in sorted(by_layout.items(), key=lambda item: -item[1]):
        times[engine.partition(":")[0]] = took
    run.compare(name, workload.name, [times], 2, size=workload.size)
    ours, uncached = times[OURS] * 1000, times[UNCACHED] * 1000
    run.record(Figure(f"{name}, {workload.name}", ours, "ms", "`--cache 0`", uncached, 0.95, speedup=True))
    run.times(f"{workload.name}, first {count}", dict(reversed(times.items())))


def measure_workload(run: Run, workload: Workload) -> None:
    few, many = run.pick((10, 100), (1, 3))
    starts = Starts(workload, many)
    with ExitStack() as folders:

        def ours(*flags: str) -> Open:
            # Each start has a copy of its own, which has learned nothing from the scans before.
            return lambda: Flightd(folders.enter_context(Flightd.copy(workload)), *flags)

        engines = {OURS: ours(), UNCACHED: ours("--cache", "0")}
        for peer in PEERS:
            for layout in peer.scan_layouts(workload):
                folder = folders.enter_context(peer.readable(workload, layout))
                engines[f"{peer.name}:{layout.name}"] = partial(peer, folder)
        first = starts.race(engines, few, run.pick(15, 1), least=2)
        record(run, workload, few, first)
        peers = peers_in(first)
        behind = {name for name in peers if first[name] > 2 * min(map(first.__getitem__, peers))}
        engines = {name: start for name, start in engines.items() if name not in behind}
        record(run, workload, many, starts.race(engines, many, run.pick(9, 1), least=1))


def measure(run: Run) -> None:
    for workload in workloads(run):
        with run.step(workload.name):
            measure_workload(run, workload)
