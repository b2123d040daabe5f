"""Runs the SQL and Python examples of the pages on SQL in order. tests/integration runs the one in Java."""

import re
from pathlib import Path

import adbc_driver_flightsql.dbapi as adbc
import pyarrow as pa
import pytest

DOCS = Path(__file__).parents[1] / "docs"
PAGES = (DOCS / "sql.md").read_text() + (DOCS / "queries.md").read_text() + (DOCS / "expiry.md").read_text()


def test_the_examples(own_server):
    with adbc.connect(own_server.url, autocommit=True) as connection, connection.cursor() as cursor:
        for language, code in re.findall(r"```(sql|python)\n(.*?)```", PAGES, re.S):
            if language == "python":
                exec(code.replace("grpc://127.0.0.1:8815", own_server.url), {})
                continue
            for statement in code.split(";")[:-1]:
                [ticket], _ = cursor.adbc_execute_partitions(statement)
                cursor.adbc_read_partition(ticket)
                cursor.fetch_arrow_table().validate(full=True)
        assert sorted(own_server.get("dbo.sales")["order_id"].to_pylist()) == [1, 2, 5, 6, 7, 8]


@pytest.mark.parametrize(
    ("refused", "advice", "follow"),
    [
        ("OPTIMIZE $t ZORDER BY (id)", "ALTER TABLE ... CLUSTER BY (...)", "ALTER TABLE $t CLUSTER BY (id)"),
        ("SET layout = zorder", "SET TBLPROPERTIES", "ALTER TABLE $t SET TBLPROPERTIES (layout = zorder)"),
        (
            "SET retain_seconds = 9",
            "SET TBLPROPERTIES",
            "ALTER TABLE $t SET TBLPROPERTIES (retain_seconds = 9)",
        ),
        ("INSERT INTO $t VALUES (1)", "list them after the table", "INSERT INTO $t (id) VALUES (1)"),
        ("DELETE FROM $t everything", "leave the word out", "DELETE FROM $t"),
        ("CREATE TABLE $t_2 (id INT) AS SELECT 1", "leave out their list", "CREATE TABLE $t_2 AS SELECT 1"),
        ("REORG TABLE $t", "APPLY (PURGE)", "REORG TABLE $t APPLY (PURGE)"),
    ],
)
def test_the_statement_that_a_refusal_suggests_runs(server, name, refused, advice, follow):
    server.act("sql", statement=f"CREATE TABLE {name} AS SELECT 1 AS id, 2 AS n")
    with pytest.raises(pa.ArrowInvalid, match=re.escape(advice)):
        server.act("sql", statement=refused.replace("$t", name))
    assert server.act("sql", statement=follow.replace("$t", name))["version"] > 0
