"""Reads: a task for each endpoint of one version."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import datasource as source
from pyspark.sql.types import StructType

from .._channel import Channel
from .._scan import read
from ._types import arrow_schema, convert

# By default a task reads about this much from the store, or this many changes.
TASK_BYTES = 32 << 20
TASK_CHANGES = 1 << 20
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
        tasks = default_tasks(self.channel, self.request) if self.tasks is None else self.tasks
        return endpoints(self.channel, self.request, tasks)

    def read(self, partition: source.InputPartition) -> Iterator[pa.RecordBatch]:
        return read_endpoint(self.channel, partition, self.schema)


def is_feed(request: dict[str, Any]) -> bool:
    return request["changes_after"] is not None or bool(request["initial_scan"])


def default_tasks(channel: Channel, request: dict[str, Any]) -> int:
    if is_feed(request):
        unfiltered = request | {"columns": None, "where": None, "params": None}
        more: int = channel.plan(unfiltered).total_records // TASK_CHANGES
    else:
        more = channel.act("explain", request).bytes_read // TASK_BYTES
    return min(1 + more, MAX_ENDPOINTS)


def endpoints(channel: Channel, request: dict[str, Any], tasks: int) -> list[source.InputPartition]:
    info = channel.plan(request | {"endpoints": tasks})
    return [source.InputPartition(endpoint.ticket.ticket) for endpoint in info.endpoints]


def read_endpoint(
    channel: Channel, partition: source.InputPartition, columns: StructType
) -> Iterator[pa.RecordBatch]:
    schema = arrow_schema(columns)
    stream = channel.get(partition.value)
    # A feed adds its own columns if the schema has none of them.
    return (convert(batch.select(range(len(schema))), schema) for batch in read(stream))
