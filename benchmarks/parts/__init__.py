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
        Part("starts", 90),
        Part("scans", 150),
        Part("fullscan", 70),
        Part("append", 80),
        Part("optimize", 230),
        Part("commits", 45),
        Part("fronts", 40),
        Part("features", 60),
        Part("queries", 130),
        Part("lookups", 80),
        Part("changes", 75),
        Part("merge", 70),
        Part("clients", 60),
        Part("contention", 45),
        Part("pushdown", 10),
        Part("follow", 5),
        Part("files", 40),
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
