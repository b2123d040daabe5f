"""Whatever Python objects are written, the table holds what they mean, or an error names the column."""

import collections
import dataclasses
import datetime as dt
import enum
import pathlib
import uuid
import zoneinfo
from decimal import Decimal

import flightd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

DAY, MIDNIGHT, NOON = dt.date(2025, 1, 2), dt.datetime(2025, 1, 2), dt.datetime(2025, 1, 2, 12, 30)
ZONED = NOON.replace(tzinfo=zoneinfo.ZoneInfo("Asia/Kolkata"))
FINE = pd.Timestamp("2025-01-02 03:04:05.123456789")
KEY = uuid.UUID(int=7)
Color = enum.Enum("Color", {"RED": "red"})
Level = enum.IntEnum("Level", {"HIGH": 3})
Right = enum.Flag("Right", {"READ": 1, "WRITE": 2})
Pair = collections.namedtuple("Pair", "a b")


@dataclasses.dataclass
class Point:
    a: int
    b: object


def objects(values):
    return pd.Series(values, dtype=object)


# Each gives values to the column x, and finds them again in what a scan returns.
FORMS = {
    "columns": (lambda values: {"x": values}, list),
    "rows": (lambda values: ({"x": value} for value in values), list),
    "pandas": (lambda values: pd.DataFrame({"x": objects(values)}), list),
    "polars": (lambda values: pl.DataFrame([pl.Series("x", values, dtype=pl.Object)]), list),
    "list": (lambda values: [{"x": values}], lambda got: got[0]),
    "struct": (lambda values: {"x": [{"f": value} for value in values]}, lambda got: [v["f"] for v in got]),
}

STORED = {
    "date, datetime": ([DAY, NOON, None], [MIDNIGHT, NOON, None]),
    "datetime, date": ([NOON, DAY], [NOON, MIDNIGHT]),
    "zones": ([ZONED, NOON.replace(tzinfo=dt.UTC)], None),
    "nanoseconds": ([NOON, FINE, pd.NaT], [NOON, FINE, None]),
    "zoned nanoseconds": ([ZONED, FINE.tz_localize("UTC")], None),
    "short durations": ([dt.timedelta(1), pd.Timedelta(1)], None),
    "times of day": ([dt.time(0), dt.time(1, 2, 3, 4)], None),
    "numpy times": (
        [np.datetime64("2025-01-02T12:30"), FINE.to_numpy(), np.datetime64("NaT")],
        [NOON, FINE, None],
    ),
    "numpy days": ([np.datetime64("2025-01-02")], [DAY]),
    "numpy durations": (
        [np.timedelta64(1, "D"), np.timedelta64(1, "ns")],
        [dt.timedelta(1), pd.Timedelta(1)],
    ),
    "numpy numbers": ([np.int8(-1), np.uint8(200), 300, pd.NA], [-1, 200, 300, None]),
    "arrow scalars": ([pa.scalar(1), 2], [1, 2]),
    "uuids": ([KEY, None, uuid.UUID(int=0)], None),
    "unsigned": ([2**64 - 1, 0], None),
    "38 digits": ([2**64, -1], None),
    "76 digits": ([-(2**200), None], None),
    "int, float": ([2**53, 0.5], None),
    "decimal, int": ([Decimal("1.5"), 12345, Decimal("1E+9")], None),
    "bytes": ([b"a\0", bytearray(b"b"), memoryview(b"c")], [b"a\0", b"b", b"c"]),
    "enums": (["blue", Color.RED], ["blue", "red"]),
    "numbered enums": ([Level.HIGH, Right.READ | Right.WRITE], [3, 3]),
    "paths": ([pathlib.PurePosixPath("a/b")], ["a/b"]),
    "collections": ([{1}, frozenset([2]), (3,), range(2), None, []], [[1], [2], [3], [0, 1], None, []]),
    "arrays": ([np.array([1]), None, np.ma.array([2, 3], mask=[0, 1])], [[1], None, [2, None]]),
    "unlike arrays": ([np.array([1]), np.array([2.5])], [[1], [2.5]]),
    "matrices": ([np.eye(2)], [[[1, 0], [0, 1]]]),
    "records": ([Point(1, KEY), Pair(2, None), None], [{"a": 1, "b": KEY}, {"a": 2, "b": None}, None]),
    "later keys": (
        [{}, {"b": DAY}, {"a": 1}],
        [{"b": b, "a": a} for b, a in [(None, None), (DAY, None), (None, 1)]],
    ),
    "number keys": ([{1: DAY, 2: NOON}, None, {}], [[(1, MIDNIGHT), (2, NOON)], None, []]),
    "intervals": ([pa.MonthDayNano([1, 2, 3])], None),
}

