"""CLUSTER BY AUTO as a user meets it: how it is asked for, and how it explains itself."""

import numpy as np
import pyarrow as pa
import pytest
from helpers import INVALID, MANUAL, refused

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
    server.put(name, ROWS.rename_columns(["a", "b"]), mode="overwrite", replace_schema=True, expected_rows=100)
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
    server.act("alter_table", table=name, cluster_by=["x"], properties=layout)
    with no_cuts():
        server.act("alter_table", table=name, cluster_by="auto")
    with no_cuts():
        server.act("restore", table=name, version=1)
    server.act("alter_table", table=name, cluster_by="auto", properties={"layout": None})
    assert keys(server, name) == ([], True)
