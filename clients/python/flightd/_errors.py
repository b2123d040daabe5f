"""An exception for each of the server's error codes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.flight as flight


class Error(Exception):
    """A call failed. The message says why, and what to do."""


class InvalidError(Error, ValueError):
    """The request or its data is wrong."""


class NotFoundError(Error, LookupError):
    """There is no such table, version or open transaction."""


class AlreadyExistsError(Error):
    """The table to create exists."""


class ConflictError(Error):
    """Another job committed first. Nothing was written, and it is safe to run the job again."""


class LimitError(Error):
    """A limit was passed, or the disk is full."""


class DataLossError(Error):
    """A file is damaged."""


class UnauthenticatedError(Error):
    """The token is missing or wrong."""


class PermissionDeniedError(Error):
    """The token does not allow this."""


class UnavailableError(Error, ConnectionError):
    """No server took the call. If `outcome_unknown`, a write may have landed: repeat it with `request_id`."""

    request_id: str | None = None
    outcome_unknown: bool = False


KINDS: dict[str, type[Error]] = {
    "invalid argument": InvalidError,
    "not found": NotFoundError,
    "already exists": AlreadyExistsError,
    "aborted": ConflictError,
    "resource exhausted": LimitError,
    "data loss": DataLossError,
    "unauthenticated": UnauthenticatedError,
    "unauthorized": PermissionDeniedError,
    "permission denied": PermissionDeniedError,
    "unavailable": UnavailableError,
}

# pyarrow gives several codes one class, and keeps them apart only in its text.
STATUS = re.compile(
    r"(?:Flight|gRPC) returned (.+?)(?: error)?,? (?:with|and) message: (.*?)"
    r"(?:\. gRPC client debug context: .*|\. Client context: .*|\. Detail: \w+)?\Z",
    re.DOTALL,
)


@contextmanager
def typed_errors() -> Iterator[None]:
    """Raises a failed call's status as an Error. Other exceptions pass as they are."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if status := STATUS.search(str(error)):
            raise KINDS.get(status[1], Error)(status[2]) from None
        if isinstance(error, flight.FlightError):  # Arrow's own servers and proxies word a status otherwise.
            code = type(error).__name__.removeprefix("Flight").removesuffix("Error").lower()
            raise KINDS.get(code, Error)(str(error).partition(". Detail: ")[0]) from None
        raise
