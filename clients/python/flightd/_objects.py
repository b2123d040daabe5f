"""What a Python object stands for, as a value in a row or as a parameter."""

import dataclasses
import enum
import os
import sys
from collections.abc import Iterator, Mapping, Sequence, Set, ValuesView
from typing import Any

import pyarrow as pa


def is_a(value: Any, module: str, name: str) -> bool:
    """Tests for an optional library's class, without importing the library."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_list(value: Any) -> bool:
    """Tests for a collection of values. Text, records and frames can be iterated too, and are none."""
    if isinstance(value, str | bytes | bytearray | memoryview | pa.MonthDayNano) or is_record(value):
        return False
    if isinstance(value, Sequence | Set | Iterator | ValuesView):
        return True
    return hasattr(value, "__array__") and getattr(value, "ndim", 1) > 0 and not hasattr(value, "columns")


def is_record(value: Any) -> bool:
    """Tests for a mapping, a named tuple or a dataclass."""
    return isinstance(value, Mapping) or hasattr(value, "_asdict") or dataclasses.is_dataclass(type(value))


def plain(value: Any) -> Any:
    """Returns the built-in object that a value stands for, or else the value. It does not look inside."""
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if isinstance(value, pa.Scalar):
        return value.as_py()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if is_a(value, "numpy", "generic"):
        item = value.item()
        # numpy gives a bare count for a time that datetime cannot hold, such as one in nanoseconds.
        return pa.scalar(value).as_py() if value.dtype.kind in "mM" and isinstance(item, int) else item
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if is_record(value):
        return dict(value._asdict())
    return list(value) if is_list(value) else value
