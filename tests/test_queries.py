"""SELECT: names, answers from the layout, subqueries, writes and refusals."""

import datetime as dt
import re
from decimal import Decimal

import adbc_driver_flightsql.dbapi as adbc
import duckdb
import flightd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.flight as flight
import pytest
from helpers import INVALID, load, refused
from test_sql import Sql


@pytest.fixture
def sql(server, name):
    sql = Sql(server, name)
    sql.act("CREATE TABLE $t (id BIGINT, region STRING, amount DECIMAL(6,2), who STRUCT<age: INT>)")
    rows = {"id": [1, 2, 3, 4], "region": ["a", "b", "a", None], "who": [{"age": n} for n in (9, 7, 9, None)]}
    server.put(name, pa.table(rows | {"amount": [Decimal("1.50"), Decimal("2.00"), None, Decimal("4.25")]}))
    return sql


@pytest.fixture(scope="module")
def events(server):
    """200,000 rows over 20 days, clustered on their time."""
    n = np.random.default_rng(1).permutation(200_000)
    ts = (np.datetime64("2025-01-01", "us") + n * np.timedelta64(8640, "ms")).astype("datetime64[us]")
    load(server, "query_events", pa.table({"ts": ts, "n": n, "text": n.astype(str)}), cluster_by=["ts"])
    server.act("optimize", table="query_events")
    return Sql(server, "query_events")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT id * 2, who.age FROM $t WHERE id = 2", {"id * 2": [4], "age": [7]}),
        ("SELECT id + 1 AS a, a * 2 AS b FROM $t WHERE b = 4", {"a": [2], "b": [4]}),
        ("SELECT -id AS id FROM $t ORDER BY id LIMIT 1", {"id": [-4]}),
        ("SELECT sum(id) AS id FROM $t GROUP BY region HAVING id = 2", {"id": [2]}),
        ("SELECT count(*) AS id FROM $t GROUP BY id HAVING id = 4", {"id": [1]}),
        ("SELECT region FROM $t GROUP BY 1 ORDER BY sum(id), 1 DESC", {"region": ["b", "a", None]}),
        ("SELECT 'k' AS k, count(*) FROM $t WHERE id > 9 GROUP BY 1", {"k": [], "count": []}),
        ("SELECT 'k' AS k, count(*) FROM $t WHERE id > 9 GROUP BY ALL", {"k": ["k"], "count": [0]}),
        ("SELECT DISTINCT who.age FROM $t ORDER BY ALL DESC", {"age": [9, 7, None]}),
        ("SELECT id FROM $t ORDER BY amount DESC NULLS FIRST OFFSET 1 LIMIT 2", {"id": [4, 2]}),
        ("SELECT id FROM $t ORDER BY id OFFSET 1 ROWS FETCH NEXT 1 ROW ONLY", {"id": [2]}),
        ("SELECT id FROM $t ORDER BY id LIMIT 9223372036854775807 OFFSET 3", {"id": [4]}),
        ("SELECT * FROM (SELECT id FROM $t ORDER BY id LIMIT 2) WHERE id > 1", {"id": [2]}),
        ("SELECT x.w.age FROM (SELECT who, id FROM $t) x(w) WHERE id = 1", {"age": [9]}),
        (
            "SELECT * FROM (SELECT region, max(id) FROM $t GROUP BY 1) WHERE 1 = 0",
            {"region": [], "max(id)": []},
        ),
        ("WITH a AS (SELECT id FROM $t), a(n) AS (SELECT max(id) FROM a) SELECT n FROM a", {"n": [4]}),
        ("WITH $t AS (SELECT id + 1 AS id FROM $t) SELECT min(id) m FROM $t", {"m": [2]}),
        (
            "(SELECT (SELECT max(id) FROM $t) AS m, (SELECT id FROM $t WHERE false) e)",
            {"m": [4], "e": [None]},
        ),
        ("SELECT count(*) FROM $t WHERE 'z' NOT IN (SELECT region FROM $t)", {"count": [0]}),
        ("SELECT max(id) m FROM $t VERSION AS OF 1", {"m": [None]}),
        ("SELECT count(*)", {"count": [1]}),
    ],
)
def test_select(sql, query, expected):
    assert sql.get(query).to_pydict() == expected


