"""A value in a filter or a `set` means what it means in pandas and Polars."""

import datetime as dt
import operator
from zoneinfo import ZoneInfo

import adbc_driver_flightsql.dbapi as adbc
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import INVALID, comparable, in_order, load, numbered, refused, values

LEVELS = ["low", "medium", "high"]
NEW_YORK = ZoneInfo("America/New_York")
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def ordered(items, categories=LEVELS):
    return pa.array(pd.Categorical(items, categories, ordered=True))


def sql(server, statement, *params):
    return server.act("sql", statement=statement, params=params)


@pytest.fixture
def urgent(server, name):
    """A table with a file for each level, and one for null."""
    load(server, name, *(pa.table({"x": ordered([level])}) for level in [*LEVELS, None]))
    return name


def test_order_follows_the_categories(server, urgent):
    for sign, holds in ORDERS.items():
        for rank, level in enumerate(LEVELS):
            want = sorted(other for i, other in enumerate(LEVELS) if holds(i, rank))
            assert values(server, urgent, f"x {sign} ?", params=[level]) == want
            assert values(server, urgent, f"NOT x {sign} '{level}'") == sorted(set(LEVELS) - set(want))
    assert values(server, urgent, "x BETWEEN 'medium' AND 'high'") == ["high", "medium"]
    assert values(server, urgent, "'medium' > coalesce(x, 'low')") == ["low", None]
    assert values(server, urgent, "x < NULL OR x = 'other' OR x IN ('other')") == []
    assert server.act("explain", table=urgent, where="x < 'medium'")["rows_read"] == 1
    with refused(INVALID, '"m" is not a category', '"low" < "medium" < "high"', "CAST(c AS VARCHAR)"):
        server.get(urgent, where="x < 'm'")
    assert values(server, urgent, "CAST(x AS VARCHAR) < 'm'") == ["high", "low"]


def test_writes_follow_the_categories(server, urgent):
    assert sql(server, f"UPDATE {urgent} SET x = 'medium' WHERE x > 'medium'")["rows"] == 1
    assert server.act("delete", table=urgent, where="x < 'medium'")["rows"] == 1
    top = pa.table({"x": ordered(["top"], [*LEVELS, "top"])})
    server.put(urgent, top, mode="overwrite", where="x >= 'high'", expected_rows=1)
    assert values(server, urgent, "x > 'low'") == ["medium", "medium", "top"]


def test_only_an_ordered_dictionary_adds_a_category(server, urgent):
    writes = [
        lambda: server.put(urgent, pa.table({"x": ["low", "least"]})),
        lambda: server.put(urgent, pa.table({"x": pa.array(["least"]).dictionary_encode()})),
        lambda: sql(server, f"INSERT INTO {urgent} (x) VALUES ('least')"),
        lambda: sql(server, f"UPDATE {urgent} SET x = 'least' WHERE x IS NULL"),
    ]
    for write in writes:
        with refused(INVALID, 'column "x"', '"least" is not one of its ordered', "lists it in its place"):
            write()
    server.put(urgent, pa.table({"x": ordered(["least"], ["least", *LEVELS])}))
    for write in writes:
        write()
    assert values(server, urgent, "x < 'low'") == ["least"] * 5


@pytest.mark.parametrize(("where", "conflicts"), [("x < 'medium'", True), ("x = 'low'", False)])
def test_a_new_category_conflicts_with_a_test_of_order(server, urgent, where, conflicts):
    transaction = server.act("begin")
    server.act("delete", table=urgent, where=where, **transaction)
    server.put(urgent, pa.table({"x": ordered(["least"], ["least", *LEVELS])}))
    if conflicts:
        with refused(pa.ArrowException, "conflict", 'changed the categories of column "x"'):
            server.act("commit", **transaction)
        assert server.act("delete", table=urgent, where=where)["rows"] == 2
    else:
        server.act("commit", **transaction)
        assert values(server, urgent, "x < 'medium'") == ["least"]


def test_a_later_scan_keeps_the_conflict_of_a_test_of_order(server, urgent):
    transaction = server.act("begin")
    server.get(urgent, where="x < 'medium'", **transaction)
    server.get(urgent, where="x = 'high'", **transaction)
    server.put(urgent, pa.table({"x": ordered(["low"])}), **transaction)
    server.put(urgent, pa.table({"x": ordered(["least"], ["least", *LEVELS])}))
    with refused(pa.ArrowException, "conflict", 'changed the categories of column "x"'):
        server.act("commit", **transaction)


