"""Peak resident memory with `--memory 256MiB`, while 15M rows are loaded, optimized and scanned.

The peak is the server's VmHWM. The scans are a full one and 120 selective ones. `auto_optimize` is off.
"""

from benchmarks import sales, tables
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.workloads import TWO_KEYS


def measure(run: Run) -> None:
    count, sample = run.rows * 3 // 2, sales.rows(20_000, run.seed)
    with run.server("--memory", "256MiB") as server:
        expected = tables.stream_sales(server, count, run.seed, sample.column_names)
        run.detail({"After": "loading", "Peak (MiB)": tables.peak_mib(server)})
        tables.rebuild(server)
        run.detail({"After": "OPTIMIZE FULL", "Peak (MiB)": tables.peak_mib(server)})
        tables.check(server, expected)
        tables.scan_seconds(server, sales.filters(sample, TWO_KEYS, run.pick(40, 2), run.seed))
        run.record(
            Figure(f"Peak resident memory, {count:,} rows", tables.peak_mib(server), "MiB", at_most=320)
        )
