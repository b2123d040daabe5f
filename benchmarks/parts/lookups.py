"""One row by an id that is no key, beside DuckDB's index, Lance's B-tree and chdb's bloom filter.

The sales have a random integer id and a random text id. flightd's table is clustered on date and customer,
and names both ids in `index_columns`. The peers are sorted on the same keys, run in the client's process,
and have every column and index in their caches. flightd has only what the look-ups before have left there.
Each id is asked for once, and a time is the median. After a restart it is that of the first look-up of
each of several starts, with the files still in the system's cache.

For scale, a table of three columns is loaded at one and at ten times the size, and is not optimized. A merge
is an upsert of 100 keys from all over it. An append is timed with and without the two indexes, which are
built after it has returned; "until indexed" adds their building.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import lance
import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.flight as flight

from benchmarks import engines, peers, sales, tables
from benchmarks.answers import agree, agree_on_rows
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.timing import seconds, timed
from benchmarks.workloads import BATCH_ROWS, TWO_KEYS

# Takes a filter, and returns all columns of its rows.
Find = Callable[[str], pa.Table]

IDS = {"number": "an integer id", "reference": "a text id"}
MERGE_KEYS = 100


def ids(positions: npt.NDArray[np.int64]) -> dict[str, Any]:
    """Returns unique ids in no order: an odd factor permutes the numbers below a power of two."""
    numbers = pa.array((positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) % np.uint64(2**62))
    text = pc.binary_join_element_wise("ord", numbers.cast(pa.string()), "-")
    return {"number": numbers.cast(pa.int64()), "reference": text}


def with_ids(rows: pa.Table) -> pa.Table:
    for name, values in ids(rows["order_id"].to_numpy()).items():
        rows = rows.append_column(name, values)
    return rows


def narrow(positions: npt.NDArray[np.int64], version: int = 0) -> pa.Table:
    return pa.table(ids(positions) | {"version": np.full(len(positions), version, np.int32)})


def filter_for(row: pa.Table, column: str) -> str:
    return f"{column} = {sales.literal(row[column][0].as_py())}"


def look_up(find: Find, wanted: pa.Table, column: str) -> float:
    """Returns the median seconds to find each of some rows."""
    times, found = zip(
        *(timed(find, filter_for(wanted.slice(i, 1), column)) for i in range(len(wanted))), strict=True
    )
    agree_on_rows(f"rows by {column}", pa.concat_tables(found), wanted, ordered=True)
    return float(median(times))


def finder(server: Server) -> Find:
    return lambda where: server.get(TABLE, where=where)


@contextmanager
def duckdb_index(rows: pa.Table, folder: Path) -> Iterator[Find]:
    with peers.connect_duckdb() as connection:
        connection.register("loaded", rows)
        connection.execute(f"ATTACH '{folder}/duckdb' AS db (STORAGE_VERSION 'latest'); USE db")
        connection.execute("CREATE TABLE t AS FROM loaded; CHECKPOINT")
        for column in IDS:
            connection.execute(f"CREATE INDEX by_{column} ON t ({column})")
        ask = engines.asking(connection)
        yield lambda where: ask(f"SELECT * FROM t WHERE {where}")


@contextmanager
def lance_btree(rows: pa.Table, folder: Path) -> Iterator[Find]:
    dataset = lance.write_dataset(rows, folder / "lance", max_rows_per_file=len(rows))
    for column in IDS:
        dataset.create_scalar_index(column, "BTREE", name=column)
    for column in IDS:
        dataset.prewarm_index(column)
    yield lambda where: dataset.to_table(filter=where)


@contextmanager
def chdb_bloom(rows: pa.Table, folder: Path) -> Iterator[Find]:
    indexes = ", ".join(f"INDEX by_{name} {name} TYPE bloom_filter(0.0001) GRANULARITY 1" for name in IDS)
    with engines.connect_clickhouse(folder) as session:
        session.query(f"SET min_insert_block_size_rows = {len(rows) + 1}, min_insert_block_size_bytes = 0")
        session.query(
            f"CREATE TABLE t ({engines.clickhouse_columns(rows)}, {indexes})"
            f" ENGINE = MergeTree ORDER BY ({', '.join(TWO_KEYS)})"
        )
        session.query("INSERT INTO t SELECT * FROM Python(rows)")
        session.query("OPTIMIZE TABLE t FINAL SETTINGS optimize_skip_merged_partitions = 1")
        session.query("SELECT * FROM t FORMAT Null")
        yield lambda where: pa.ipc.open_stream(
            session.query(f"SELECT * FROM t WHERE {where}", "ArrowStream").bytes()
        ).read_all()


def index(server: Server) -> None:
    """Returns once the indexes are built."""
    server.act("alter_table", table=TABLE, properties={"index_columns": list(IDS)})


def measure_peers(
    run: Run, rows: pa.Table, warm_up: pa.Table, wanted: pa.Table
) -> dict[str, tuple[float, str]]:
    """Returns the best time for each id, and whose it is."""
    times: dict[str, list[tuple[float, str]]] = {column: [] for column in IDS}
    rows = rows.sort_by([(key, "ascending") for key in TWO_KEYS])
    for name, opened in {"DuckDB": duckdb_index, "Lance": lance_btree, "chdb": chdb_bloom}.items():
        with run.scratch() as folder, opened(rows, folder) as find:
            for column, kind in IDS.items():
                look_up(find, warm_up, column)
                times[column].append((look_up(find, wanted, column), name))
                run.detail({"Engine": name, "By": kind, "ms": 1000 * times[column][-1][0]})
    return {column: min(all_times) for column, all_times in times.items()}


def first_after_restart(server: Server, row: pa.Table, column: str) -> float:
    server.stop()
    server.start()
    server.client.wait_for_available()  # Connecting is no part of a look-up.
    return look_up(finder(server), row, column)


def measure_lookups(run: Run, rows: pa.Table) -> None:
    count = run.pick(200, 3)
    picked = rows.take(np.random.default_rng(run.seed).choice(len(rows), 2 * count, replace=False))
    warm_up, wanted = picked[:count], picked[count:]
    best = measure_peers(run, rows, warm_up, wanted)
    with run.server() as server:
        tables.load(server, rows, TWO_KEYS)
        tables.rebuild(server)
        run.record(Figure("Building two indexes", seconds(index, server), "s"))
        for built in server.act("describe", table=TABLE)["indexes"]:
            size = built["bytes"] / len(rows)
            run.record(Figure(f"Size of the index on {IDS[built['column']]}", size, "bytes a row", at_most=8))
        for column, kind in IDS.items():
            theirs, peer = best[column]
            starts = [first_after_restart(server, warm_up.slice(i, 1), column) for i in range(run.pick(9, 1))]
            run.faster(f"One row by {kind}, first after a restart", median(starts), peer, theirs, 2, False)
            run.faster(f"One row by {kind}", look_up(finder(server), wanted, column), peer, theirs, 2)
            filters = (filter_for(wanted.slice(i, 1), column) for i in range(count))
            read = np.mean(
                [server.act("explain", table=TABLE, where=where)["rows_read"] for where in filters]
            )
            run.record(Figure(f"Rows read for one row by {kind}", 100 * read / len(rows), "%", at_most=0.1))


def measure_appends(run: Run, rows: pa.Table) -> None:
    def append(server: Server, columns: list[str]) -> tuple[float, float]:
        server.create(TABLE, rows.schema, properties={"auto_optimize": False, "index_columns": columns})
        start = time.perf_counter()
        appended = seconds(server.put, TABLE, rows)
        if columns:
            index(server)
        indexed = time.perf_counter() - start
        server.act("drop_table", table=TABLE)
        return appended, indexed

    with run.server() as server:
        rounds = [(append(server, [])[0], *append(server, list(IDS))) for _ in range(run.pick(3, 1))]
    without, appended, indexed = map(median, zip(*rounds, strict=True))
    run.record(Figure("Append with two indexes", appended, "s", "without", without, at_most=1.1))
    run.record(Figure("The same until indexed", indexed, "s", "without", without))


def measure_size(run: Run, count: int) -> dict[str, float]:
    """Returns the seconds of each kind of work on a narrow table."""
    rng = np.random.default_rng(run.seed)
    with run.server() as server:
        schema = narrow(np.arange(1)).schema
        server.create(TABLE, schema, properties={"auto_optimize": False})
        writer, _ = server.client.do_put(flight.FlightDescriptor.for_path(TABLE), schema)
        with writer:
            for first in range(0, count, tables.CHUNK_ROWS):
                writer.write_table(
                    narrow(np.arange(first, min(count, first + tables.CHUNK_ROWS))), BATCH_ROWS
                )
        index(server)
        times = {}
        for column, kind in IDS.items():
            wanted = narrow(rng.choice(count, run.pick(200, 3), replace=False))
            times[f"One row by {kind}"] = look_up(finder(server), wanted, column)
        for column, kind in IDS.items():
            merges = []
            for version in range(1, run.pick(6, 2)):
                sent = narrow(rng.choice(count, MERGE_KEYS, replace=False), version)
                merges.append(
                    seconds(server.put, TABLE, sent, mode="upsert", on=[column], expected_rows=MERGE_KEYS)
                )
                look_up(finder(server), sent[:3], column)
            times[f"A merge of {MERGE_KEYS} keys on {kind}"] = median(merges)
        agree("rows after the merges", server.act("describe", table=TABLE)["rows"], count)
        return times


def measure(run: Run) -> None:
    rows = with_ids(sales.rows(run.rows, run.seed))
    measure_lookups(run, rows)
    measure_appends(run, rows)
    del rows
    small, large = measure_size(run, run.rows), measure_size(run, 10 * run.rows)
    for name, time_taken in large.items():
        run.record(
            Figure(
                f"{name}, at ten times the rows",
                1000 * time_taken,
                "ms",
                "at one",
                1000 * small[name],
                at_most=3,
            )
        )
