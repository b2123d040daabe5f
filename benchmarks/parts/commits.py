"""Appends of 100 rows from 1 and from 16 writers, each in a process of its own, for three seconds.

Only one process can write to a table of DuckDB or ClickHouse, so their writers are threads with a connection
each. Lance and ClickHouse do not sync; the others do. With 16 writers, the better of a
peer's two rates counts.
"""

from functools import partial

from benchmarks import crowd
from benchmarks.answers import agree, digest
from benchmarks.crowd import Crowd, Job
from benchmarks.engines import ENGINES, Delta, Engine
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.timing import OURS, peers_in
from benchmarks.workloads import Feed, Workload


def append(feed: Feed, first: int, engine: Engine, done: int) -> int:
    """Returns which batch it has appended."""
    engine.append(feed.batch(first + done))
    return first + done


def writer(engine: Engine, feed: Feed, number: int, period: float = 0) -> Job:
    return Job(engine.connector(), partial(append, feed, 61 * number), period, partial(feed.batch, 0))


def commit_rate(run: Run, writers: Crowd, kind: type[Engine], count: int) -> float:
    feed = Feed(run.seed, 100, run.pick(1000, 10))
    with kind.empty(Workload(run, "sales", 20_000)) as engine:
        jobs = [writer(engine, feed, number) for number in range(count)]
        steps = writers.run(jobs, run.pick(3, 0.05), kind.multiprocess)
        sent = feed.rows(step.result for of_writer in steps for step in of_writer)
        with engine.connector()() as reader:
            agree(f"{kind.name}'s rows", digest(reader.scan()), digest(sent))
    return crowd.rate(steps)


def measure(run: Run) -> None:
    many, best = run.pick(16, 2), dict[str, float]()
    with crowd.processes(many) as writers:
        for count, target in {1: 1, many: 15}.items():
            rates = {}
            for kind in ENGINES:
                with run.step(f"{kind.name}, {count} writers"):
                    rates[kind.name] = commit_rate(run, writers, kind, count)
            best |= {peer: max(rates[peer], best.get(peer, 0)) for peer in peers_in(rates)}
            name = f"100-row commits from {count} process{'es' * (count > 1)}"
            peer, beside = max(best, key=best.__getitem__), partial(Figure, name, rates[OURS], "commits/s")
            run.record(beside(peer, best[peer]).in_summary(name, "a new table"))
            run.record(beside(Delta.name, best[Delta.name], target))
            run.detail({"Commits a second": f"{count} writers", **rates})
