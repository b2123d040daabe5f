"""Seeded rows and filters over the whole filter language, with what DuckDB needs to agree."""

import datetime as dt
import math
import random
import re
from decimal import Decimal

import pyarrow as pa

START = dt.datetime(2024, 12, 20)
ZONE = "Asia/Tokyo"
WORDS = ["", "a", "A", "ab", "a%b", "a_b", "it's", "kñ", "kz", "Éa", "𝄞", "z" * 90, "z" * 90 + "y"]
SPECIAL_FLOATS = [math.nan, math.inf, -math.inf, -0.0, 0.0]


def a_float(rng):
    return rng.choice(SPECIAL_FLOATS) if rng.random() < 0.02 else rng.randint(-300, 300) / 10


def a_word(rng):
    return rng.choice(WORDS) + rng.choice(WORDS[:9])


def a_moment(rng):
    return START + dt.timedelta(hours=6 * rng.randint(0, 120), microseconds=rng.choice([0, 0, 1000, -1000]))


# Each column's type, family and source of values. Columns of one family compare with each other.
COLUMNS = {
    "tiny": (pa.int8(), "exact", lambda rng: rng.randint(-128, 127)),
    "n": (pa.int64(), "exact", lambda rng: rng.randint(-200, 200)),
    "big": (pa.uint64(), "exact", lambda rng: rng.choice([0, 2**63 - 50, 2**64 - 100]) + rng.randint(0, 99)),
    "amount": (pa.decimal128(10, 2), "exact", lambda rng: Decimal(rng.randint(-800, 800)) / 4),
    "point.x": (pa.int32(), "exact", lambda rng: rng.randint(-20, 20)),
    "f": (pa.float64(), "float", a_float),
    "single": (pa.float32(), "float", a_float),
    "s": (pa.string(), "text", a_word),
    "Odd name": (pa.large_string(), "text", a_word),
    "category": (pa.dictionary(pa.int16(), pa.string()), "text", lambda rng: rng.choice(WORDS)),
    "date": (pa.date32(), "moment", lambda rng: a_moment(rng).date()),
    "timestamp": (pa.timestamp("ms"), "moment", a_moment),
    "zoned": (pa.timestamp("us", ZONE), "moment", a_moment),
    "clock": (pa.time64("us"), "clock", lambda rng: dt.time(rng.randrange(24), rng.choice([0, 30]))),
    "flag": (pa.bool_(), "bool", lambda rng: rng.random() < 0.5),
}


def rows(rng, count):
    def column(kind, draw):
        nulls = rng.choice([0, 0, 0, 0.1, 0.1, 0.5, 1])
        return pa.array([None if rng.random() < nulls else draw(rng) for _ in range(count)], kind)

    columns = {name: column(kind, draw) for name, (kind, _, draw) in COLUMNS.items()}
    absent = pa.array([rng.random() < 0.05 for _ in range(count)])
    columns["point"] = pa.StructArray.from_arrays([columns.pop("point.x")], ["x"], mask=absent)
    return pa.table(columns)


def quote(value):
    return "'" + str(value).replace("'", "''") + "'"


def sides(text):
    """Returns flightd's and DuckDB's spelling of a text in which «ours¦theirs» marks where they differ."""
    return tuple(re.sub("«([^¦]*)¦([^»]*)»", side, text) for side in (r"\1", r"\2"))


class Filter:
    """One random filter: `where` and `params` for flightd, and `duckdb`."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.params = []
        self.where, self.duckdb = sides(self.condition(self.rng.choice([0, 1, 1, 2, 3])))

    def pick(self, *choices):
        return self.rng.choice(choices)

    def column(self, family=None):
        return self.rng.choice([name for name, spec in COLUMNS.items() if family in (None, spec[1])])

    def spell(self, column):
        return f'"{column}"' if " " in column else self.pick(column, column, column.upper())

    def parameter(self, value, theirs):
        self.params.append(value)
        return f"«?¦{theirs}»"

    def literal(self, column):
        """Returns a constant near the column's values."""
        value = COLUMNS[column][2](self.rng)
        if self.rng.random() < 0.02:
            return "NULL"
        if isinstance(value, float):
            cast = f"'{value}'::{'FLOAT' if column == 'single' else 'DOUBLE'}"
            return f"«{value if math.isfinite(value) else quote(value)}¦{cast}»"
        if isinstance(value, dt.date | dt.time):
            typed = {dt.date: "DATE", dt.time: "TIME", dt.datetime: "TIMESTAMP"}[type(value)] + f" '{value}'"
        else:
            typed = quote(value) if isinstance(value, str) else str(value)
        if self.rng.random() < 0.2:
            return self.parameter(value if isinstance(value, int) else str(value), typed)
        if type(value) is int and value < 1000 and self.rng.random() < 0.2:
            return f"{value}.5"
        return self.pick(typed, typed, f"«{quote(value)}¦{typed}»")

    def operand(self, column):
        """Returns the column, or an expression with values like its own."""
        name, family = self.spell(column), COLUMNS[column][1]
        other = self.spell(self.column(family))
        forms = {
            "exact": [
                f"n {self.pick('+', '-', '*')} «{name}¦{name}::DECIMAL(24, 2)»",
                f"«{name} / tiny¦{name}::DOUBLE / nullif(tiny, 0)»",
                f"coalesce({name}, 7)",
                "-amount",
                "CAST(amount AS INTEGER)",
            ],
            "float": [f"-{name}", f"{name} * 2", f"{name} + {name}", f"coalesce({name}, 0)"],
            "text": [f"lower({name})", f"upper({name})", f"{name} || {other}", f"coalesce({name}, 'a')"],
            "moment": [f"CAST({name} AS DATE)" if column != "date" else "date + 3"],
        }
        if column == "big" or self.rng.random() < 0.65:  # DuckDB would round it to a double.
            return name
        return self.rng.choice(forms.get(family, [name]))

    def test(self):
        column = self.column()
        family, negated = COLUMNS[column][1], self.pick("", "", "NOT ")
        left, operator = self.operand(column), self.pick("=", "!=", "<>", "<", "<=", ">", ">=")
        match self.pick("compare", "compare", "reverse", "columns", "between", "in", "null", "like"):
            case "reverse":
                return f"{self.literal(column)} {operator} {left}"
            case "columns":
                return f"{left} {operator} {self.spell(self.column(family))}"
            case "between":
                return f"{left} {negated}BETWEEN {self.literal(column)} AND {self.literal(column)}"
            case "in" if column == "n":
                numbers = self.rng.sample(range(-200, 200), 30)
                return f"{left} {negated}IN ({self.parameter(numbers, str(numbers)[1:-1])})"
            case "in":
                items = ", ".join(self.literal(column) for _ in range(self.pick(1, 3, 20)))
                return f"{left} {negated}IN ({items})"
            case "null":
                return f"{left} IS {negated}NULL"
            case "like":
                pattern = "".join(self.pick("%", "%", "_", *WORDS[1:9]) for _ in range(self.pick(1, 2, 3)))
                return f"{self.operand(self.column('text'))} {negated}LIKE {quote(pattern)}"
        return f"{left} {operator} {self.literal(column)}"

    def condition(self, depth):
        if depth == 0:
            return self.test()
        joined = f" {self.pick('AND', 'and', 'OR')} ".join(
            self.condition(self.rng.randrange(depth)) for _ in range(2)
        )
        return self.pick("{}", "({})", "NOT ({})").format(joined)
