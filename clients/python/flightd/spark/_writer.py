"""Writes: one transaction, which takes the rows of one attempt at each task."""

import itertools
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage
from pyspark.sql.types import StructType

from .._channel import Channel
from .._connection import Connection, keep_alive_until
from .._errors import Error
from .._tasks import NoStoreError, write_task
from .._upload import upload
from ._types import arrow_schema, convert


@dataclass
class Held(WriterCommitMessage):
    key: str


@dataclass(frozen=True)
class Direct:
    """How tasks write straight to the store. Unless that is `required`, those that cannot do it upload."""

    command: tuple[str, ...]
    required: bool


# Until when the store counts as out of reach, by command and server. Spark reuses a Python worker, whose next
# tasks need not wait for the same failure.
failures: dict[tuple[Direct, str], float] = {}
FAILURE_SECONDS = 600


class Writer(DataSourceArrowWriter):
    """The server holds the rows of each attempt, and the driver accepts those that Spark counted.

    A request id for each task would not do. When an executor dies between two batches, its Python
    worker may see the input end as if it were whole, and that short upload would then be the one to count.
    """

    def __init__(
        self,
        channel: Channel,
        table: str,
        schema: StructType,
        start: dict[str, Any],
        transaction: str | None,
        direct: Direct | None,
    ) -> None:
        self.channel, self.schema, self.direct = channel, arrow_schema(schema.toNullable()), direct
        self.commits = transaction is None
        self.transaction = Connection(channel).transaction(transaction).id
        self.target = {"table": table, "transaction": self.transaction}
        # The held uploads of a merge share its command, and so become its one source.
        merges = start["mode"] == "merge"
        self.each = self.target | (start if merges else {}) | {"hold": True}
        try:  # An empty upload creates, checks or clears the table before any task runs.
            first = upload(channel, self.schema.empty_table(), self.each if merges else self.target | start)
            self.held: list[str] = [first.held] if merges else []
        except Error:
            self.abort([])
            raise

    def write(self, iterator: Iterator[pa.RecordBatch]) -> Held:
        batches = (convert(batch, self.schema) for batch in iterator)
        if self.direct and time.monotonic() > failures.get((self.direct, self.channel.url), 0):
            try:
                return self.write_direct(batches, self.direct)
            except NoStoreError as error:
                if self.direct.required:
                    raise
                failures[self.direct, self.channel.url] = time.monotonic() + FAILURE_SECONDS
                logging.getLogger("flightd").warning("uploading through the server, as %s", error)
        # Starting before the first batch arrives keeps the transaction from going idle.
        return Held(
            upload(self.channel, itertools.chain([self.schema.empty_table()], batches), self.each).held
        )

    def write_direct(self, batches: Iterator[pa.RecordBatch], direct: Direct) -> Held:
        task = TaskContext.get()
        command = [*direct.command, f"--workers={task.cpus() if task else 1}"]
        keep_alive_until(done := threading.Event(), self.channel, self.transaction)
        try:
            return Held(write_task(self.channel, self.target, self.schema, batches, command).held)
        finally:
            done.set()

    def accept(self, messages: list[Any]) -> None:
        held = self.held + [message.key for message in messages]
        self.channel.act("accept", {"transaction": self.transaction, "held": held})

    def commit(self, messages: list[Any]) -> None:
        self.accept(messages)
        if self.commits:
            Connection(self.channel).transaction(self.transaction).commit()

    def abort(self, messages: list[Any]) -> None:
        with suppress(Error):  # It expires anyway.
            Connection(self.channel).transaction(self.transaction).rollback()
