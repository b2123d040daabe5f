"""Streaming reads: each micro-batch is the changes between two versions."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import datasource as source
from pyspark.sql.streaming.datasource import ReadLimit, SupportsTriggerAvailableNow
from pyspark.sql.types import StructType

from .._changes import Changes
from .._channel import Channel
from ._reader import default_tasks, endpoints, read_endpoint

Offset = dict[str, Any]


class StreamReader(source.DataSourceStreamReader, SupportsTriggerAvailableNow):
    """An offset is a version, with the table's id so that a checkpoint cannot be used on another table.

    The first offset has the options instead. If they give no version, the first micro-batch is the rows of
    the version at its end, and so is the same when Spark repeats it.
    """

    def __init__(
        self, channel: Channel, request: dict[str, Any], schema: StructType, tasks: int | None
    ) -> None:
        self.channel, self.request, self.schema, self.tasks = channel, request, schema, tasks
        self.final: Offset | None = None

    def initialOffset(self) -> Offset:
        return {"version": self.request["changes_after"], "initial_scan": self.request["initial_scan"]}

    def prepareForTriggerAvailableNow(self) -> None:
        self.final = self._head(None)

    def latestOffset(self, start: Offset, limit: ReadLimit) -> Offset:
        return self.final or self._head(start.get("table_id"))

    def _head(self, table_id: int | None) -> Offset:
        request = {"table": self.request["table"], "initial_scan": True, "table_id": table_id, "columns": []}
        head = Changes._plan(self.channel, request)
        return {"version": head.version, "table_id": head.table_id}

    def partitions(self, start: Offset, end: Offset) -> Sequence[source.InputPartition]:
        last, loaded = end["version"], self.request["version"]
        request = self.request | {
            "changes_after": last if start["version"] is None else start["version"],
            "initial_scan": start.get("initial_scan"),
            "version": last,
            "table_id": start.get("table_id", end["table_id"]),
        }
        tasks = default_tasks(self.channel, request) if self.tasks is None else self.tasks
        if last < loaded:
            # A micro-batch that is repeated after a restart must have the columns that `load` has now seen.
            where = f"_commit_version <= {last} AND ({request['where'] or 'true'}\n)"
            request |= {"version": loaded, "where": where}
        return endpoints(self.channel, request, tasks)

    def read(self, partition: source.InputPartition) -> Iterator[pa.RecordBatch]:
        return read_endpoint(self.channel, partition, self.schema)
