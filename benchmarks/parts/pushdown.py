"""A filtered DuckDB or Polars query through pushdown, beside the same with `where` and `columns` by hand.

The query sums the amounts of the matching sales by region. Through pushdown, the engine is given
`scan.to_dataset()` or `scan.to_polars(lazy=True)` of the whole table, and making that is timed too. The
server is warm. 12 unseen filters of each kind are timed both ways, and the two take turns to go first. A time
is the geometric mean over the filters.
"""

from collections.abc import Callable
from statistics import geometric_mean
from typing import Any

import duckdb
import flightd
import polars as pl

from benchmarks import sales, tables
from benchmarks.answers import agree, digest
from benchmarks.engines import Flightd, duck
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.timing import timed
from benchmarks.workloads import Workload, flatten, in_both_sizes, unseen_filters

Query = Callable[[sales.Filter], Any]

COLUMNS = ["region", "amount"]
PUSHED, BY_HAND = "pushed down", "by hand"


def duckdb_queries(table: flightd.Table, connection: duckdb.DuckDBPyConnection) -> dict[str, Query]:
    def total(source: Any, where: str) -> Any:
        return connection.sql(
            f"SELECT region, sum(amount) FROM source {where} GROUP BY region"
        ).to_arrow_table()

    return {
        PUSHED: lambda terms: total(table.scan().to_dataset(), f"WHERE {sales.sql(terms)}"),
        BY_HAND: lambda terms: total(table.scan(where=sales.sql(terms), columns=COLUMNS), ""),
    }


def polars_queries(table: flightd.Table) -> dict[str, Query]:
    def total(frame: pl.LazyFrame) -> pl.DataFrame:
        return frame.group_by("region").agg(pl.col("amount").sum()).collect()

    def pushed(terms: sales.Filter) -> pl.DataFrame:
        tests = [
            pl.col(key) == low if low == high else pl.col(key).is_between(low, high)
            for key, low, high in terms
        ]
        return total(table.scan().to_polars(lazy=True).filter(tests))

    return {
        PUSHED: pushed,
        BY_HAND: lambda terms: total(table.scan(where=sales.sql(terms), columns=COLUMNS).to_polars().lazy()),
    }


def race(run: Run, name: str, workload: Workload, queries: dict[str, Query]) -> None:
    warm_up, filters = unseen_filters(workload, *run.pick((12, 6), (2, 0)))
    for terms in flatten(warm_up):
        for query in queries.values():
            query(terms)
    means: dict[str, list[float]] = {way: [] for way in queries}
    for kind, of_kind in filters.items():
        times: dict[str, list[float]] = {way: [] for way in queries}
        for i, terms in enumerate(of_kind):
            answers = {}
            for way in (PUSHED, BY_HAND) if i % 2 else (BY_HAND, PUSHED):
                took, rows = timed(queries[way], terms)
                times[way].append(took)
                answers[way] = digest(rows)
            agree(f"{name}, {sales.sql(terms)}", answers[PUSHED], answers[BY_HAND])
        for way in queries:
            means[way].append(geometric_mean(times[way]) * 1000)
        run.detail(
            {"Filters": f"{name}, {kind}", **{f"{way.capitalize()} (ms)": means[way][-1] for way in means}}
        )
    pushed, by_hand = geometric_mean(means[PUSHED]), geometric_mean(means[BY_HAND])
    run.record(Figure(f"Pushdown from {name}", pushed, "ms", BY_HAND, by_hand, at_most=1.3))


def measure(run: Run) -> None:
    for workload in in_both_sizes(run, [Workload(run, "sales", run.rows)]):
        with (
            Flightd.reading(workload) as ours,
            flightd.connect(ours.client.url) as db,
            duck.connect() as connection,
        ):
            table = db.table(tables.TABLE)
            race(run, f"DuckDB, {workload.name}", workload, duckdb_queries(table, connection))
            race(run, f"Polars, {workload.name}", workload, polars_queries(table))
