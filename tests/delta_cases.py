"""Tables on which a Delta reader could go wrong. Each case yields whenever it is worth reading."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

QUIET = {"auto_optimize": False}


def numbered(first, count):
    ids = range(first, first + count)
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "part": [f"p{i % 3}" for i in ids],
            "text": [None if i % 7 == 0 else f"row {i:06}" for i in ids],
            "price": [i / 4 for i in ids],
        }
    )


def load(server, name, rows, file_rows=1, **options):
    """Creates a table with an id column, and a file for every few rows."""
    rows = rows.add_column(0, "id", pa.array(range(len(rows)), pa.int64()))
    server.create(name, rows.schema, properties=QUIET, **options)
    for start in range(0, len(rows), file_rows):
        server.put(name, rows.slice(start, file_rows))


def changes(server, name):
    filters = ["id < 10", "id >= 5990", "part = 'p1' AND id > 5900", "text IS NULL AND id < 99"]
    server.create(name, numbered(0, 1).schema, cluster_by=["id"], partition_by=["part"], properties=QUIET)
    yield "create", filters
    server.put(name, numbered(0, 30))
    yield "append", filters
    server.put(name, numbered(0, 5950), mode="overwrite", expected_rows=5950)
    whole = server.put(name, numbered(5950, 50))["version"]
    yield "overwrite", filters
    # These are too scattered for a deletion vector inside the log.
    server.act(
        "delete", table=name, where="text LIKE '%1' OR text LIKE '%4' OR text LIKE '%6' OR text LIKE '%9'"
    )
    yield "delete", filters
    server.act("update", table=name, set={"price": "-price"}, where="id < 5 OR id > 5995")
    yield "update", [*filters, "price < 0"]
    server.act("optimize", table=name, purge=True)
    yield "optimize", filters
    server.act("restore", table=name, version=whole + 1)
    yield "restore", filters
    server.act("alter_table", table=name, rename_columns={"text": "price", "price": "text"})
    filters = ["id < 10", "price = 'row 000012'", "text > 1499"]
    yield "rename", filters
    server.act("vacuum", table=name, retain_seconds=0)
    yield "vacuum", filters


def columns(server, name):
    load(server, name, pa.table({"a": [1, 2], "b": ["x", "y"], "with space": [5, 6]}))
    server.act("alter_table", table=name, drop_columns=["b"], add_columns={"c": "int64"})
    yield "drop and add", ["c IS NULL", "c IS NOT NULL", "a = 2"]
    server.act("alter_table", table=name, add_columns={"b": "string"})
    server.put(name, pa.table({"id": [2], "b": ["z"], "c": [9]}))
    yield "add again", ["b IS NULL", "b = 'x'", "b = 'z'", "c IS NULL"]
    rows = pa.table({"id": [7], "a": ["text now"], "s": [{"x": 1, "y": [2]}]})
    server.put(name, rows, mode="overwrite", replace_schema=True, expected_rows=1)
    yield "replace_schema", ["a = 'text now'"]
    server.act("restore", table=name, version=3)
    yield "restore", ["b = 'x'", "a = 2"]


def fields(server, name):
    def row(**who):
        return {"who": who, "items": [who, None], "tags": [("k", who)]}

    def schema(**who):
        struct = pa.struct(who)
        return pa.schema({"who": struct, "items": pa.list_(struct), "tags": pa.map_(pa.string(), struct)})

    def everywhere(name):
        return [f"{column}.{name}" for column in ("who", "items", "tags")]

    whole = pa.int64()
    load(server, name, pa.Table.from_pylist([row(a=1, b=2), row(a=3, b=4)], schema(a=whole, b=whole)))
    later = pa.Table.from_pylist([row(a=5, b=6, c=7)], schema(a=whole, b=whole, c=whole))
    server.put(name, later.append_column("id", [[2]]), add_columns=True)
    yield "add a field", ["who.c IS NULL", "who.c = 7", "who.b = 2"]
    server.act("alter_table", table=name, drop_columns=everywhere("b"))
    yield "drop a field", ["who.c IS NULL", "who.a = 3"]
    server.act("alter_table", table=name, add_columns=dict.fromkeys(everywhere("b"), "int64"))
    yield "add it again", ["who.b IS NULL", "who.b = 2"]
    swap = dict.fromkeys(everywhere("a"), "c") | dict.fromkeys(everywhere("c"), "a")
    server.act("alter_table", table=name, rename_columns=swap)
    yield "swap fields", ["who.a = 7", "who.c = 1", "who.a IS NULL"]


def floats(server, name):
    values = [7.0, math.nan, -0.0, -0.0, 0.0, 0.0, 1.0, math.inf, -math.inf, 0.1, None, None, math.nan, None]
    load(server, name, pa.table({"x": values, "y": pa.array(values, pa.float32())}), file_rows=2)
    yield (
        "floats",
        ["x != 7", "x = 7", "x > 1000.0", "x < -1000.0", "x IS NULL", "y > 1000.0", "y < 0.5", "x <= 0.1"],
    )


def strings(server, name):
    long = [
        "k" * 2000 + "a",
        "k" * 2000 + "z",
        "ａ" * 40,
        "ｚ" * 400,
        "\U0010ffff" * 300,
        "a",
        "",
        'q"\n<',
        "kñ",
        "😀",
    ]
    load(server, name, pa.table({"s": long, "raw": [s.encode() for s in long]}), file_rows=2)
    yield "strings", [f"s = '{s}'" for s in long] + ["s > 'kz'", "s < 'a'"]


def times(server, name):
    micros = [1_500, 1_999, -1_500, -1, 1_700_000_000_000_001, 1_700_000_000_999_999]
    rows = {
        "zoned": pa.array(micros, pa.timestamp("us", "Asia/Tokyo")),
        "local": pa.array(micros, pa.timestamp("us")),
        "millis": pa.array([m // 1000 for m in micros], pa.timestamp("ms")),
        "seconds": pa.array([m // 10**6 for m in micros], pa.timestamp("s", "UTC")),
        "day": [date(1, 1, 1), date(1582, 10, 10), date(1969, 12, 31), None, date(2024, 2, 29), date.max],
        "day64": pa.array([date(2020, 1, i + 1) for i in range(6)], pa.date64()),
    }
    load(server, name, pa.table(rows), file_rows=2)
    filters = [f"local {test}" for test in around(micros)]
    filters += [f"zoned {test[:-1]}+00:00'" for test in around(micros)]
    filters += ["millis = '1970-01-01 00:00:00.001'", "seconds < '1970-01-01 00:00:00+00:00'"]
    yield "times", [*filters, "day < '1600-01-01'", "day > '2024-02-29'", "day64 = '2020-01-03'"]


def around(micros):
    for operator, micro in zip(("<=", ">=", "<=", ">=", "=", "="), micros, strict=True):
        yield f"{operator} '{pa.scalar(micro, pa.timestamp('us')).as_py():%Y-%m-%d %H:%M:%S.%f}'"


def nanoseconds(server, name):
    micros = [1_500, 1_999, -1_500, -1, 1_700_000_000_000_001, 1_700_000_000_999_999]
    load(server, name, pa.table({"t": pa.array([m * 1000 for m in micros], pa.timestamp("ns"))}), file_rows=2)
    yield "nanoseconds", [f"t {test}" for test in around(micros)]


def numbers(server, name):
    rows = {f"u{n}": pa.array([1, 2**n - 1, 2 ** (n - 1), None], f"uint{n}") for n in (8, 16, 32)}
    rows |= {
        f"i{n}": pa.array([-(2 ** (n - 1)), 2 ** (n - 1) - 1, 0, None], f"int{n}") for n in (8, 16, 32, 64)
    }
    for digits in (9, 18, 38):
        nines = "9" * (digits - 2)
        values = [Decimal(f"-{nines}.97"), Decimal("0.01"), Decimal(f"{nines}.01"), None]
        rows[f"d{digits}"] = pa.array(values, pa.decimal128(digits, 2))
    load(server, name, pa.table(rows), file_rows=2)
    filters = [f"u{bits} {test}" for bits in (8, 16, 32) for test in ("= 1", f"> {2 ** (bits - 1)}")]
    yield (
        "numbers",
        [*filters, "i64 = 9223372036854775807", "i8 < 0", "d9 > 1", "d18 < 0", "d38 > 1", "d38 < 0"],
    )


def uint64(server, name):
    load(server, name, pa.table({"u": pa.array([1, 2**64 - 1, 2**63, None], pa.uint64())}), file_rows=2)
    yield "uint64", ["u = 1", f"u > {2**62}"]


def structs(server, name):
    rows = [{"a": 1, "b": {"c": "x"}}, None, {"a": None, "b": None}, None, {"a": 5, "b": {"c": None}}]
    load(server, name, pa.table({"s": rows}), file_rows=2)
    yield "structs", ["s.a = 1", "s.a IS NULL", "s IS NULL", "s IS NOT NULL", "s.a > 1"]


def nested(server, name):
    rows = {
        "s": [{"a": 1, "in": {"b": "x"}, "l": [1]}, None, {"a": None, "in": None, "l": None}, None],
        "l": [[1, None], [], None, [4]],
        "m": pa.array([[("k", 1)], [], None, [("j", None)]], pa.map_(pa.string(), pa.int64())),
        "pair": pa.array([[1.0, 2.0], None, [3.0, None], [0.0, 0.0]], pa.list_(pa.float32(), 2)),
        "code": pa.array([b"ab", None, b"\0\xff", b"zz"], pa.binary(2)),
    }
    load(server, name, pa.table(rows), file_rows=2)
    yield "nested", ["l IS NULL", "l IS NOT NULL"]
    yield "struct with a list", ["s.a = 1", "s IS NOT NULL"]


def encodings(server, name):
    """Columns long enough for each of the data files' encodings, with and without nulls."""
    n = range(9000)
    rows = {
        "wide": [(i * 0x9E3779B97F4A7C15) % 2**58 - 2**57 for i in n],
        "gaps": pa.array([None if i % 5 == 0 else i * i for i in n], pa.int32()),
        "wraps": pa.array([(2**31 - 1 + i) % 2**32 for i in n], pa.uint32()),
        "few": [(i % 3) * 10**12 for i in n],
        "same": ["same"] * len(n),
        "words": [None if i % 11 == 0 else "w" * (i % 9) + str(i) for i in n],
        "flag": [None if i % 13 == 0 else i % 2 == 0 for i in n],
        "cents": pa.array([Decimal(i) / 100 for i in n], pa.decimal128(12, 2)),
        "day": pa.array(n, pa.int32()).cast(pa.date32()),
        "at": pa.array(n, pa.timestamp("ms", "UTC")),
        "none": pa.nulls(len(n), pa.string()),
    }
    load(server, name, pa.table(rows), file_rows=len(n))
    server.act("delete", table=name, where="id = 8500")
    yield "encodings", ["id BETWEEN 8499 AND 8501", "words = 'w1'"]


