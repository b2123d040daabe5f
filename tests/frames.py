"""Every type that pandas, Polars and DuckDB produce, as each of them hands it to pyarrow."""

import datetime as dt
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

TEXT = ["", "a string too long to lie inside a view", None, "ñ☃𝄞"]
BYTES = [b"", b"\x00\xff" * 10, None, b"a"]
FLOATS = [-0.0, float("nan"), None, float("inf")]
MOMENTS = [dt.datetime(1969, 12, 31, 23, 59, 59), dt.datetime(2025, 3, 30, 12), None, dt.datetime(2200, 1, 1)]
SPANS = [dt.timedelta(seconds=-1), dt.timedelta(days=400), None, dt.timedelta(0)]
DAYS = [dt.date(1, 1, 1), dt.date(1969, 12, 31), None, dt.date(9999, 12, 31)]
CLOCKS = [dt.time(0), dt.time(23, 59, 59, 999_999), None, dt.time(12, 30)]
DECIMALS = [Decimal("-99999999.99"), Decimal("0.01"), None, Decimal("19.99")]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def extremes(dtype, third=None):
    return [int(np.iinfo(dtype).max), int(np.iinfo(dtype).min), third, 1]


def capitalized(dtype):
    return dtype.replace("u", "U").replace("i", "I")


def pandas_frame():
    moments = pd.Series(MOMENTS)
    columns = {dtype: np.array(extremes(dtype, 2), dtype) for dtype in INTEGERS}
    columns |= {f"masked_{dtype}": pd.array(extremes(dtype), capitalized(dtype)) for dtype in INTEGERS}
    columns |= {f"float{bits}": np.array(FLOATS, f"float{bits}") for bits in (16, 32, 64)}
    for unit in ("s", "ms", "us", "ns"):
        columns[f"naive_{unit}"] = moments.dt.as_unit(unit)
        columns[f"zoned_{unit}"] = moments.dt.as_unit(unit).dt.tz_localize("Europe/Paris")
        columns[f"span_{unit}"] = pd.Series(SPANS).dt.as_unit(unit)
    return pd.DataFrame(
        columns
        | {
            "bool": [True, False, True, True],
            "masked_bool": pd.array([True, False, None, True], "boolean"),
            "masked_float": pd.array([0.1, -2.5, None, 1e30], "Float32"),
            "str": TEXT,
            "masked_str": pd.array(TEXT, "string"),
            "arrow_str": pd.array(TEXT, pd.ArrowDtype(pa.string())),
            "bytes": BYTES,
            "date": DAYS,
            "time": CLOCKS,
            "decimal": DECIMALS,
            "long_decimal": [Decimal(10**50), Decimal("-0.5"), None, Decimal(0)],
            "uuid": [uuid.UUID(int=2**128 - 1), uuid.UUID(int=0), None, uuid.UUID(int=7)],
            "offset": moments.dt.tz_localize(dt.timezone(dt.timedelta(hours=5, minutes=30))),
            "category": pd.Categorical(["z", "a", None, "z"], ["z", "unused", "a"]),
            "ordered": pd.Categorical(["low", "high", None, "mid"], ["low", "mid", "high"], ordered=True),
            "int_category": pd.Categorical([30, 10, None, 30]),
            "period": moments.dt.to_period("M"),
            "interval": pd.arrays.IntervalArray.from_tuples([(0, 1), (1.5, 2), None, (2, 9)]),
            "list": [[1, 2], [], None, [3]],
            "dict": [{"a": 1, "b": "x"}, {"a": 2, "b": None}, None, {"a": 3, "b": ""}],
            "nothing": [None] * 4,
        }
    )


def polars_frame():
    columns = {dtype: (extremes(dtype), getattr(pl, capitalized(dtype))) for dtype in INTEGERS}
    for unit in ("ms", "us", "ns"):
        columns[f"naive_{unit}"] = MOMENTS, pl.Datetime(unit)
        columns[f"zoned_{unit}"] = MOMENTS, pl.Datetime(unit, "Asia/Tokyo")
        columns[f"span_{unit}"] = SPANS, pl.Duration(unit)
    level = pl.Enum(["low", "mid", "unused", "high"])
    columns |= {
        "bool": ([True, False, None, True], pl.Boolean),
        "float16": (FLOATS, pl.Float16),
        "float32": (FLOATS, pl.Float32),
        "float64": (FLOATS, pl.Float64),
        "decimal": (DECIMALS, pl.Decimal(38, 2)),
        "string": (TEXT, pl.String),
        "binary": (BYTES, pl.Binary),
        "date": (DAYS, pl.Date),
        "time": (CLOCKS, pl.Time),
        "category": (["z", "a", None, "z"], pl.Categorical),
        "enum": (["high", "low", None, "mid"], level),
        "list": ([TEXT, [], None, [None]], pl.List(pl.String)),
        "categories": ([["b", "a"], [], None, [None, "c"]], pl.List(pl.Categorical)),
        "enums": ([["high", "low"], [], None, [None]], pl.List(level)),
        "array": ([[1, 2], [None, 4], None, [5, 6]], pl.Array(pl.Float32, 2)),
        "matrix": ([[[1], [2]], [None, [4]], None, [[5], [None]]], pl.Array(pl.Int8, (2, 1))),
        "struct": ([{"a": 1, "b": TEXT}, {"a": None, "b": None}, None, {"a": 3, "b": []}], None),
        "nothing": ([None] * 4, pl.Null),
    }
    return pl.DataFrame([pl.Series(name, values, dtype) for name, (values, dtype) in columns.items()])


def duckdb_table(*settings):
    """DuckDB's own list of its types, each with its least value, its greatest, and null."""
    with duckdb.connect() as db:
        for setting in settings:
            db.execute(f"SET {setting}")
        return db.sql("FROM test_all_types()").to_arrow_table()
