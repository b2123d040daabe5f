"""The tables that engines are measured on. Each is generated once, and then read from the cache."""

import functools
import itertools
import re
import subprocess
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import events, flights, sales
from benchmarks.answers import Digest, digest
from benchmarks.run import Run

BATCH_ROWS = 65_536
SMALL_ROWS = 100_000
LINEITEM_KEYS = ["l_shipdate", "l_partkey"]
FIXED_KEYS = {"lineitem": LINEITEM_KEYS, "events": events.KEYS, "flights": flights.KEYS}
UNIQUE = {"lineitem": ["l_orderkey", "l_linenumber"], "events": ["event_id"], "flights": ["flight_id"]}
LARGE, SMALL, REAL = "large", "small", "real"
TWO_KEYS = sales.KEY_SETS["2keys"]
# For the parts that take long: the main set, the smallest and the largest.
FEW_KEY_SETS = ["1key", "2keys", "4keys"]

Filters = dict[str, list[sales.Filter]]


def lineitem(run: Run, count: int) -> pa.Table:
    """Returns about `count` rows of TPC-H's largest table, which has no seed."""
    generator = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"
    with run.scratch() as folder:
        options = [f"--scale-factor={count / 6e6}", "--tables=lineitem", f"--output-dir={folder}"]
        subprocess.run([generator, "parquet", "--quiet", *options], check=True)
        table = pq.read_table(folder / "lineitem.parquet")
    # Each slice of a column of views would be written with the whole column's text.
    return table.cast(
        pa.schema(f.with_type(pa.string()) if f.type == pa.string_view() else f for f in table.schema)
    )


def wide(run: Run, count: int) -> pa.Table:
    """Returns sales with 192 more columns: 96 of strings, with 10 to 100,000 values, and 96 of numbers."""
    rng = np.random.default_rng(run.seed)
    table = sales.rows(count, run.seed)
    texts = sales.rows(min(count, 100_000), run.seed + 1)["note"]
    for i in range(48):
        words = pa.array(sales.WORDS).take(rng.integers(0, len(sales.WORDS), count))
        text = texts.take(rng.integers(0, min(10 ** (1 + i % 5), len(texts)), count))
        whole = pa.array(rng.integers(0, 10 ** (1 + i % 9), count))
        real = pa.array(rng.random(count), mask=rng.random(count) < 0.1)
        for name, column in {"word": words, "text": text, "whole": whole, "real": real}.items():
            table = table.append_column(f"{name}_{i}", column)
    return table


def ids(positions: npt.NDArray[np.int64]) -> dict[str, Any]:
    """Returns unique ids in no order: an odd factor permutes the numbers below a power of two."""
    numbers = pa.array((positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) % np.uint64(2**62))
    text = pc.binary_join_element_wise("ord", numbers.cast(pa.string()), "-")
    return {"number": numbers.cast(pa.int64()), "reference": text}


def with_ids(run: Run, count: int) -> pa.Table:
    rows = sales.rows(count, run.seed)
    for name, values in ids(rows["order_id"].to_numpy()).items():
        rows = rows.append_column(name, values)
    return rows


SOURCES: dict[str, Callable[[Run, int], pa.Table]] = {
    "sales": lambda run, count: sales.rows(count, run.seed),
    "lineitem": lineitem,
    "wide": wide,
    "events": lambda run, count: events.rows(count, run.seed),
    "ids": with_ids,
    "flights": lambda run, count: flights.rows(count),
}


