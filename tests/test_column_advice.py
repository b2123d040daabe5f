"""Where an upload is refused for its types, doing what the message says makes it pass."""

from datetime import datetime
from decimal import Decimal

import flightd
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

NAIVE = pa.array([datetime(2025, 3, 4, 12)])
ZONED = pc.assume_timezone(NAIVE, "Europe/Paris")
NOT_UTF8 = pa.array([b"caf\xe9"])
PART_OF_A_DAY = pa.array([1]).view(pa.date64())
TOO_MANY_DIGITS = pa.array([Decimal(12345)], pa.decimal128(5, 0)).view(pa.decimal128(3, 0))


def ordered(*values):
    return pa.DictionaryArray.from_arrays(pa.array([0], pa.int32()), pa.array(values), ordered=True)


def listed(items):
    return pa.ListArray.from_arrays([0, len(items)], items)


def put(server, name, column, **options):
    return server.put(name, pa.table({"v": column}), **options)


# Words of the advice, the table's first rows if it has any, what is refused, and the advice applied to that.
CASES = [
    ("tz_localize;", ZONED, NAIVE, lambda a: pa.array(a.to_pandas().dt.tz_localize("UTC"))),
    ("replace_time_zone", ZONED, NAIVE, lambda a: pl.Series(a).dt.replace_time_zone("UTC").to_arrow()),
    ("assume_timezone", ZONED, NAIVE, lambda a: pc.assume_timezone(a, "UTC")),
    ("tz_localize(None)", NAIVE, ZONED, lambda a: pa.array(a.to_pandas().dt.tz_localize(None))),
    ("convert it first", pa.array([1]), pa.array(["2"]), lambda a: a.cast("int64")),
    ("reorder the categories", ordered("a", "b"), ordered("b", "a"), lambda a: ordered("a", "b")),
    ("send plain values", ordered("a", "b"), ordered("b", "a"), lambda a: a.dictionary_decode()),
    ("send it unordered", None, listed(ordered("a")), lambda a: listed(pa.array(["a"]).dictionary_encode())),
    ("or as plain values", None, listed(ordered("a")), lambda a: a.cast(pa.list_(pa.string()))),
    ("decode it first", None, pc.run_end_encode(pa.array([1])), pc.run_end_decode),
    (
        "decode the dictionary",
        None,
        pa.DictionaryArray.from_arrays([0], [[1]]),
        lambda a: a.dictionary_decode(),
    ),
    (
        "cast it to a list",
        None,
        pa.array([[]], pa.list_(pa.int8(), 0)),
        lambda a: a.cast(pa.list_(pa.int8())),
    ),
    ("cast it to binary", None, pa.array([b""], pa.binary(0)), lambda a: a.cast(pa.binary())),
    (
        "a scale from 0",
        None,
        pa.array([Decimal(100)], pa.decimal128(3, -2)),
        lambda a: a.cast(pa.decimal128(5)),
    ),
    ("store it as binary", None, NOT_UTF8.view(pa.string()), lambda a: a.cast(pa.binary())),
    ("cast it to a timestamp", None, PART_OF_A_DAY, lambda a: a.cast(pa.timestamp("ms"))),
    ("round it to a day", None, PART_OF_A_DAY, lambda a: pc.floor_temporal(a, unit="day")),
    ("cast it to a wider decimal", None, TOO_MANY_DIGITS, lambda a: a.cast(pa.decimal128(9, 0))),
    (
        "rebuild it as a list",
        None,
        pa.ListViewArray.from_arrays([1, 0], [1, 2], [1, 2]),
        lambda a: pa.array(a.to_pylist()),
    ),
    (
        "convert it to a struct or a string",
        None,
        pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1]), pa.array(["a"])]),
        lambda a: pa.array(map(str, a.to_pylist())),
    ),
]


