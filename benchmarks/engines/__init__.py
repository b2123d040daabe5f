"""flightd and its peers behind one interface, `Engine`. Each holds one table, `t`, in a folder."""

from benchmarks.engines.base import Engine, Layout
from benchmarks.engines.clickhouse import ClickHouse
from benchmarks.engines.delta import DELTA_READERS, Delta
from benchmarks.engines.duck import DuckDB, Parquet
from benchmarks.engines.flight import Flightd, OnSocket, Remote
from benchmarks.engines.lance import Lance

__all__ = [
    "DELTA_READERS",
    "ENGINES",
    "PEERS",
    "ClickHouse",
    "Delta",
    "DuckDB",
    "Engine",
    "Flightd",
    "Lance",
    "Layout",
    "OnSocket",
    "Parquet",
    "Remote",
]

PEERS: list[type[Engine]] = [DuckDB, Delta, Lance, ClickHouse]
ENGINES: list[type[Engine]] = [Flightd, *PEERS]
