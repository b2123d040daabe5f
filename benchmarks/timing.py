"""Times calls, and races engines without spending long on a peer that is far behind."""

import random
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from statistics import geometric_mean, median
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

# Seconds by engine. A name that starts with OURS is flightd in some state, and any other is a peer.
Times = dict[str, float]

OURS = "flightd"
UNCACHED, UNIX = f"{OURS}, no cache", f"{OURS}, Unix socket"
# How many times the best peer's time puts another peer out of a race.
FAR_BEHIND = 1.5
WARM_UP_SECONDS = 0.15
ORDERS = random.Random(0)


def timed(call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> tuple[float, T]:
    """Returns the seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = call(*args, **kwargs)
    return time.perf_counter() - start, result


def seconds(call: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> float:
    return timed(call, *args, **kwargs)[0]


def peers_in(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith(OURS)]


def contenders(times: Times) -> list[str]:
    """Returns all names but those of the peers that are far behind the best."""
    peers = peers_in(times)
    limit = FAR_BEHIND * min((times[name] for name in peers), default=0)
    return [name for name in times if name not in peers or times[name] <= limit]


def shuffled(names: Collection[str]) -> list[str]:
    """Each round needs another order, since a trial is quicker just after one that has freed memory."""
    return ORDERS.sample(list(names), len(names))


def take_turns(
    rounds: int, trials: Mapping[str, Callable[[], float]], keep: Sequence[str] = (), least: int = 1
) -> Times:
    """Returns the median of the seconds that each trial returns.

    After `least` rounds, a peer stops once its best time is far behind another's, unless it is in `keep`.
    """
    times: dict[str, list[float]] = {name: [] for name in trials}
    running = list(trials)
    for done in range(1, rounds + 1):
        for name in shuffled(running):
            times[name].append(trials[name]())
        if done >= least:
            close = contenders({name: min(times[name]) for name in running})
            running = [name for name in running if name in close or name in keep]
    return {name: median(taken) for name, taken in times.items()}


def warm_up(call: Callable[[T], object], inputs: Iterable[T]) -> None:
    """Makes the calls, or as many as start within WARM_UP_SECONDS."""
    end = time.perf_counter() + WARM_UP_SECONDS
    for given in inputs:
        if time.perf_counter() < end:
            call(given)


class Series:
    """Times peers one after another on the same inputs, once each."""

    def __init__(self) -> None:
        # The seconds of the best peer so far, by input.
        self.best: list[float] = []

    def time(self, call: Callable[[T], R], inputs: Sequence[T], check: Callable[[T, R], None]) -> float:
        """Returns the geometric mean of the seconds.

        A peer that takes over twice as long as the best on the first third stops there. Its time is then the
        best peer's, times its ratio on that third.
        """
        times = []
        for given in inputs:
            took, result = timed(call, given)
            check(given, result)
            times.append(took)
            if self.best and len(times) == max(len(inputs) // 3, 1):
                behind = geometric_mean(times) / geometric_mean(self.best[: len(times)])
                if behind > 2:
                    return behind * geometric_mean(self.best)
        self.best = min(self.best or times, times, key=geometric_mean)
        return geometric_mean(times)
