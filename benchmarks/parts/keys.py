"""Awkward keys: even files and good skipping, and the same files whatever the keys' order.

Each table has an awkward key and a uniform one, in about 32 files. Waste is the share of rows that range
and box filters read but do not return. It is compared with that of two uniform keys. `auto_optimize` is off.
"""

from statistics import fmean

import duckdb
import numpy as np
import pyarrow as pa

from benchmarks import sales, tables
from benchmarks.answers import agree, digest
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.workloads import flatten

KEYS = ["awkward", "uniform"]


def key_pairs(count: int, seed: int) -> dict[str, pa.Table]:
    rng = np.random.default_rng(seed)
    uniform, other = rng.integers(0, 10**9, (2, count))
    prefix = "tenant/0042/warehouse/eu-central/events/partitioned-by-hour/object-"
    awkward = {
        "uniform": pa.array(other),
        "skewed": pa.array(rng.zipf(1.3, count)),
        "constant": pa.array(np.full(count, 7)),
        "mostly null": pa.array(other, mask=rng.random(count) < 0.9),
        "correlated": pa.array(uniform + other // 100),
        "long prefix": pa.array([f"{prefix}{number}" for number in other]),
    }
    return {name: pa.table([column, pa.array(uniform)], names=KEYS) for name, column in awkward.items()}


def lay_out(run: Run, server: Server, table: str, rows: pa.Table, keys: list[str]) -> list[tuple[int, str]]:
    """Returns each file's rows and bounds."""
    tables.load(server, rows, keys, table)
    file_bytes = server.act("describe", table=table)["bytes"] // run.pick(32, 4)
    tables.rebuild(server, table, target_file_bytes=max(file_bytes, 1024))
    files = server.act("files", table=table)["files"]
    return sorted((f["rows"], str([(f["min"].get(key), f["max"].get(key)) for key in KEYS])) for f in files)


def percent_wasted(run: Run, server: Server, table: str, rows: pa.Table) -> float:
    filters = sales.filters(rows, KEYS, run.pick(20, 2), run.seed)
    del filters["point"]
    matched = []
    for where in map(sales.sql, flatten(filters)):
        expected = digest(duckdb.from_arrow(rows).filter(where).to_arrow_table())
        tables.check(server, expected, table, where=where)
        matched.append(100 * expected.rows / rows.num_rows)
    return fmean(tables.percent_read(server, filters, table=table).values()) - fmean(matched)


def measure(run: Run) -> None:
    wasted = {}
    with run.server() as server:
        for name, rows in key_pairs(run.rows // 10, run.seed).items():
            table = name.replace(" ", "_")
            files = lay_out(run, server, table, rows, KEYS)
            agree(
                f"files with {name} keys swapped", lay_out(run, server, f"{table}_2", rows, KEYS[::-1]), files
            )
            wasted[name] = percent_wasted(run, server, table, rows)
            sizes = [size for size, _ in files]
            run.record(
                Figure(f"Largest file, {name}", max(sizes), "rows", "mean file", fmean(sizes), at_most=1.5)
            )
            if name != "uniform":
                run.record(
                    Figure(f"Waste, {name}", wasted[name], "%", "uniform", wasted["uniform"], at_most=1.5)
                )