@functools.lru_cache(maxsize=1)
def read(path: Path) -> pa.Table:
    """Reads into memory. A mapped file would put its page faults into the first timing."""
    with pa.OSFile(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


@functools.cache
def digest_file(path: Path) -> Digest:
    return digest(read(path))


@dataclass
class Workload:
    run: Run
    source: str
    count: int
    key_set: str = "2keys"
    small: bool = False

    @property
    def keys(self) -> list[str]:
        return FIXED_KEYS.get(self.source, sales.KEY_SETS[self.key_set])

    @property
    def unique(self) -> list[str]:
        """The columns that name one row. The first is an integer."""
        return UNIQUE.get(self.source, ["order_id"])

    @property
    def indexed(self) -> list[str]:
        return ["number", "reference"] if self.source == "ids" else []

    @property
    def size(self) -> str:
        return REAL if self.source == "flights" else SMALL if self.small else LARGE

    @property
    def main(self) -> bool:
        return (self.source, self.key_set, self.small) == ("sales", "2keys", False)

    @property
    def name(self) -> str:
        size = f"{self.count / 1e6:g}M" if self.count >= 1e6 else f"{self.count / 1e3:.3g}k"
        return f"{self.source}-{self.key_set}-{size}"

    def path(self) -> Path:
        """Returns an Arrow file of the rows."""
        path = self.run.cache / f"{self.source}-{self.count}-seed{self.run.seed}"
        if not path.exists():
            table = SOURCES[self.source](self.run, self.count).combine_chunks()
            with self.run.caching(path) as folder, pa.ipc.new_file(folder / "rows", table.schema) as writer:
                writer.write_table(table, max_chunksize=BATCH_ROWS)
        return path / "rows"

    def rows(self) -> pa.Table:
        return read(self.path())

    def digest(self) -> Digest:
        return digest_file(self.path())

    def filters(self, each: int = 40) -> Filters:
        return sales.filters(self.rows(), self.keys, each, self.run.seed)


def real(run: Run) -> Workload:
    return Workload(run, "flights", run.pick(flights.COUNT, run.rows))


def workloads(run: Run, key_sets: Iterable[str] = ("2keys",)) -> list[Workload]:
    """Returns the workloads of scans and writes, with the main one first."""
    sets = sorted(run.pick(key_sets, ["2keys"]), key=lambda name: name != "2keys")
    found = [Workload(run, "sales", run.rows, key_set) for key_set in sets]
    others = [Workload(run, "lineitem", run.rows * 6 // 10), Workload(run, "wide", run.rows // 40)]
    return in_both_sizes(run, [*found, *run.pick(others, []), real(run)])


def in_both_sizes(run: Run, found: list[Workload]) -> list[Workload]:
    """Returns some large workloads and then small ones like them, as far as --only lets them through."""
    if run.rows > SMALL_ROWS:
        shrunk = [w for w in found if w.source != "flights"]
        found = found + [Workload(run, w.source, SMALL_ROWS, w.key_set, True) for w in shrunk]
    return [w for w in {w.name: w for w in found}.values() if re.search(run.only, w.name)]


def unseen_filters(workload: Workload, each: int, warm_up_each: int) -> tuple[Filters, Filters]:
    """Returns filters to warm up with, and others to time. No filter is timed twice."""
    drawn = workload.filters(each + warm_up_each)
    to_time: Filters = {kind: [] for kind in drawn}
    # Kinds overlap: a narrow range of a key with few values is a point.
    timed = set()
    for kind, filters in drawn.items():
        for terms in filters[:each]:
            if (where := sales.sql(terms)) not in timed:
                timed.add(where)
                to_time[kind].append(terms)
    warm_up = {
        kind: [t for t in filters[each:] if sales.sql(t) not in timed] for kind, filters in drawn.items()
    }
    return warm_up, to_time


def flatten(filters: Filters) -> Iterator[sales.Filter]:
    return itertools.chain.from_iterable(filters.values())


@functools.lru_cache(maxsize=1)
def batches(seed: int, batch_rows: int, count: int, first_id: int) -> list[pa.Table]:
    pool = sales.rows(batch_rows * count, seed, first_id)
    return [pool.slice(i * batch_rows, batch_rows) for i in range(count)]


class Feed(NamedTuple):
    """Small batches of sales, which start again after `distinct`. Each process makes the same for itself."""

    seed: int
    batch_rows: int
    distinct: int
    first_id: int = 0

    def batch(self, index: int) -> pa.Table:
        return batches(*self)[index % self.distinct]

    def rows(self, indexes: Iterable[int]) -> pa.Table:
        return pa.concat_tables(map(self.batch, indexes)).combine_chunks()