def frame(server, name):
    rows = pd.DataFrame(
        {
            "id": [0, 1],
            "unit price": [1.5, None],
            "name": ["a", None],
            "kind": pd.Categorical(["x", "y"]),
            "count": pd.array([None, 3], "Int64"),
            "ok": [True, False],
            "at": pd.to_datetime(["2024-01-01 10:00", None]),
            "utc": [datetime(2024, 1, 1, tzinfo=UTC)] * 2,
            "empty": [None, None],
        }
    )
    server.put(name, pa.Table.from_pandas(rows))
    yield "pandas", ["kind = 'y'", "empty IS NULL", "ok"]
    server.put(name, pa.table({"id": [2], "empty": ["text"]}))
    yield "adopt strings", ["empty IS NULL", "empty > 'a'"]


def adoption(server, name):
    load(server, name, pa.table({"x": pa.nulls(1)}))
    server.put(name, pa.table({"id": [1], "x": [2.5]}))
    yield "adopt numbers", ["x IS NULL", "x > 2"]


def nested_nulls(server, name):
    rows = {
        "s": [{"a": None, "b": 1}, None],
        "l": [[None], []],
        "m": pa.array([[("k", None)], None], pa.map_(pa.string(), pa.null())),
    }
    load(server, name, pa.table(rows), file_rows=2)
    yield "nested nulls", ["s.b = 1", "l IS NOT NULL"]
    server.put(name, pa.table({"id": [2], "s": [{"a": "x", "b": 2}], "l": [["y"]]}))
    yield "adopt nested strings", ["s.a = 'x'", "s.a IS NULL"]


