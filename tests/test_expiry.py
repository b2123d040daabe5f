"""The property expire_where. Its conflicts are in internal/db/testdata/expiry.txt."""

import datetime as dt
import time

import flightd
import pyarrow as pa
import pytest
from helpers import MANUAL

MONTH = "ts < now() - INTERVAL 30 DAY"
COLUMNS = (
    "id INT, made BIGINT, ts TIMESTAMPTZ, day DATE, score REAL, Kind STRING, "
    "who STRUCT<seen: DATE>, untyped NULL"
)


@pytest.fixture
def table(db, name):
    db.sql(f"CREATE TABLE {name} ({COLUMNS}) TBLPROPERTIES (auto_optimize = false)")
    return db.table(name)


def expire_where(table):
    return table.describe().properties["expire_where"]


def test_the_background_deletes_what_matches(db, name):
    now = dt.datetime.now(dt.UTC)
    rows = pa.table({"id": [1, 2, 3], "ts": [now - dt.timedelta(31), now - dt.timedelta(29), None]})
    table = db.create_table(name, rows.schema, properties=MANUAL | {"expire_where": MONTH})
    table.append(rows)
    deadline = time.monotonic() + 60
    while table.count() == 3 and time.monotonic() < deadline:
        time.sleep(0.05)
    assert sorted(table.scan("id").to_arrow()["id"].to_pylist()) == [2, 3]
    last = table.history()[0]
    assert (last.version, last.operation, last.note, last.rows_removed) == (3, "delete", "expire_where", 1)
    changes = table.changes(2).to_arrow().select(["id", "_change_type"])
    assert changes.to_pylist() == [{"id": 1, "_change_type": "delete"}]

    table.alter(properties={"expire_where": None}, expected_version=2)
    table.restore(2)
    assert table.count() == 3


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("tz < now()", 'unknown column "tz"'),
        ("ts <", "position"),
        ("ts", "expected a condition"),
        ("ts < ?", "has no value"),
        ("id < now()", "cannot compare"),
        ("id IN (SELECT 1)", "position"),
        (30, "must be a string"),
        ("true", "tests no column"),
        ("'2020-01-01' < now()", "tests no column"),
        ("untyped < now()", "no type yet"),
        ("ts > now() - INTERVAL 30 DAY", "newest rows"),
        ("ts < now() + INTERVAL 30 DAY", "newest rows"),
        ("now() - ts < INTERVAL 30 DAY", "newest rows"),
        ("ts BETWEEN now() - INTERVAL 30 DAY AND now()", "newest rows"),
        ("day >= current_date - 7", "newest rows"),
        ("who.seen >= current_date - 7", "newest rows"),
        ("made > epoch(now()) - 86400", "newest rows"),
        ("id < 3 AND made > epoch_ms(now() - INTERVAL 30 DAY)", "newest rows"),
        ("made < epoch_us(now() + INTERVAL 30 DAY)", "newest rows"),
        ("epoch_ns(now()) - made < 86400e9", "newest rows"),
        ("to_timestamp(made) > now() - INTERVAL 30 DAY", "newest rows"),
        ("Kind = 'log' AND ts > now() - INTERVAL 30 DAY", "newest rows"),
    ],
)
def test_a_wrong_filter_is_refused(db, table, where, cause):
    with pytest.raises(flightd.InvalidError, match=cause):
        table.alter(properties={"expire_where": where})
    with pytest.raises(flightd.InvalidError, match=cause):
        db.create_table(table.name + "_new", table.schema, properties={"expire_where": where})
    assert table.describe().version == 1


def test_a_sound_filter_is_kept_as_written(table):
    for where in [
        "ts <= now()",
        "day <= current_date",
        "ts IS NOT NULL",
        "ts BETWEEN now() - INTERVAL 60 DAY AND now() - INTERVAL 30 DAY",
        "ts < '2100-01-01'",
        "ts > now() + INTERVAL 1 HOUR",
        "Kind = 'Log' OR " + MONTH,
        "Kind = 'Log' AND " + MONTH,
        "who.seen < current_date - 7",
        "made < epoch(now())",
        "made < epoch(now()) - 86400",
        "made <= epoch_ms(now())",
        "id > 3 AND made < epoch_ns(now() - INTERVAL 30 DAY)",
        "made > epoch_ms(now()) + 3600000",
        "made + id < epoch(now())",
        "epoch_ms(made) < now() - INTERVAL 30 DAY",
        "id < year(now()) - 7",
        "made < CAST(epoch(now()) AS INT)",
        "",
    ]:
        table.alter(properties={"expire_where": where})
        assert expire_where(table) == where


def test_the_filter_follows_its_columns(db, table):
    literal = "'kind = ''id'' AND ID<0 AND who.seen < day'"
    db.sql(f"ALTER TABLE {table.name} SET TBLPROPERTIES (expire_where = {literal})")
    table.alter(
        rename_columns={"id": "score", "score": "id", "who": 'the "who"'}, widen_columns={"score": "int64"}
    )
    assert expire_where(table) == 'kind = \'id\' AND "score"<0 AND "the ""who"""."seen" < day'
    table.restore(1)
    assert expire_where(table) == """kind = 'id' AND "id"<0 AND "who"."seen" < day"""


def test_a_change_that_would_alter_its_meaning_is_refused(table):
    table.alter(
        add_columns={"n": "int32"},
        properties={"expire_where": "score > 0.1 AND n = 1 AND day < current_date"},
    )
    for change in [
        lambda: table.alter(drop_columns="n"),
        lambda: table.alter(drop_columns="n", rename_columns={"id": "n"}),
        lambda: table.alter(widen_columns={"score": "double"}),
        lambda: table.alter(add_columns={"current_date": "date"}),
        lambda: table.overwrite(pa.table({"score": [1.0], "n": [1], "day": [1]}), replace_schema=True),
        lambda: table.restore(1),
    ]:
        with pytest.raises(flightd.InvalidError, match="unset expire_where first"):
            change()
    table.alter(drop_columns="n", properties={"expire_where": None})


def test_a_reader_cannot_set_it(guarded, name):
    guarded.act("sql", statement=f"CREATE TABLE {name} (ts TIMESTAMP)")
    with pytest.raises(pa.flight.FlightUnauthorizedError):
        guarded.user(name, "--read", "*").act("alter_table", table=name, properties={"expire_where": MONTH})


def test_the_filter_follows_a_field(table):
    table.alter(add_columns={"who.left": "date"}, properties={"expire_where": "who.left < day"})
    table.alter(rename_columns={"who.left": "seen", "who.seen": "left"})
    table.alter(drop_columns="who.left", add_columns={"who.left": "date"})
    assert expire_where(table) == '"who"."seen" < day'
    with pytest.raises(flightd.InvalidError, match="unset expire_where first"):
        table.alter(drop_columns="who.seen", add_columns={"who.seen": "date"})
