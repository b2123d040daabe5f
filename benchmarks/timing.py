"""Times calls, one at a time or from many threads."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def timed(call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> tuple[float, T]:
    """Returns the seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = call(*args, **kwargs)
    return time.perf_counter() - start, result


def seconds(call: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> float:
    return timed(call, *args, **kwargs)[0]


def repeat_together(jobs: Sequence[Callable[[], object]], duration: float) -> float:
    """Repeats each job in a thread of its own, at least once. Returns the seconds until all have ended."""
    start = time.perf_counter()

    def repeat(job: Callable[[], object]) -> None:
        job()
        while time.perf_counter() < start + duration:
            job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(repeat, jobs))
    return time.perf_counter() - start
