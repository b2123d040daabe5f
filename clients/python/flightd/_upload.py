"""Uploads that commit whole and once, or not at all."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.flight as flight

from ._channel import Channel, parse, unavailable
from ._columns import Converter
from ._display import ProgressBar, Report
from ._errors import InvalidError, NotFoundError, typed_errors
from ._json import command
from ._servers import Need, Server
from ._source import Source, to_arrow


def upload(channel: Channel, data: Any, request: Mapping[str, Any]) -> Report:
    def table_schema() -> pa.Schema:
        return channel.schema({"table": request["table"], "transaction": request.get("transaction")})

    @cache
    def row_type() -> pa.DataType | None:
        with suppress(NotFoundError):
            return None if request.get("replace_schema") else pa.struct(table_schema())
        return None

    clauses = (request.get("clauses") or "").lower()
    updates_all = re.search(r"\bthen\s+update\b(?!\s+set\s*[^\s*])", clauses)  # It lists no columns.
    keeps = request["mode"] if request.get("mode") == "upsert" or updates_all else None
    arrow = to_arrow(data, Converter(keeps=keeps, control=control_columns(request), target=row_type))
    if arrow is None or (isinstance(arrow, pa.Table) and arrow.shape == (0, 0)):  # As from DataFrame([]).
        removes = request.get("mode") == "overwrite" or re.search(r"\bby\s+source\b", clauses)
        if removes and isinstance(data, Iterator):
            raise InvalidError(
                f"the iterator is empty or used up; to {request['mode']} with no rows, give []"
            )
        if "on" in request:  # The columns that only the data would have cannot be named.
            request = {**request, "latest_by": None}
        if clauses and not removes:
            request = {**request, "clauses": "WHEN MATCHED THEN DO NOTHING", "params": None}
        try:  # The server still checks the request, and an overwrite still removes rows.
            arrow = pa.Table.from_batches([], table_schema())
        except NotFoundError:  # There are no columns to create it with.
            return Report(version=0, rows=0)
    source = Source(arrow)
    descriptor = flight.FlightDescriptor.for_command(command({**request, "end_marker": True}))

    marked = False

    def send(server: Server, messages: Iterator[pa.RecordBatch] | None) -> Report:
        """Without the end marker the server commits nothing, so None only asks for an earlier outcome."""
        nonlocal marked
        writer, replies = server.client.do_put(descriptor, source.schema, server.options)
        rows = 0
        try:
            if messages is not None:
                for batch in messages:
                    if not write(writer, batch):
                        break
                    rows += batch.num_rows
                    bar.show(rows, source.rows)
                else:
                    marked = True
                    write(writer, pa.py_buffer(b"end"))
        except BaseException:
            with suppress(pa.ArrowException, OSError):  # The server's complaint would hide the cause.
                writer.close()
            raise
        with writer:  # Closing raises the server's refusal, in place of any error here.
            writer.done_writing()
            reply = replies.read()
        return parse(reply)

    def attempt(server: Server) -> Report | None:
        if not source.spent:
            return send(server, source.messages())
        with suppress(InvalidError), typed_errors():
            return send(server, None)
        return None

    if not source.repeatable:  # It must not be used up on a server that is no longer the primary.
        channel.servers.forget()
    with ProgressBar(f"Writing {request['table']}") as bar:
        outcome = channel.call(attempt, request.get("request_id"), need=Need.PRIMARY)
    if outcome is None:
        cause = "the connection broke during the upload, and its stream cannot be read twice"
        raise unavailable(cause, request.get("request_id"), unknown=marked)
    return outcome


def control_columns(request: Mapping[str, Any]) -> frozenset[str]:
    """Returns the names that a merge's key, `latest_by` and clauses may use, in lower case."""
    if not request.get("clauses"):
        return frozenset()
    named = [*(request["on"] or ()), request.get("latest_by") or "", *re.findall(r"\w+", request["clauses"])]
    return frozenset(name.lower() for name in named)


def write(writer: Any, message: pa.RecordBatch | pa.Buffer) -> bool:
    """Returns False if the call has ended. Closing the writer then says why."""
    try:
        if isinstance(message, pa.RecordBatch):
            writer.write_batch(message)
        else:
            writer.write_metadata(message)
    except (flight.FlightError, OSError):
        return False
    return True
