"""One row by an id that is no key, beside DuckDB's index, Lance's B-tree and ClickHouse's bloom filter.

The sales have a random integer id and a random text id. flightd's table is clustered on date and customer,
and names both ids in `index_columns`. The peers are sorted on the same keys, and have their caches filled.
flightd has only what the look-ups before have left there. Each id is asked for once, and a time is the
median. After a start, every engine has just opened its table, with the files in the page cache, and the time
is that of the first look-up of each of several starts.

For scale, a table of three columns is loaded at one and at ten times the size, and is not optimized. A merge
is an upsert of 100 keys from all over it. An append is timed with and without the two indexes, which are
built after it has returned; "until indexed" adds their building.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.flight as flight

from benchmarks import sales, tables
from benchmarks.answers import agree, agree_on_rows
from benchmarks.engines import ClickHouse, DuckDB, Engine, Flightd, Lance, Layout
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Client, Server
from benchmarks.tables import TABLE
from benchmarks.timing import Times, seconds, timed, warm_up
from benchmarks.workloads import BATCH_ROWS, Workload, ids, in_both_sizes

IDS = {"number": "an integer id", "reference": "a text id"}
MERGE_KEYS = 100


def narrow(positions: npt.NDArray[np.int64], version: int = 0) -> pa.Table:
    return pa.table(ids(positions) | {"version": np.full(len(positions), version, np.int32)})


def filters_for(rows: pa.Table, column: str) -> list[sales.Filter]:
    return [[(column, value, value)] for value in rows[column].to_pylist()]


def look_up(engine: Engine, wanted: pa.Table, column: str) -> float:
    """Returns the median seconds to find each of some rows."""
    times, found = zip(*(timed(engine.scan, terms) for terms in filters_for(wanted, column)), strict=True)
    agree_on_rows(f"{engine.name}'s rows by {column}", pa.concat_tables(found), wanted, ordered=True)
    return float(median(times))


def index(client: Client) -> None:
    """Returns once the indexes are built."""
    client.act("alter_table", table=TABLE, properties={"index_columns": list(IDS)})


def measure_indexes(run: Run, workload: Workload, ours: Flightd, wanted: pa.Table) -> None:
    run.record(Figure(f"Building two indexes, {workload.name}", seconds(index, ours.client), "s"))
    if workload.small:
        return
    for built in ours.client.act("describe", table=TABLE)["indexes"]:
        kind, size = IDS[built["column"]], built["bytes"] / workload.count
        run.record(Figure(f"Size of the index on {kind}", size, "bytes a row", at_most=8))
        filters = map(sales.sql, filters_for(wanted, built["column"]))
        read = np.mean([ours.client.act("explain", table=TABLE, where=w)["rows_read"] for w in filters])
        run.record(Figure(f"Rows read for one row by {kind}", 100 * read / workload.count, "%", at_most=0.1))


def measure_lookups(run: Run, workload: Workload) -> None:
    count, rows = run.pick(200, 3), workload.rows()
    picked = rows.take(np.random.default_rng(run.seed).choice(len(rows), 2 * count, replace=False))
    others, wanted = picked[:count], picked[count:]
    first: dict[str, Times] = {column: {} for column in IDS}
    warm: dict[str, Times] = {column: {} for column in IDS}

    def time_engine(start: Callable[[], Engine], fill_caches: bool) -> None:
        for column in IDS:
            times = []
            for i in range(run.pick(7, 1)):
                with start() as engine:
                    times.append(look_up(engine, others.slice(i, 1), column))
            first[column][engine.name] = median(times)
        with start() as engine:
            if fill_caches:
                engine.warm()
            for column in IDS:
                if fill_caches:
                    warm_up(engine.scan, filters_for(others, column))
                warm[column][engine.name] = look_up(engine, wanted, column)

    with Flightd.copy(workload) as folder:
        with Flightd(folder) as ours:
            measure_indexes(run, workload, ours, wanted)
        time_engine(partial(Flightd, folder), fill_caches=False)
    for peer in (DuckDB, Lance, ClickHouse):
        with peer.readable(workload, Layout.SORTED) as folder:
            time_engine(partial(peer, folder), fill_caches=True)
    for column, kind in IDS.items():
        case = f"{kind}, {workload.name}"
        run.compare("One row by an id", case, [warm[column]], 2, size=workload.size)
        run.compare("One row by an id, first after a start", case, [first[column]], 2)
        run.times(case, warm[column])
        run.times(f"{case}, first after a start", first[column])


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
    with run.scratch() as folder, Flightd(folder) as ours:
        server, schema = ours.client, narrow(np.arange(1)).schema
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
            times[f"One row by {kind}"] = look_up(ours, wanted, column)
        for column, kind in IDS.items():
            merges = []
            for version in range(1, run.pick(6, 2)):
                sent = narrow(rng.choice(count, MERGE_KEYS, replace=False), version)
                merges.append(
                    seconds(server.put, TABLE, sent, mode="upsert", on=[column], expected_rows=MERGE_KEYS)
                )
                look_up(ours, sent[:3], column)
            times[f"A merge of {MERGE_KEYS} keys on {kind}"] = median(merges)
        agree("rows after the merges", server.act("describe", table=TABLE)["rows"], count)
        return times


def measure(run: Run) -> None:
    large_table = Workload(run, "ids", run.rows)
    for workload in in_both_sizes(run, [large_table]):
        with run.step(workload.name):
            measure_lookups(run, workload)
    measure_appends(run, large_table.rows())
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
