"""Python values as the server reads them."""

import base64
import datetime as dt
import json
import math
import uuid
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa

from ._errors import InvalidError
from ._objects import is_list, plain


@dataclass
class Encoded:
    """JSON that is sent as it is."""

    text: str


def encode_params(params: Any) -> Encoded | None:
    if params is None or isinstance(params, Encoded):
        return params
    if isinstance(params, Set) or not is_list(params):
        raise TypeError("params must be a list, with one value for each ?")
    return Encoded(encode(params))


def command(fields: Mapping[str, Any]) -> bytes:
    """Returns a request's JSON, less the fields that are None."""
    fields = {**fields, "params": encode_params(fields.get("params"))}
    return encode({key: value for key, value in fields.items() if value is not None}).encode()


def encode(value: Any) -> str:
    """Returns a value's JSON. json.dumps has no way to keep all the digits of a Decimal."""
    match value:
        case None | int():
            return json.dumps(value)
        case str():
            return quote(value)
        case Encoded():
            return value.text
        case float():
            return json.dumps(value if math.isfinite(value) else str(float(value)))
        case Decimal():
            return f"{value:f}" if value.is_finite() else encode(float(value))
        case Mapping():
            return "{" + ",".join(f"{quote(str(plain(k)))}:{encode(v)}" for k, v in value.items()) + "}"
        case list():
            return "[" + ",".join(map(encode, value)) + "]"
    return encode(simpler(value))


def quote(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:  # The server would read U+FFFD in place of a lone surrogate.
        raise InvalidError(f"{text!r} is not valid Unicode") from error
    return json.dumps(text)


def simpler(value: Any) -> Any:
    """Returns a value as the text of a literal, or as an object that is nearer to JSON."""
    match value:
        case dt.date() | dt.time():
            return value.isoformat() if value == value else None  # pandas' NaT is a datetime.
        case dt.timedelta():
            nanoseconds = 1000 * value.microseconds + getattr(value, "nanoseconds", 0)
            return f"{value.days * 86400 + value.seconds} s {nanoseconds} ns"
        case bytes() | bytearray() | memoryview():
            # Escaping only what it must, UTF-8 is right for a column of text too, as it is in a row.
            return bytes(value).replace(b"\\", rb"\x5C").decode(errors="backslashreplace")
        case uuid.UUID():
            return str(value)
        case pa.Schema():
            return base64.b64encode(value.serialize().to_pybytes()).decode()
    if str(getattr(value, "dtype", "")) == "datetime64[ns]" and not is_list(value):
        return str(value) if value == value else None  # Without pandas, no Python object holds it.
    with suppress(pa.ArrowException):
        if type(built_in := plain(value)) is not type(value):
            return built_in
    raise TypeError(
        f"{value!r} cannot be sent: give a number, a string, bytes, a date, a time or a list of them"
    )