def widening(server, name):
    rows = {
        "n": pa.array([1, -5], pa.int32()),
        "u": pa.array([200, 1], pa.uint8()),
        "d": pa.array([Decimal("1.5"), Decimal("-2.5")], pa.decimal128(5, 1)),
    }
    load(server, name, pa.table(rows))
    server.act("alter_table", table=name, widen_columns={"n": "int64", "u": "int32", "d": "decimal(20, 1)"})
    server.put(name, pa.table({"id": [2], "n": [2**40], "u": [-1], "d": [Decimal(10**12)]}))
    yield "widen", ["n > 4294967296", "n < 4294967296", "u > 127", "u > -1", "d > 1.499", "d < 99999999"]


def checkpoints(server, name):
    server.create(name, numbered(0, 1).schema, properties=QUIET)
    for i in range(3):
        server.put(name, numbered(10 * i, 10))
    server.act("delete", table=name, where="id < 10 OR id = 10 OR id = 29")
    server.act("vacuum", table=name, retain_seconds=0)
    server.act("delete", table=name, where="id = 11")
    yield "after a checkpoint", ["id <= 12", "id > 27", "text IS NULL"]


CASES = [
    changes,
    columns,
    fields,
    floats,
    strings,
    times,
    nanoseconds,
    numbers,
    uint64,
    structs,
    nested,
    encodings,
    frame,
    adoption,
    nested_nulls,
    widening,
    checkpoints,
]


def location(server, name):
    described = server.act("describe", table=name)
    assert described["delta_reason"] is None
    return described["delta_location"]


def delta_rs(table, where="true"):
    table = table if isinstance(table, DeltaTable) else DeltaTable(table)
    return pa.table(QueryBuilder().register("t", table).execute(f"SELECT * FROM t WHERE {where}").read_all())


def comparable(rows):
    """Returns rows in order, as values that are equal whichever engine's types they had."""

    def plain(value):
        if isinstance(value, dict):
            return [(key, plain(item)) for key, item in value.items()]
        if isinstance(value, list):
            return [plain(item) for item in value]
        return "NaN" if value != value else value

    values = rows.to_pydict()
    order = sorted(range(len(rows)), key=values["id"].__getitem__)
    return {name: [plain(column[row]) for row in order] for name, column in values.items()}


def matching(server, name, where):
    return sorted(server.get(name, where=where, columns=["id"])["id"].to_pylist())
