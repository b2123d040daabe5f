"""What a cluster needs of the server: held uploads, and an OPTIMIZE whose tasks run in other processes."""

from pathlib import Path

import flightd
import pytest
from flightd._tasks import run_task
from helpers import INVALID, eventually, load, refused

from benchmarks import sales
from benchmarks.server import BINARY, Server

ROWS = sales.rows(30_000)
KEYS = ["order_date", "customer_id"]
REWRITE = [str(BINARY), "rewrite"]


def sales_table(server, db, name, cluster_by=KEYS, **properties):
    parts = [ROWS.slice(start, 10_000) for start in range(0, len(ROWS), 10_000)]
    load(server, name, *parts, cluster_by=cluster_by, target_file_bytes="32KiB", **properties)
    return db.table(name)


def rows_of(table, **options):
    return table.scan(**options).to_arrow().sort_by("order_id")


def stored(server, table):
    """Returns the names of the data files in a table's folder."""
    return {path.name for path in (server.data / table.files()[0].path).parent.glob("*.parquet")}


def listed(table, version=None):
    return {Path(file.path).name for file in table.files(version=version)}


class Plan:
    def __init__(self, db, table, tasks=3, **request):
        self.db = db
        planned = db.action("plan_optimize", table=table.name, tasks=tasks, **request)
        self.transaction, self.key, self.tasks = planned.transaction, planned.plan, planned.tasks

    def run(self, *tasks, command=REWRITE):
        for task in tasks or range(self.tasks):
            run_task(
                self.db._channel, {"transaction": self.transaction, "plan": self.key, "task": task}, command
            )
        return self

    def commit(self):
        accepted = self.db.action("accept", transaction=self.transaction, held=[self.key])
        self.db.transaction(self.transaction).commit()
        return accepted.outcomes[0]


def test_tasks_cluster_as_well_as_the_server(server, db, name):
    table, twin = sales_table(server, db, name), sales_table(server, db, name + "_twin")
    plan = Plan(db, table)
    outcome, expected = plan.run().commit(), twin.optimize()
    assert (plan.tasks, outcome.rows_rewritten, outcome.files_added) == (3, len(ROWS), expected.files_added)
    assert rows_of(table) == ROWS
    # In a grid of five by six files, either key may be the one with five.
    depths = [sorted(key.avg_depth for key in t.clustering_quality().columns) for t in (table, twin)]
    for got, want in zip(*depths, strict=True):
        assert got <= 1.1 * want
    assert table.optimize().files_added == Plan(db, table).run().commit().files_added == 0


@pytest.mark.parametrize("cluster_by", [KEYS, []])
def test_changes_meanwhile_carry_over(server, db, name, cluster_by):
    table = sales_table(server, db, name, cluster_by)
    table.delete("order_id < 10")
    plan = Plan(db, table, full=True)
    table.delete("customer_id < 5000")
    plan.run()
    table.update({"product_id": "-1"}, "product_id < 100")
    table.alter(drop_columns="note")
    before = rows_of(table)
    assert plan.commit().files_removed == 3
    assert rows_of(table) == before and table.history()[0].operation == "optimize"


@pytest.mark.parametrize("rival", ["optimize", "truncate", "restore"])
def test_a_rival_wins_and_nothing_is_left(server, db, name, rival):
    table = sales_table(server, db, name)
    plan = Plan(db, table).run()
    getattr(table, rival)(*([3] if rival == "restore" else []))
    with pytest.raises(flightd.ConflictError):
        plan.commit()
    table.append(ROWS[:1])
    assert stored(server, table) == listed(table) | listed(table, 4)


def test_files_of_killed_and_repeated_attempts_go(server, db, name):
    table = sales_table(server, db, name)
    plan = Plan(db, table)
    # This attempt writes all its files, and its report is lost.
    with pytest.raises(flightd.Error, match="exited"):
        plan.run(0, command=["sh", "-c", f"'{BINARY}' rewrite | grep --line-buffered -v report"])
    assert len(stored(server, table)) > len(listed(table))
    plan.run().run(1).commit()
    assert rows_of(table) == ROWS
    assert stored(server, table) == listed(table) | listed(table, 4)


def test_an_attempt_that_outlives_its_plan_deletes_its_files(server, db, name, monkeypatch):
    table = sales_table(server, db, name)
    plan, act = Plan(db, table), db._channel.act

    def roll_back_behind_the_first_id(action, body):
        outcome = act(action, body)
        if action == "task_file":
            act("rollback", {"transaction": plan.transaction})
        return outcome

    with monkeypatch.context() as patch, pytest.raises(flightd.NotFoundError, match="not open"):
        patch.setattr(db._channel, "act", roll_back_behind_the_first_id)
        plan.run(0)
    assert stored(server, table) == listed(table)


def test_an_unfinished_plan_is_refused(server, db, name):
    table = sales_table(server, db, name)
    plan = Plan(db, table).run(0, 2)
    with pytest.raises(flightd.InvalidError, match="no task 3"):
        plan.run(3)
    with pytest.raises(flightd.InvalidError, match="is not on this executor"):
        plan.run(1, command=[str(BINARY) + "-missing"])
    with pytest.raises(flightd.Error, match="is missing"):
        plan.run(1, command=[*REWRITE, f"--store={server.data / 'manifest'}"])
    with pytest.raises(flightd.InvalidError, match="task 1 of the optimize is not finished"):
        plan.commit()
    assert stored(server, table) == listed(table)


def test_only_accepted_uploads_count(server, db, name):
    table = sales_table(server, db, name)
    with db.transaction() as tx:
        keys = [server.put(name, ROWS[:rows], transaction=tx.id, hold=True)["held"] for rows in (1, 2, 4)]
        assert tx.table(name).describe().rows == len(ROWS)
        for _ in range(2):
            db.action("accept", transaction=tx.id, held=keys[1:])
    assert table.describe().rows == len(ROWS) + 6
    assert stored(server, table) == listed(table)
    with refused(INVALID, "needs a"):
        server.put(name, ROWS[:1], hold=True)


def test_a_failed_accept_ends_the_transaction(server, db, name):
    tx = db.transaction()
    key = server.put(name, ROWS[:1], transaction=tx.id, hold=True)["held"]
    with pytest.raises(flightd.NotFoundError, match="holds no"):
        db.action("accept", transaction=tx.id, held=[key, "mistaken"])
    with pytest.raises(flightd.NotFoundError, match="not open"):
        tx.commit()


def test_keep_alive_outlasts_the_idle_time(tmp_path):
    with Server(tmp_path, "--transaction-idle=5s") as server, flightd.connect(server.url) as db:
        # The transaction that is kept alive is the older, so it would be the first to expire.
        with db.transaction(keep_alive=True) as tx:
            idle = db.transaction()
            idle.table("lost").append(ROWS[:1])
            [file] = tmp_path.rglob("*.parquet")
            eventually(lambda: not file.exists())
            tx.table("kept").append(ROWS[:1])
        with pytest.raises(flightd.NotFoundError, match="expired"):
            idle.commit()
