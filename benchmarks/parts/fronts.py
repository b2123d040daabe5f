"""What a front costs over bare Flight from pyarrow, for an append and a full scan.

A time is the median of runs that take turns: five of the whole table, and 200 of 100 rows. Each append goes
to an empty table, which the scan then reads.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median
from typing import NamedTuple

import flightd
import pyarrow as pa

from benchmarks import sales
from benchmarks.answers import agree, digest
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.timing import seconds, timed

BARE = "bare Flight"
FEW_ROWS = 100


class Front(NamedTuple):
    append: Callable[[pa.Table], object]
    scan: Callable[[], pa.Table]


@contextmanager
def fronts(server: Server) -> Iterator[dict[str, Front]]:
    with flightd.connect(server.url) as db:
        table = db.table(TABLE)
        yield {
            BARE: Front(lambda rows: server.put(TABLE, rows), lambda: server.get(TABLE)),
            "Python": Front(table.append, lambda: table.scan().to_arrow()),
        }


def medians(run: Run, rows: pa.Table, repeats: int) -> dict[tuple[str, str], float]:
    """Returns milliseconds by front and work."""
    times, expected = defaultdict(list), digest(rows)
    with run.server() as server, fronts(server) as all_fronts:
        for repeat in range(repeats):
            for name, front in all_fronts.items():
                server.create(TABLE, rows.schema, properties={"auto_optimize": False})
                times[name, "append"].append(seconds(front.append, rows))
                took, read = timed(front.scan)
                times[name, "scan"].append(took)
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
