"""A primary and a standby at the default timeouts, on a folder and on SeaweedFS with 20 ms on each request.

A failover lasts from the signal to the standby's first commit, and the slowest counts. After SIGKILL the
primary's data folder is deleted too. During SIGTERM a client has a scan open, and does not read it. Lag lasts
from a commit's acknowledgement until the standby describes that version, with one writer that never pauses.

Writers append 100 rows at a time for three seconds, each from a process of its own. With 16 writers, the
better of delta-rs's two rates counts. Requests are counted with no Delta log and no background OPTIMIZE.
"""

import shutil
import signal
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.flight as flight
from deltalake import DeltaTable

from benchmarks import crowd, sales, seaweed
from benchmarks.answers import agree
from benchmarks.crowd import Crowd, Job
from benchmarks.engines import Delta, Engine, Remote
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.s3_proxy import Proxy
from benchmarks.server import Server
from benchmarks.tables import TABLE
from benchmarks.workloads import TWO_KEYS

DELAY_SECONDS = 0.02
PATIENCE_SECONDS = 120
BATCH = sales.rows(100)
FAILOVER_TARGETS = {signal.SIGKILL: 10, signal.SIGSTOP: 10, signal.SIGTERM: 2}
COMMIT_TARGETS = {1: 2, 16: 10}


@dataclass
class Stores:
    """The stores under one folder or bucket."""

    run: Run
    name: str
    root: str
    endpoint: str

    def new(self, name: str) -> str:
        if "://" not in self.root:
            Path(self.root, name).mkdir()
        return f"{self.root}/{name}"

    @contextmanager
    def server(self, store: str, *flags: str) -> Iterator[Server]:
        env = seaweed.environment(self.endpoint)
        with (
            self.run.scratch() as folder,
            Server(folder / "data", "--store", store, *flags, env=env) as server,
        ):
            yield server

    def record(self, figure: Figure) -> None:
        self.run.record(replace(figure, name=f"{figure.name}, on {self.name}"))


def fail_over(primary: Server, standby: Server, how: signal.Signals) -> float:
    """Returns the seconds until the standby has appended BATCH."""
    unread = primary.select("SELECT * FROM large") if how == signal.SIGTERM else None
    start = time.monotonic()
    primary.process.send_signal(how)
    try:
        while time.monotonic() < start + PATIENCE_SECONDS:
            with suppress(flight.FlightUnavailableError):
                standby.put(TABLE, BATCH)
                return time.monotonic() - start
            time.sleep(0.01)
        raise RuntimeError("the standby did not take over")
    finally:
        if unread:
            unread.cancel()
        primary.stop(signal.SIGKILL)
        if how == signal.SIGKILL:
            shutil.rmtree(primary.data)


