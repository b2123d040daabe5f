"""CLUSTER BY AUTO as a user meets it: how it is asked for, and how it explains itself."""

from statistics import mean
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
from helpers import INVALID, MANUAL, refused

from benchmarks import mixes, sales
from benchmarks.answers import digest

ROWS = pa.table({"auto": np.arange(100), "x": np.arange(100)})


def keys(server, name):
    described = server.act("describe", table=name)
    return described["cluster_by"], described["cluster_by_auto"]


@pytest.mark.parametrize(
    ("given", "clause", "expected"),
    [
        ("auto", "AUTO", ([], True)),
        ("AUTO", "auto", ([], True)),
        (["auto"], "(auto)", (["auto"], False)),
        ("x", '("x")', (["x"], False)),
        ([], "NONE", ([], False)),
    ],
)
@pytest.mark.parametrize("before", ["auto", ["x", "auto"]])
def test_every_way_to_ask(server, db, name, given, clause, expected, before):
    def sql(statement):
        server.act("sql", statement=statement)

    for ask in (
        lambda: server.create(name, ROWS.schema, cluster_by=given, replace=True),
        lambda: server.act("alter_table", table=name, cluster_by=given),
        lambda: db.create_table(name, ROWS.schema, cluster_by=given, replace=True),
        lambda: db.table(name).alter(cluster_by=given),
        lambda: sql(f"CREATE OR REPLACE TABLE {name} CLUSTER BY {clause} AS SELECT * FROM {name}"),
        lambda: sql(f"ALTER TABLE {name} CLUSTER BY {clause}"),
    ):
        server.create(name, ROWS.schema, cluster_by=before, replace=True, properties=MANUAL)
        ask()
        assert keys(server, name) == expected


def test_auto_outlasts_other_changes(server, name):
    server.create(name, ROWS.schema, cluster_by="auto", properties=MANUAL)
    server.act("alter_table", table=name, drop_columns="x")
    server.put(
        name, ROWS.rename_columns(["a", "b"]), mode="overwrite", replace_schema=True, expected_rows=100
    )
    [detail] = server.select(f"DESCRIBE DETAIL {name}").read_all().to_pylist()
    assert detail["cluster_by_auto"] is True


def test_a_request_id_tells_auto_from_a_column(server, name):
    server.create(name, ROWS.schema)
    server.act("alter_table", table=name, cluster_by="auto", request_id=name)
    assert server.act("alter_table", table=name, cluster_by="auto", request_id=name)["replayed"]
    with refused(Exception, "request_id"):
        server.act("alter_table", table=name, cluster_by=["auto"], request_id=name)


@pytest.mark.parametrize("curve", ["hilbert", "zorder"])
def test_a_curve_has_no_cuts(server, name, curve):
    def no_cuts():
        return refused(INVALID, "AUTO", curve, "no cuts")

    layout = {"layout": curve}
    with no_cuts():
        server.create(name, ROWS.schema, cluster_by="auto", properties=layout)
    server.create(name, ROWS.schema, cluster_by="auto")
    with no_cuts():
        server.act("alter_table", table=name, properties=layout)
    with no_cuts():
        server.act("optimize", table=name, properties=layout)
    server.act("alter_table", table=name, cluster_by=["x"], properties=layout)
    with no_cuts():
        server.act("alter_table", table=name, cluster_by="auto")
    with no_cuts():
        server.act("restore", table=name, version=1)
    server.act("alter_table", table=name, cluster_by="auto", properties={"layout": None})
    assert keys(server, name) == ([], True)


def test_a_table_learns_across_a_restart_and_says_why(own_server, name, tmp_path):
    from cli import CommandLine

    server, rows = own_server, sales.rows(300_000)
    filters = [sales.sql(terms) for terms in mixes.filters(rows, "dashboards", 100, 1)]
    server.create(name, rows.schema, cluster_by="auto", properties=MANUAL | {"index_columns": "none"})
    server.put(name, rows)
    assert server.act("describe", table=name)["learned"] == {"filters": 0, "kinds": [], "last_fit": None}
    assert "no keys yet" in CommandLine(server.url, tmp_path)("quality", name).decode()
    answers = [digest(server.get(name, where=where)) for where in filters]
    server.stop()
    server.start()

    odd = 'a <b> & "c"'
    server.act("alter_table", table=name, rename_columns={"amount": odd})
    filters = [where.replace("amount", '"a <b> & ""c"""') for where in filters]
    advised = server.act("advise_clustering", table=name)["learned"]
    kinds = {(*kind["columns"], kind["recent"]): kind["weight"] for kind in advised["kinds"]}
    expected = {("order_date", "region", True): 0.5, ("customer_id", False): 0.3, (odd, False): 0.2}
    assert kinds == pytest.approx(expected, abs=0.1)
    assert advised["next_fit"]["before"] == pytest.approx(1, abs=0.05)

    server.act("optimize", table=name)
    read = mean(server.act("explain", table=name, where=where)["rows_read"] for where in filters) / len(rows)
    assert read < 0.15
    assert advised["next_fit"]["after"] == pytest.approx(read, rel=0.5)
    described = server.act("describe", table=name)
    assert described["cluster_by"] == advised["next_keys"]
    assert set(described["cluster_by"]) == {"order_date", "region", "customer_id", odd}
    assert described["learned"]["last_fit"] == pytest.approx(advised["next_fit"], rel=0.25)
    quality = server.act("clustering_quality", table=name)
    assert [column["column_name"] for column in quality["columns"]] == described["cluster_by"]
    assert quality["learned"]["next_fit"]["before"] == pytest.approx(read, rel=0.5)
    assert "order_date and region (recent)" in CommandLine(server.url, tmp_path)("quality", name).decode()
    picture = " ".join(ElementTree.fromstring(server.act("layout_picture", table=name)["svg"]).itertext())
    assert f"of the filters test {odd}" in picture and "At the last fit" in picture
    assert [digest(server.get(name, where=where)) for where in filters] == answers
