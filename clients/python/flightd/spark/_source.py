"""The data source, and its options."""

import json
from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql.datasource import DataSource
from pyspark.sql.types import StructType

from .._channel import Channel
from .._connection import connect
from .._errors import InvalidError
from .._scan import Scan
from .._tasks import task_command
from ._reader import Reader, is_feed
from ._stream_reader import StreamReader
from ._stream_writer import StreamWriter
from ._types import spark_schema
from ._writer import Direct, Writer

COMMON = ("path", "url", "token", "tls_root_certs")
READ: tuple[str, ...] = (
    *COMMON,
    "columns",
    "where",
    "params",
    "version",
    "as_of",
    "tasks",
    "changes_after",
    "initial_scan",
)
READ += ("spread_reads",)
WRITE = (
    *COMMON,
    "transaction",
    "note",
    "add_columns",
    "replace_schema",
    "direct",
    "binary",
    "memory",
    "store",
)
MERGE = (
    *COMMON,
    "transaction",
    "note",
    "add_columns",
    "on",
    "clauses",
    "params",
    "latest_by",
    "null_keys_match",
)
UPDATE_OR_INSERT = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
# Spark passes these on to a stream's writer.
SPARKS_OWN = ("checkpointlocation", "queryname")


def register(spark: SparkSession) -> None:
    """Adds the format "flightd" to a session."""
    spark.dataSource.register(FlightdSource)


class FlightdSource(DataSource):
    """Spark pickles it after `schema`, so a DataFrame keeps the version that `load` saw."""

    @classmethod
    def name(cls) -> str:
        return "flightd"

    def schema(self) -> StructType:
        return spark_schema(self._scan.schema)

    def reader(self, schema: StructType) -> Reader:
        return Reader(self._channel, self._loaded(schema), schema, self._json("tasks", int, "a number"))

    def streamReader(self, schema: StructType) -> StreamReader:
        if not is_feed(self._request):
            raise InvalidError(
                "a stream reads the change feed: give the option changes_after a version, "
                "or set initial_scan to true to start with the table's rows"
            )
        if "version" in self.options or "as_of" in self.options:
            raise InvalidError("a stream has no last version; give the first as changes_after")
        return StreamReader(self._channel, self._loaded(schema), schema, self._json("tasks", int, "a number"))

    def _loaded(self, schema: StructType) -> dict[str, Any]:
        # A schema that the user gives picks the columns.
        return self._request | {"columns": schema.names, "version": self._scan.version, "as_of": None}

    def writer(self, schema: StructType, overwrite: bool) -> Writer:
        start: dict[str, Any] = {key: self._flag(key) for key in ("add_columns", "replace_schema")}
        start |= {"mode": "overwrite" if overwrite else "append", "note": self.options.get("note")}
        direct = None
        if "on" not in self.options and "clauses" not in self.options:
            check_names(self.options, WRITE)
            direct = self._direct
        elif overwrite:
            raise InvalidError('a merge takes mode("append"), as it keeps the rows that it does not change')
        else:
            start |= self._merge
        return Writer(self._channel, self._table, schema, start, self.options.get("transaction"), direct)

    def streamWriter(self, schema: StructType, overwrite: bool) -> StreamWriter:
        if "transaction" in self.options:
            raise InvalidError("a stream commits each micro-batch by itself, so it takes no transaction")
        return StreamWriter(self.writer(schema, overwrite))

    @cached_property
    def _channel(self) -> Channel:
        get = self.options.get
        access: dict[str, Any] = {"token": get("token"), "tls_root_certs": get("tls_root_certs")}
        return connect(get("url"), **access, spread_reads=self._flag("spread_reads"))._channel

    @property
    def _table(self) -> str:
        if "path" not in self.options:
            raise InvalidError('name the table, as in load("sales") or save("sales")')
        return self.options["path"]

    @cached_property
    def _scan(self) -> Scan:
        request = self._request
        if is_feed(
            request
        ):  # When a stream restarts, vacuum may have forgotten the version that it began at.
            request |= {"changes_after": None, "initial_scan": True}
        return Scan._plan(self._channel, request)

    @property
    def _request(self) -> dict[str, Any]:
        check_names(self.options, READ)
        return {
            "table": self._table,
            "columns": self._names("columns"),
            "where": self.options.get("where"),
            "params": self._json("params", list, "a JSON list, such as json.dumps gives"),
            "version": self._json("version", int, "a number"),
            "as_of": self.options.get("as_of"),
            "changes_after": self._json("changes_after", int, "a number"),
            "initial_scan": self._flag("initial_scan") or None,
        }

    @property
    def _direct(self) -> Direct | None:
        get, required = self.options.get, self._json("direct", bool, "true or false")
        command = task_command(get("binary", "flightd"), "write", get("memory", "512MiB"), get("store"))
        return None if required is False else Direct(command, bool(required))

    @property
    def _merge(self) -> dict[str, Any]:
        check_names(self.options, MERGE)
        return {
            "mode": "merge",
            "on": self._names("on"),
            "clauses": self.options.get("clauses", UPDATE_OR_INSERT),
            "params": self._json("params", list, "a JSON list, such as json.dumps gives"),
            "latest_by": self.options.get("latest_by"),
            "null_keys_match": self._flag("null_keys_match"),
        }

    def _names(self, key: str) -> Any:
        text = self.options.get(key)
        if text is None or text.lstrip().startswith("["):
            return self._json(key, list, "a JSON list, or names with commas between them")
        return [name.strip() for name in text.split(",")]

    def _flag(self, key: str) -> bool:
        return bool(self._json(key, bool, "true or false"))

    def _json(self, key: str, kind: type, wanted: str) -> Any:
        """Spark passes every option as text."""
        if (text := self.options.get(key)) is None:
            return None
        try:
            value = json.loads(text.lower() if kind is bool else text, parse_float=Decimal)
        except ValueError:
            value = None
        if not isinstance(value, kind):
            raise InvalidError(f"the option {key} must be {wanted}, not {text!r}")
        return value


def check_names(options: Mapping[str, str], known: tuple[str, ...]) -> None:
    for key in options:
        if key.lower() not in (*known, *SPARKS_OWN):
            raise InvalidError(f"unknown option {key!r}; flightd takes {', '.join(known[1:])}")
