"""A bulk append to a new table.

The engines take turns. A time is the median of 3 appends to a large table, or 9 to another. Lance and
ClickHouse do not sync; the others do. No peer sorts the rows or builds an index. Keys play no part in an
append, so one set stands for all.

"Receiving alone" is the same upload under a request id that has been used, whose rows the server reads
off the connection and drops.
"""

from functools import partial

from benchmarks import tables
from benchmarks.answers import agree, digest
from benchmarks.engines import PEERS, Delta, Engine, Flightd, Lance, OnSocket
from benchmarks.run import Run
from benchmarks.tables import TABLE
from benchmarks.timing import OURS, UNIX, Times, seconds, take_turns
from benchmarks.workloads import LARGE, Workload, workloads

RECEIVING = f"{OURS}, receiving alone"


def time_receiving(workload: Workload, rounds: int) -> Times:
    rows = workload.rows()
    with Flightd.empty(workload) as ours:
        upload = partial(ours.client.put, TABLE, rows, request_id="once", expected_rows=rows.num_rows)
        upload()
        tables.check(ours.client, workload.digest())
        return take_turns(rounds, {RECEIVING: partial(seconds, upload)})


def time_engines(run: Run, workload: Workload) -> Times:
    rounds, columns = run.pick(3 if workload.size == LARGE else 9, 1), [*workload.unique, *workload.keys]
    expected = digest(workload.rows().select(columns))
    checked = set()

    def append(kind: type[Engine]) -> float:
        with kind.empty(workload) as engine:
            took = seconds(engine.append, workload.rows())
            if kind not in checked:
                agree(f"{kind.name}'s rows of {workload.name}", digest(engine.scan(None, columns)), expected)
                checked.add(kind)
        return took

    engines: list[type[Engine]] = [Flightd, OnSocket, *PEERS]
    trials = {kind.name: partial(append, kind) for kind in engines}
    # There are two targets, and these are the best peers for them.
    times = take_turns(rounds, trials, keep=[Delta.name, Lance.name], least=max(rounds // 3, 1))
    return times | time_receiving(workload, rounds)


def measure(run: Run) -> None:
    for workload in workloads(run):
        with run.step(workload.name):
            times = time_engines(run, workload)
            compare = partial(run.compare, case=workload.name, measures=[times])
            compare("Bulk append", at_least=None, size=workload.size)
            compare("Bulk append, Unix socket", at_least=None, ours=UNIX)
            compare("Bulk append, beside delta-rs", at_least=2 if workload.main else 1.2, among=[Delta.name])
            compare("Bulk append, beside the others", at_least=2, among=[p.name for p in PEERS if p != Delta])
            run.times(workload.name, times)
