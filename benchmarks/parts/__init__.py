"""The parts of the suite. Each has a docstring, which the report prints, and `measure(run)`."""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple


class Part(NamedTuple):
    name: str
    # Rough, at the default sizes on two cores.
    seconds: int
    # Counts and peaks of memory come out the same on a busy machine. Times do not.
    timed: bool = True

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.name}")


# `optimize` comes first because it leaves the peers' tables in the cache.
PARTS = {
    part.name: part
    for part in (
        Part("optimize", 400),
        Part("scans", 120),
        Part("queries", 180),
        Part("pushdown", 10),
        Part("fullscan", 90),
        Part("append", 40),
        Part("fronts", 40),
        Part("commits", 15),
        Part("changes", 100),
        Part("follow", 5),
        Part("merge", 50),
        Part("lookups", 120),
        Part("files", 40),
        Part("clients", 30),
        Part("contention", 65),
        Part("settle", 35),
        Part("learning", 160),
        Part("scale", 55),
        Part("memory", 75, timed=False),
        Part("spilling", 200, timed=False),
        Part("layout", 60, timed=False),
        Part("upkeep", 70, timed=False),
        Part("keys", 10, timed=False),
        Part("advice", 15, timed=False),
        Part("s3", 60, timed=False),
        Part("failover", 170),
        Part("spark", 300),
        Part("cluster", 180),
    )
}
# These need `make spark` or `make bin/weed`, and run only when they are named.
OPTIONAL = {"s3", "failover", "spark", "cluster"}