REFUSED = {
    "naive, zoned": [NOON, ZONED],
    "zoned, naive": [ZONED, NOON],
    "date, zoned": [DAY, ZONED],
    "date, int": [DAY, 5],
    "datetime, int": [NOON, 5],
    "duration, int": [dt.timedelta(1), 5],
    "zoned time of day": [dt.time(0, tzinfo=dt.UTC)],
    "far date, nanoseconds": [dt.datetime(1, 1, 1), FINE],
    "months": [np.timedelta64(1, "M")],
    "bool, int": [2, True],
    "float, bool": [1.5, True],
    "big int, float": [0.5, 2**53 + 1],
    "huge int": [10**80],
    "decimal, float": [Decimal("1.1"), 2.5],
    "infinite decimal": [Decimal("Infinity")],
    "int, text": [1, "a"],
    "text, bytes": ["a", b"b"],
    "uuid, bytes": [KEY, bytes(16)],
    "list, text": [["a"], "bc"],
    "null key": [{None: 1}],
    "surrogate": ["\ud800"],
    "complex": [1j],
    "frame": [pd.DataFrame({"a": [1]})],
    "object": [object()],
}


def stored(table, column="x"):
    return table.scan().to_arrow()[column].to_pylist()


@pytest.mark.parametrize("case", STORED)
def test_objects_are_stored_as_they_are_meant(db, name, case):
    values, want = STORED[case]
    for form, (give, find) in FORMS.items():
        table = db.table(f"{name}_{form}")
        table.append(give(values))
        assert find(stored(table)) == (want or values), form


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", REFUSED)
def test_objects_that_no_type_holds_are_refused_by_column(db, name, case, form):
    data = FORMS[form][0](REFUSED[case])
    with pytest.raises(flightd.InvalidError, match=r'^column "x(\.f)?"'):
        db.table(name).append(data)


@pytest.mark.parametrize(
    ("values", "kind", "want"),
    [
        (np.array(["a\0b"]), pa.string(), ["a\0b"]),
        (np.array([b"a\0b"]), pa.binary(), [b"a\0b"]),
        (np.array([NOON], "M8[m]"), pa.timestamp("us"), [NOON]),
        (np.array([DAY], "M8[D]"), pa.date32(), [DAY]),
        (np.array([DAY, NOON]), pa.timestamp("us"), [MIDNIGHT, NOON]),
        (np.ones((1, 2), "f4"), pa.list_(pa.float32()), [[1, 1]]),
        ([np.int8(1), None], pa.int8(), [1, None]),
        ({"a": 1}.keys(), pa.string(), ["a"]),
        (objects([DAY, np.nan, NOON]), pa.timestamp("us"), [MIDNIGHT, None, NOON]),
        (pd.array([1, None], "Int8"), pa.int8(), [1, None]),
        (
            pd.Categorical([DAY, None, NOON]),
            pa.dictionary(pa.int8(), pa.timestamp("us")),
            [MIDNIGHT, None, NOON],
        ),
        (pl.Series([KEY]), pa.uuid(), [KEY]),
    ],
)
def test_a_column_of_any_library(db, name, values, kind, want):
    db.table(name).append({"x": values})
    assert (db.table(name).schema.field("x").type, stored(db.table(name))) == (kind, want)


@pytest.mark.parametrize("keys", [["x"], ["x", "n"], ["n", "x"]])
def test_a_pandas_index_of_objects(db, name, keys):
    frame = pd.DataFrame({"x": [DAY, NOON], "n": [1, 2], "key": [KEY, None]}).set_index(keys)
    db.table(name).append(frame)
    back = db.table(name).scan().to_pandas()
    assert (back.index.names, list(back.index.get_level_values("x"))) == (keys, [MIDNIGHT, NOON])
    assert (frame["key"].tolist(), frame.index.get_level_values("x")[0]) == ([KEY, None], DAY)


@pytest.mark.parametrize("wide", [pl.Int128, pl.UInt128])
def test_polars_128_bit_integers(db, name, wide):
    big = 10**38 - 1
    row = {"x": big, "list": [big], "array": [big], "struct": {"a": big}, "size": "S"}
    types = [wide, pl.List(wide), pl.Array(wide, 1), pl.Struct({"a": wide}), pl.Enum(["S", "L"])]
    frame = pl.DataFrame([row], dict(zip(row, types, strict=True)))
    db.table(name).append([frame.lazy(), frame.clear()])
    back = db.table(name).scan().to_polars()
    assert (back.to_dicts(), back["size"].dtype) == ([row], types[-1])
    too_big = pl.Series("x", [big + 1], wide)
    with pytest.raises(flightd.InvalidError, match=r'column "x".*cast it to String'):
        db.table(name).append(too_big.to_frame())
    assert db.table(name + "_text").append(too_big.cast(pl.String).to_frame()).rows == 1


