"""Seeded rows, and typed expressions over them that mean the same to flightd and to DuckDB.

An expression is one text in which «ours¦theirs» marks where the two need different spellings, and
`random_filters.sides` takes it apart. The differences behind the marks are in docs/filters.md.
"""

import datetime as dt
import random
import re
from decimal import Decimal

import duckdb
import pyarrow as pa
from random_filters import WORDS, a_float, quote

ZONE = "America/New_York"
# Changes of clocks in ZONE, ends of months and of ISO years, and the start of 1970.
DAYS = [
    "2025-03-09",
    "2025-11-02",
    "2024-02-29",
    "2024-12-30",
    "2025-01-31",
    "2021-01-03",
    "1970-01-01",
    "1901-05-31",
]
TEXTS = [*WORDS, " a ", "\u00a0ß\t", "a,b,,c", "12", "-7", "2025-01-05", "aXbXa"]


def a_text(rng):
    return rng.choice(TEXTS) + rng.choice(["", "", *TEXTS[:9]])


def an_instant(rng):
    since = dt.timedelta(minutes=rng.randint(-60, 60) * rng.choice([10, 30, 600]))
    return (
        dt.datetime.fromisoformat(rng.choice(DAYS))
        + since
        + dt.timedelta(microseconds=rng.choice([0, 0, -1, 1500]))
    )


def a_local_time(rng):
    """Avoids the hour that ZONE repeats, which DuckDB reads as the second and flightd as the first."""
    time = an_instant(rng)
    return time.replace(hour=4) if time.hour == 1 else time


def maybe(rng, value):
    return None if rng.random() < 0.15 else value


# Each column's type, family and source of values.
COLUMNS = {
    "tiny": (pa.int8(), "int", lambda rng: rng.randint(-9, 9)),
    "word": (pa.uint16(), "int", lambda rng: rng.randint(0, 300)),
    "mid": (pa.int32(), "int", lambda rng: rng.randint(-200, 200)),
    "n": (pa.int64(), "int", lambda rng: rng.randint(-2000, 2000)),
    "big": (pa.uint64(), "huge", lambda rng: rng.choice([0, 2**63 - 50, 2**64 - 100]) + rng.randint(0, 99)),
    "amount": (pa.decimal128(10, 2), "decimal", lambda rng: Decimal(rng.randint(-800, 800)) / 4),
    "wide": (pa.decimal128(24, 3), "decimal", lambda rng: Decimal(rng.randint(-8000, 8000)) / 8),
    "f": (pa.float64(), "double", a_float),
    "single": (pa.float32(), "float", a_float),
    "s": (pa.string(), "text", a_text),
    "long": (pa.large_string(), "text", a_text),
    "category": (pa.dictionary(pa.int16(), pa.string()), "text", lambda rng: rng.choice(TEXTS)),
    "raw": (pa.binary(), "binary", lambda rng: rng.choice([b"", b"a", b"\x00\xff", b"ab"])),
    "d": (pa.date32(), "date", lambda rng: an_instant(rng).date()),
    "ts": (pa.timestamp("us"), "local", a_local_time),
    "coarse": (pa.timestamp("ms"), "local", a_local_time),
    "zoned": (pa.timestamp("us", ZONE), "instant", an_instant),
    "clock": (pa.time64("us"), "clock", lambda rng: an_instant(rng).time()),
    "flag": (pa.bool_(), "bool", lambda rng: rng.random() < 0.5),
    "items": (
        pa.list_(pa.int64()),
        "list",
        lambda rng: [maybe(rng, rng.randint(0, 5)) for _ in range(rng.randrange(4))],
    ),
    "tags": (
        pa.map_(pa.string(), pa.int64()),
        "map",
        lambda rng: {k: maybe(rng, 1) for k in rng.sample("abc", 2)},
    ),
    "point": (
        pa.struct({"x": pa.int64(), "name": pa.string()}),
        "struct",
        lambda rng: {"x": maybe(rng, rng.randint(-9, 9)), "name": maybe(rng, a_text(rng))},
    ),
}


def rows(rng, count):
    def column(kind, draw):
        nulls = rng.choice([0, 0, 0, 0.1, 0.1, 0.5, 1])
        return pa.array([None if rng.random() < nulls else draw(rng) for _ in range(count)], kind)

    return pa.table({name: column(kind, draw) for name, (kind, _, draw) in COLUMNS.items()})