def measure_failovers(stores: Stores) -> None:
    store, rounds = stores.new("failovers"), stores.run.pick(2, 1)
    seconds: dict[signal.Signals, list[float]] = {how: [] for how in FAILOVER_TARGETS}
    acknowledged = lost = 0
    with ExitStack() as servers:
        primary = servers.enter_context(stores.server(store))
        primary.put("large", sales.rows(stores.run.pick(1_000_000, 1000)))
        for how in list(FAILOVER_TARGETS) * rounds:
            standby = servers.enter_context(stores.server(store, "--standby"))
            for _ in range(10):
                primary.put(TABLE, BATCH)
            seconds[how].append(fail_over(primary, standby, how))
            primary, acknowledged = standby, acknowledged + 11
            lost = max(lost, acknowledged - primary.get(TABLE).num_rows // BATCH.num_rows)
        agree("rows after the failovers", primary.get(TABLE).num_rows, (acknowledged - lost) * BATCH.num_rows)
    stores.record(Figure("Acknowledged commits lost", lost, "commits", at_most=0))
    for how, target in FAILOVER_TARGETS.items():
        stores.record(Figure(f"Failover after {how.name}", max(seconds[how]), "s", at_most=target))


def measure_lag(stores: Stores) -> None:
    store = stores.new("lag")
    with stores.server(store) as primary, ThreadPoolExecutor(1) as pool:
        primary.create(TABLE, BATCH.schema)
        with stores.server(store, "--standby") as standby:
            end = time.monotonic() + stores.run.pick(10, 1)

            def write() -> list[tuple[int, float]]:
                commits = [(primary.put(TABLE, BATCH)["version"], time.monotonic())]
                while time.monotonic() < end:
                    commits.append((primary.put(TABLE, BATCH)["version"], time.monotonic()))
                return commits

            written, versions, times = pool.submit(write), [0], [0.0]
            while not written.done() or versions[-1] < written.result()[-1][0]:
                time.sleep(0.005)
                versions.append(standby.act("describe", table=TABLE)["version"])
                times.append(time.monotonic())
    lags = [times[bisect_left(versions, version)] - at for version, at in written.result()]
    stores.record(Figure("A standby's lag, 99th percentile", float(np.percentile(lags, 99)), "s", at_most=1))


def append(engine: Engine, _: int) -> None:
    engine.append(BATCH)


def commit(writers: Crowd, connect: Callable[[], Engine], count: int, duration: float) -> tuple[int, float]:
    """Returns how many commits some writers make, and how many a second."""
    steps = writers.run([Job(connect, append)] * count, duration)
    return sum(map(len, steps)), crowd.rate(steps)


def flightd_rate(run: Run, server: Server, writers: Crowd, count: int) -> float:
    server.create(TABLE, BATCH.schema, cluster_by=TWO_KEYS)
    commits, rate = commit(writers, partial(Remote, server.url), count, run.pick(3, 0.1))
    agree("flightd's rows", server.get(TABLE, columns=["order_id"]).num_rows, commits * BATCH.num_rows)
    return rate


def delta_rate(stores: Stores, writers: Crowd, count: int) -> float:
    url = stores.new(f"delta-{count}")
    options = seaweed.settings(stores.endpoint) if "://" in url else None
    DeltaTable.create(url, BATCH.schema, storage_options=options)
    commits, rate = commit(writers, partial(Delta, url), count, stores.run.pick(3, 0.1))
    agree("delta-rs's commits", DeltaTable(url, storage_options=options).version(), commits)
    return rate


def measure_commits(stores: Stores, writers: Crowd) -> None:
    best = 0.0
    for count, target in COMMIT_TARGETS.items():
        with stores.server(stores.new(f"commits-{count}")) as server:
            ours = flightd_rate(stores.run, server, writers, count)
        theirs = delta_rate(stores, writers, count)
        best = max(best, theirs)
        stores.record(
            Figure(f"100-row appends, {count} at a time", ours, "commits/s", "delta-rs", best, target)
        )
        rates = {"flightd (commits/s)": ours, "delta-rs (commits/s)": theirs}
        stores.run.detail({"Store": stores.name, "Writers": count, **rates})


def count_requests(stores: Stores, port: int, writers: Crowd) -> None:
    """Each server has a proxy of its own, which counts its requests."""
    store, idle_seconds = stores.new("requests"), stores.run.pick(14, 1)
    with (
        Proxy(port, DELAY_SECONDS) as first,
        Proxy(port, DELAY_SECONDS) as second,
        replace(stores, endpoint=first.endpoint).server(store) as primary,
        replace(stores, endpoint=second.endpoint).server(store, "--standby"),
    ):
        primary.create(TABLE, BATCH.schema, properties={"auto_optimize": False, "publish_delta": False})
        time.sleep(2)
        with first.counting() as of_primary, second.counting() as of_standby:
            time.sleep(idle_seconds)
        for role, traffic in {"primary": of_primary, "standby": of_standby}.items():
            stores.record(Figure(f"An idle {role}", traffic.requests / idle_seconds, "requests/s", at_most=2))

        requests: list[tuple[str, str]] = []

        def note(method: str, path: str) -> bool:
            requests.append((method, path))
            return False

        first.refuses = note
        commits, _ = commit(writers, partial(Remote, primary.url), max(COMMIT_TARGETS), 1)
        groups = sum(method == "PUT" and "/log/" in path for method, path in requests)
        beyond = (len(requests) - commits) / groups
    stores.record(Figure("Requests for a group of commits, beyond its files", beyond, "requests", at_most=1))


def measure(run: Run) -> None:
    if not seaweed.installed():
        raise RuntimeError("this part needs SeaweedFS: run `make bin/weed`")
    with (
        run.scratch() as folder,
        run.scratch() as objects,
        seaweed.Seaweed(objects) as s3,
        Proxy(s3.port, DELAY_SECONDS) as proxy,
        crowd.processes(max(COMMIT_TARGETS), seaweed.environment(proxy.endpoint)) as writers,
    ):
        on_s3 = Stores(run, "S3", s3.url("bench"), proxy.endpoint)
        for stores in (Stores(run, "a folder", str(folder), proxy.endpoint), on_s3):
            measure_failovers(stores)
            measure_lag(stores)
            measure_commits(stores, writers)
        count_requests(on_s3, s3.port, writers)
        for count in COMMIT_TARGETS:
            with run.server() as server:
                rate = flightd_rate(run, server, writers, count)
            run.record(Figure(f"100-row appends, {count} at a time, without --store", rate, "commits/s"))
