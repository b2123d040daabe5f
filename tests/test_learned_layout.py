"""What OPTIMIZE makes of a table under CLUSTER BY AUTO: in memory, spilling, in partitions and as tasks."""

import random
from statistics import mean

import pyarrow as pa
import pytest
from helpers import INVALID, eventually, refused
from test_tasks import Plan

from benchmarks import sales
from benchmarks.server import Server

ROWS = sales.rows(300_000)
MANUAL = {"auto_optimize": False, "index_columns": "none"}


def dashboards(seed):
    rng = random.Random(seed)
    regions = ROWS["region"].slice(0, 1000).to_pylist()
    for _ in range(25):
        yield f"order_date >= '2026-12-{rng.randint(1, 28):02}' AND region = '{rng.choice(regions)}'"
        yield f"customer_id = {int(rng.random() ** 2 * 1e6)}"
        yield f"amount >= {rng.randint(900, 2000)}"


def taught(server, name, rows=ROWS, **options):
    server.create(name, rows.schema, cluster_by="auto", properties=MANUAL, **options)
    server.put(name, rows)
    for where in dashboards(1):
        server.get(name, where=where, columns=[])


def share_read(server, name):
    plans = [server.act("explain", table=name, where=where) for where in dashboards(2)]
    return mean(plan["rows_read"] / plan["rows_total"] for plan in plans)


def test_auto_reads_far_less_than_the_best_keys(server, name):
    taught(server, name)
    best = server.act("advise_clustering", table=name)["candidates"][0]
    server.act("optimize", table=name)
    assert share_read(server, name) < best["predicted_share"] / 3
    assert server.act("optimize", table=name)["rows_rewritten"] == 0
    assert server.get(name).sort_by("order_id") == ROWS


def test_tasks_learn_as_well_as_the_server(server, db, name):
    for table in (name, name + "_twin"):
        taught(server, table)
    plan = Plan(db, db.table(name))
    assert plan.tasks == 3 and plan.run().commit().rows_rewritten == len(ROWS)
    server.act("optimize", table=name + "_twin")
    assert share_read(server, name) == pytest.approx(share_read(server, name + "_twin"), rel=0.25)
    assert server.get(name).sort_by("order_id") == ROWS


def test_a_bin_that_spills_is_cut_as_well(tmp_path):
    rows = sales.rows(1_500_000)
    with Server(tmp_path, "--memory", "128MiB") as small:
        taught(small, "t", rows)
        small.act("optimize", table="t")
        assert share_read(small, "t") < 0.035


def test_each_partition_is_cut_for_the_filters_that_reach_it(server, name):
    rows = ROWS.append_column("side", [[i % 2 for i in range(len(ROWS))]])
    server.create(name, rows.schema, cluster_by="auto", partition_by=["side"], properties=MANUAL)
    server.put(name, rows)
    filters = ["side = 0 AND customer_id = {}", "side = 1 AND product_id = {}"]
    for i in range(0, 50_000, 2500):
        server.get(name, where=filters[0].format(20 * i), columns=[])
        server.get(name, where=filters[1].format(i), columns=[])
    server.act("optimize", table=name)
    for where in filters:
        assert server.act("explain", table=name, where=where.format(23_456))["rows_read"] < len(rows) / 100


def test_a_curve_cannot_be_asked_of_one_optimize(server, name):
    server.create(name, ROWS.schema, cluster_by="auto")
    with refused(INVALID, "hilbert"):
        server.act("optimize", table=name, properties={"layout": "hilbert"})


def test_lookups_that_an_index_serves_get_no_cuts(server, name):
    rows = ROWS.append_column("id", [random.Random(1).sample(range(10**9), len(ROWS))])
    ids = rows["id"].slice(0, 20).to_pylist()
    server.create(name, rows.schema, cluster_by="auto", properties=MANUAL | {"index_columns": "id"})
    server.put(name, rows)
    eventually(lambda: server.act("explain", table=name, where=f"id = {ids[0]}")["rows_read"] < len(rows) / 2)
    for i, known in enumerate(ids):
        server.get(name, where=f"id = {known}")
        server.get(name, where=f"customer_id = {i * 50_000}")
    server.act("optimize", table=name)
    assert server.act("describe", table=name)["cluster_by"] == ["customer_id"]


@pytest.mark.parametrize("rare_rows", [2, 60, 600])
@pytest.mark.parametrize(
    ("common", "rare", "where"),
    [
        (lambda i: False, True, "x"),
        (lambda i: "INFO" if i % 3 else "WARN", "FATAL", "x = 'FATAL'"),
        (lambda i: None, 500, "x IS NOT NULL"),
        (lambda i: i, None, "x IS NULL"),
    ],
    ids=["flag", "level", "values", "nulls"],
)
def test_rows_too_rare_for_a_row_group_are_set_apart(server, name, common, rare, where, rare_rows):
    rng, count = random.Random(1), 200_000
    picked = set(rng.sample(range(count), rare_rows))
    rows = pa.table(
        {
            "x": [rare if i in picked else common(i) for i in range(count)],
            "id": rng.sample(range(count), count),
        }
    )
    server.create(name, rows.schema, cluster_by="auto", properties=MANUAL)
    server.put(name, rows)
    for i in range(0, count, count // 10):
        server.get(name, where=where)
        server.get(name, where=f"id = {i}")
    server.act("optimize", table=name)
    assert server.act("explain", table=name, where=where)["rows_read"] < count / 50
    assert server.act("explain", table=name, where="id = 123456")["rows_read"] < count / 20
    assert len(server.get(name, where=where)) == rare_rows
    assert server.act("optimize", table=name)["rows_rewritten"] == 0
