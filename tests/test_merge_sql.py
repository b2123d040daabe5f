"""MERGE in SQL, from a table, a SELECT or VALUES."""

import datetime as dt
import re
from pathlib import Path

import duckdb
import flightd
import pyarrow as pa
import pyarrow.flight as flight
import pytest
from adbc_driver_flightsql import dbapi
from helpers import INVALID, load, refused

DAY = dt.date(2025, 1, 31)
STOCK = pa.table({"id": pa.array([1, 2, 3, None], pa.int32()), "day": [DAY] * 4, "n": [10.0, 20, 30, 40]})
MOVES = pa.table({"ID": [2, 3, 2**40, None], "day": [DAY] * 4, "n": [1, 2, 3, 4], "op": list("udxu")})


@pytest.fixture
def sql(server, name):
    load(server, f"{name}_stock", STOCK)
    load(server, f"{name}_moves", MOVES)

    def run(statement, **options):
        text = statement.replace("stock", f"{name}_stock").replace("moves", f"{name}_moves")
        return server.act("sql", statement=text, **options)

    return run


@pytest.mark.parametrize(
    "rest",
    [
        "USING moves ON stock.id = moves.id WHEN MATCHED AND op = 'd' THEN DELETE "
        "WHEN MATCHED THEN UPDATE SET n = stock.n + moves.n",
        "t USING moves s ON s.id IS NOT DISTINCT FROM t.id AND t.n > 25 WHEN MATCHED THEN UPDATE SET n = s.n "
        "WHEN NOT MATCHED AND op <> 'x' THEN INSERT (id, n) VALUES (s.n, -1) "
        "WHEN NOT MATCHED BY SOURCE AND t.n > 15 THEN DELETE",
        "AS t USING (SELECT day, sum(n) AS total FROM moves GROUP BY day) AS s ON (t.day = s.day) "
        "WHEN MATCHED AND t.id IN (SELECT id FROM moves) THEN UPDATE SET n = total",
        "t USING (VALUES (1, '2025-02-01', 0.1), (7, NULL, 300)) s(id, day, n) ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
        "t USING (SELECT '2025-01-31' AS d, 20.0 AS x) s ON t.day = s.d AND t.n = s.x "
        "WHEN MATCHED THEN DELETE",
        "USING (SELECT id + 1 AS id, day, -n AS n FROM stock) s USING (id, day) "
        "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT;",
        "USING (SELECT n, id + 1 AS id FROM stock) USING (id) "
        "WHEN MATCHED THEN UPDATE BY NAME WHEN NOT MATCHED THEN INSERT BY NAME",
        "t USING (SELECT id + 1 AS id, n FROM stock) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = s.n",
    ],
)
def test_merge_agrees_with_duckdb(server, sql, name, rest):
    duck = duckdb.connect(config={"threads": 1})
    duck.from_arrow(STOCK).create("stock")
    duck.from_arrow(MOVES).create("moves")
    (changed,) = duck.execute(f"MERGE INTO stock {rest}").fetchone()
    outcome = sql(f"MERGE INTO stock {rest}")
    assert outcome["rows"] == changed == outcome["inserted"] + outcome["updated"] + outcome["deleted"]
    found, expected = server.get(f"{name}_stock"), duck.table("stock").to_arrow_table()
    assert sorted(found.to_pylist(), key=repr) == sorted(expected.to_pylist(), key=repr)


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("moves s ON t.day = s.day", ["repeats the key", "GROUP BY"]),
        ("moves s ON t.id > s.id", ["ON can only equate"]),
        ("moves s ON t.id = s.id AND s.op = 'd'", ["move this to a WHEN clause"]),
        ("moves s ON t.id = 1", ["ON needs a column"]),
        ("moves s ON id = id", ["t.id or s.id"]),
        ("moves t ON t.id = t.id", ["both called"]),
        ("(VALUES (1), (2, 3)) s(id) ON t.id = s.id", ["2 values", "1 columns"]),
        ("(VALUES (1)) s ON t.id = s.id", ["s(id, n)"]),
        ("(VALUES (1.5)) s(id) ON t.id = s.id", ["1.5 does not fit"]),
        ("moves s USING (id) WHEN NOT MATCHED THEN INSERT * EXCEPT (day)", ["out of the source"]),
        ("moves s USING (id) WHEN MATCHED AND true THEN UPDATE SET * EXCLUDE (day)", ["out of the source"]),
    ],
)
def test_a_merge_that_cannot_run_says_why(sql, rest, words):
    with refused(INVALID, *words):
        sql(f"MERGE INTO stock t USING {rest} WHEN MATCHED THEN DELETE")


