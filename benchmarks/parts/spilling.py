"""Peak resident memory of grouping and of sorting 100M rows with `--memory 256MiB`.

The peak is the server's VmHWM, and each statement has a new server. The rows are sales, in arrival order. The
times include the client's checks of the result, which it reads as a stream, and other parts may run
meanwhile.
"""

from collections.abc import Callable, Iterator

import polars as pl

from benchmarks import tables
from benchmarks.answers import agree, combine, digest
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.tables import TABLE
from benchmarks.timing import seconds

MEMORY_MIB = 256
CHECKED_COLUMNS = ["order_id", "customer_id"]

Frames = Iterator[pl.DataFrame]


def in_order(frames: Frames, key: str) -> Frames:
    """Passes the frames on, and checks that a column never falls."""
    last: list[pl.Series] = []
    for frame in frames:
        agree(f"whether the rows are sorted by {key}", pl.concat([*last, frame[key]]).is_sorted(), True)
        last = [frame[key].tail(1)]
        yield frame


def measure(run: Run) -> None:
    count = run.pick(run.rows * 10, run.rows)
    with run.server("--memory", f"{MEMORY_MIB}MiB") as server:
        expected = tables.stream_sales(server, count, run.seed, CHECKED_COLUMNS)

        def step(name: str, sql: str, summarize: Callable[[Frames], object], summary: object) -> None:
            server.stop()
            server.start()
            frames = map(pl.DataFrame, tables.in_chunks(server.select(sql).to_reader()))
            took = seconds(lambda: agree(sql, summarize(frames), summary))
            peak = tables.peak_mib(server)
            run.detail({"Statement": f"`{sql}`", "Seconds": took, "Peak (MiB)": peak})
            run.record(
                Figure(f"Peak resident memory, {name}, {count:,} rows", peak, "MiB", at_most=MEMORY_MIB)
            )

        def digest_all(frames: Frames) -> object:
            return combine(digest(frame.select(CHECKED_COLUMNS)) for frame in frames)

        step(
            "1M groups",
            f"SELECT customer_id, count(*) AS n, sum(amount) FROM {TABLE} GROUP BY customer_id",
            lambda frames: sum(frame["n"].sum() for frame in frames),
            count,
        )
        step(
            "a group for each row",
            f"SELECT order_id, max(customer_id) AS customer_id FROM {TABLE} GROUP BY order_id",
            digest_all,
            expected,
        )
        step(
            "sorting by a number",
            f"SELECT order_id, customer_id, amount FROM {TABLE} ORDER BY amount",
            lambda frames: digest_all(in_order(frames, "amount")),
            expected,
        )
        step(
            "the first tenth by a text",
            f"SELECT * FROM {TABLE} ORDER BY note LIMIT {count // 10}",
            lambda frames: sum(frame.height for frame in in_order(frames, "note")),
            count // 10,
        )
