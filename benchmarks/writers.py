"""Writers of small appends to flightd or to a Delta table, each in a process of its own."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Barrier

from deltalake import CommitProperties, DeltaTable, write_deltalake

from benchmarks import sales
from benchmarks.server import Client
from benchmarks.tables import TABLE

BATCH = sales.rows(100)

# Given a URL, it connects, and returns a function that appends BATCH.
Connect = Callable[[str], Callable[[], object]]
# Given that, the URL, a number of writers and a duration, it returns the commits and their seconds.
Write = Callable[[Connect, str, int, float], tuple[int, float]]


def to_flightd(url: str) -> Callable[[], object]:
    return partial(Client(url).put, TABLE, BATCH)


def to_delta(url: str) -> Callable[[], object]:
    patient = CommitProperties(max_commit_retries=100_000)
    return partial(write_deltalake, DeltaTable(url), BATCH, mode="append", commit_properties=patient)


def repeat(connect: Connect, url: str, together: Barrier, duration: float) -> tuple[int, float]:
    append = connect(url)
    together.wait(timeout=300)
    count, start = 0, time.monotonic()
    while count == 0 or time.monotonic() < start + duration:
        append()
        count += 1
    return count, time.monotonic() - start


def set_environment(env: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(env)


@contextmanager
def processes(most: int, env: dict[str, str]) -> Iterator[Write]:
    context = multiprocessing.get_context("spawn")  # Neither gRPC nor delta-rs survives a fork.
    with context.Manager() as manager, context.Pool(most, set_environment, [env]) as pool:

        def write(connect: Connect, url: str, writers: int, duration: float) -> tuple[int, float]:
            jobs = [(connect, url, manager.Barrier(writers), duration)] * writers
            counts, seconds = zip(*pool.starmap(repeat, jobs, chunksize=1), strict=True)
            return sum(counts), max(seconds)

        yield write