@pytest.mark.parametrize(
    "row",
    [{"x": "JFK", "y": "LAX"}, {"x": b"ab"}, {"y": [1], "x": 1}, {"x": {"a": 1}}, {"x": {1}}, {"x": None}],
)
def test_one_row_is_not_taken_for_columns(db, name, row):
    with pytest.raises(flightd.InvalidError, match=r'column "x" .* \[row\]'):
        db.table(name).append(row)
    assert db.table(name).append([row]).rows == 1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"y": [1], "x": [1, 2]}, 'column "x" has 2 values, and "y" has 1'),
        ([{"x": 1}, None], "row 1 is a NoneType"),
        ([{7: 1}], "name 7 is not a string"),
        (pd.DataFrame({"x": [1j]}), 'column "x"'),
        (pd.DataFrame({"x": pd.arrays.SparseArray([1])}), 'column "x"'),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "'x', 'x'"),
    ],
)
def test_data_of_the_wrong_shape(db, name, data, message):
    with pytest.raises(flightd.InvalidError, match=message):
        db.table(name).append(data)


def test_rows_may_be_dataclasses_and_named_tuples(db, name):
    db.table(name).append((Point(1, DAY), Pair(2, NOON), collections.ChainMap({"a": 3})))
    assert db.table(name).scan().to_arrow().to_pydict() == {"a": [1, 2, 3], "b": [MIDNIGHT, NOON, None]}


def test_no_rows_is_no_error(db, name):
    table = db.table(name)
    assert table.append([]) == {"version": 0, "rows": 0}
    table.append(pd.DataFrame({"x": [1, 2]}, pd.RangeIndex(2, name="id")))
    for nothing in ([], (), {}, iter([]), {"x": []}, pd.DataFrame([]), pl.DataFrame([])):
        assert table.append(nothing).rows == table.upsert(nothing, on="x").rows == 0
    with pytest.raises(flightd.InvalidError, match=r"used up.* give \[\]"):
        table.overwrite(iter([]))
    assert table.overwrite([], "x = 1").rows == 0
    assert stored(table) == [2]
    with db.transaction() as tx:
        tx.table(name).overwrite([])
    assert stored(table) == []


def test_an_upsert_clears_nothing_that_only_other_rows_name(db, name):
    table = db.table(name)
    rows = [{"id": i, "x": "kept", "s": {"a": 1, "b": 2}} for i in (1, 2)]
    table.append(rows)
    for column, first, second in [("x", {"x": "new"}, {}), ("s.a", {"s": {"a": 5}}, {"s": {"b": 6}})]:
        with pytest.raises(flightd.InvalidError, match=f'only some rows of the upsert have "{column}"'):
            table.upsert([{"id": 1} | first, {"id": 2} | second], on="id")
    assert table.scan().to_arrow().to_pylist() == rows
    table.upsert([{"id": 1, "x": "new"}, {"id": 2, "x": None}], on="id")
    assert set(stored(table)) == {"new", None}


@pytest.mark.parametrize(
    "value",
    [
        Color.RED,
        Level.HIGH,
        Right.WRITE,
        KEY,
        FINE,
        ZONED,
        2**100,
        np.float16(0.1),
        np.datetime64("2025-01"),
        np.datetime64("2025-01-02T12"),
        np.timedelta64(2, "D"),
        np.timedelta64(2, "ns"),
        pathlib.PurePosixPath("a/b"),
        "é".encode(),
    ],
    ids=repr,
)
def test_a_parameter_means_what_it_does_in_a_row(db, name, value):
    table = db.table(name)
    table.append({"x": [value, None]})
    want = stored(table)[0]
    assert table.update({"x": "?"}, "x IS NULL", [value]).rows == 1
    assert table.scan(where="x = ?", params=[value]).to_arrow()["x"].to_pylist() == [want, want]


def test_a_parameter_that_would_change_is_refused(db, name):
    table = db.table(name)
    table.append({"x": ["a"]})
    with pytest.raises(flightd.InvalidError, match="not valid Unicode"):
        table.update({"x": "?"}, "true", ["\ud800"])
    with pytest.raises(TypeError, match="cannot be sent"):
        table.delete("x IN (?)", [pd.DataFrame({"a": ["b"]})])


def test_bytes_as_a_parameter(db, name):
    table = db.table(name)
    every = bytes(range(256)) + "é\\x41".encode()
    table.append({"x": [b""], "text": [""]})
    table.update({"x": "?", "text": "?"}, "true", [every, "é\n".encode()])
    assert (stored(table), stored(table, "text")) == ([every], ["é\n"])
