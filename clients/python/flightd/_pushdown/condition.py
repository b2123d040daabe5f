"""The text and parameters of a `where`, built from the parts of another library's filter.

A negation is carried down to the tests of single columns, as the argument `negated`. Only AND and OR
are left above them, so a test that cannot be translated may stand as TRUE, and no matching row is lost.
"""

import datetime as dt
import math
import re
import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

OPPOSITE = {"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
MIRRORED = {"=": "=", "<>": "<>", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
EPOCH = dt.datetime(1970, 1, 1)


class Untranslatable(Exception):
    """The server has no test with the same meaning."""


class Condition(NamedTuple):
    """Selects every row that a filter does. Unless it is exact, it selects others too."""

    text: str
    params: Sequence[Any] = ()
    exact: bool = True
    is_or: bool = False


TRUE = Condition("TRUE")
FALSE = Condition("FALSE")
UNKNOWN = Condition("TRUE", exact=False)


def all_of(parts: Sequence[Condition]) -> Condition:
    texts = [f"({part.text})" if part.is_or else part.text for part in parts if part.text != TRUE.text]
    return Condition(" AND ".join(texts) or TRUE.text, params_of(parts), all(part.exact for part in parts))


def any_of(parts: Sequence[Condition]) -> Condition:
    if UNKNOWN in parts:
        return UNKNOWN
    text = " OR ".join(part.text for part in parts)
    return Condition(text, params_of(parts), all(part.exact for part in parts), is_or=True)


def params_of(parts: Iterable[Condition]) -> tuple[Any, ...]:
    return tuple(param for part in parts for param in part.params)


class Constants(NamedTuple):
    """Values of one Arrow type. A date or a time is a count of its type's unit."""

    values: list[Any]
    type: pa.DataType

    @classmethod
    def of(cls, array: pa.Array) -> "Constants":
        if pa.types.is_dictionary(array.type):
            values, kind = cls.of(array.dictionary)
            return cls([None if at is None else values[at] for at in array.indices.to_pylist()], kind)
        if family(array.type) in ("local", "instant", "time", "duration"):
            return cls(array.view(f"int{array.type.bit_width}").to_pylist(), array.type)
        return cls(array.to_pylist(), array.type)


class Column:
    """A column or a field of a struct. Its tests have the server's meaning, in which NaN is the greatest."""

    def __init__(self, schema: pa.Schema, path: Sequence[str]) -> None:
        kind = schema
        for name in path:
            if not isinstance(kind, pa.Schema | pa.StructType) or not name or kind.get_field_index(name) < 0:
                raise Untranslatable
            kind = kind.field(name).type
        self.name = ".".join('"' + name.replace('"', '""') + '"' for name in path)
        self.is_dictionary = pa.types.is_dictionary(kind)
        self.is_ordered = self.is_dictionary and kind.ordered
        self.type = kind.value_type if self.is_dictionary else kind
        self.family = family(self.type)

    def is_null(self, negated: bool) -> Condition:
        return Condition(f"{self.name} IS {'NOT ' * negated}NULL")

    def is_true(self, negated: bool) -> Condition:
        return self.compare("=", Constants([not negated], pa.bool_()), False)

    def is_nan(self, negated: bool) -> Condition:
        return self.compare("=", Constants([math.nan], pa.float64()), negated)

    def compare(self, operator: str, constant: Constants, negated: bool) -> Condition:
        # The server orders such a column by its categories, and other libraries mostly by its values.
        if None in constant.values or self.is_ordered and operator not in ("=", "<>"):
            raise Untranslatable
        return Condition(
            f"{self.name} {OPPOSITE[operator] if negated else operator} ?", self.params(constant)
        )

    def is_in(self, constants: Constants, negated: bool, *, for_null: bool | None) -> Condition:
        """`for_null` is what the test gives, before any negation, where the column is null."""
        values = self.params(Constants([v for v in constants.values if v is not None], constants.type))
        if values:
            found = Condition(f"{self.name} {'NOT ' * negated}IN (?)", [values])
        else:
            found = self.is_null(True) if negated else FALSE
        return found if for_null in (None, negated) else any_of([found, self.is_null(False)])

    def starts_with(self, prefix: Constants, negated: bool) -> Condition:
        if self.family != "text" or None in prefix.values:
            raise Untranslatable
        pattern = re.sub("[%_!]", r"!\g<0>", self.params(prefix)[0]) + "%"
        return Condition(f"{self.name} {'NOT ' * negated}LIKE ? ESCAPE '!'", [pattern])

    def params(self, constants: Constants) -> list[Any]:
        """Returns the parameters that the server reads as exactly these values, beside this column."""
        values, kind = constants
        if self.family == "float" and (pa.types.is_integer(kind) or family(kind) == "float"):
            if not all(is_held(value, self.type) for value in values):  # The server would round it.
                raise Untranslatable
            return values
        if self.family is None or self.family != family(kind):
            raise Untranslatable
        if self.family == "bytes":
            return ["".join(f"\\x{byte:02X}" for byte in value) for value in values]
        if pa.types.is_temporal(kind):
            return [time_text(value, kind) for value in values]
        return values


def family(kind: pa.DataType) -> str | None:
    """Names the types whose values compare with one another. It is None where no test is translated."""
    types = pa.types
    if types.is_integer(kind) or types.is_decimal(kind):
        return "exact"
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return "text"
    if types.is_date(kind):
        return "local"
    if types.is_timestamp(kind):
        return "instant" if kind.tz else "local"
    if types.is_float64(kind) or types.is_float32(kind):
        return "float"
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind):
        return "bytes"
    if types.is_fixed_size_binary(kind):
        return "bytes"
    if types.is_time(kind):
        return "time"
    if types.is_duration(kind):
        return "duration"
    return "bool" if types.is_boolean(kind) else None


def is_held(number: float, kind: pa.DataType) -> bool:
    """Tests whether a float type has this very number."""
    code = "f" if pa.types.is_float32(kind) else "d"
    try:
        return math.isnan(number) or bool(struct.unpack(code, struct.pack(code, number))[0] == number)
    except OverflowError:
        return False


def time_text(count: int, kind: pa.DataType) -> str:
    """Spells a date, timestamp, time or duration, to the nanosecond."""
    try:
        if pa.types.is_date32(kind):
            return (EPOCH + dt.timedelta(days=count)).date().isoformat()
        unit = "ms" if pa.types.is_date64(kind) else kind.unit
        seconds, nanoseconds = divmod(count * NANOSECONDS[unit], 10**9)
        if pa.types.is_duration(kind):
            return f"{seconds} s {nanoseconds} ns"
        moment = EPOCH + dt.timedelta(seconds=seconds)
    except OverflowError:
        raise Untranslatable from None
    whole = moment.time() if pa.types.is_time(kind) else moment
    return f"{whole.isoformat()}.{nanoseconds:09}{'Z' * (family(kind) == 'instant')}"