@pytest.mark.parametrize(
    ("query", "at", "message"),
    [
        ("SELECT region, id FROM $t GROUP BY region", "id", 'column "id" is not in GROUP BY'),
        ("SELECT who.age, count(*) FROM $t", "who", 'column "who" is not in GROUP BY'),
        ("SELECT DISTINCT region FROM $t ORDER BY id", "id", "is not in the select list"),
        ("SELECT id FROM $t WHERE sum(id) > 1", "sum", "test it in HAVING"),
        ("SELECT sum(id) FROM $t GROUP BY 1", "sum", "GROUP BY cannot hold an aggregate"),
        ("SELECT sum(max(id)) FROM $t", "max", "cannot hold another"),
        ("SELECT id FROM $t ORDER BY 2", "2", "from 1 to 1"),
        ("SELECT id FROM $t ORDER BY who", "who", "no order"),
        ("SELECT sum(region) FROM $t", "sum", "sum"),
        ("SELECT quantile_cont(id, id) FROM $t", "quantile", "constant fraction"),
        ("SELECT region FROM (SELECT id FROM $t)", "region", 'unknown column "region"'),
        ("SELECT (SELECT id FROM $t)", "SELECT id", "row"),
        ("SELECT rank() OVER (ORDER BY id) FROM $t", "OVER", "window functions"),
    ],
)
def test_errors(sql, query, at, message):
    with refused(INVALID, f'(near "{at}', message):
        sql.get(query)


def test_work_that_doubles_is_refused_quickly(sql):
    aliases = ", ".join(f"a{i} + a{i} AS a{i + 1}" for i in range(60))
    named = ", ".join(f"q{i + 1} AS (SELECT id + id AS id FROM q{i})" for i in range(60))
    for query, limit in [
        (f"SELECT id AS a0, {aliases} FROM $t", "operations"),
        (f"WITH q0 AS (SELECT id FROM $t), {named} SELECT * FROM q60", "operations"),
        ("SELECT * FROM (" * 70 + "SELECT 1" + ")" * 70, "nest more than 64"),
    ]:
        with refused(pa.ArrowException, limit):
            sql.get(query)


def test_a_sum_that_overflows_is_an_error(server, name):
    server.put(name, pa.table({"x": pa.array([10**38 - 1] * 2, pa.decimal128(38, 0))}))
    for skipping in (True, False):
        with refused(INVALID, "sum"):
            Sql(server, name).get("SELECT sum(x) FROM $t", skipping=skipping)


def test_ordered_categories_keep_their_order(server, name):
    level = pd.Categorical(["high", "low", "medium", "low"], ["low", "medium", "high"], ordered=True)
    server.put(name, pa.table({"level": level, "n": [1, 2, 3, 4]}))
    sql = Sql(server, name)
    for query, expected in [
        ("SELECT level FROM $t ORDER BY level LIMIT 3", ["low", "low", "medium"]),
        ("SELECT DISTINCT level FROM $t ORDER BY 1 DESC", ["high", "medium", "low"]),
        ("SELECT max(level) FROM $t", ["high"]),
        ("SELECT min(level) AS m FROM $t GROUP BY n ORDER BY m DESC LIMIT 2", ["high", "medium"]),
        ("SELECT arg_max(n, level) FROM $t", [1]),
    ]:
        assert sql.get(query).column(0).to_pylist() == expected, query


@pytest.mark.parametrize(
    ("query", "most_read", "least_from_statistics"),
    [
        ("SELECT min(ts), max(n), count(text), count(*), sum(n) FROM $t", 0, 200_000),
        ("SELECT count(*), avg(n) FROM $t WHERE ts >= '2025-01-03 05:00'", 3_000, 170_000),
        ("SELECT date_trunc('week', ts), count(*) FROM $t GROUP BY 1", 10_000, 190_000),
        ("SELECT * FROM $t ORDER BY ts DESC LIMIT 100", 6_000, 0),
        ("SELECT * FROM (SELECT text, ts AS moment FROM $t ORDER BY moment) LIMIT 5 OFFSET 5", 6_000, 0),
        ("SELECT sum(m) FROM (SELECT *, n * 2 AS m FROM $t) WHERE ts < '2025-01-02'", 13_000, 0),
        ("SELECT n FROM $t WHERE ts = (SELECT max(ts) FROM $t)", 3_000, 0),
    ],
)
def test_the_layout_answers(events, query, most_read, least_from_statistics):
    explained = events.act("EXPLAIN " + query)
    assert explained["rows_read"] <= most_read
    assert explained["rows_from_statistics"] >= least_from_statistics
    assert events.rows(query) == events.rows(query, skipping=False)
    unskipped = events.act("EXPLAIN " + query, skipping=False)
    assert (unskipped["rows_read"], unskipped["rows_from_statistics"]) == (200_000, 0)


def test_large_computed_values_come_in_small_messages(events):
    batches = events.get("SELECT text || ? FROM $t WHERE n < 20000", "x" * 2000).to_batches()
    assert sum(map(len, batches)) == 20_000
    assert max(batch.nbytes for batch in batches) < 4 << 20


