"""The share of rows read that `advise_clustering` predicts, beside what applying its advice gives.

For each key set, an unclustered table of 2M rows serves 60 filters. Then the first candidate is applied
with OPTIMIZE FULL, and `explain` counts the rows that the same filters read. `auto_optimize` is off.
"""

from statistics import mean

from benchmarks import sales, tables
from benchmarks.answers import digest
from benchmarks.figures import Figure
from benchmarks.run import Run
from benchmarks.tables import TABLE
from benchmarks.workloads import Workload, flatten


def measure(run: Run) -> None:
    for key_set in sales.KEY_SETS:
        workload = Workload(run, "sales", run.rows // 5, key_set)
        filters = workload.filters(run.pick(20, 2))
        with run.server() as server:
            tables.load(server, workload.rows(), [])
            scans = map(sales.sql, flatten(filters))
            before = [
                (where, digest(server.get(TABLE, where=where, columns=["order_id"]))) for where in scans
            ]
            best = server.act("advise_clustering", table=TABLE)["candidates"][0]
            server.act("alter_table", table=TABLE, cluster_by=best["cluster_by"])
            tables.rebuild(server)
            predicted, read = (
                100 * best["predicted_share"],
                mean(tables.percent_read(server, filters).values()),
            )
            for where, answer in before:
                tables.check(server, answer, where=where, columns=["order_id"])
        run.record(
            Figure(f"Error of the prediction, {key_set}", 100 * abs(predicted / read - 1), "%", at_most=25)
        )
        advised = ", ".join(best["cluster_by"])
        run.detail({"Filters": key_set, "Advice": advised, "Predicted (%)": predicted, "Read (%)": read})
