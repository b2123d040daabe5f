"""Python objects as Arrow columns that hold exactly their values.

pyarrow takes a column's type from its first values and forces the rest into it: after a date, a datetime
loses its time of day. So the type is chosen here from all the values, at every level of nesting.
"""

import datetime as dt
import itertools
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from types import NoneType
from typing import Any

import pyarrow as pa

from ._errors import InvalidError
from ._objects import is_a, plain

# The kind of each class and its subclasses. A class comes before its base.
KINDS: dict[type, type] = {
    kind: kind
    for kind in (bool, int, float, Decimal, str, bytes, uuid.UUID, dict, list)
    + (dt.datetime, dt.date, dt.time, dt.timedelta)
} | {bytearray: bytes, memoryview: bytes}


@contextmanager
def naming(column: str) -> Iterator[None]:
    """Raises a failure to convert as an InvalidError that names the column."""
    try:
        yield
    except InvalidError:
        raise
    except (pa.ArrowException, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InvalidError(f'column "{column}" cannot be stored: {error}') from error


@dataclass(frozen=True)
class Converter:
    # As in pandas, NaN is a missing value.
    nan_is_null: bool = False
    # The mode of an upload that keeps what its rows lack. Arrow can say that of a whole field, but not of
    # one row's.
    keeps: str | None = None
    # A merge's row that has only these, such as a key and "op", brings no values. So it may lack the rest.
    control: frozenset[str] = frozenset()
    # The table's type for the values, if any. Only it tells a map from a struct or a list of pairs.
    # It costs a call to the server, so it is asked only for values that could be either.
    target: Callable[[], pa.DataType | None] = lambda: None

    def array(self, name: str, values: Any) -> pa.Array:
        """Converts a column, given as a list or a numpy array."""
        return self._field(name)._array(name, values)

    def _field(self, name: str) -> "Converter":
        return replace(self, control=frozenset(), target=lambda: field_type(self.target(), name))

    def _items(self) -> "Converter":
        """An upsert replaces a list or a map whole."""
        return replace(self, keeps=None, target=lambda: item_type(self.target()))

    def _array(self, name: str, values: Any) -> pa.Array:
        with naming(name):
            if is_a(values, "numpy", "ndarray") and converts_exactly(values):
                return pa.array(values, from_pandas=self.nan_is_null)
            return self._objects(name, list(values))

    def fields(self, prefix: str, records: list[Any]) -> dict[str, pa.Array]:
        """Converts dicts, of which any may be None, to a column for each key."""
        present = [record for record in records if record is not None]
        valued = [
            r for r in present if not self.control or any(str(k).lower() not in self.control for k in r)
        ]
        columns = {}
        for key in dict.fromkeys(itertools.chain.from_iterable(present)):
            name = f"{prefix}{key}"
            if self.keeps and not all(key in record for record in valued):
                raise InvalidError(
                    f'only some rows of the {self.keeps} have "{name}", and the others would lose its value; '
                    "send them separately, or give them None to clear it"
                )
            values = [record.get(key) if record else None for record in records]
            columns[key] = self._field(str(key))._array(name, values)
        return columns

    def _objects(self, name: str, values: list[Any]) -> pa.Array:
        classes = classes_of(values)
        if self.nan_is_null and any(issubclass(each, float | Decimal) for each in classes):
            values = [None if isinstance(v, float | Decimal) and v != v else v for v in values]
            classes = classes_of(values)
        if len(classes) == 1:  # These objects have a type of their own, which is kept.
            first = next(value for value in values if value is not None)
            if is_a(first, "numpy", "ndarray"):
                return self._lists(name, values)
            if isinstance(first, pa.Scalar) or (is_a(first, "numpy", "number") and first.dtype.kind != "m"):
                return pa.array(values, from_pandas=self.nan_is_null)
        if not classes <= KINDS.keys():
            values = [value if value is None or type(value) in KINDS else plain(value) for value in values]
            classes = classes_of(values)
        kinds = {next((KINDS[base] for base in KINDS if issubclass(each, base)), each) for each in classes}
        if kinds <= {dict, list} and could_be_maps(values) and isinstance(self.target(), pa.MapType):
            return self._maps(name, values)
        if kinds == {dict}:
            return self._dicts(name, values)
        return self._lists(name, values) if kinds == {list} else scalars(values, kinds)

    def _lists(self, name: str, lists: list[Any]) -> pa.Array:
        present = [each for each in lists if each is not None]
        dtypes = {getattr(each, "dtype", None) for each in present}
        if len(dtypes) == 1 and is_a(present[0], "numpy", "ndarray") and present[0].ndim == 1:
            numpy = sys.modules["numpy"]
            items = (numpy.ma if any(map(numpy.ma.isMA, present)) else numpy).concatenate(present)
        else:
            items = list(itertools.chain.from_iterable(present))
        flat = self._items()._array(name, items)
        return pa.ListArray.from_arrays(offsets(lists), whole(flat), mask=nulls(lists))

    def _dicts(self, name: str, dicts: list[Any]) -> pa.Array:
        """Returns structs or, if a key is no string, maps."""
        keys = [key for each in dicts if each for key in each]
        if not keys:
            return pa.array(dicts, pa.struct([]))
        if all(issubclass(each, str) for each in set(map(type, keys))):
            fields = self.fields(f"{name}.", dicts)
            return pa.StructArray.from_arrays(
                list(map(whole, fields.values())), list(fields), mask=nulls(dicts)
            )
        return self._maps(name, dicts)

    def _maps(self, name: str, maps: list[Any]) -> pa.Array:
        """Converts dicts, or lists of pairs as a scan gives them."""
        pairs = [pair for each in maps if each for pair in (each.items() if isinstance(each, dict) else each)]
        keys = Converter()._array(name, [key for key, _ in pairs])
        if keys.null_count:
            raise ValueError("a key of a map is None")
        items = self._items()._array(name, [item for _, item in pairs])
        keys = keys if pairs else pa.array([], pa.string())  # Arrow has no map with keys of type null.
        return pa.MapArray.from_arrays(offsets(maps), whole(keys), whole(items), mask=nulls(maps))


def could_be_maps(values: list[Any]) -> bool:
    """Tests dicts and lists for a dict or a pair, and for no item of a list that is not a pair."""
    items = (item for each in values if isinstance(each, list) for item in each)
    return all(isinstance(item, tuple | list) and len(item) == 2 for item in items) and any(
        each or isinstance(each, dict) for each in values
    )


def field_type(struct: pa.DataType | None, name: str) -> pa.DataType | None:
    """Finds a field as the server does: by its exact name, or else in any case."""
    if not isinstance(struct, pa.StructType):
        return None
    if (exact := struct.get_field_index(name)) >= 0:
        return struct.field(exact).type
    return next((field.type for field in struct if field.name.lower() == name.lower()), None)


def item_type(collection: pa.DataType | None) -> pa.DataType | None:
    return getattr(collection, "item_type" if isinstance(collection, pa.MapType) else "value_type", None)


def converts_exactly(values: Any) -> bool:
    """Tests a numpy array. pyarrow ends its strings at a NUL, and lacks some of its units of time."""
    units = ("8[D]", "8[s]", "8[ms]", "8[us]", "8[ns]")
    timed = values.dtype.str.endswith(units) and values.dtype != "m8[D]"
    return bool(values.ndim == 1 and (values.dtype.kind in "biuf" or timed))


def classes_of(values: list[Any]) -> set[type]:
    return set(map(type, values)) - {NoneType}


def nulls(values: list[Any]) -> pa.Array:
    return pa.array([value is None for value in values], pa.bool_())


def offsets(collections: list[Any]) -> pa.Array:
    lengths = (0 if each is None else len(each) for each in collections)
    return pa.array(itertools.accumulate(lengths, initial=0), pa.int32())


def whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(array, pa.ChunkedArray):  # pyarrow splits text at 2 GiB.
        raise ValueError("its nested values pass 2 GiB; give fewer rows at a time")
    return array


def scalars(values: list[Any], kinds: set[type]) -> pa.Array:
    if kinds == {int}:
        return integers(values)
    if kinds in ({Decimal}, {Decimal, int}):
        decimals = [None if value is None else Decimal(value) for value in values]
        if not all(value.is_finite() for value in decimals if value):
            raise ValueError("a Decimal is NaN or infinite; give None, or floats")
        return pa.array(decimals)
    if kinds in ({dt.datetime}, {dt.datetime, dt.date}):
        return timestamps(values)
    if kinds == {dt.timedelta}:
        return pa.array(
            values, pa.duration("ns" if any(getattr(v, "nanoseconds", 0) for v in values) else "us")
        )
    if kinds == {dt.time} and any(value.tzinfo for value in values if value):
        raise ValueError("a time of day has a zone, which Arrow cannot hold; give datetimes")
    if kinds == {uuid.UUID}:
        storage = pa.array([value and value.bytes for value in values], pa.binary(16))
        return pa.ExtensionArray.from_storage(pa.uuid(), storage)
    if len(kinds) > 1 and kinds != {int, float}:  # pyarrow refuses an int that a float would round.
        raise ValueError(f"it mixes {' and '.join(sorted(k.__name__ for k in kinds))}; give it one type")
    return pa.array(values)


def integers(values: list[Any]) -> pa.Array:
    for kind in (pa.int64(), pa.uint64(), pa.decimal128(38, 0)):
        try:
            return pa.array(values, kind)
        except (OverflowError, pa.ArrowInvalid):
            continue
    return pa.array(values, pa.decimal256(76, 0))


def timestamps(values: list[Any]) -> pa.Array:
    """A date among datetimes is its midnight. Of several zones, the column takes the first."""
    values = [
        v if v is None or isinstance(v, dt.datetime) else dt.datetime(v.year, v.month, v.day) for v in values
    ]
    if len({value.tzinfo is None for value in values if value}) > 1:
        raise ValueError("it mixes times with and without a zone; give a zone to all of them, or to none")
    zone = pa.scalar(next(filter(None, values))).type.tz
    unit = "ns" if any(getattr(value, "nanosecond", 0) for value in values) else "us"
    return pa.array(values, pa.timestamp(unit, zone))
