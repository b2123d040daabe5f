"""A delete and an update of one customer, and an upsert of 1,000 rows.

Every table is clustered on the workload's keys. In lineitem a part stands for the customer, and in flights an
aircraft. Half of an upsert's rows replace rows picked at random, and half are new. A time is the median of
three different changes. All engines must end with the same rows.

Every engine has its caches filled. Lance has a B-tree on the upsert's key too. ClickHouse
upserts by a delete and an insert.
"""

from collections import defaultdict
from collections.abc import Callable
from operator import methodcaller
from statistics import median

from benchmarks.answers import agree, digest
from benchmarks.edits import Edits
from benchmarks.engines import ENGINES, Delta, Engine
from benchmarks.run import Run
from benchmarks.timing import OURS, Times, seconds
from benchmarks.workloads import FEW_KEY_SETS, Workload, workloads

DELETE, UPDATE, UPSERT = "Delete one customer", "Update one customer", "Upsert 1,000 rows"
BESIDE_DELTA = {DELETE: 20, UPDATE: 20, UPSERT: 5}


def measure_workload(run: Run, workload: Workload) -> None:
    edits, rounds = Edits(workload), range(run.pick(3, 1))
    raised = edits.changed, f"{edits.changed} + 1"
    changes: dict[str, list[Callable[[Engine], object]]] = {
        DELETE: [methodcaller("delete", edits.one_customer()) for _ in rounds],
        UPDATE: [methodcaller("update", edits.one_customer(), *raised) for _ in rounds],
        UPSERT: [methodcaller("upsert", edits.upserted(1000), workload.unique) for _ in rounds],
    }
    times: dict[str, Times] = defaultdict(dict)
    left = {}
    for kind in ENGINES:
        with kind.changing(workload) as engine:
            engine.prepare(workload)
            engine.warm()
            for name, some in changes.items():
                times[name][kind.name] = median(seconds(change, engine) for change in some)
            left[kind.name] = digest(engine.scan(None, edits.checked))
        agree(f"{kind.name}'s rows after the changes", left[kind.name], left[OURS])
    for name, target in BESIDE_DELTA.items():
        run.compare(name, workload.name, [times[name]], 2, size=workload.size)
        run.compare(f"{name}, beside delta-rs", workload.name, [times[name]], target, among=[Delta.name])
        run.times(f"{name}, {workload.name}", times[name])


def measure(run: Run) -> None:
    for workload in workloads(run, FEW_KEY_SETS):
        with run.step(workload.name):
            measure_workload(run, workload)
