"""SELECT, beside DuckDB and ClickHouse on their own tables, and without the cache beside DuckDB on Parquet.

flightd is called by the `sql` ticket, with default settings. The peers run in process, and ClickHouse (chdb)
has its query and condition caches off. Each peer has two tables: one sorted by flightd's keys, and one
Z-ordered on them. Strings with few values are ENUM or LowCardinality. For each workload and kind of question
a peer's better table counts, and for each question the faster peer. The Parquet file is Z-ordered.

Every engine warms up with a full scan and 4 statements of each question. Then 6 with other constants are
timed, once each. A GROUP BY of the whole table has 1 and 3, and a question with no constants is simply
repeated. Times are geometric means. Every timed answer is compared with DuckDB's. "Top" is ORDER BY with
LIMIT, `min`, `max` and `count`. TPC-H's Q1 counts as a GROUP BY of the whole table, since its filter passes
nearly every row.
"""

from collections.abc import Iterable, Iterator
from statistics import geometric_mean
from typing import NamedTuple

import pyarrow as pa

from benchmarks import engines, questions, tables
from benchmarks.answers import agree_on_rows
from benchmarks.engines import Ask
from benchmarks.questions import FILTERED, GROUPED, TOP_ON_KEY, TOP_ON_OTHER, Question
from benchmarks.run import Run
from benchmarks.timing import timed
from benchmarks.workloads import Workload, in_both_sizes

# Seconds by question.
Times = dict[Question, float]

WARM, UNCACHED = "flightd", "flightd, no cache"
DUCKDB, CLICKHOUSE, PARQUET, PEER = "DuckDB", "ClickHouse", "DuckDB on Parquet", "the faster peer"
TOP = (TOP_ON_KEY, TOP_ON_OTHER)


class Measure(NamedTuple):
    """The seconds that each engine takes for one question."""

    workload: Workload
    question: Question
    seconds: dict[str, float]


class Race:
    """Times engines on the same statements. The first engine's answers are the ones to match."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.warm_up: dict[Question, list[str]] = {}
        self.to_time: dict[Question, list[str]] = {}
        for question, statements in questions.statements(workload, 10).items():
            warm, count = workload.run.pick((1, 3) if question.kind == GROUPED else (4, 6), (0, 1))
            self.warm_up[question], self.to_time[question] = statements[:warm], statements[warm:][:count]
        self.answers: dict[str, pa.Table] = {}

    def time(self, engine: str, ask: Ask) -> Times:
        for statements in self.warm_up.values():
            for sql in statements:
                ask(sql)
        times = {}
        for question, statements in self.to_time.items():
            results = [timed(ask, sql) for sql in statements]
            times[question] = geometric_mean(took for took, _ in results)
            for sql, (_, rows) in zip(statements, results, strict=True):
                self.check(engine, sql, rows)
        return times

    def check(self, engine: str, sql: str, rows: pa.Table) -> None:
        expected = self.answers.setdefault(sql, rows)
        # An aggregate of no rows is 0 in ClickHouse, and the setting that makes it NULL would slow it down.
        of_no_rows = expected.num_rows == 1 and any(column.null_count for column in expected.columns)
        if not (engine == CLICKHOUSE and of_no_rows):
            agree_on_rows(f"{engine} on {self.workload.name}, {sql}", rows, expected, "ORDER BY" in sql)

    def best(self, engine: str, layouts: Iterable[tuple[str, Ask]]) -> Times:
        """Returns, for each kind of question, the times in the layout that suits it best."""
        by_layout = [self.time(engine, ask) for _, ask in layouts]

        def mean(times: Times, kind: str) -> float:
            return geometric_mean(took for question, took in times.items() if question.kind == kind)

        return {q: min(by_layout, key=lambda times: mean(times, q.kind))[q] for q in self.to_time}


def time_engines(run: Run, workload: Workload) -> Iterator[Measure]:
    race = Race(workload)
    times = {
        DUCKDB: race.best(DUCKDB, engines.duckdb_layouts(workload)),
        CLICKHOUSE: race.best(CLICKHOUSE, engines.clickhouse_layouts(workload)),
        PARQUET: race.best(PARQUET, engines.parquet_layouts(workload)),
    }
    with run.server() as server:

        def ask(sql: str) -> pa.Table:
            return server.select(sql).read_all()

        tables.load_clustered(server, workload, "t")
        for _ in server.select("SELECT * FROM t"):
            pass
        times[WARM] = race.time(WARM, ask)
        tables.restart_without_cache(server)
        times[UNCACHED] = race.time(UNCACHED, ask)

    for question in race.to_time:
        took = {engine: times[engine][question] for engine in (WARM, DUCKDB, CLICKHOUSE, UNCACHED, PARQUET)}
        peer = min(took[DUCKDB], took[CLICKHOUSE])
        run.detail(
            {
                "Question": f"{workload.name}, {question.name}",
                "Kind": question.kind,
                **{f"{engine} (ms)": seconds * 1000 for engine, seconds in took.items()},
                "Ratio": peer / took[WARM],
                "Ratio, no cache": took[PARQUET] / took[UNCACHED],
            }
        )
        yield Measure(workload, question, took | {PEER: peer})


def record(run: Run, size: str, measures: list[Measure]) -> None:
    def of(*kinds: str) -> list[Measure]:
        return [m for m in measures if m.question.kind in kinds]

    def compare(
        name: str, some: list[Measure], target: float, ours: str = WARM, headline: bool = True
    ) -> None:
        other = PEER if ours == WARM else PARQUET
        mine, theirs = (geometric_mean(m.seconds[engine] for m in some) for engine in (ours, other))
        run.faster(name, mine, other, theirs, target, headline)

    compare(f"Filtered aggregates, {size}", of(FILTERED), 3)
    for name in dict.fromkeys(m.workload.name for m in measures):
        own = [m for m in of(FILTERED) if m.workload.name == name]
        compare(f"Filtered aggregates, {name}", own, 2, headline=False)
    compare(f"Top, {size}", of(*TOP), 3)
    compare(f"Top on a key, {size}", of(TOP_ON_KEY), 5)
    compare(f"GROUP BY, {size}", of(GROUPED), 1.5)
    worst = min(of(GROUPED), key=lambda m: m.seconds[PEER] / m.seconds[WARM])
    compare(f"The worst GROUP BY: {worst.workload.name}, {worst.question.name}", [worst], 0.7, headline=False)
    for name, some in {"Filtered aggregates": of(FILTERED), "Top": of(*TOP), "GROUP BY": of(GROUPED)}.items():
        compare(f"{name}, no cache, {size}", some, 2, UNCACHED, headline=False)


def measure(run: Run) -> None:
    counts = {"sales": run.rows, "lineitem": run.rows * 6 // 10, "events": run.rows}
    by_size: dict[str, list[Measure]] = {}
    for workload in in_both_sizes(run, [Workload(run, source, count) for source, count in counts.items()]):
        by_size.setdefault("small" if workload.small else "large", []).extend(time_engines(run, workload))
    for size, measures in by_size.items():
        record(run, size, measures)
