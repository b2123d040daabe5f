"""Reads: a task for each endpoint of one version."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.flight as flight
from pyspark.sql import datasource as source
from pyspark.sql.types import StructType

from .._channel import Channel
from .._scan import read
from ._types import arrow_schema, convert

# By default a task reads about this much from the store.
TASK_BYTES = 32 << 20
MAX_ENDPOINTS = 4096


class Reader(source.DataSourceReader):
    """It must not have `pushFilters`. Spark keeps one reader for each `load`, whatever query it was made
    for, so any other use of that DataFrame would lose the rows that this query's filters leave out.
    """

    def __init__(
        self, channel: Channel, request: dict[str, Any], schema: StructType, tasks: int | None
    ) -> None:
        self.channel, self.request, self.schema, self.tasks = channel, request, schema, tasks

    def partitions(self) -> list[source.InputPartition]:
        tasks = self.tasks
        if tasks is None:
            tasks = min(1 + self.channel.act("explain", self.request).bytes_read // TASK_BYTES, MAX_ENDPOINTS)
        info = self.channel.plan(self.request | {"endpoints": tasks})
        return [source.InputPartition(endpoint.ticket.ticket) for endpoint in info.endpoints]

    def read(self, partition: source.InputPartition) -> Iterator[pa.RecordBatch]:
        channel, schema = self.channel, arrow_schema(self.schema)
        stream = channel.call(lambda: channel.client.do_get(flight.Ticket(partition.value), channel.options))
        return (convert(batch, schema) for batch in read(stream))
