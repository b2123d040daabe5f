"""OPTIMIZE FULL, beside each peer's nearest equal, and the size of the table that it leaves.

Each engine starts from the rows in its own storage, unclustered, and a peer has its caches filled. delta-rs
Z-orders them. DuckDB copies them to a table in Z-order. ClickHouse copies them to a table that is sorted by
the keys, and Lance sorts them and builds its B-trees: neither clusters on more than the first key. flightd
has `auto_optimize` off, so that all the work is left to the call. A time is the median of three.

A peer that is far behind on the sales with two keys does not run on their other keys. Sizes are those of the
clustered tables that `scans` reads, without Lance's B-trees. flightd and delta-rs both write Snappy.
"""

from functools import partial

from benchmarks import tables
from benchmarks.answers import agree, digest
from benchmarks.engines import ENGINES, Delta, Engine, Flightd, Layout
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.timing import OURS, contenders, peers_in, seconds, take_turns
from benchmarks.workloads import FEW_KEY_SETS, LARGE, Workload, workloads


class Rebuilds:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.columns = list(dict.fromkeys([*workload.unique, *workload.keys]))
        self.expected = digest(workload.rows().select(self.columns))
        self.checked: set[type[Engine]] = set()

    def time(self, kind: type[Engine]) -> float:
        """Returns the seconds of one rebuild. An engine's first is checked."""
        with kind.changing(self.workload, Layout.LOADED) as engine:
            if isinstance(engine, Flightd):
                engine.client.act("alter_table", table=tables.TABLE, cluster_by=self.workload.keys)
            else:
                engine.warm()
            engine.prepare(self.workload)
            took = seconds(engine.optimize, self.workload)
            if kind not in self.checked:
                self.checked.add(kind)
                agree(f"{kind.name}'s rows", digest(engine.scan(None, self.columns)), self.expected)
                if isinstance(engine, Flightd):
                    tables.check(engine.client, self.workload.digest())
        return took


def record_sizes(run: Run, workload: Workload) -> dict[str, float]:
    sizes = {}
    for kind in ENGINES:
        with (
            Flightd.serving(workload)
            if kind is Flightd
            else kind(kind.stored(workload, Layout.CLUSTERED)) as engine
        ):
            sizes[kind.name] = engine.stored_bytes() / 1e6
    least = min(peers_in(sizes), key=sizes.__getitem__)
    beside = partial(Figure, f"Size, {workload.name}", sizes[OURS], "MB")
    run.record(beside(least, sizes[least]).in_summary("Size on disk", workload.name, workload.size))
    run.record(beside(Delta.name, sizes[Delta.name], at_most=1.1))
    return {f"{name} (MB)": megabytes for name, megabytes in sizes.items()}


def measure(run: Run) -> None:
    close: list[str] = []
    for workload in workloads(run, FEW_KEY_SETS):
        with run.step(workload.name):
            rebuilds, everyone = Rebuilds(workload), workload.key_set == "2keys" or workload.size != LARGE
            engines = [kind for kind in ENGINES if everyone or not close or kind.name in close]
            times = take_turns(run.pick(3, 1), {kind.name: partial(rebuilds.time, kind) for kind in engines})
            close = contenders(times) if workload.main else close
            target = 2.5 if workload.size == LARGE and workload.source != "wide" else 2
            run.compare("OPTIMIZE FULL", workload.name, [times], target, size=workload.size)
            run.times(workload.name, times, **record_sizes(run, workload))
