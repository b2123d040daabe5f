"""Reads: a task for each endpoint of one version."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.flight as flight
from pyspark.sql import datasource as source
from pyspark.sql.types import StructType

from .._channel import Channel
from .._errors import InvalidError
from .._scan import Scan, read
from ._types import arrow_schema, convert, spark_schema

# By default a task reads about this much from the store.
TASK_BYTES = 32 << 20
MAX_ENDPOINTS = 4096

CONDITIONS: dict[type[source.Filter], str] = {
    source.EqualTo: "= ?",
    source.EqualNullSafe: "IS NOT DISTINCT FROM ?",
    source.GreaterThan: "> ?",
    source.GreaterThanOrEqual: ">= ?",
    source.LessThan: "< ?",
    source.LessThanOrEqual: "<= ?",
    source.In: "IN (?)",
    source.IsNull: "IS NULL",
    source.IsNotNull: "IS NOT NULL",
}
PATTERNS: dict[type[source.Filter], str] = {
    source.StringStartsWith: "{}%",
    source.StringEndsWith: "%{}",
    source.StringContains: "%{}%",
}


class Reader(source.DataSourceReader):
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


class FilteringReader(Reader):
    """Adds a query's own filters to the scan.

    It is not the default, because Spark keeps one reader for each `load`, whatever query it was made
    for. Any other use of that DataFrame would lose the rows that this query's filters leave out.
    """

    def pushFilters(self, filters: list[source.Filter]) -> Iterable[source.Filter]:
        own = spark_schema(Scan._plan(self.channel, self.request).schema)
        # A column that the user's schema casts may compare otherwise on the server.
        same = {
            given.name
            for given, field in zip(self.schema, own, strict=True)
            if given.dataType == field.dataType
        }
        return [pushed for pushed in filters if not self.push(pushed, same)]

    def push(self, pushed: source.Filter, columns: set[str]) -> bool:
        if not (found := condition(pushed, columns)):
            return False
        where, params = self.request["where"], self.request["params"] or []
        # The line break ends any comment in the user's filter.
        narrower = {
            "where": f"({where}\n) AND {found[0]}" if where else found[0],
            "params": params + found[1],
        }
        try:
            self.channel.plan(self.request | narrower)
        except (InvalidError, TypeError):  # Spark applies what flightd cannot.
            return False
        self.request = self.request | narrower
        return True


def condition(pushed: Any, columns: set[str]) -> tuple[str, list[Any]] | None:
    """Returns a filter as SQL and its parameters, if it is of a known kind and on one of the columns."""
    kind = type(pushed)
    if kind is source.Not:
        inner = condition(pushed.child, columns)
        return inner and (f"NOT ({inner[0]})", inner[1])
    if kind not in CONDITIONS | PATTERNS or pushed.attribute[0] not in columns:
        return None
    name = ".".join('"' + part.replace('"', '""') + '"' for part in pushed.attribute)
    if kind in PATTERNS:
        return f"{name} LIKE ? ESCAPE '!'", [PATTERNS[kind].format(re.sub("[!%_]", r"!\g<0>", pushed.value))]
    return f"{name} {CONDITIONS[kind]}", [pushed.value] if "?" in CONDITIONS[kind] else []