@pytest.mark.parametrize(
    ("source", "action", "words"),
    [
        ("(7, 1)) s(k, n)", "NOT MATCHED THEN INSERT *", 'the source has no "id"'),
        ("(1, 1)) s(k, m)", "MATCHED THEN UPDATE SET *", "none of the table's"),
        ("(1, 1)) s(k, n)", "MATCHED THEN UPDATE", "add BY NAME"),
        ("(7, NULL, 1, 7)) s(id, day, n, k)", "NOT MATCHED THEN INSERT", "add BY NAME"),
    ],
)
def test_columns_are_never_taken_by_name_where_their_position_may_be_meant(sql, source, action, words):
    with refused(INVALID, words):
        sql(f"MERGE INTO stock t USING (VALUES {source} ON t.id = s.k WHEN {action}")


def test_deltas_forms_add_columns_and_match_nulls(server, sql, name):
    sql(
        "MERGE WITH SCHEMA EVOLUTION INTO stock t USING moves s ON t.id <=> s.id "
        "WHEN MATCHED THEN UPDATE SET *"
    )
    found = server.get(f"{name}_stock").sort_by("id")
    assert found.select(["id", "op"]).to_pydict() == {"id": [1, 2, 3, None], "op": [None, *"udu"]}


def test_it_needs_the_rights_for_all_that_it_reads_and_changes(guarded, name):
    guarded.put(name, STOCK)
    guarded.put(f"{name}_secret", MOVES)
    user = guarded.user(name, "--write", name)
    into, own = f"INTO {name} t USING", "(VALUES (1, 2)) s(id, extra) USING (id) WHEN MATCHED"
    for statement in (
        f"MERGE {into} {name}_secret s USING (id) WHEN MATCHED THEN DELETE",
        f"MERGE {into} table_changes('{name}_secret', 1) s USING (id) WHEN MATCHED THEN DELETE",
        f"MERGE {into} {own} THEN UPDATE SET n = (SELECT max(n) FROM {name}_secret)",
        f"MERGE WITH SCHEMA EVOLUTION {into} {own} THEN UPDATE SET *",
    ):
        with refused(flight.FlightUnauthorizedError):
            user.act("sql", statement=statement)
    assert user.act("sql", statement=f"MERGE {into} {own} THEN DELETE")["deleted"] == 1


def test_a_transaction_depends_on_the_source_that_it_read(server, sql):
    transaction = server.act("begin")
    sql("MERGE INTO stock t USING moves s ON t.id = s.id WHEN MATCHED THEN DELETE", **transaction)
    sql("DELETE FROM moves WHERE id = 2")
    with pytest.raises(pa.ArrowException, match="removed rows that this transaction depends on"):
        server.act("commit", **transaction)


def test_a_repeated_request_merges_once(sql):
    statement = (
        "MERGE INTO stock t USING (VALUES (?)) s(id) ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = n + ?"
    )
    options = {"params": [1, 5], "request_id": sql("SELECT * FROM stock")["ticket"]["sql"]}
    first = sql(statement, **options)
    assert first == {"version": 3, "rows": 1, "inserted": 0, "updated": 1, "deleted": 0}
    assert sql(statement, **options) == first | {"replayed": True}


@pytest.mark.usefixtures("sql")
def test_a_driver_merges_rows_of_parameters(server, name):
    statement = (
        f"MERGE INTO {name}_stock t USING (VALUES (?, ?)) s(id, n) ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT *"
    )
    with dbapi.connect(server.url, autocommit=True) as connection, connection.cursor() as cursor:
        assert cursor.adbc_prepare(statement).types == [pa.int64(), pa.float64()]
        cursor.executemany(statement, [(1, 0.5), (8, 1.0), (8, 2.0)])
        assert cursor.rowcount == 3
    found = server.get(f"{name}_stock", columns=["id", "n"], where="id IN (1, 8)").sort_by("id")
    assert found.to_pydict() == {"id": [1, 8], "n": [10.5, 3.0]}


def test_the_examples_of_the_manual_run(own_server):
    manual = (Path(__file__).parents[1] / "docs" / "merge.md").read_text()
    examples = dict(re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL))
    with flightd.connect(own_server.url) as db:
        exec(examples["python"], {"db": db})
    own_server.act("sql", statement=examples["sql"])
    assert own_server.get("orders").sort_by("id")["amount"].to_pylist() == [9, 1, 9]


def test_a_star_leaves_alone_what_the_source_leaves_out(server, sql, name):
    source = "(SELECT * EXCEPT (day) FROM stock) s"
    sql(f"MERGE INTO stock USING {source} USING (id) WHEN MATCHED THEN UPDATE SET *")
    found = server.get(f"{name}_stock")
    assert sorted(found.to_pylist(), key=repr) == sorted(STOCK.to_pylist(), key=repr)