def test_columns_compare_by_their_categories(server, name):
    rows = {
        "x": ordered(LEVELS),
        "fewer": ordered(["high", "low", "high"], ["low", "high"]),
        "backward": ordered(LEVELS, LEVELS[::-1]),
        "plain": ["medium"] * 3,
        "stray": ["other"] * 3,
        "grade": ordered([3, 2, 1], [3, 2, 1]),
    }
    load(server, name, pa.table(rows))
    assert values(server, name, "x < fewer") == ["low"]
    assert values(server, name, "fewer >= x") == ["high", "low"]
    assert values(server, name, "x > plain") == ["high"]
    assert values(server, name, "grade < 2") == ["low"]
    assert values(server, name, "x = backward") == sorted(LEVELS)
    with refused(INVALID, "no common order"):
        server.get(name, where="x < backward")
    with refused(INVALID, '"other" is not a category'):
        server.get(name, where="x < stray")
    assert values(server, name, "CAST(x AS VARCHAR) <= CAST(backward AS VARCHAR)") == sorted(LEVELS)


def test_polars_enums_are_ordered_at_any_depth(server, name):
    frame = pl.DataFrame({"x": pl.Series(LEVELS, dtype=pl.Enum(LEVELS))})
    load(server, name, frame.with_columns(s=pl.struct(t=pl.struct("x"))).to_arrow())
    for column in ("x", "s.t.x"):
        assert values(server, name, f"{column} < 'high'", columns=["x"]) == ["low", "medium"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_an_ingest_through_adbc_keeps_the_order(server, name, library):
    def frame(items, categories):
        if library == "polars":
            return pl.DataFrame({"x": pl.Series(items, dtype=pl.Enum(categories))})
        return pa.table(pd.DataFrame({"x": pd.Categorical(items, categories, ordered=True)}))

    with adbc.connect(server.url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest(name, frame(["high", None, "low", "medium"], LEVELS))
        cursor.adbc_ingest(name, frame(["high", "least"], ["least", *LEVELS])[1:], "append")
    assert values(server, name, "x < 'medium'") == ["least", "low"]


def test_a_day_is_the_columns_own(server, name):
    hours = pd.Series(pd.date_range("2025-03-03", "2025-03-11", freq="h", tz="America/New_York"))
    load(server, name, *(pa.table({"x": day}) for _, day in hours.groupby(hours.dt.date)))
    for day, count in (("2025-03-04", 24), ("2025-03-09", 23)):
        for where in ("x::DATE = ?", f"x >= ? AND x < DATE '{day}' + 1"):
            got = values(server, name, where, params=[day])
            assert [str(moment.date()) for moment in got] == [day] * count
            assert server.act("explain", table=name, where=where, params=[day])["rows_read"] == count


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata"])
def test_an_instant_meets_a_columns_local_day_and_time(server, name, zone):
    hours = pd.Series(pd.date_range("2025-03-03", periods=72, freq="h", tz=zone))
    load(server, name, pa.table({"x": hours}))
    for midnight in (hours[24], pd.Timestamp("2025-03-04", tz="UTC")):
        for where, want in {
            "x::DATE < ?": hours[:24],
            "? <= x::DATE": hours[24:],
            "x::DATE IN (?)": hours[24:48],
        }.items():
            assert sorted(values(server, name, where, params=[midnight.isoformat()])) == list(want), where
    for midnight in (hours[24], hours[24].tz_convert("UTC")):
        for where, want in {
            "x::TIMESTAMP = ?": hours[24:25],
            "x::TIMESTAMP - ?::TIMESTAMPTZ = INTERVAL 1 HOUR": hours[25:26],
        }.items():
            assert sorted(values(server, name, where, params=[midnight.isoformat()])) == list(want), where


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata"])
def test_beside_a_date_a_time_with_an_offset_is_the_time_that_it_spells(server, name, zone):
    days = [dt.date(2025, 3, day) for day in (3, 4, 5)]
    load(server, name, *(pa.table({"x": [day]}) for day in days))
    midnight = dt.datetime(2025, 3, 4, tzinfo=ZoneInfo(zone))
    with adbc.connect(server.url, autocommit=True) as connection, connection.cursor() as cursor:
        for where, want in {
            "x < ?": days[:1],
            "? <= x": days[1:],
            "x IN (?)": days[1:2],
            "x = ?::TIMESTAMPTZ": days[1:2],
            "x = ?::TIMESTAMPTZ::DATE": days[1:2],
            "x = ?::TIMESTAMPTZ + INTERVAL 1 DAY": days[2:],
            "x - ?::TIMESTAMPTZ = INTERVAL 1 DAY": days[2:],
            "coalesce(NULL::DATE, ?) = x": days[1:2],
        }.items():
            assert values(server, name, where, params=[midnight.isoformat()]) == want, where
            cursor.execute(f"SELECT x FROM {name} WHERE {where}", [midnight])
            assert sorted(day for (day,) in cursor.fetchall()) == want, where

        for moment in (midnight, midnight.replace(hour=23)):
            for statement in (f"UPDATE {name} SET x = ?", f"INSERT INTO {name} VALUES (?)"):
                cursor.execute(statement, [moment])
                assert set(values(server, name, "true")) == {days[1]}, statement
                sql(server, statement, moment.isoformat())
                assert set(values(server, name, "true")) == {days[1]}, statement


def test_new_values_are_read_in_the_columns_zone(server, name):
    sql(server, f"CREATE TABLE {name} (id INT, x timestamp(us, America/New_York), naive TIMESTAMP)")
    noon = dt.datetime(2025, 3, 4, 12)
    aware = noon.replace(tzinfo=NEW_YORK)
    sql(server, f"INSERT INTO {name} (id, x) VALUES (1, '{noon}'), (2, ?), (3, NULL)", str(noon))
    server.act("update", table=name, set={"x": f"TIMESTAMP '{noon}'"}, where="id = 3")
    with adbc.connect(server.url, autocommit=True) as connection, connection.cursor() as cursor:
        for value in (noon, aware, str(noon), str(aware)):
            cursor.execute(f"INSERT INTO {name} VALUES (4, ?, ?)", (value, value))
            cursor.execute(f"SELECT id FROM {name} WHERE id = 4 AND x = ? AND naive = ?", (value, value))
            assert cursor.fetchall()
            cursor.execute(f"UPDATE {name} SET id = 5 WHERE id = 4")
    assert server.get(name)["x"].to_pylist() == [aware] * 7


def test_cast_to_timestamptz_has_a_zone(server, name):
    sql(server, f"CREATE TABLE {name} AS SELECT CAST('2025-03-04 12:00+01' AS TIMESTAMPTZ) AS x")
    assert server.get(name)["x"].to_pylist() == [dt.datetime(2025, 3, 4, 11, tzinfo=dt.UTC)]


def test_an_offset_with_seconds_finds_its_row(server, name):
    old = dt.datetime(1880, 1, 1, tzinfo=ZoneInfo("America/Chicago"))
    load(server, name, pa.table({"x": [old]}))
    assert old.isoformat().endswith("-05:50:36")
    assert len(values(server, name, "x = ? AND x = '1880-01-01'", params=[old.isoformat()])) == 1
    assert len(values(server, name, f"x::VARCHAR = '{old}'")) == 1


@pytest.mark.parametrize("kind", [pa.float16(), pa.float32(), pa.float64()])
def test_negative_zero_is_stored(server, name, kind):
    load(server, name, numbered(pa.table({"x": pa.array([1.0, 1.0, 1.0, 0.0, -0.0]).cast(kind)})))
    for row, value in enumerate(["-0.0", "'-0.0'", "?", "-x", "coalesce(x, 1) * 2"]):
        sql(server, f"UPDATE {name} SET x = {value} WHERE row = {row}", *[-0.0] * value.count("?"))
    sql(server, f"INSERT INTO {name} VALUES (-0.0, 5), (?, 6), (-0e0, 7)", -0.0)
    with adbc.connect(server.url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {name} VALUES (?, 8), (1, 9)", (-0.0,))
        cursor.execute(f"UPDATE {name} SET x = ? WHERE row = 9", (-0.0,))
    assert comparable(in_order(server.get(name, where="x = 0"))["x"].cast(pa.float64())) == ["-0.0"] * 10
