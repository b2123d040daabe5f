"""Runs the examples of docs/sql.md in order. tests/integration runs the one in Java."""

import re
from pathlib import Path

import adbc_driver_flightsql.dbapi as adbc
import duckdb
import pytest

PAGE = Path(__file__).parents[1] / "docs" / "sql.md"


def test_the_examples(own_server):
    with adbc.connect(own_server.url, autocommit=True) as connection, connection.cursor() as cursor:
        for language, code in re.findall(r"```(sql|python)\n(.*?)```", PAGE.read_text(), re.S):
            if language == "python":
                exec(code.replace("grpc://127.0.0.1:8815", own_server.url), {})
                continue
            for statement in code.split(";")[:-1]:
                [ticket], _ = cursor.adbc_execute_partitions(statement)
                cursor.adbc_read_partition(ticket)
                cursor.fetch_arrow_table().validate(full=True)
        assert sorted(own_server.get("dbo.sales")["order_id"].to_pylist()) == [1, 2, 5, 6, 7, 8]


def test_the_advice_for_grouping_runs(own_server):
    with adbc.connect(own_server.url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE sales AS SELECT 'asia' AS region, 5 AS amount")
        with pytest.raises(adbc.Error) as refusal:
            cursor.execute("SELECT region, sum(amount) FROM sales GROUP BY region")
        scan, query = re.findall(r"^  (.*)$", str(refusal.value), re.M)
        names = {"cursor": cursor, "duckdb": duckdb}
        exec(scan.replace("...", "true"), names)
        assert eval(query, names).fetchall() == [("asia", 5)]
