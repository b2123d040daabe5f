"""OPTIMIZE, with its rewrites on Spark's executors."""

from collections.abc import Mapping
from typing import Any

from pyspark import TaskContext
from pyspark.sql import SparkSession

from .._connection import Transaction
from .._display import Report
from .._errors import InvalidError
from .._table import Params, Table
from .._tasks import run_task, task_command


def optimize(
    spark: SparkSession,
    table: Table,
    where: str | None = None,
    params: Params | None = None,
    *,
    full: bool = False,
    purge: bool = False,
    max_bytes: int | None = None,
    properties: Mapping[str, Any] | None = None,
    note: str | None = None,
    tasks: int | None = None,
    binary: str = "flightd",
    memory: str = "1GiB",
    store: str | None = None,
) -> Report:
    """Does what Table.optimize does, as one commit, in about `tasks` tasks (default: one for each core).

    Each task runs `binary` within `memory`, straight against the server's store, which executors may
    know by the name `store`.
    """
    if table._target["transaction"]:
        raise InvalidError("an optimize on Spark has a transaction of its own; give a connection's table")
    channel, context = table._channel, spark.sparkContext
    scope = {"where": where, "params": params, "full": full, "purge": purge, "max_bytes": max_bytes}
    request = {"table": table.name, "properties": properties, "note": note, **scope}
    plan = channel.act("plan_optimize", request | {"tasks": tasks or context.defaultParallelism})
    command = task_command(binary, "rewrite", memory, store)
    keys = {"transaction": plan.transaction, "plan": plan.plan}

    def run(task: int) -> None:
        cores = TaskContext.get().cpus()  # type: ignore[union-attr]
        run_task(channel, keys | {"task": task}, [*command, f"--workers={cores}"])

    with Transaction(channel, plan.transaction, keep_alive=True) as tx:
        if plan.tasks:
            context.parallelize(range(plan.tasks), plan.tasks).foreach(run)
        outcome: Report = channel.act("accept", {"transaction": tx.id, "held": [plan.plan]}).outcomes[0]
        version = next(iter(tx.commit().versions.values()), outcome.version)
    return Report(outcome, version=version, tasks=plan.tasks)
