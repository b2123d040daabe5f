"""Python values as the server reads them."""

import base64
import datetime as dt
import json
import math
import os
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa


@dataclass
class Encoded:
    """JSON that is sent as it is."""

    text: str


def encode_params(params: Any) -> Encoded | None:
    if params is None or isinstance(params, Encoded):
        return params
    if isinstance(params, str | Mapping | set) or not is_list(params):
        raise TypeError("params must be a list, with one value for each ?")
    return Encoded(encode(params))


def command(fields: Mapping[str, Any]) -> bytes:
    """Returns a request's JSON, less the fields that are None."""
    fields = {**fields, "params": encode_params(fields.get("params"))}
    return encode({key: value for key, value in fields.items() if value is not None}).encode()


def encode(value: Any) -> str:
    """Returns a value's JSON. json.dumps has no way to keep all the digits of a Decimal."""
    match value:
        case None | str() | int():
            return json.dumps(value)
        case Encoded():
            return value.text
        case float():
            return json.dumps(value if math.isfinite(value) else str(float(value)))
        case Decimal():
            return f"{value:f}" if value.is_finite() else encode(float(value))
        case Mapping():
            return "{" + ",".join(f"{json.dumps(str(k))}:{encode(v)}" for k, v in value.items()) + "}"
    return "[" + ",".join(map(encode, value)) + "]" if is_list(value) else encode(simpler(value))


def is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, bytes | bytearray | memoryview | pa.Schema)


def simpler(value: Any) -> Any:
    """Returns a value as the text of a literal or, for numpy's and Arrow's scalars, as Python's own."""
    match value:
        case dt.date() | dt.time():
            return value.isoformat() if value == value else None  # pandas' NaT is a datetime.
        case dt.timedelta():
            nanoseconds = 1000 * value.microseconds + getattr(value, "nanoseconds", 0)
            return f"{value.days * 86400 + value.seconds} s {nanoseconds} ns"
        case bytes() | bytearray() | memoryview():
            return "".join(chr(b) if 32 <= b < 127 and b != 92 else f"\\x{b:02X}" for b in bytes(value))
        case uuid.UUID() | os.PathLike():
            return str(value)
        case pa.Schema():
            return base64.b64encode(value.serialize().to_pybytes()).decode()
        case pa.Scalar():
            return value.as_py()
    if type(value).__name__ == "datetime64":  # pyarrow takes only some of numpy's units.
        return str(value) if value == value else None
    try:
        return pa.scalar(value, from_pandas=type(value).__name__ == "NAType").as_py()
    except pa.ArrowException:
        raise TypeError(
            f"{value!r} cannot be sent: give a number, a string, bytes, a date, a time or a list of them"
        ) from None