def reference(table):
    """Returns a DuckDB that has the rows as `t`, and is in the zone of their timestamps."""
    db = duckdb.connect(config={"threads": 1})
    db.execute(f"SET TimeZone = '{ZONE}'")
    db.execute("SET error_on_division_by_zero = false")
    db.execute("PRAGMA disable_optimizer")  # It rewrites some tests of date_trunc wrongly.
    db.execute("CREATE MACRO hour_of(t) AS date_trunc('minute', t) - to_minutes(minute(t))")
    db.from_arrow(table).create("t")
    return db


# In a form, <family> is an expression, <#family> a literal, <@family> a column, and <a|b> a choice.
# <same> is the family of the form itself.
CHOICES = {
    "number": "<int>|<decimal>|<double>|<float>",
    "moment": "<date>|<local>|<instant>",
    "period": "millennium|century|decade|year|quarter|month|week|day",
    "part": "<period>|isoyear|yearweek|dayofweek|isodow|dayofyear|<clock_part>",
    "clock_part": "hour|minute|second|millisecond|microsecond",
    "short": "'1 hour'|INTERVAL 7 MINUTE|INTERVAL '90 seconds'|INTERVAL 250 MILLISECOND|INTERVAL 5 HOUR",
    "width": "INTERVAL 1 DAY|INTERVAL 2 WEEK|INTERVAL 1 MONTH|INTERVAL 5 MONTH|INTERVAL '1 year'",
    "months": "INTERVAL <1|2|13> MONTH|INTERVAL '1 year 3 hours'|-INTERVAL 1 YEAR * 2|<some_months>",
    "some_months": "INTERVAL (tiny) <MONTH|QUARTER|YEAR>",
    "interval": "<months>|INTERVAL 90 MINUTE|INTERVAL (<@int|amount>) <HOUR|MINUTE|SECOND>",
    "small": "0|1|2|3|-1|-2|70|tiny",
}

# Forms of every family that has literals.
GENERAL = [
    "CASE WHEN <bool> THEN <same> WHEN <bool> THEN <same> <|ELSE <same>> END",
    "CASE <@int> % 3 WHEN 0 THEN <same> WHEN <1|NULL> THEN <same> ELSE <same> END",
    "<coalesce|ifnull|nullif|greatest|least>(<same>, <same>)",
]

FORMS = {
    "int": [
        "(«¦(»<int>«¦)::BIGINT» <+|-|%> <int>)",
        "abs(<int>)",
        "round(<int><|, 1|, -1>)",
        "<length|len>(<text>)",
        "<part>(<moment>)",
        "extract(<part> FROM <moment>)",
        "date_part('<clock_part>', <clock>)",
        "<day|hour|minute>(<local> - <local>)",
        "date_diff('<year|quarter|month|day|hour|minute>', <instant>, <instant>)",
        "date_diff('<period|clock_part>', <local>, <local>)",
        "TRY_CAST(<text|double> AS <INTEGER|BIGINT>)",
        "<list>[<small>]",
        "len(<list>)",
        "tags[<'a'|'z'|lower(s)>]",
        "<point|(point)|{'x': <int>}>.x",
    ],
    "huge": ["abs(big)", "<greatest|nullif>(big, big)"],
    "decimal": [
        "<abs|floor|ceil|round>(<decimal>)",
        "round(<decimal>, <1|5|-1>)",
        "TRY_CAST(<text|decimal|int> AS DECIMAL(4, 1))",
    ],
    "double": [
        "<abs|floor|ceil|round>(<double>)",
        "<floor|ceil>(<int|huge>)",
        "round(<double>, <1|2|-1>)",
        "(<double> <+|*> <double>)",
        "(<double> % <3|2.5>)",
        "sqrt(<number>)",
        "round(<ln|log10|log2>(<number>), 6)",
        "power(<int>, <0|1|2>)",
        "epoch(<moment|clock>)",
    ],
    "float": ["<abs|floor|ceil|round>(<float>)", "round(<float>, <1|-1>)"],
    "text": [
        "<lower|upper|trim|ltrim|rtrim>(<text>)",
        "<trim|ltrim|rtrim>(<text>, <text>)",
        "trim(<BOTH|LEADING|TRAILING> <#text> FROM <text>)",
        "substr(<text>, <small><|, <small>>)",
        "substring(<text> FROM <small> FOR <small>)",
        "<left|right>(<text>, <small>)",
        "replace(<text>, <'a'|''|'z'|<@text>>, <'bb'|''|category>)",
        "split_part(<text>, <','|'X'|''>, <small>)",
        "concat(<text>, <int|text|date|bool>, <text>)",
        "(<text> || <text>)",
        "strftime(<moment>, '<%Y-%m-%d|%H:%M:%S.%f|%a %b %-d %y|%G-%V %u %j|%I %p %U %W %w %%|%c>')",
        "<dayname|monthname>(<moment>)",
        "point.name",
    ],
    "date": [
        "CAST(<local|instant> AS DATE)",
        "time_bucket(<width>, <date>)",
        "last_day(<moment>)",
        "(<date> + tiny)",
    ],
    "local": [
        "date_trunc('<period|clock_part>', <local|date>)",
        "time_bucket(<width|short>, <local><|, INTERVAL 2 HOUR|, TIMESTAMP '2001-02-03 04:05:06'>)",
        "«date_bin¦time_bucket»(<short>, <local>, TIMESTAMP '2030-01-01 00:00:00.5')",
        "(<local|date> <+|-> <interval>)",
        "(<local> + INTERVAL (tiny) DAY)",
        "(<instant> AT TIME ZONE '<UTC|Asia/Kolkata|Australia/Lord_Howe>')",
        "epoch_ms(epoch_ms(<date|instant|ts>))",
    ],
    "instant": [
        "date_trunc('<period|minute|second>', <instant>)",
        "«date_trunc('hour', ¦hour_of(»<instant>)",
        f"time_bucket(<width|short>, <instant><|, '{ZONE}'|, 'Asia/Kolkata'|, INTERVAL 2 HOUR>)",
        "(<instant> <+|-> <interval>)",
        "(<instant> + INTERVAL «1 DAY¦24 HOUR»)",
        f"(<ts|date> AT TIME ZONE '{ZONE}')",
    ],
    "clock": ["CAST(<local> AS TIME)"],
    "binary": [],
    "list": ["[<int>, <int>]", "CASE WHEN <bool> THEN items END"],
    "bool": [
        "<starts_with|ends_with|contains>(<text>, <text|#text>)",
        "regexp_matches(<text>, '<^a|z+y$|[éñ]|\\d\\d|a.b>'<|, 'i'>)",
        "list_contains(<list>, <0|1|coalesce(tiny, 2)>)",
        "((<int>, <text>) <IN|NOT IN> ((<small>, <#text>), (<int>, <text>)))",
        "(<test>)",
        "(<test>)",
        "(<bool> <AND|OR> <|NOT> <bool>)",
    ],
}
ORDERED = ["int", "decimal", "double", "float", "text", "binary", "date", "local", "instant", "clock"]
PLACEHOLDER = re.compile(r"<((?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*)>")


