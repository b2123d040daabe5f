"""SELECTs as dashboards and notebooks write them, with DuckDB as the reference."""

import datetime as dt
import uuid

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from helpers import INVALID, load, refused
from test_sql import Sql

ROWS = pa.table(
    {
        "id": [1, 2, 3, 4, 5],
        "text": ["1", "x", "30", None, "x"],
        "kind": ["a", "b", "a", None, "b"],
        "ts": [dt.datetime(2020 + n // 2, 1, n, 3 * n) for n in range(1, 6)],
        "flag": [True, False, None, True, True],
        "empty": pa.nulls(5),
    }
)


@pytest.fixture(scope="module")
def sql(server):
    load(server, "dialect", ROWS)
    return Sql(server, "dialect")


@pytest.mark.parametrize(
    "query",
    [
        # An alias has the name of the column that its key is computed from.
        "SELECT -id AS id, count(*) FROM $t GROUP BY -id ORDER BY -id",
        "SELECT year(ts) AS ts, count(*) FROM $t GROUP BY year(ts) ORDER BY year(ts) DESC",
        # A constant of a subquery is a column.
        "SELECT c, count(*) FROM (SELECT 'k' AS c FROM $t WHERE false) GROUP BY ALL",
        "SELECT * FROM (SELECT 1 AS c FROM $t) GROUP BY ALL",
        # Nulls with no type.
        "SELECT c, count(*) FROM (SELECT NULL AS c FROM $t) GROUP BY c ORDER BY c",
        "SELECT id FROM $t ORDER BY empty, (SELECT NULL), id DESC LIMIT 2",
        # An outer filter sees only the rows that the inner one leaves.
        "SELECT * FROM (SELECT text::INT AS n FROM $t WHERE text <> 'x' ORDER BY id) WHERE n > 5",
        "SELECT id FROM (SELECT * FROM $t ORDER BY ts DESC) WHERE kind = 'a' LIMIT 1",
        "(SELECT id AS n FROM $t ORDER BY id LIMIT 3) ORDER BY n DESC LIMIT 2",
        pytest.param("SELECT * FROM (" * 63 + "SELECT 1" + ")" * 63, id="as deep as the limit"),
        "SELECT id, kind, FROM $t ORDER BY id FETCH FIRST ROW ONLY",
        'SELECT x.* EXCLUDE (TS, "empty"), id FROM $t x ORDER BY 1 LIMIT NULL',
        "SELECT * EXCLUDE id FROM (SELECT id, kind FROM $t) ORDER BY 1",
        "SELECT kind, text, count(*) FROM $t GROUP BY (kind, text) ORDER BY ALL",
        "SELECT count(DISTINCT (kind, text)), approx_count_distinct(kind) FROM $t",
        "SELECT count_if(flag), count_if(id > 9), count_if(flag) FILTER (WHERE id > 1) FROM $t",
        "SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY id) FILTER (WHERE id > 1) FROM $t",
        "SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY id DESC) FROM $t",
        "SELECT sign(id - 2), sign((3 - id) * 0.5), sign('nan'::DOUBLE), isfinite(id) FROM $t ORDER BY id",
        "SELECT isnan(f), isinf(f), isfinite(f), isnan(f - f) FROM (SELECT '-inf'::DOUBLE AS f)",
        "SELECT strpos('é' || text, 'x'), position('3' || '0' IN text) FROM $t ORDER BY id",
        "SELECT if(flag, 1, id), mod(-id, 3), date(ts), date_add(ts, INTERVAL 1 MONTH) FROM $t ORDER BY id",
    ],
)
def test_it_agrees_with_duckdb(sql, query):
    duck = duckdb.connect(config={"threads": 1})
    duck.register("dialect", ROWS)
    got = zip(*(column.to_pylist() for column in sql.get(query).columns), strict=True)
    assert list(got) == duck.sql(query.replace("$t", "dialect")).fetchall()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT id FROM $t WHERE id = (SELECT max(id) FROM $t b WHERE b.kind = $t.kind)", "outer row"),
        ("SELECT id FROM $t a WHERE id IN (SELECT id FROM $t b WHERE b.kind = a.kind)", "outer row"),
        ("DELETE FROM $t WHERE id < (SELECT max(id) FROM $t b WHERE b.kind = $t.kind)", "outer row"),
        ("SELECT kind, count(*) FROM $t GROUP BY ROLLUP (kind)", "leaves ROLLUP"),
        ("SELECT * EXCLUDE (kinf) FROM $t", 'did you mean "kind"'),
        ("SELECT * EXCLUDE (id) FROM (SELECT id FROM $t)", "leaves no column"),
        ("SELECT count_if(id) FROM $t", "takes a condition"),
        ("SELECT -'a'", "position 9"),
        ("SELECT -(-9223372036854775807 - 1)", "overflow"),
        ("SELECT if(flag, 1) FROM $t", "takes three arguments, not 2"),
    ],
)
def test_refusals(sql, query, message):
    with refused(INVALID, message):
        sql.act(query)


def test_a_filter_around_a_sorted_select_skips(server, name):
    load(server, name, *(pa.table({"n": [n, n], "x": [1, 2]}) for n in range(5)))
    query = "EXPLAIN SELECT * FROM (SELECT * FROM $t ORDER BY x) AS virtual_table WHERE n = 3"
    assert Sql(server, name).act(query)["rows_read"] == 2


def test_only_a_picked_value_keeps_its_type(server, name):
    ids = [uuid.UUID(int=n) for n in (2, 1, 3)]
    size = pd.Categorical([2.5, 0.5, 0.5], [2.5, 1.5, 0.5], ordered=True)
    server.put(name, pa.table({"id": pa.array([u.bytes for u in ids], pa.uuid()), "size": size}))
    sql = Sql(server, name)
    assert sql.rows("SELECT min(id), max_by(id, id), max(size), sum(size) FROM $t") == [
        (ids[1], ids[2], 0.5, 3.5)
    ]
    with refused(INVALID, "order of categories"):
        sql.get("SELECT median(size) FROM $t")
    assert sql.rows("SELECT median(CAST(size AS DOUBLE)) FROM $t") == [(0.5,)]


def test_a_key_in_having_means_its_columns(sql):
    assert sql.rows("SELECT id + 2 AS id FROM $t GROUP BY id + 2 HAVING id + 2 > 5") == [(6,), (7,)]


def test_a_key_from_statistics_has_the_widened_type(server, name):
    load(server, name, *(pa.table({"wait": pa.array(rows, pa.duration("s"))}) for rows in ([1, 1], [1, 2])))
    sql = Sql(server, name)
    sql.act("ALTER TABLE $t ALTER COLUMN wait TYPE INTERVAL")
    query = "SELECT wait::VARCHAR, count(*) FROM $t GROUP BY 1"
    assert sql.rows(query) == [("1.000000 seconds", 3), ("2.000000 seconds", 1)]
    assert sql.act("EXPLAIN " + query)["rows_from_statistics"] == 2
