"""Streaming writes: a transaction for each micro-batch, which commits at most once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import DataSourceStreamArrowWriter, WriterCommitMessage

from .._connection import Connection
from .._errors import InvalidError
from ._writer import Held, Writer


@dataclass
class Written(WriterCommitMessage):
    writer: Writer
    held: Held
    query_id: str


class StreamWriter(DataSourceStreamArrowWriter):
    """Spark makes one to write a micro-batch and another to commit it, so messages carry the first's Writer.

    After a crash Spark repeats the last micro-batch, which may have committed. So the commit's request id is
    made of the batch's number and the query's id, which is in its checkpoint. Only tasks are told that id.
    """

    def __init__(self, writer: Writer) -> None:
        self.writer = writer

    def write(self, iterator: Iterator[pa.RecordBatch]) -> Written:
        task = TaskContext.get()
        query_id = task and task.getLocalProperty("sql.streaming.queryId")
        if not query_id:
            raise InvalidError("Spark gave no id for the streaming query, so a row could be written twice")
        return Written(self.writer, self.writer.write(iterator), query_id)

    def commit(self, messages: list[Any], batchId: int) -> None:
        if not messages:
            self.writer.commit([])
            return
        self.writer.abort([])
        writer = messages[0].writer
        writer.accept([message.held for message in messages])
        transaction = Connection(writer.channel).transaction(writer.transaction)
        try:
            transaction.commit(request_id=f"spark-{messages[0].query_id}-{batchId}")
        except InvalidError as error:
            if "was already used for another command" not in str(error):
                raise
            writer.abort([])

    def abort(self, messages: list[Any], batchId: int) -> None:
        self.writer.abort([])
        if written := next(filter(None, messages), None):
            written.writer.abort([])
