"""Spark's rates of reading, writing and OPTIMIZE, on a standalone cluster of two one-core workers.

The cluster shares the machine with the server. A time is the median of three, after a run that warms the
JVMs. A read goes to Spark's `noop` sink, and a write comes from a DataFrame in the executors' memory.

Then Spark and bare Flight do the work of `features` on the flights.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from statistics import median

import flightd

from benchmarks import interfaces, sales, spark_cluster, tables
from benchmarks.answers import agree, digest
from benchmarks.figures import Figure
from benchmarks.parts import features
from benchmarks.run import Run
from benchmarks.server import BINARY
from benchmarks.tables import TABLE
from benchmarks.timing import seconds
from benchmarks.workloads import TWO_KEYS, real

COPY = "copy"
WORKERS = 2


def measure(run: Run) -> None:
    rows = sales.rows(run.rows, run.seed)

    def rate(work: Callable[[], object]) -> float:
        """Returns millions of rows a second."""
        work()
        return run.rows / 1e6 / median(seconds(work) for _ in range(run.pick(3, 1)))

    with (
        run.server() as server,
        run.scratch() as folder,
        flightd.connect(server.url) as db,
        spark_cluster.cluster(folder, {"spark.executor.memory": "2g"}, WORKERS) as spark,
    ):
        tables.load(server, rows, TWO_KEYS)
        server.create(COPY, rows.schema, properties={"auto_optimize": False})
        frame = spark.read.load(TABLE, "flightd", url=server.url, tasks=WORKERS)
        run.record(Figure("Read", rate(lambda: frame.write.save(None, "noop", "append")), "M rows/s"))
        frame.cache().count()
        written = rate(lambda: frame.write.save(COPY, "flightd", "overwrite", url=server.url))
        run.record(Figure("Write", written, "M rows/s"))
        frame.unpersist()

        optimize, table = import_module("flightd.spark").optimize, db.table(TABLE)
        ours = rate(lambda: optimize(spark, table, full=True, binary=str(BINARY)))
        for name in (TABLE, COPY):
            agree(f"the rows of {name}", digest(server.get(name)), digest(rows))
        run.record(
            Figure("OPTIMIZE FULL", ours, "M rows/s", "the server", rate(lambda: table.optimize(full=True)))
        )
        with run.step("features"):
            features.measure_workload(run, real(run), partial(interfaces.with_spark, spark))
