"""What a part is given: sizes, folders, servers, and a place for its figures."""

import tempfile
import traceback
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import TypeVar

from benchmarks.figures import Figure, Result
from benchmarks.server import Server
from benchmarks.timing import OURS, Times, peers_in

T = TypeVar("T")


@dataclass
class Run:
    quick: bool
    seed: int
    rows: int
    upkeep_rows: int
    only: str
    # For generated rows and the peers' tables, which later runs find there.
    cache: Path
    # For what lasts only as long as this run. It is on the cache's disk.
    shared: Path
    result: Result

    def pick(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Gives an empty folder beside the cache. The system's own may be in memory, where syncs are free."""
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self.shared) as folder:
            yield Path(folder)

    @contextmanager
    def server(self, *flags: str) -> Iterator[Server]:
        with self.scratch() as folder, Server(folder, *flags) as server:
            yield server

    @contextmanager
    def caching(self, path: Path) -> Iterator[Path]:
        """Gives a folder to fill, which comes to the path whole or not at all."""
        with self.scratch() as scratch:
            (scratch / path.name).mkdir()
            yield scratch / path.name
            # Another process may have filled it meanwhile.
            if not path.exists():
                (scratch / path.name).rename(path)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Lets the part go on if this step fails. The report names the failure, and so does the exit code."""
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            self.result.failures.append(f"{name}: {error!r:.300}")

    def record(self, figure: Figure) -> None:
        self.result.figures.append(figure)

    def compare(
        self,
        name: str,
        case: str,
        measures: Sequence[Times],
        at_least: float | None,
        *,
        ours: str = OURS,
        among: Collection[str] = (),
        size: str = "",
    ) -> Figure:
        """Records flightd's time beside the best peer's, and how many times faster it must be.

        The best peer, of those in `among` or of all, is picked for each measure, and times are geometric
        means over the measures. With a size, the figure counts toward the summary's line of this name.
        """
        best = [min((n for n in peers_in(t) if n in among or not among), key=t.__getitem__) for t in measures]
        mine = geometric_mean(times[ours] for times in measures)
        theirs = geometric_mean(times[peer] for times, peer in zip(measures, best, strict=True))
        against = " / ".join(peer for peer, _ in Counter(best).most_common())
        figure = Figure(f"{name}, {case}", mine * 1000, "ms", against, theirs * 1000, at_least, speedup=True)
        self.record(figure.in_summary(name, case, size) if size else figure)
        return figure

    def times(self, label: str, times: Times, **more: str | float) -> None:
        """Adds each engine's time to the details."""
        self.detail({"Milliseconds": label, **{name: took * 1000 for name, took in times.items()}, **more})

    def detail(self, row: dict[str, str | float]) -> None:
        self.result.details.append(row)
