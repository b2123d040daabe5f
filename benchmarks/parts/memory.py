"""Peak resident memory with `--memory 256MiB`, for 15M ordinary rows and for values of very uneven size.

The peak is the server's VmHWM. `auto_optimize` is off. The ordinary rows are loaded, optimized and scanned,
once in full and 120 times selectively. The uneven table has 41 integer columns and a text of 10 bytes, 50 kB,
2 MB or 20 MB, in rising, falling and shuffled order, and once more with texts that compress to nothing. Each
operation on it has a new server, and its figure is that of the worst table.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

import pyarrow as pa

from benchmarks import sales, tables, uneven
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.server import Server
from benchmarks.workloads import TWO_KEYS

FLAGS = ("--memory", "256MiB")
MOST_MIB = 1.25 * 256
READERS = 24

Peaks = Iterator[tuple[str, float]]


def measure(run: Run) -> None:
    ordinary(run)
    counts = run.pick({10: 20_000, 50_000: 1_500, 2_000_000: 15, 20_000_000: 2}, {10: 50, 50_000: 5})
    cases = {
        order: operations(run, uneven.arrange(counts, order, run.seed), repeated=False)
        for order in run.pick(uneven.ORDERS, ("shuffled",))
    }
    cases["repeated"] = operations(run, uneven.arrange(counts, "shuffled", run.seed), repeated=True)
    cases["five of 60 MB"] = huge_values(run)
    cases["growing"] = growing_values(run)
    worst: dict[str, float] = defaultdict(float)
    for case, peaks in cases.items():
        for operation, peak in peaks:
            run.detail({"Values": case, "After": operation, "Peak (MiB)": peak})
            worst[operation] = max(worst[operation], peak)
    for operation, peak in worst.items():
        run.record(Figure(f"Peak resident memory, uneven values, {operation}", peak, "MiB", at_most=MOST_MIB))


def ordinary(run: Run) -> None:
    count, sample = run.rows * 3 // 2, sales.rows(20_000, run.seed)
    with run.server(*FLAGS) as server:
        expected = tables.stream_sales(server, count, run.seed, sample.column_names)
        run.detail({"Values": "ordinary", "After": "loading", "Peak (MiB)": tables.peak_mib(server)})
        tables.rebuild(server)
        run.detail({"Values": "ordinary", "After": "OPTIMIZE FULL", "Peak (MiB)": tables.peak_mib(server)})
        tables.check(server, expected)
        tables.scan_seconds(server, sales.filters(sample, TWO_KEYS, run.pick(40, 2), run.seed))
        run.record(
            Figure(f"Peak resident memory, {count:,} rows", tables.peak_mib(server), "MiB", at_most=MOST_MIB)
        )


def peaks_of(server: Server, steps: dict[str, Callable[[], object]]) -> Peaks:
    """Runs each step, and restarts the server after it."""
    for name, step in steps.items():
        step()
        yield name, tables.peak_mib(server)
        server.stop()
        server.start()


def require_text(totals: set[int], expected: int) -> None:
    if totals != {expected}:
        raise AssertionError(f"the scans gave {totals} bytes of text, not {expected}")


def operations(run: Run, sizes: list[int], repeated: bool) -> Peaks:
    total = sum(sizes)
    with run.server(*FLAGS) as server:
        yield from peaks_of(
            server,
            {
                "append": lambda: uneven.load(server, uneven.rows(sizes, run.seed, repeated)),
                "scan": lambda: require_text({uneven.text_bytes(server)}, total),
                "delete": lambda: server.act("delete", table="t", where="text LIKE '%y%'"),
                "update": lambda: server.act("update", table="t", where="true", set={"text": "text || 'z'"}),
                "OPTIMIZE": lambda: server.act("optimize", table="t", full=True),
                f"{READERS} slow readers": lambda: require_text(
                    uneven.read_slowly(server, READERS, 0.01), total + len(sizes)
                ),
            },
        )


def huge_values(run: Run) -> Peaks:
    sizes = [run.pick(60_000_000, 60_000)] * 5
    with run.server(*FLAGS) as server:
        yield from peaks_of(
            server,
            {
                "append": lambda: uneven.load(server, uneven.rows(sizes, run.seed)),
                "update": lambda: server.act("update", table="t", where="true", set={"n0": "n0 + 1"}),
                "OPTIMIZE": lambda: server.act("optimize", table="t", full=True),
                "scan": lambda: require_text({uneven.text_bytes(server)}, sum(sizes)),
            },
        )


def growing_values(run: Run) -> Peaks:
    """Statements whose results are far larger than what they read."""
    count, value = run.pick(10_000, 10), "x" * 100_000
    with run.server(*FLAGS) as server:
        uneven.load(server, pa.table({"id": range(count), "text": [""] * count}))
        yield from peaks_of(
            server,
            {
                "INSERT … SELECT": lambda: server.act(
                    "sql", statement="INSERT INTO t SELECT -1, ? FROM t", params=[value]
                ),
                "update": lambda: server.act(
                    "update", table="t", where="id >= 0", set={"text": "?"}, params=[value]
                ),
            },
        )
        require_text({uneven.text_bytes(server)}, 2 * count * len(value))
