"""What a front costs over bare Flight from pyarrow, for an append and a full scan.

A time is the median of runs that take turns: five of the whole table, and 200 of 100 rows. Each append goes
to an empty table, which the scan then reads. The command line appends an Arrow file, and scans into a pipe
that pyarrow reads. Its times include connecting. A process's start, the time of `flightd version`, is
taken off them.
"""

import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import flightd
import pyarrow as pa
from adbc_driver_flightsql.dbapi import Cursor, connect

from benchmarks import sales
from benchmarks.answers import agree, digest
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import BINARY, Server
from benchmarks.tables import TABLE
from benchmarks.timing import seconds, timed

BARE = "bare Flight"
FEW_ROWS = 100
BATCH_ROWS = 65_536


class Front(NamedTuple):
    append: Callable[[pa.Table], object]
    scan: Callable[[], pa.Table]
    # What each use costs before it does anything.
    start: Callable[[], object] = lambda: None


def command_line(server: Server, file: Path) -> Front:
    def append(_: pa.Table) -> None:
        subprocess.check_output([BINARY, "put", TABLE, file, "--server", server.url])

    def scan() -> pa.Table:
        command = [str(BINARY), "get", TABLE, "--format", "arrow", "--server", server.url]
        with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=1 << 20) as process:
            return pa.ipc.open_stream(process.stdout).read_all()

    return Front(append, scan, start=lambda: subprocess.check_output([BINARY, "version"]))


def flight_sql(cursor: Cursor) -> Front:
    def scan() -> pa.Table:
        cursor.execute(f"SELECT * FROM {TABLE}")
        return cursor.fetch_arrow_table()

    return Front(lambda rows: cursor.adbc_ingest(TABLE, rows.to_reader(BATCH_ROWS), mode="append"), scan)


@contextmanager
def fronts(run: Run, server: Server, rows: pa.Table) -> Iterator[dict[str, Front]]:
    with (
        flightd.connect(server.url) as db,
        connect(server.url, autocommit=True) as adbc,
        adbc.cursor() as cursor,
        run.scratch() as folder,
    ):
        with pa.ipc.new_file(folder / "rows.arrow", rows.schema) as writer:
            writer.write_table(rows, BATCH_ROWS)
        table = db.table(TABLE)
        yield {
            BARE: Front(lambda rows: server.put(TABLE, rows, BATCH_ROWS), lambda: server.get(TABLE)),
            "Python": Front(table.append, lambda: table.scan().to_arrow()),
            "command line": command_line(server, folder / "rows.arrow"),
            "ADBC Flight SQL": flight_sql(cursor),
        }


def medians(run: Run, rows: pa.Table, repeats: int) -> dict[tuple[str, str], float]:
    """Returns milliseconds by front and work."""
    times, expected = defaultdict(list), digest(rows)
    with run.server() as server, fronts(run, server, rows) as all_fronts:
        for repeat in range(repeats):
            for name, front in all_fronts.items():
                server.create(TABLE, rows.schema, properties={"auto_optimize": False})
                start = seconds(front.start)
                times[name, "append"].append(seconds(front.append, rows) - start)
                took, read = timed(front.scan)
                times[name, "scan"].append(took - start)
                if repeat == 0:
                    agree(f"the rows through {name}", digest(read), expected)
                del read
                server.act("drop_table", table=TABLE)
    return {key: 1000 * median(taken) for key, taken in times.items()}


def measure(run: Run) -> None:
    rows = sales.rows(run.rows, run.seed)
    many, few = medians(run, rows, run.pick(5, 1)), medians(run, rows[:FEW_ROWS], run.pick(200, 1))
    for name, work in many:
        label = f"{name}, {work}"
        run.detail(
            {"Front": label, "All rows, ms": many[name, work], f"{FEW_ROWS} rows, ms": few[name, work]}
        )
        if name != BARE:
            run.record(
                Figure(f"{label} of all rows", many[name, work], "ms", BARE, many[BARE, work], at_most=1.15)
            )
            extra = few[name, work] - few[BARE, work]
            run.record(Figure(f"{label} of {FEW_ROWS} rows, over {BARE}", extra, "ms", at_most=2))
