"""Clients that work at the same time, each in a process of its own."""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchmarks.engines import Engine

PATIENCE_SECONDS = 120


class Job(NamedTuple):
    """What one client repeats. Its functions must be able to be pickled."""

    connect: Callable[[], Engine]
    # It is given the connection, and how many steps came before.
    step: Callable[[Any, int], Any]
    # The least time from the start of a step to that of the next.
    period: float = 0
    # It is called once before the clients start, so that no step pays for making its input.
    prepare: Callable[[], object] = tuple


class Step(NamedTuple):
    # By `time.monotonic`, which all processes share.
    start: float
    end: float
    result: Any


def repeat(job: Job, together: threading.Barrier, duration: float) -> list[Step]:
    """Connects, waits for the other clients, and then takes steps: at least one."""
    steps: list[Step] = []
    try:
        with job.connect() as engine:
            job.prepare()
            together.wait(PATIENCE_SECONDS)
            deadline = time.monotonic() + duration
            while not steps or time.monotonic() < deadline:
                start = time.monotonic()
                result = job.step(engine, len(steps))
                steps.append(Step(start, time.monotonic(), result))
                if job.period:
                    time.sleep(max(start + job.period - time.monotonic(), 0))
            # Closing would take processor time from those that are still at work.
            together.wait(PATIENCE_SECONDS)
    except BaseException:
        together.abort()
        raise
    return steps


def rate(clients: Sequence[Sequence[Step]]) -> float:
    """Returns the steps a second of all the clients together."""
    took = max(steps[-1].end for steps in clients) - min(steps[0].start for steps in clients)
    return sum(map(len, clients)) / took


@dataclass
class Crowd:
    pool: Executor
    barrier: Callable[[int], threading.Barrier]

    def run(self, jobs: Sequence[Job], duration: float, multiprocess: bool = True) -> list[list[Step]]:
        """Returns the steps of each job. An engine that processes cannot share gets threads."""
        with ThreadPoolExecutor(len(jobs)) as threads:
            pool, barrier = (self.pool, self.barrier) if multiprocess else (threads, threading.Barrier)
            together = barrier(len(jobs))
            futures = [pool.submit(repeat, job, together, duration) for job in jobs]
            errors = [error for future in futures if (error := future.exception())]
            if errors:
                raise min(errors, key=lambda error: isinstance(error, threading.BrokenBarrierError))
            return [future.result() for future in futures]


def set_environment(env: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(env)


@contextmanager
def processes(most: int, env: dict[str, str] | None = None) -> Iterator[Crowd]:
    context = multiprocessing.get_context("spawn")  # Neither gRPC nor delta-rs survives a fork.
    with (
        context.Manager() as manager,
        ProcessPoolExecutor(most, context, set_environment, (env or dict(os.environ),)) as pool,
    ):
        yield Crowd(pool, manager.Barrier)
