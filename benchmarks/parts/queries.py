"""SELECT, beside DuckDB, ClickHouse and Lance, and without the cache beside DuckDB on Parquet.

flightd is called by the `sql` ticket, with default settings. Each peer has two tables: one sorted by
flightd's keys, and one Z-ordered on them. Strings with few values are ENUM in DuckDB and LowCardinality in
ClickHouse. For each workload and kind of question a peer's better table counts, and for each question the
best peer. The Parquet file is Z-ordered.

Every engine warms up with a full scan and up to 4 statements of each question. Then 6 with other constants
are timed, once each. A GROUP BY of the whole table has 1 and 3, and a question with no constants is simply
repeated. Times are geometric means. Every timed answer is compared with DuckDB's. "Top" is ORDER BY with
LIMIT, `min`, `max` and `count`. TPC-H's Q1 counts as a GROUP BY of the whole table, since its filter passes
nearly every row.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

import pyarrow as pa

from benchmarks import questions
from benchmarks.answers import agree_on_rows
from benchmarks.engines import ClickHouse, DuckDB, Engine, Flightd, Lance, Parquet
from benchmarks.questions import FILTERED, GROUPED, TOP_ON_KEY, TOP_ON_OTHER, Question
from benchmarks.run import Run
from benchmarks.timing import OURS, UNCACHED, Series, Times, warm_up
from benchmarks.workloads import Workload, in_both_sizes, real

PEERS: list[type[Engine]] = [DuckDB, ClickHouse, Lance]
# For each line of the summary, its kinds of question, and its target over all the workloads of a size.
LINES = {
    "Filtered aggregates": ([FILTERED], 3),
    "Top rows": ([TOP_ON_KEY, TOP_ON_OTHER], 3),
    "GROUP BY": ([GROUPED], 1.5),
}

Measures = list[tuple[Question, Times]]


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

    def time(
        self, engine: Engine, series: Callable[[Question], Series] = lambda _: Series()
    ) -> dict[Question, float]:
        for statements in self.warm_up.values():
            warm_up(engine.select, statements)
        times = {}
        for question, statements in self.to_time.items():
            results: list[tuple[str, pa.Table]] = []
            times[question] = series(question).time(engine.select, statements, partial(keep, results))
            for sql, rows in results:
                self.check(engine.name, sql, rows)
        return times

    def check(self, engine: str, sql: str, rows: pa.Table) -> None:
        expected = self.answers.setdefault(sql, rows)
        # An aggregate of no rows is 0 in ClickHouse, and the setting that makes it NULL would slow it down.
        of_no_rows = expected.num_rows == 1 and any(column.null_count for column in expected.columns)
        if not (engine == ClickHouse.name and of_no_rows):
            # Lance places a quantile between two values to only six digits.
            error = 1e-5 if engine == Lance.name and "quantile" in sql else 1e-9
            agree_on_rows(
                f"{engine} on {self.workload.name}, {sql}", rows, expected, "ORDER BY" in sql, error
            )

    def best(self, peer: type[Engine], series: dict[Question, Series]) -> dict[Question, float]:
        """Returns, for each kind of question, the times in the layout that suits it best."""
        by_layout = []
        for layout in self.workload.run.pick(peer.query_layouts, peer.query_layouts[:1]):
            with peer.reading(self.workload, layout) as engine:
                by_layout.append(self.time(engine, series.__getitem__))

        def mean(times: dict[Question, float], kind: str) -> float:
            return geometric_mean(took for question, took in times.items() if question.kind == kind)

        return {q: min(by_layout, key=lambda times: mean(times, q.kind))[q] for q in self.to_time}


def keep(results: list[tuple[str, pa.Table]], sql: str, rows: pa.Table) -> None:
    results.append((sql, rows))


def time_engines(run: Run, workload: Workload) -> Measures:
    race, series = Race(workload), defaultdict[Question, Series](Series)
    times = {}
    for peer in PEERS:
        with run.step(f"{peer.name}, {workload.name}"):
            times[peer.name] = race.best(peer, series)
    times[Parquet.name] = race.best(Parquet, defaultdict(Series))
    with Flightd.reading(workload) as ours:
        times = {OURS: race.time(ours)} | times
    with Flightd.serving(workload, "--cache", "0") as ours:
        times[UNCACHED] = race.time(ours)
    measures = [(q, {engine: took[q] for engine, took in times.items()}) for q in race.to_time]
    for question, took in measures:
        run.times(f"{workload.name}, {question.name}", took, Kind=question.kind)
    return measures


def of(measures: Measures, kinds: list[str]) -> list[Times]:
    return [times for question, times in measures if question.kind in kinds]


def measure(run: Run) -> None:
    counts = {"sales": run.rows, "lineitem": run.rows * 6 // 10, "events": run.rows}
    compare = partial(run.compare, among=[peer.name for peer in PEERS])
    by_size: dict[str, Measures] = defaultdict(list)
    for workload in in_both_sizes(run, [*(Workload(run, *size) for size in counts.items()), real(run)]):
        with run.step(workload.name):
            measures = time_engines(run, workload)
            for name, (kinds, _) in LINES.items():
                target = 2 if FILTERED in kinds else None
                compare(name, workload.name, of(measures, kinds), target, size=workload.size)
            by_size[workload.size] += [
                (q._replace(name=f"{workload.name}, {q.name}"), t) for q, t in measures
            ]
    for size, measures in by_size.items():
        for name, (kinds, least) in LINES.items():
            compare(name, size, of(measures, kinds), least)
            compare(f"{name}, no cache", size, of(measures, kinds), 2, ours=UNCACHED, among=[Parquet.name])
        compare("Top rows on a key", size, of(measures, [TOP_ON_KEY]), 5)
        question, times = min(
            (measure for measure in measures if measure[0].kind == GROUPED),
            key=lambda measure: (
                min(measure[1][p.name] for p in PEERS if p.name in measure[1]) / measure[1][OURS]
            ),
        )
        compare("The worst GROUP BY", question.name, [times], 0.7)
