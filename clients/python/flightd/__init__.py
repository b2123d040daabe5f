"""The Python client of flightd.

>>> db = flightd.connect("grpc://127.0.0.1:8815")
>>> db.table("sales").append(frame)
>>> db.table("sales").scan(where="region = ?", params=["asia-east"]).to_pandas()
"""

from ._changes import Changes
from ._connection import Connection, Transaction, connect
from ._display import Picture, Report, Rows
from ._errors import (
    AlreadyExistsError,
    ConflictError,
    DataLossError,
    Error,
    InvalidError,
    LimitError,
    NotFoundError,
    PermissionDeniedError,
    UnauthenticatedError,
    UnavailableError,
)
from ._scan import Scan
from ._table import Table

__all__ = [
    "AlreadyExistsError",
    "Changes",
    "ConflictError",
    "Connection",
    "DataLossError",
    "Error",
    "InvalidError",
    "LimitError",
    "NotFoundError",
    "PermissionDeniedError",
    "Picture",
    "Report",
    "Rows",
    "Scan",
    "Table",
    "Transaction",
    "UnauthenticatedError",
    "UnavailableError",
    "connect",
]
