"""Full scans into the client's memory, beside the peers and a pyarrow Flight server that holds the table.

The pyarrow server has a process of its own, so it is the one peer whose rows cross a connection too. The
engines take turns. A time is the median of 5 scans of a large table or 25 of another, after one that warms up
and is checked.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import pyarrow.flight as flight

from benchmarks import memory_server
from benchmarks.answers import agree, digest
from benchmarks.engines import ClickHouse, DuckDB, Flightd, Lance, OnSocket
from benchmarks.engines.delta import ByPolars
from benchmarks.run import Run
from benchmarks.timing import OURS, UNCACHED, UNIX, Times, seconds, take_turns
from benchmarks.workloads import LARGE, Workload, workloads

PYARROW = "a pyarrow server"


def time_engines(run: Run, workload: Workload) -> Times:
    with ExitStack() as stack:
        enter = stack.enter_context
        ours = enter(OnSocket.serving(workload))
        scans: dict[str, Callable[[], object]] = {OURS: ours.tcp.scan, UNIX: ours.scan}
        scans[UNCACHED] = enter(Flightd.serving(workload, "--cache", "0")).scan
        client = enter(memory_server.serving(workload.path()))
        scans[PYARROW] = lambda: client.do_get(flight.Ticket(b"")).read_all()
        for peer in (DuckDB, ByPolars, Lance, ClickHouse):
            scans[peer.name] = enter(peer(enter(peer.readable(workload)))).scan
        for name, scan in scans.items():
            agree(f"{name}'s rows of {workload.name}", digest(scan()), workload.digest())
        rounds = run.pick(5 if workload.size == LARGE else 25, 1)
        trials = {name: partial(seconds, scan) for name, scan in scans.items()}
        return take_turns(rounds, trials, keep=[PYARROW], least=max(rounds // 5, 1))


def measure(run: Run) -> None:
    for workload in workloads(run):
        with run.step(workload.name):
            times = time_engines(run, workload)
            compare = partial(run.compare, case=workload.name, measures=[times])
            compare("Full scan", at_least=None, size=workload.size)
            compare("Full scan, Unix socket", at_least=None, ours=UNIX)
            target = 1 if workload.size == LARGE else 0.9
            compare("Full scan, beside a server", at_least=target, among=[PYARROW], size=workload.size)
            compare("Full scan, no cache", at_least=0.5, ours=UNCACHED, among=[PYARROW])
            run.times(workload.name, times)