@pytest.mark.parametrize(("advice", "first", "refused", "follow"), CASES, ids=[case[0] for case in CASES])
def test_advice_on_a_column(server, name, advice, first, refused, follow):
    if first is not None:
        put(server, name, first)
    with pytest.raises(pa.ArrowInvalid) as refusal:
        put(server, name, refused)
    assert advice in str(refusal.value)
    assert put(server, name, follow(refused))["rows"] == len(refused)


@pytest.mark.parametrize(
    ("have", "sent", "wider"),
    [
        (pa.array([1]), pa.array([2.5]), "float64"),
        (pa.array([Decimal("1.5")]), pa.array([Decimal("2.25")]), r"decimal\(38, 2\)"),
        (pa.array([datetime(2025, 3, 4).date()]), NAIVE, r"timestamp\(us\)"),
    ],
)
def test_advice_on_a_partition_column_that_cannot_be_widened(db, name, have, sent, wider):
    table = db.create_table(name, pa.schema({"v": have.type}), partition_by="v")
    table.append({"v": have})
    with pytest.raises(
        flightd.InvalidError, match=f"overwrite the table with replace_schema .* type {wider}"
    ):
        table.append({"v": sent})
    table.overwrite(table.scan().to_arrow().cast(pa.schema({"v": sent.type})), replace_schema=True)
    table.append({"v": sent})
    assert table.scan().to_arrow().num_rows == 2


def test_advice_on_a_partition_column_that_can_be_widened(db, server, name):
    table = db.create_table(name, pa.schema({"v": pa.int8()}), partition_by="v")
    with pytest.raises(flightd.InvalidError, match="widen that type to int64"):
        table.append({"v": [300]})
    server.act("alter_table", table=name, widen_columns={"v": "int64"})
    assert table.append({"v": [300]}).rows == 1


def test_advice_on_too_many_ordered_categories(db, name):
    many = pa.table({"v": [str(n) for n in range(70_000)]})
    table = db.create_table(name, pa.schema({"v": ordered("a").type}))
    with pytest.raises(flightd.Error, match="unordered or plain .*overwrite with replace_schema"):
        table.append(many)
    assert table.overwrite(many, replace_schema=True).rows == 70_000


@pytest.mark.parametrize(
    ("advice", "follow"),
    [
        (r"reset_index\(\)", lambda frame: pa.Table.from_pandas(frame.reset_index())),
        ("preserve_index=True", lambda frame: pa.Table.from_pandas(frame, preserve_index=True)),
    ],
)
def test_advice_on_a_slice_of_a_range_index(server, name, advice, follow):
    frame = pd.DataFrame({"v": [1, 2, 3]}).rename_axis("id")
    with pytest.raises(pa.ArrowInvalid, match=advice):
        server.put(name, pa.Table.from_pandas(frame).slice(1))
    server.put(name, follow(frame).slice(1))
    assert server.get(name)["id"].to_pylist() == [1, 2]


def test_advice_on_names(server, name):
    server.put(name, pa.table({"ab": [1], "AB": [2]}))
    with pytest.raises(pa.ArrowInvalid, match="spell it as the table does"):
        server.put(name, pa.table({"Ab": [3]}))
    with pytest.raises(pa.ArrowException, match='set "add_columns"'):
        server.put(name, pa.table({"ab": [3], "other": [4]}))
    assert server.put(name, pa.table({"ab": [3], "other": [4]}), add_columns=True)["rows"] == 1


def test_advice_on_dropping_columns(server, name):
    server.put(name, pa.table({"a": [1], "b": [2]}))
    server.act("alter_table", table=name, cluster_by="a")
    with pytest.raises(pa.ArrowInvalid, match="give a cluster_by without it"):
        server.act("alter_table", table=name, drop_columns="a")
    server.act("alter_table", table=name, drop_columns="a", cluster_by=[])
    with pytest.raises(pa.ArrowInvalid, match="use drop_table"):
        server.act("alter_table", table=name, drop_columns="b")
    server.act("drop_table", table=name)
