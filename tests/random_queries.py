"""Seeded random tables and SELECTs, for comparing flightd's answers with DuckDB's."""

import datetime as dt
import math
from decimal import Decimal

import pyarrow as pa

START = dt.datetime(2024, 12, 25)
LONG = "long " * 300  # Statistics keep only the start of such a string.


def moment(r):
    return START + dt.timedelta(minutes=r.randrange(60 * 24 * 20))


def real(r):
    return (
        r.choice([math.nan, math.inf, -math.inf, -0.0, 0.0]) if r.random() < 0.05 else r.randint(-80, 80) / 4
    )


# Each column's type, and a maker of its values. Floats are quarters, whose sums are exact in any order.
COLUMNS = {
    "i8": (pa.int8(), lambda r: r.randint(-128, 127)),
    "i32": (pa.int32(), lambda r: r.randint(0, 12)),
    "i64": (pa.int64(), lambda r: r.choice([r.randint(-50, 50), r.randint(-(2**63), 2**63 - 1)])),
    "u16": (pa.uint16(), lambda r: r.choice([0, 1, 40_000, 65_535])),
    "u64": (pa.uint64(), lambda r: r.choice([r.randint(0, 9), r.randint(0, 2**64 - 1)])),
    "f32": (pa.float32(), real),
    "f64": (pa.float64(), real),
    "finite": (pa.float64(), lambda r: r.randint(-4000, 4000) / 4),
    "money": (pa.decimal128(12, 2), lambda r: Decimal(r.randint(-99_999, 99_999)) / 100),
    "huge": (pa.decimal128(30, 4), lambda r: Decimal(r.randint(-(10**26), 10**26)).scaleb(-4)),
    "flag": (pa.bool_(), lambda r: r.random() < 0.5),
    "word": (pa.string(), lambda r: r.choice(["", "a", "ab", "B", "é", "zebra", "a b"])),
    "prose": (pa.large_string(), lambda r: LONG + str(r.randint(0, 30))),
    "kind": (pa.dictionary(pa.int8(), pa.string()), lambda r: r.choice(["view", "click", "buy"])),
    "blob": (pa.binary(), lambda r: bytes([r.choice([0, 65, 255])] * r.randint(0, 3))),
    "day": (pa.date32(), lambda r: moment(r).date()),
    "ts": (pa.timestamp("us"), moment),
    "zoned": (pa.timestamp("us", "America/New_York"), lambda r: moment(r).replace(tzinfo=dt.UTC)),
    "clock": (pa.time64("us"), lambda r: moment(r).time()),
    "who": (
        pa.struct([("age", pa.int32()), ("city", pa.string())]),
        lambda r: {"age": r.choice([None, 20, 30, 40]), "city": r.choice([None, "Oslo", "Rome"])},
    ),
}
INTEGERS = ["id", "i8", "i32", "i64", "u16", "u64", "who.age", "added"]
SUMMED = [*INTEGERS, "f32", "f64", "finite", "money", "huge", "i64 % 10", "money * 2", "finite - 1"]
MODEST = [
    "id",
    "i8",
    "i32",
    "finite",
    "who.age",
]  # DuckDB's variance and quantiles are inexact for the others.
STATISTICS = ["stddev", "variance", "var_pop", "stddev_pop", "median"]
VALUES = [
    *[name for name in COLUMNS if name != "who"],
    *[
        "id",
        "added",
        "who.age",
        "who.city",
        "year(day)",
        "date_trunc('day', ts)",
        "date_trunc('week', zoned)",
    ],
    *["lower(word)", "length(word)", "i64 % 3", "coalesce(word, 'none')", "CAST(ts AS DATE)", "finite > 0"],
    "CASE WHEN i32 < 4 THEN 'low' WHEN i32 < 8 THEN 'mid' END",
    "time_bucket(INTERVAL 6 HOUR, ts)",
]


def random_rows(r, ids):
    """Rows with these ids. Each column is all null, free of nulls, constant or sorted in some calls."""
    columns = {"id": pa.array(ids, pa.int64())}
    for name, (kind, make) in COLUMNS.items():
        nulls, values = r.choice([0, 0, 0.1, 0.1, 0.6, 1]), [make(r) for _ in ids]
        if r.random() < 0.2:
            values = values[:1] * len(ids)
        columns[name] = pa.array([None if r.random() < nulls else v for v in values], kind)
    return pa.table(columns)


