"""What an engine does, and how its tables are built once and then shared between parts."""

import enum
import math
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.sales import Filter
from benchmarks.workloads import Workload

MOST_ENUM_VALUES = 1000
# No engine changes such a file once it is written, so a copy of a table may share it.
IMMUTABLE = {".parquet", ".lance", ".bin"}


class Layout(enum.Flag):
    # In the order of arrival.
    LOADED = 0
    # Z-ordered on the keys, or in flightd's own layout.
    CLUSTERED = enum.auto()
    SORTED = enum.auto()
    # Strings with few values are of type ENUM, and come back as dictionaries.
    ENUMS = enum.auto()


class Engine:
    """An open table. Results are anything that exports an Arrow stream."""

    name: ClassVar[str]
    # Names its tables in the cache. Readers of the same files have the same.
    storage: ClassVar[str]
    # Whether several processes may have the table open at once.
    multiprocess: ClassVar[bool] = True
    # The layouts that may be its best for SELECT.
    query_layouts: ClassVar[Sequence[Layout]] = (Layout.CLUSTERED, Layout.SORTED)

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connector(self) -> Callable[[], "Engine"]:
        """Returns a function, which can be pickled, that opens the same table for another client."""
        return partial(type(self), self.folder)

    def create(self, workload: Workload) -> None:
        """Makes an empty table that keeps rows in the order of arrival."""
        raise NotImplementedError

    def append(self, rows: pa.Table) -> None:
        raise NotImplementedError

    def load(self, workload: Workload, layout: Layout) -> None:
        """Makes a table of the workload's rows, with an index on each of `workload.indexed`."""
        self.create(workload)
        self.append(workload.rows())
        if layout:
            self.prepare(workload)
            self.optimize(workload)

    def prepare(self, workload: Workload) -> None:
        """Does what comes, untimed, before `optimize` or a change of rows."""

    def optimize(self, workload: Workload) -> None:
        """Rewrites a LOADED table for filters on the keys."""
        raise NotImplementedError

    def stored_bytes(self) -> int:
        """Returns the size of the current version, without B-trees."""
        raise NotImplementedError

    def warm(self) -> None:
        """Fills the engine's own caches."""

    def scan(self, terms: Filter | None = None, columns: list[str] | None = None) -> Any:
        raise NotImplementedError

    def select(self, sql: str) -> pa.Table:
        raise NotImplementedError

    def delete(self, where: str) -> None:
        raise NotImplementedError

    def update(self, where: str, column: str, value: str) -> None:
        raise NotImplementedError

    def upsert(self, rows: pa.Table, on: list[str]) -> None:
        raise NotImplementedError

    def merge(self, events: pa.Table, on: str, newer: str) -> None:
        """Applies events that have the table's columns and `op`.

        One whose `op` is 'd' deletes its row. Any other inserts its row, or replaces it if the event has the
        greater value in the column `newer`.
        """
        raise NotImplementedError

    def last_changes(self) -> Any:
        """Returns the change feed of the last merge."""
        raise NotImplementedError

    @classmethod
    def scan_layouts(cls, workload: Workload) -> Sequence[Layout]:
        """Returns the layouts that may be its best for filters on the keys."""
        return [Layout.CLUSTERED]

    @classmethod
    def cache_of(cls, workload: Workload) -> Path:
        return workload.run.cache

    @classmethod
    def stored(cls, workload: Workload, layout: Layout) -> Path:
        """Returns the folder of a table in the cache, and builds it if it is missing."""
        rows = workload.name if layout else f"{workload.source}-{workload.count}"
        path = cls.cache_of(workload) / f"{cls.storage}-{rows}-layout{layout.value}-seed{workload.run.seed}"
        if not path.exists():
            with workload.run.caching(path) as folder, cls(folder) as engine:
                engine.load(workload, layout)
        return path

    @classmethod
    @contextmanager
    def copy(cls, workload: Workload, layout: Layout = Layout.CLUSTERED) -> Iterator[Path]:
        """Gives a copy of a stored table, whose files are in the page cache and need no writing back."""
        with workload.run.scratch() as folder:
            shutil.copytree(
                cls.stored(workload, layout), folder, True, None, link_or_copy, dirs_exist_ok=True
            )
            read_files(folder)
            yield folder

    @classmethod
    @contextmanager
    def changing(cls, workload: Workload, layout: Layout = Layout.CLUSTERED) -> Iterator[Self]:
        """Opens a table that the caller may change."""
        with cls.copy(workload, layout) as folder, cls(folder) as engine:
            yield engine

    @classmethod
    @contextmanager
    def readable(cls, workload: Workload, layout: Layout = Layout.CLUSTERED) -> Iterator[Path]:
        """Gives the folder of a table that the caller only reads. Its files are in the page cache."""
        read_files(folder := cls.stored(workload, layout))
        yield folder

    @classmethod
    @contextmanager
    def reading(cls, workload: Workload, layout: Layout = Layout.CLUSTERED) -> Iterator[Self]:
        """Opens a table that the caller only reads, with warm caches."""
        with cls.readable(workload, layout) as folder, cls(folder) as engine:
            engine.warm()
            yield engine

    @classmethod
    @contextmanager
    def empty(cls, workload: Workload) -> Iterator[Self]:
        with workload.run.scratch() as folder, cls(folder) as engine:
            engine.create(workload)
            yield engine


def link_or_copy(source: str, target: str) -> None:
    if Path(source).suffix in IMMUTABLE:
        os.link(source, target)
        return
    shutil.copy2(source, target)
    if os.path.getsize(target) > 1 << 20:
        with open(target, "rb") as file:
            os.fsync(file.fileno())


def read_files(folder: Path) -> None:
    buffer = bytearray(1 << 20)
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def sorted_too(workload: Workload) -> Sequence[Layout]:
    """Is `scan_layouts` for an engine whose index may gain from a sort. With more keys, a sort serves few."""
    return [Layout.CLUSTERED, Layout.SORTED] if len(workload.keys) == 2 else [Layout.CLUSTERED]


def group_rows(workload: Workload) -> int:
    """Returns the size of DuckDB's row groups: 32,768 for 10M rows. Its default skips less."""
    return 2048 * max(round(math.sqrt(workload.count) / 200), 2)


def enum_values(rows: pa.Table) -> dict[str, list[str]]:
    """Returns the sorted values of each string column that has few."""
    return {
        field.name: sorted(pc.unique(rows[field.name]).drop_null().to_pylist())
        for field in rows.schema
        if pa.types.is_string(field.type) and len(pc.unique(rows[field.name][:20_000])) <= MOST_ENUM_VALUES
    }


def merge_clauses(newer: str, update: str = "UPDATE SET *", insert: str = "INSERT *") -> str:
    """Returns `Engine.merge` in SQL."""
    return (
        f"WHEN MATCHED AND s.op = 'd' THEN DELETE WHEN MATCHED AND s.{newer} > t.{newer} THEN {update}"
        f" WHEN NOT MATCHED AND s.op <> 'd' THEN {insert}"
    )


def joined(on: list[str]) -> str:
    return " AND ".join(f"s.{name} = t.{name}" for name in on)
