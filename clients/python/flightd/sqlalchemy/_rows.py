"""Python's rows to Arrow's columns, and back."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import pyarrow as pa
from sqlalchemy.engine.default import DefaultExecutionContext

from .._columns import Converter
from .._frames import from_columns
from .._source import Source

Row = tuple[Any, ...]


def to_arrow(rows: Sequence[Sequence[Any]]) -> pa.Table:
    """Converts rows of parameters as an upload does. ADBC would send them in one message, however many."""
    columns = {f"parameter {at}": list(values) for at, values in enumerate(zip(*rows, strict=True), 1)}
    return pa.Table.from_batches(Source(from_columns(columns, Converter())).messages())


class Cursor:
    """An ADBC cursor for one statement. It converts whole columns, where ADBC takes a value at a time."""

    def __init__(self, cursor: Any) -> None:
        self._cursor = cursor

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cursor, name)

    @cached_property
    def _rows(self) -> Iterator[Row]:
        batches = self._cursor.fetch_record_batch()
        return (row for batch in batches for row in zip(*(c.to_pylist() for c in batch.columns), strict=True))

    def fetchone(self) -> Row | None:
        return next(self._rows, None)

    def fetchmany(self, size: int = 1) -> list[Row]:
        return list(islice(self._rows, size))

    def fetchall(self) -> list[Row]:
        return list(self._rows)


class ExecutionContext(DefaultExecutionContext):
    def create_default_cursor(self) -> Any:
        return Cursor(super().create_default_cursor())
