"""OPTIMIZE FULL of 100M rows within `--memory 1GiB`, beside 10M rows within the same.

The larger is timed once, and the smaller by the median of three, with `auto_optimize` off.
The peak is the server's VmHWM, loading included.
"""

from statistics import median

from benchmarks import tables
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.timing import seconds

CHECKED_COLUMNS = ["order_id", "customer_id"]


def time_rebuild(run: Run, count: int) -> tuple[float, float]:
    """Returns the seconds and the peak of memory."""
    with run.server("--memory", "1GiB") as server:
        expected = tables.stream_sales(server, count, run.seed, CHECKED_COLUMNS)
        took = seconds(tables.rebuild, server)
        tables.check(server, expected, columns=CHECKED_COLUMNS)
        return took, tables.peak_mib(server)


def measure(run: Run) -> None:
    base = median(time_rebuild(run, run.rows)[0] for _ in range(run.pick(3, 1)))
    took, peak = time_rebuild(run, run.rows * 10)
    name = f"{run.rows * 10:,} rows"
    run.record(Figure(f"OPTIMIZE FULL, {name}", took, "s", f"{run.rows:,} rows", base, at_most=13))
    run.record(Figure(f"Peak resident memory, {name}", peak, "MiB", at_most=1024))