def condition(r, depth=2):
    if depth and r.random() < 0.4:
        return f"({condition(r, depth - 1)} {r.choice(['AND', 'AND', 'OR'])} {condition(r, depth - 1)})"
    order = r.choice(["<", "<=", ">", ">=", "<>"])
    return r.choice(
        [
            f"id {order} {r.randrange(3000)}",
            f"i32 {r.choice(['=', order])} {r.randrange(13)}",
            f"day {r.choice(['=', order])} '{moment(r).date()}'",
            f"ts {order} '{moment(r)}'",
            f"year(day) = {r.choice([2024, 2025])}",
            f"f64 {order} {r.randint(-9, 9)}",
            f"{r.choice(VALUES)} IS {r.choice(['', 'NOT '])}NULL",
            f"kind = '{r.choice(['view', 'buy'])}'",
            "word IN ('a', 'é')",
            "flag",
            f"i32 {r.choice(['', 'NOT '])}IN (SELECT i32 FROM $t WHERE id < {r.randrange(8)})",
            f"money > (SELECT min(money) FROM $t WHERE id < {r.randrange(1, 500)})",
        ]
    )


def aggregate(r):
    distinct = "DISTINCT " if r.random() < 0.15 else ""
    call = r.choice(
        [
            "count(*)",
            f"count({distinct}{r.choice(VALUES)})",
            f"min({r.choice(VALUES)})",
            f"max({r.choice(VALUES)})",
            f"sum({distinct}{r.choice(SUMMED)})",
            f"avg({distinct}{r.choice([*MODEST, 'money', 'f64'])})",
        ]
        * 3
        + [
            f"{r.choice(STATISTICS)}({distinct}{r.choice(MODEST)})",
            f"quantile_cont({r.choice(MODEST)}, {r.choice([0, 0.25, 0.9, 1])})",
            f"{r.choice(['bool_and', 'bool_or'])}({r.choice(['flag', 'i32 > 0'])})",
            f"{r.choice(['arg_min', 'arg_max'])}({r.choice(VALUES)}, id)",
        ]
    )
    return call + (f" FILTER (WHERE {condition(r, 0)})" if r.random() < 0.1 else "")


def direction(r):
    return r.choice(["", " ASC", " DESC", " DESC"]) + r.choice(["", "", " NULLS FIRST", " NULLS LAST"])


def limit(r):
    return r.choice(["", f" LIMIT {r.choice([0, 1, 5, 100, 5000])}"]) + r.choice(["", "", " OFFSET 3"])


def random_query(r, table="$t"):
    """Returns a SELECT, and whether it fixes the order of its rows."""
    where = f" WHERE {condition(r)}" if r.random() < 0.6 else ""
    source = f"FROM {table}{where}"
    values = r.sample(VALUES, r.randint(1, 3))
    items = lambda texts: ", ".join(f"{text} AS c{i}" for i, text in enumerate(texts))  # noqa: E731
    by_position = lambda count: ", ".join(f"{i}{direction(r)}" for i in r.sample(range(1, count + 1), count))  # noqa: E731
    match r.choice(["all", "all", "group", "group", "top", "top", "distinct", "nested", "with"]):
        case "all":
            return f"SELECT {items(aggregate(r) for _ in range(r.randint(1, 3)))} {source}", True
        case "group":
            keys = r.choice(["ALL", ", ".join(values), ", ".join(str(i + 1) for i in range(len(values)))])
            having = r.choice(["", "", " HAVING count(*) > 2", " HAVING max(id) < 2000"])
            columns = items([*values, *(aggregate(r) for _ in range(r.randint(1, 3)))])
            query = f"SELECT {columns} {source} GROUP BY {keys}{having}"
            if r.random() < 0.5:
                return query, False
            first = r.choice(["", "count(*) DESC, "]) if keys != "ALL" else ""
            return f"{query} ORDER BY {first}{by_position(len(values))}{limit(r)}", True
        case "top":
            keys = [key + direction(r) for key in [*r.sample(VALUES, r.randint(0, 2)), "id"]]
            return f"SELECT {items(values)} {source} ORDER BY {', '.join(keys)}{limit(r)}", True
        case "distinct":
            return (
                f"SELECT DISTINCT {items(values)} {source} ORDER BY {by_position(len(values))}{limit(r)}",
                True,
            )
        case "nested":
            inner = f"SELECT {values[0]} AS k, count(*) AS n, max(id) AS last {source} GROUP BY k"
            return (
                f"SELECT n, count(k) AS keys, min(last) AS m FROM ({inner}) g WHERE g.last > 9 GROUP BY n",
                False,
            )
    order = r.choice(["", f" ORDER BY id{direction(r)} LIMIT 700"])
    query, ordered = random_query(r, "part")
    while query.startswith("WITH"):
        query, ordered = random_query(r, "part")
    return f"WITH part AS (SELECT * {source}{order}) {query}", ordered
