"""Every exact widening keeps a column's values, for flightd's filters and for Delta readers."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import flightd
import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder
from helpers import paused

D = Decimal
DAYS = [date(1969, 12, 31), date(2025, 3, 4)]
MOMENTS = [datetime(1969, 12, 31), datetime(2025, 3, 4)]
NOON = datetime(2000, 1, 1, 12, 0, 0, 1000)

# The old type and values, the new type, and a value between the old ones that only it holds.
FLAT = [
    (pa.int32(), [-(2**31), 2**31 - 1], pa.float64(), 0.5),
    (pa.int32(), [-(2**31), 2**31 - 1], pa.decimal128(38, 0), D(7)),
    (pa.int16(), [-32768, 32767], pa.decimal128(12, 3), D("1.125")),
    (pa.int16(), [-32768, 32767], pa.float32(), 0.5),
    (pa.uint8(), [0, 255], pa.int16(), 7),
    (pa.uint32(), [0, 2**32 - 1], pa.float64(), 0.5),
    (pa.uint64(), [0, 2**64 - 1], pa.decimal128(20, 0), D(7)),
    (pa.uint64(), [0, 2**63 - 1], pa.int64(), 7),
    (pa.uint64(), [1, 2**63], pa.float64(), 2.5),
    (pa.int64(), [-(2**53), 2**53], pa.float64(), 2.5),
    (pa.decimal128(9, 0), [D(-5), D(999999999)], pa.int32(), 7),
    (pa.decimal128(38, 2), [D("-0.10"), D("19.99")], pa.float64(), 0.125),
    (pa.decimal128(38, 0), [D(-1), D(10**30)], pa.decimal128(38, 2), D("0.25")),
    (pa.date32(), DAYS, pa.timestamp("us"), NOON),
    (pa.date64(), DAYS, pa.timestamp("ms"), NOON),
    (pa.timestamp("s"), MOMENTS, pa.timestamp("us"), NOON),
    (pa.time32("s"), [time(0), time(23)], pa.time64("us"), time(1, 0, 0, 1)),
    (pa.duration("s"), [timedelta(-1), timedelta(1)], pa.duration("us"), timedelta(microseconds=1)),
    (pa.string(), ["a", "é"], pa.binary(), b"b\xff"),
    (pa.binary(2), [b"aa", b"cc"], pa.binary(), b"b"),
]


def create(db, name, data, **options):
    table = db.create_table(name, pa.table(data).schema, **options)
    table.append(data)
    return table


def column(table, *args, **options):
    return table.scan(*args, **options).to_arrow().sort_by("id")["v"].to_pylist()


def rows(values, dtype, first=0):
    return pa.table({"id": range(first, first + len(values)), "v": pa.array(values, dtype)})


def widen(table, dtype):
    table.alter(widen_columns=pa.schema({"v": dtype}))


def as_type(value, dtype):
    if pa.types.is_timestamp(dtype):
        return datetime.combine(value, time())
    if pa.types.is_floating(dtype):
        return float(value)
    return value.encode() if isinstance(value, str) else value


def through_delta(server, name):
    """Follows the advice where the log is withheld."""
    reason = server.act("describe", table=name)["delta_reason"]
    if reason:
        assert "was widened" in reason and "optimize with purge" in reason
        server.act("optimize", table=name, purge=True)
    location = server.act("describe", table=name)["delta_location"]
    with paused(server):  # It may still be deleting the versions from before the log was withheld.
        query = QueryBuilder().register("t", DeltaTable(location)).execute("SELECT v FROM t ORDER BY id")
        return pa.table(query.read_all())["v"].to_pylist()


@pytest.mark.parametrize(("old", "values", "new", "between"), FLAT, ids=[f"{c[0]} to {c[2]}" for c in FLAT])
def test_old_files_read_skip_and_cluster_under_the_new_type(server, db, name, old, values, new, between):
    table = create(db, name, rows([*values, None], old), cluster_by="v", properties={"auto_optimize": False})
    table.optimize()
    assert column(table) == [*values, None]
    widen(table, new)
    table.append(rows([between], new, 3))
    low, high = (as_type(value, new) for value in values)
    for _ in range(2):
        assert table.scan().to_arrow().schema.field("v").type == new
        assert column(table) == [low, high, None, between]
        for where, value, want in [
            ("v = ?", low, [low]),
            ("v >= ?", high, [high]),
            ("v > ?", high, []),
            ("v < ?", between, [low]),
            ("v <> ?", high, [low, between]),
        ]:
            assert column(table, where=where, params=[value]) == want, where
        if not pa.types.is_time(new) and not pa.types.is_duration(new):
            assert through_delta(server, name) == [low, high, None, between]
        table.optimize(full=True)


@pytest.mark.parametrize(
    ("nest", "wrap"),
    [
        (pa.list_, lambda v: [v, None]),
        (lambda t: pa.list_(t, 1), lambda v: [v]),
        (lambda t: pa.struct({"a": t, "b": pa.large_string()}), lambda v: {"a": v, "b": "x"}),
        (lambda t: pa.map_(pa.string(), t), lambda v: [("k", v)]),
        (lambda t: pa.large_list(pa.struct({"a": t})), lambda v: [{"a": v}, None]),
        (lambda t: pa.dictionary(pa.int8(), t), lambda v: v),
    ],
)
def test_nested_integers_become_floats_if_they_fit(server, db, name, nest, wrap):
    old, new = nest(pa.int64()), nest(pa.float64())
    table = create(db, name, rows([wrap(1), None, wrap(2**53 + 1)], old))
    with pytest.raises(flightd.InvalidError, match=f"holds {2**53 + 1}, which float64 cannot hold exactly"):
        widen(table, new)
    table.delete("id = 2")
    table.optimize(purge=True)
    widen(table, new)
    table.append(rows([wrap(2.5)], new, 2))
    assert table.scan().to_arrow().schema.field("v").type == new
    assert column(table) == through_delta(server, name) == [wrap(1), None, wrap(2.5)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pa.array([1]), pa.array([2.5])),
        (pa.array([1], pa.int8()), pa.array([300])),
        (pa.array([200], pa.uint8()), pa.array([-1], pa.int8())),
        (pa.array([-1]), pa.array([2**64 - 1], pa.uint64())),
        (pa.array([1]), pa.array([D("2.50")])),
        (pa.array([D("1.5")]), pa.array([D("100.25")])),
        (pa.array([D("1.5")]), pa.array([0.125])),
        (pa.array([0.5], pa.float32()), pa.array([0.1])),
        (pa.array([0.5], pa.float32()), pa.array([2**24 + 1])),
        (pa.array(DAYS), pa.array([NOON])),
        (pa.array(MOMENTS, pa.timestamp("s", "Europe/Paris")), pa.array([NOON], pa.timestamp("ms", "UTC"))),
        (pa.array([time(1)], pa.time32("s")), pa.array([time(1, 0, 0, 1)])),
        (pa.array([timedelta(1)], pa.duration("s")), pa.array([timedelta(microseconds=1)])),
        (pa.array([b"ab"], pa.binary(2)), pa.array([b"abc"])),
    ],
    ids=lambda a: str(a.type),
)
@pytest.mark.parametrize("in_sql", [False, True])
def test_the_type_that_a_refusal_suggests_takes_the_append(db, name, first, second, in_sql):
    table = create(db, name, pa.table({"id": range(len(first)), "v": first}))
    more = pa.table({"id": [9], "v": second})
    with pytest.raises(flightd.InvalidError) as refusal:
        table.append(more)
    wider = re.search(r"widen that type to (.*) \(widen_columns", str(refusal.value))[1]
    if in_sql:
        db.sql(f"ALTER TABLE {name} ALTER COLUMN v TYPE {wider}")
    else:
        table.alter(widen_columns={"v": wider})
    table.append(more)
    assert column(table)[-1] == second[0].as_py()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([1], [2.5]),
        ([[1]], [[2.5]]),
        ({"a": [1]}, {"a": [2.5]}),
        ([{"a": 1, "b": "x"}], [{"a": 2.5, "b": "y"}]),
    ],
)
def test_a_refusal_shows_how_to_widen_a_nested_type(db, name, first, second):
    table = db.table(name)
    table.append([{"v": first}])
    with pytest.raises(flightd.InvalidError, match="or widen") as refusal:
        table.append([{"v": second}])
    path, wider = re.search(r"widen (\S+) to (\S+)", str(refusal.value)).groups()
    db.sql(f"ALTER TABLE {name} ALTER COLUMN {path} TYPE {wider}")
    table.append([{"v": second}])
    assert table.scan().to_arrow()["v"].to_pylist() == [first, second]


@pytest.mark.parametrize(
    ("first", "second"),
    [([True], [2]), ([0.5], [2**53 + 1]), ([NOON], pa.array([1], pa.timestamp("s")).cast("int64"))],
)
def test_no_widening_is_suggested_where_none_helps(db, name, first, second):
    table = create(db, name, pa.table({"v": first}))
    with pytest.raises(flightd.InvalidError, match=r"convert it first(?!, or)"):
        table.append(pa.table({"v": second}))


@pytest.mark.parametrize(
    ("values", "new", "options"),
    [
        (pa.array([1]), pa.int32(), {}),
        (pa.array([1.0]), pa.decimal128(38, 2), {}),
        (pa.array([1]), pa.string(), {}),
        (pa.array([1]), pa.float64(), {"partition_by": "v"}),
        (pa.array([b"0123456789abcdef"], pa.uuid()), pa.binary(), {}),
    ],
)
def test_replace_schema_makes_the_change_that_widening_refuses(db, name, values, new, options):
    table = create(db, name, pa.table({"id": [0], "v": values}), **options)
    with pytest.raises(flightd.InvalidError, match="overwrite the table with replace_schema"):
        widen(table, new)
    table.overwrite(pa.table({"id": [0], "v": values.cast(new)}), replace_schema=True)
    assert table.scan().to_arrow()["v"].chunk(0) == values.cast(new)


def test_a_partition_column_widens_and_keeps_its_partitions(db, name):
    table = create(db, name, rows([1, 2], pa.int8()), partition_by="v")
    widen(table, pa.int64())
    table.overwrite_partitions(rows([2, 300], pa.int64(), 5))
    assert table.scan().to_arrow().sort_by("id").to_pydict() == {"id": [0, 5, 6], "v": [1, 2, 300]}


def test_a_date_that_the_unit_cannot_reach_is_refused(db, name):
    table = create(db, name, rows([date(9999, 12, 31)], pa.date32()))
    with pytest.raises(flightd.InvalidError, match="holds 9999-12-31"):
        widen(table, pa.timestamp("ns"))


def test_a_nullable_pandas_integer_becomes_a_nullable_float(db, name):
    table = create(db, name, pd.DataFrame({"v": pd.array([1, None], "Int64")}))
    widen(table, pa.float64())
    table.append(pa.table({"v": [2.5]}))
    assert table.scan().to_pandas()["v"].equals(pd.Series([1, None, 2.5], dtype="Float64"))
