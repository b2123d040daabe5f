"""What a part is given: sizes, folders, servers, and a place for its figures."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from benchmarks.figures import Figure, Result
from benchmarks.server import Server

T = TypeVar("T")


@dataclass
class Run:
    quick: bool
    seed: int
    rows: int
    upkeep_rows: int
    only: str
    cache: Path
    result: Result

    def pick(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Gives an empty folder beside the cache. The system's own may be in memory, where syncs are free."""
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self.cache) as folder:
            yield Path(folder)

    @contextmanager
    def server(self, *flags: str) -> Iterator[Server]:
        with self.scratch() as folder, Server(folder, *flags) as server:
            yield server

    @contextmanager
    def caching(self, name: str) -> Iterator[Path]:
        """Gives a folder to fill, which enters the cache whole or not at all."""
        with self.scratch() as scratch:
            (scratch / name).mkdir()
            yield scratch / name
            shutil.rmtree(self.cache / name, ignore_errors=True)
            (scratch / name).rename(self.cache / name)

    def record(self, figure: Figure) -> None:
        self.result.figures.append(figure)

    def faster(
        self, name: str, ours: float, against: str, other: float, at_least: float, headline: bool = True
    ) -> None:
        """Records two times, given in seconds, and how many times faster flightd must be."""
        self.record(
            Figure(name, ours * 1000, "ms", against, other * 1000, at_least, speedup=True, headline=headline)
        )

    def detail(self, row: dict[str, str | float]) -> None:
        self.result.details.append(row)
