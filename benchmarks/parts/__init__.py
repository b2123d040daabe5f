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


# Those that the report's summary draws on come first.
PARTS = {
    part.name: part
    for part in (
        Part("starts", 150),
        Part("scans", 190),
        Part("fullscan", 75),
        Part("append", 70),
        Part("optimize", 260),
        Part("commits", 55),
        Part("fronts", 30),
        Part("features", 60),
        Part("queries", 140),
        Part("lookups", 110),
        Part("changes", 120),
        Part("merge", 95),
        Part("clients", 55),
        Part("contention", 45),
        Part("pushdown", 10),
        Part("follow", 5),
        Part("files", 35),
        Part("settle", 30),
        Part("learning", 160),
        Part("scale", 55),
        Part("memory", 75, timed=False),
        Part("spilling", 200, timed=False),
        Part("layout", 35, timed=False),
        Part("upkeep", 70, timed=False),
        Part("keys", 5, timed=False),
        Part("advice", 10, timed=False),
        Part("s3", 60, timed=False),
        Part("failover", 170),
        Part("spark", 300),
        Part("cluster", 180),
    )
}
# These need `make spark` or `make bin/weed`, and run only when they are named.
OPTIONAL = {"s3", "failover", "spark", "cluster"}