def forms(family):
    return FORMS[family] + (GENERAL if family in ORDERED else [])


def alternatives(text):
    """Splits at each | that is in no placeholder."""
    return re.split(r"\|(?![^<>]*(?:<[^<>]*>[^<>]*)*>)", text)


class Expressions:
    """Draws expressions over COLUMNS. None of them fails on any row."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def column(self, family):
        return self.rng.choice([name for name, spec in COLUMNS.items() if spec[1] == family])

    def literal(self, family):
        """Returns a constant near the values of a column."""
        value = COLUMNS[self.column(family)][2](self.rng)
        cast = {"double": "DOUBLE", "float": "FLOAT", "date": "DATE", "local": "TIMESTAMP", "clock": "TIME"}
        if family == "instant":
            return f"'{value}Z'::TIMESTAMPTZ"
        if family == "binary":
            return "'" + "".join(f"\\x{byte:02X}" for byte in value) + "'::BLOB"
        if family in cast:
            return f"'{value}'::{cast[family]}"
        return quote(value) if family == "text" else f"({value})"

    def expression(self, family, depth=2):
        """Returns a column, or a function that nests no more than `depth` deep."""
        if depth <= 0 or self.rng.random() < 0.1:
            return self.column(family)
        return self.expand(self.rng.choice(forms(family)), family, depth)

    def test(self, depth=2):
        """Returns a comparison. With a constant and a monotonic function, it can skip."""
        family = self.rng.choice(ORDERED)
        left, op = self.expression(family, depth), self.rng.choice(["=", "!=", "<", "<=", ">", ">="])
        right = self.literal(family) if self.rng.random() < 0.7 else self.expression(family, depth - 1)
        return f"{left} {op} {right}"

    def expand(self, form, family, depth):
        return PLACEHOLDER.sub(lambda found: self.fill(found[1], family, depth), form)

    def fill(self, placeholder, family, depth):
        choice = self.rng.choice(alternatives(placeholder))
        name = family if choice == "same" else choice
        if name in FORMS:
            return self.expression(name, self.rng.randrange(depth))
        if name in CHOICES:
            return self.fill(CHOICES[name], family, depth)
        if name == "test":
            return self.test(depth - 1)
        if name.startswith(("#", "@")):
            return self.literal(name[1:]) if name[0] == "#" else self.column(name[1:])
        return self.expand(name, family, depth)
