"""Writes: one transaction, which takes the rows of one attempt at each task."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage
from pyspark.sql.types import StructType

from .._channel import Channel
from .._connection import Connection
from .._errors import Error
from .._upload import upload
from ._types import arrow_schema, convert


@dataclass
class Held(WriterCommitMessage):
    key: str


class Writer(DataSourceArrowWriter):
    """Attempts upload with `hold`, and the driver accepts those that Spark counted.

    A request id for each task would not do. When an executor dies between two batches, its Python
    worker may see the input end as if it were whole, and that short upload would then be the one to count.
    """

    def __init__(
        self, channel: Channel, table: str, schema: StructType, start: dict[str, Any], transaction: str | None
    ) -> None:
        self.channel, self.schema = channel, arrow_schema(schema.toNullable())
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
        # Starting before the first batch arrives keeps the transaction from going idle.
        chunks = itertools.chain(
            [self.schema.empty_table()], (convert(batch, self.schema) for batch in iterator)
        )
        return Held(upload(self.channel, chunks, self.each).held)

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
