"""What a front costs over bare Flight from pyarrow, for an append and a full scan.

A time is the median of runs that take turns: three of the whole table, and 200 of 100 rows. Each append goes
to an empty table, which the scan then reads. The command line appends an Arrow file, and scans into a pipe
that pyarrow reads. Its times include connecting. A process's start, the time of `flightd version`, is
taken off them.
"""

from collections import defaultdict
from statistics import median

import pyarrow as pa

from benchmarks import interfaces
from benchmarks.answers import agree, digest
from benchmarks.figures import Figure
from benchmarks.interfaces import BARE
from benchmarks.run import Run
from benchmarks.tables import TABLE
from benchmarks.timing import seconds, timed
from benchmarks.workloads import Workload

FEW_ROWS = 100


def medians(run: Run, rows: pa.Table, repeats: int) -> dict[tuple[str, str], float]:
    """Returns milliseconds by front and work."""
    times, expected = defaultdict(list), digest(rows)
    with run.server() as server, run.scratch() as folder, interfaces.connect(server.url) as fronts:
        upload = interfaces.Upload.of(rows, folder)
        for repeat in range(repeats):
            for name, front in fronts.items():
                server.create(TABLE, rows.schema, properties={"auto_optimize": False})
                start = seconds(front.start)
                times[name, "append"].append(seconds(front.append, upload) - start)
                took, read = timed(front.scan)
                times[name, "scan"].append(took - start)
                if repeat == 0:
                    agree(f"the rows through {name}", digest(read), expected)
                del read
                server.act("drop_table", table=TABLE)
    return {key: 1000 * median(taken) for key, taken in times.items()}


def measure(run: Run) -> None:
    rows = Workload(run, "sales", run.rows).rows()
    many, few = medians(run, rows, run.pick(3, 1)), medians(run, rows[:FEW_ROWS], run.pick(200, 1))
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
