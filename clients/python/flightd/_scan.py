"""Reads that can be repeated."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import Any, Self

import pyarrow as pa
import pyarrow.flight as flight

from ._channel import Channel
from ._display import ProgressBar, Report
from ._errors import InvalidError, typed_errors
from ._json import Encoded, command
from ._pushdown.condition import TRUE, Condition
from ._servers import Server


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

    @cached_property
    def _request(self) -> dict[str, Any]:
        request: dict[str, Any] = json.loads(self._ticket, parse_float=Encoded)
        return request

    @property
    def _takes_filters(self) -> bool:
        """A further filter must come after the scan's limit, and the server would apply it before."""
        return "sql" not in self._request and "limit" not in self._request

    def _narrow(self, columns: Sequence[str] | None, where: Condition, limit: int | None) -> "Scan":
        """Returns a scan of the same version that reads less, with no call to the server.

        `where` needs _takes_filters. A SELECT stays as it is, so the caller also selects and limits.
        """
        if "sql" in self._request:
            return self
        request, schema = dict(self._request), self.schema
        if columns is not None:
            request["columns"], schema = columns, pa.schema(map(schema.field, columns))
        if where.text != TRUE.text:
            own = request.get("where")  # It may end in a comment.
            request["where"] = f"({own}\n) AND ({where.text})" if own else where.text
            request["params"] = [*request.get("params", ()), *where.params]
        if limit is not None:
            request["limit"] = min(limit, request.get("limit", limit))
        narrow = Scan(self._channel, command(request), self.version)
        narrow._schema = schema
        return narrow

    def _open(self, server: Server) -> flight.FlightStreamReader:
        return server.client.do_get(flight.Ticket(self._ticket), server.options)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return read(self._channel.get(self._ticket))

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)

    def to_reader(self) -> pa.RecordBatchReader:
        return self._channel.read(self._ticket, lambda server: self._open(server).to_reader())

    def to_arrow(self) -> pa.Table:
        return self._collect(None)

    def head(self, num_rows: int = 5) -> pa.Table:
        """Returns some of the rows, and reads no more than it must."""
        if num_rows < 0:
            raise InvalidError(f"head takes a number of rows, and {num_rows} is negative")
        return self._narrow(None, TRUE, num_rows)._collect(num_rows)

    def _collect(self, limit: int | None) -> pa.Table:
        def attempt(server: Server) -> pa.Table:
            stream, batches, rows = self._open(server), [], 0
            schema = stream.schema
            for batch in first_rows(read(stream), limit):
                batches.append(batch)
                rows += batch.num_rows
                bar.show(rows, self._rows)
            return pa.Table.from_batches(batches, schema)

        with ProgressBar("Reading") as bar:
            return self._channel.read(self._ticket, attempt)

    def to_pandas(self, **options: Any) -> Any:
        """The options are those of pyarrow.Table.to_pandas."""
        return self.to_arrow().to_pandas(**options)

    def to_dataset(self) -> Any:
        """Returns a pyarrow Dataset, whose readers push their columns and filters to the server."""
        from ._pushdown.dataset import Dataset

        return Dataset.of(self)

    def to_polars(self, *, lazy: bool = False) -> Any:
        """Returns a DataFrame, or a LazyFrame that pushes its columns and filters to the server."""
        if lazy:
            from ._pushdown.lazy_frame import lazy_frame

            return lazy_frame(self)
        return import_module("polars").from_arrow(self.to_arrow(), rechunk=False)

    def explain(self) -> Report:
        """Counts the files, row groups and rows that the scan reads."""
        if "sql" in self._request:
            raise InvalidError("this scan comes from a SELECT; run the statement with EXPLAIN before it")
        return self._channel.act("explain", self._request)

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


def first_rows(batches: Iterable[pa.RecordBatch], limit: int | None) -> Iterator[pa.RecordBatch]:
    """Yields batches until they hold `limit` rows, if there is a limit."""
    for batch in batches:
        if limit is not None and (limit := limit - batch.num_rows) <= 0:
            yield batch.slice(0, batch.num_rows + limit)
            return
        yield batch
