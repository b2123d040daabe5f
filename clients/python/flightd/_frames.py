"""Frames, dicts of columns and lists of rows as Arrow tables."""

import itertools
import sys
from collections.abc import Iterable, Mapping, MappingView, Set
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ._columns import Converter, naming
from ._errors import InvalidError
from ._objects import is_a, is_list, is_record, plain


def from_rows(rows: Iterable[Any], converter: Converter) -> pa.Table:
    dicts = [row if type(row) is dict else record(number, row) for number, row in enumerate(rows)]
    if not any(dicts):
        raise InvalidError("the rows have no columns")
    return table(converter.fields("", dicts))


def record(number: int, row: Any) -> Any:
    if not is_record(row):
        raise InvalidError(
            f"row {number} is a {type(row).__name__}; give a dict, a dataclass or a named tuple"
        )
    return plain(row)


def from_columns(columns: Mapping[Any, Any], converter: Converter) -> pa.Table:
    series = [(name, values.index) for name, values in columns.items() if is_a(values, "pandas", "Series")]
    for (first, expected), (name, index) in itertools.pairwise(series):
        if not index.equals(expected):  # pandas pairs their values by label, and Arrow by position.
            raise InvalidError(
                f'columns "{first}" and "{name}" are Series whose indexes differ; give pd.DataFrame(data) '
                "to pair their values by label, or each one's .array to pair them by position"
            )
    return table({name: column(name, values, converter) for name, values in columns.items()})


def table(columns: dict[Any, Any]) -> pa.Table:
    first = next(iter(columns), None)
    for name, values in columns.items():
        if not isinstance(name, str):
            raise InvalidError(f"the column name {name!r} is not a string")
        if len(values) != len(columns[first]):
            raise InvalidError(
                f'column "{name}" has {len(values)} values, and "{first}" has {len(columns[first])}'
            )
    return pa.table(columns)


def column(name: str, values: Any, converter: Converter) -> Any:
    with naming(name):
        if is_a(values, "polars", "Series"):
            return polars_column(name, values, converter)
        if is_a(values, "pandas", "Series") or is_a(values, "pandas", "Index"):
            return pandas_column(name, values, converter)
        if is_a(values, "pandas.api.extensions", "ExtensionArray"):
            return pandas_column(name, sys.modules["pandas"].Series(values), converter)
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return values
        if hasattr(values, "__arrow_array__") or hasattr(values, "__arrow_c_array__"):
            return pa.array(values)
    # A set has no order, so its values would land in any rows.
    if not is_list(values) or (isinstance(values, Set) and not isinstance(values, MappingView)):
        raise InvalidError(
            f'column "{name}" is a {type(values).__name__}, not a list of values; '
            "a dict holds columns, so to give one row, put it in a list: [row]"
        )
    # An error in the caller's own generator passes as it is.
    return converter.array(name, values if is_a(values, "numpy", "ndarray") else list(values))


def from_pandas(frame: Any, converter: Converter) -> pa.Table:
    """pyarrow converts the frame with its columns of objects left empty, and those are then filled in."""
    pandas = sys.modules["pandas"]
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    columns = [values for _, values in frame.items()] + levels
    objects = {i: values for i, values in enumerate(columns) if holds_objects(values)}
    rest, width = frame.copy(deep=False), frame.shape[1]
    for i, values in objects.items():
        empty = pandas.Index([None] * len(frame), dtype=object, name=values.name)
        if i < width:
            rest.isetitem(i, empty)
        else:
            levels[i - width] = empty
            rest.index = pandas.MultiIndex.from_arrays(levels) if len(levels) > 1 else empty
    try:
        result = pa.Table.from_pandas(rest)
    except (pa.ArrowException, ValueError, TypeError) as error:
        for values in columns:  # Only some of pyarrow's errors name the column.
            column(str(values.name), values, converter)
        raise InvalidError(f"the frame cannot be stored: {error}") from error
    for i, values in objects.items():
        name = result.field(i).name
        result = result.set_column(i, name, column(name, values, converter))
    return result


def holds_objects(values: Any) -> bool:
    """Tests a Series or an Index. Strings alone are safe with pyarrow, which is faster."""
    values = getattr(values.dtype, "categories", values)
    return bool(values.dtype == object and sys.modules["pandas"].api.types.infer_dtype(values) != "string")


def pandas_column(name: str, values: Any, converter: Converter) -> Any:
    if not holds_objects(values):
        return pa.array(values, from_pandas=True)
    converter = replace(converter, nan_is_null=True)
    if values.dtype == object:
        return converter.array(name, values.tolist())
    codes, categories = values.array.codes, converter.array(name, values.dtype.categories.tolist())
    return pa.DictionaryArray.from_arrays(codes, categories, mask=codes < 0, ordered=values.dtype.ordered)


def from_polars(frame: Any, converter: Converter) -> pa.Table:
    """Polars converts the columns that it can, as their fields tell an Enum from a Categorical."""
    polars = sys.modules["polars"]
    odd = [name for name, dtype in frame.schema.items() if dtype == polars.Object or storable(dtype) != dtype]
    rest = frame.with_columns(polars.lit(None).alias(name) for name in odd) if odd else frame
    result: pa.Table = rest.to_arrow()
    for name in odd:
        result = result.set_column(frame.get_column_index(name), name, column(name, frame[name], converter))
    return result


def polars_column(name: str, series: Any, converter: Converter) -> Any:
    polars = sys.modules["polars"]
    if series.dtype == polars.Object:  # Its Arrow form holds the objects' addresses.
        return converter.array(name, series.to_list())
    try:
        return series.cast(storable(series.dtype)).to_arrow()
    except polars.exceptions.InvalidOperationError as error:
        raise ValueError("a 128-bit integer has over 38 digits; cast it to String") from error


def storable(dtype: Any) -> Any:
    """Returns a Polars type with decimals in place of 128-bit integers, which Arrow lacks."""
    polars = sys.modules["polars"]
    if str(dtype) in ("Int128", "UInt128"):
        return polars.Decimal(38, 0)
    if dtype == polars.List:
        return polars.List(storable(dtype.inner))
    if dtype == polars.Array:
        return polars.Array(storable(dtype.inner), dtype.size)
    if dtype == polars.Struct:
        return polars.Struct({field.name: storable(field.dtype) for field in dtype.fields})
    return dtype