def test_a_ticket_keeps_every_table_and_the_time(sql, server, name):
    sql.act("CREATE TABLE $t_ids AS SELECT id FROM $t WHERE id < 3")
    outcome = sql.act("SELECT count(*) AS n, now() AS at FROM $t WHERE id IN (SELECT id FROM $t_ids)")
    first = sql.redeem(outcome["ticket"])
    sql.act("TRUNCATE $t_ids")
    sql.act("TRUNCATE $t")
    assert first["n"].to_pylist() == [2]
    assert sql.redeem(outcome["ticket"]) == first


def test_writes_take_queries(sql):
    sql.act("CREATE TABLE $t_sums AS SELECT region, sum(amount) AS total, count(*) n FROM $t GROUP BY 1")
    sql.act("INSERT INTO $t_sums WITH u AS (SELECT * FROM $t) SELECT 'all', avg(amount), count(*) FROM u")
    assert ("all", Decimal("2.58"), 4) in sql.rows("SELECT * FROM $t_sums")
    assert sql.act("DELETE FROM $t WHERE region IN (SELECT region FROM $t_sums WHERE n = 2)")["rows"] == 2
    sql.act("UPDATE $t SET id = (SELECT max(id) FROM $t) + id")
    assert sql.rows("SELECT id FROM $t") == [(6,), (8,)]
    sql.act("CREATE TABLE $t_p (region STRING, n BIGINT, day DATE) PARTITIONED BY (day)")
    sql.act("INSERT INTO $t_p PARTITION (day = '2025-01-01') SELECT region, count(*) FROM $t GROUP BY 1")
    assert sql.rows("SELECT * FROM $t_p") == [("b", 1, dt.date(2025, 1, 1)), (None, 1, dt.date(2025, 1, 1))]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM $t WHERE region = 'a'",
        "SELECT id FROM $t WHERE region = 'a' ORDER BY id DESC LIMIT 1",
        "SELECT 1 WHERE 1 IN (SELECT id FROM $t WHERE region = 'a')",
    ],
)
@pytest.mark.parametrize(("region", "conflicts"), [("a", True), ("z", False)])
def test_a_transaction_depends_on_what_a_query_read(sql, server, query, region, conflicts):
    transaction = server.act("begin")["transaction"]
    sql.act("INSERT INTO $t (id, region) VALUES (5, 'b')", transaction=transaction)
    assert sql.rows("SELECT max(id) FROM $t VERSION AS OF 2", transaction=transaction) == [(4,)]
    sql.get(query, transaction=transaction)
    sql.act("INSERT INTO $t (id, region) VALUES (9, ?)", region)
    if conflicts:
        with refused(flight.FlightError, "conflict"):
            server.act("commit", transaction=transaction)
    else:
        server.act("commit", transaction=transaction)
        assert sql.rows("SELECT count(*) FROM $t") == [(6,)]


def test_adbc_parameters_in_every_clause(events, server):
    query = """SELECT date_trunc(?, ts) AS t, quantile_cont(n, ?) FROM query_events
        WHERE year(ts) = ? AND n IN (SELECT n FROM query_events WHERE n < ?)
        GROUP BY date_trunc(?, ts) HAVING count(*) > ? ORDER BY t LIMIT ?"""
    with adbc.connect(server.url) as connection, connection.cursor() as cursor:
        types = cursor.adbc_prepare(query).types
        assert [types[i] for i in (2, 3, 5, 6)] == [pa.int64()] * 4
        cursor.execute(query, ["day", 0.5, 2025, 11, "day", 3, 10])
        assert cursor.fetchall() == [(dt.datetime(2025, 1, 1), 5.0)]


def test_the_refusal_of_a_join_shows_lines_that_run(own_server):
    join = "SELECT * FROM sales JOIN shops USING (shop)"
    with (
        flightd.connect(own_server.url) as db,
        adbc.connect(own_server.url, autocommit=True) as connection,
        connection.cursor() as cursor,
    ):
        db.sql("CREATE TABLE sales AS SELECT 'asia' AS region, 5 AS amount")
        names = {"db": db, "cursor": cursor, "client": own_server.client, "flight": flight, "duckdb": duckdb}
        for run, own in [(db.sql, "db."), (cursor.execute, "cursor."), (Sql(own_server, "").get, "client.")]:
            with pytest.raises(Exception, match="leaves joins") as refusal:
                run(join)
            handover, query = re.findall(r"^  (.*\))", str(refusal.value), re.M)[:2]
            assert handover.startswith("sales = " + own)
            exec(handover.replace("...", "true"), names)
            assert eval(query[: query.index('")') + 2], names).fetchall() == [("asia", 5, 1)]
