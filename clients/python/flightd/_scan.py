"""Reads that can be repeated."""

import json
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, Self

import pyarrow as pa
import pyarrow.flight as flight

from ._channel import Channel
from ._display import ProgressBar, Report
from ._errors import InvalidError, typed_errors
from ._json import Encoded


class Scan:
    """The rows of one version that a request picks. Nothing is held: each use reads them anew.

    DuckDB, Polars and pyarrow take a Scan as an Arrow stream. Iterating gives record batches.
    """

    def __init__(self, channel: Channel, ticket: bytes, version: int | None) -> None:
        self._channel, self._ticket = channel, ticket
        self._rows: int | None = None
        self._schema: pa.Schema | None = None
        self.version = version

    @classmethod
    def _plan(cls, channel: Channel, request: Mapping[str, Any]) -> Self:
        info = channel.plan(request)
        scan = cls(
            channel, info.endpoints[0].ticket.ticket, json.loads(info.app_metadata or "{}").get("version")
        )
        scan._rows, scan._schema = info.total_records if info.total_records >= 0 else None, info.schema
        return scan

    @property
    def schema(self) -> pa.Schema:
        if self._schema is None:
            with self.to_reader() as reader:
                self._schema = reader.schema
        return self._schema

    def _open(self) -> flight.FlightStreamReader:
        return self._channel.client.do_get(flight.Ticket(self._ticket), self._channel.options)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return read(self._channel.call(self._open))

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)

    def to_reader(self) -> pa.RecordBatchReader:
        return self._channel.call(lambda: self._open().to_reader())

    def to_arrow(self) -> pa.Table:
        def attempt() -> pa.Table:
            stream, batches, rows = self._open(), [], 0
            schema = stream.schema
            for batch in read(stream):
                batches.append(batch)
                rows += batch.num_rows
                bar.show(rows, self._rows)
            return pa.Table.from_batches(batches, schema)

        with ProgressBar("Reading") as bar:
            return self._channel.call(attempt)

    def to_pandas(self, **options: Any) -> Any:
        """The options are those of pyarrow.Table.to_pandas."""
        return self.to_arrow().to_pandas(**options)

    def to_polars(self) -> Any:
        return import_module("polars").from_arrow(self.to_arrow(), rechunk=False)

    def explain(self) -> Report:
        """Counts the files, row groups and rows that the scan reads."""
        request = json.loads(self._ticket, parse_float=Encoded)
        if "sql" in request:
            raise InvalidError("this scan comes from a SELECT; run the statement with EXPLAIN before it")
        return self._channel.act("explain", request)

    def __repr__(self) -> str:
        columns = ", ".join(f"{field.name}: {field.type}" for field in self.schema)
        return f"<flightd.Scan of version {self.version} ({columns})>"


def read(stream: flight.FlightStreamReader) -> Iterator[pa.RecordBatch]:
    """Yields a stream's batches, and stops the server's work if the caller leaves early."""
    try:
        with typed_errors():
            for chunk in stream:
                if chunk.data is not None:
                    yield chunk.data
    finally:
        stream.cancel()
