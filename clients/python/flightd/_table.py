"""What can be done with one table."""

import datetime as dt
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import pyarrow as pa

from ._changes import Changes
from ._channel import Channel, OnProgress, identified
from ._display import Picture, ProgressBar, Report, Rows
from ._json import command, encode
from ._scan import Scan
from ._upload import upload

Names = str | Sequence[str]
Params = Iterable[Any]
Columns: TypeAlias = pa.Schema | Mapping[str, str | pa.DataType]


class WriteOptions(TypedDict, total=False):
    """What every write takes. A request_id is made up unless one is given."""

    expected_version: int | None
    note: str | None
    request_id: str | None


class UploadOptions(WriteOptions, total=False):
    add_columns: bool


class KeyedOptions(UploadOptions, total=False):
    """`latest_by` names the column whose greatest value picks one of the rows that share a key."""

    latest_by: str | None
    null_keys_match: bool


def names(given: Names | None) -> Sequence[str] | None:
    return [given] if isinstance(given, str) else given


def typed(columns: Columns | None) -> Columns | None:
    """Returns columns as the server takes them: a schema, or the names of types."""
    if isinstance(columns, Mapping) and any(isinstance(kind, pa.DataType) for kind in columns.values()):
        return pa.schema(columns)
    return columns


class Table:
    """A table's name on a connection or in a transaction. The first upload creates the table."""

    def __init__(self, channel: Channel, name: str, transaction: str | None) -> None:
        self.name = name
        self._channel = channel
        self._target = {"table": name, "transaction": transaction}

    def __repr__(self) -> str:
        return f"<flightd.Table {self.name!r} at {self._channel.url}>"

    def _ask(self, action: str, **body: Any) -> Report:
        return self._channel.act(action, {"table": self.name, **body})

    def _write(self, action: str, progress: OnProgress | None = None, **body: Any) -> Report:
        return self._channel.act(action, identified({**self._target, **body}), progress)

    def _upload(self, data: Any, **request: Any) -> Report:
        return upload(self._channel, data, identified({**self._target, **request}))

    def scan(
        self,
        columns: Names | None = None,
        where: str | None = None,
        params: Params | None = None,
        *,
        limit: int | None = None,
        version: int | None = None,
        as_of: dt.datetime | str | None = None,
    ) -> Scan:
        """Plans a read of the present version, or an earlier one. `params` fill the ? marks of `where`."""
        request = {"columns": names(columns), "where": where, "params": params, "limit": limit}
        scan = Scan._plan(self._channel, {**self._target, **request, "version": version, "as_of": as_of})
        if "duckdb" not in sys.modules:  # Other programs need not wait for pyarrow.dataset to be imported.
            return scan
        from ._pushdown.dataset import DatasetScan

        return DatasetScan(scan)

    def count(
        self,
        where: str | None = None,
        params: Params | None = None,
        *,
        version: int | None = None,
        as_of: dt.datetime | str | None = None,
    ) -> int:
        """Counts the rows that match, in the server."""
        request = {"columns": [], "where": where, "params": params, "version": version, "as_of": as_of}
        rows: int = Scan(self._channel, command({**self._target, **request}), None).to_arrow().num_rows
        return rows

    def changes(
        self,
        after: int | None = None,
        until: int | None = None,
        *,
        follow: bool = False,
        columns: Names | None = None,
        where: str | None = None,
        params: Params | None = None,
        table_id: int | None = None,
    ) -> Changes:
        """Plans a read of the rows that changed after a version, up to `until` or the latest.

        Without `after`, it starts with the table's rows, as inserts. `follow` waits for later commits.
        """
        span = {"changes_after": after, "initial_scan": after is None, "version": until, "follow": follow}
        request = {"columns": names(columns), "where": where, "params": params, "table_id": table_id}
        return Changes._plan(self._channel, {**self._target, **span, **request})

    @property
    def schema(self) -> pa.Schema:
        return self._channel.schema(self._target)

    def append(self, data: Any, **options: Unpack[UploadOptions]) -> Report:
        """Adds a pandas or Polars frame, a DuckDB result, Arrow data, an iterable of those, or of dicts."""
        return self._upload(data, **options)

    def overwrite(
        self,
        data: Any,
        where: str | None = None,
        params: Params | None = None,
        *,
        replace_schema: bool = False,
        **options: Unpack[UploadOptions],
    ) -> Report:
        """Replaces all rows, or those that match `where`."""
        scope = {"where": where, "params": params, "replace_schema": replace_schema}
        return self._upload(data, mode="overwrite", **scope, **options)

    def overwrite_partitions(self, data: Any, **options: Unpack[UploadOptions]) -> Report:
        """Replaces the partitions that the data has rows of. The table must be partitioned."""
        return self._upload(data, mode="overwrite_partitions", **options)

    def upsert(self, data: Any, on: Names, **options: Unpack[KeyedOptions]) -> Report:
        """Updates the rows whose key the data holds, and adds the rest. Columns that it lacks are kept."""
        return self._upload(data, mode="upsert", on=names(on), **options)

    def merge(
        self,
        data: Any,
        on: Names,
        clauses: str,
        params: Params | None = None,
        **options: Unpack[KeyedOptions],
    ) -> Report:
        """Applies the WHEN clauses of SQL's MERGE, in which `s` is the data and `t` the table."""
        return self._upload(data, mode="merge", on=names(on), clauses=clauses, params=params, **options)

    def delete(self, where: str, params: Params | None = None, **options: Unpack[WriteOptions]) -> Report:
        return self._write("delete", where=where, params=params, **options)

    def update(
        self,
        set: Mapping[str, str],
        where: str,
        params: Params | None = None,
        **options: Unpack[WriteOptions],
    ) -> Report:
        """Sets columns to SQL expressions. `params` fill the marks of `set`, then those of `where`."""
        for column, value in set.items():
            if not isinstance(value, str) and encode(value).startswith('"'):  # Its text would be run as SQL.
                raise TypeError(f"{value!r} is no expression: set {column!r} to '?', and give it in params")
        return self._write("update", set=set, where=where, params=params, **options)

    def truncate(self, **options: Unpack[WriteOptions]) -> Report:
        return self._write("truncate", **options)

    def drop(self, **options: Unpack[WriteOptions]) -> Report:
        """Removes the table with all its versions."""
        return self._write("drop_table", **options)

    def restore(self, version: int, **options: Unpack[WriteOptions]) -> Report:
        return self._write("restore", version=version, **options)

    def alter(
        self,
        *,
        cluster_by: Names | None = None,
        properties: Mapping[str, Any] | None = None,
        add_columns: Columns | None = None,
        rename_columns: Mapping[str, str] | None = None,
        widen_columns: Columns | None = None,
        drop_columns: Names | None = None,
        drop_not_null: Names | None = None,
        column_comments: Mapping[str, str | None] | None = None,
        rename_to: str | None = None,
        **options: Unpack[WriteOptions],
    ) -> Report:
        """Changes keys, properties, columns or the name, and rewrites nothing.

        `cluster_by=[]` removes the keys, and `cluster_by="auto"` lets the server choose them.
        After `rename_to`, this object still stands for the old name.
        """
        changes: dict[str, Any] = {
            "cluster_by": cluster_by,
            "properties": properties,
            "add_columns": typed(add_columns),
            "rename_columns": rename_columns,
            "widen_columns": typed(widen_columns),
            "drop_columns": names(drop_columns),
            "drop_not_null": names(drop_not_null),
            "column_comments": column_comments,
            "rename_to": rename_to,
        }
        return self._write("alter_table", **changes, **options)

    def optimize(
        self,
        where: str | None = None,
        params: Params | None = None,
        *,
        full: bool = False,
        purge: bool = False,
        dry_run: bool = False,
        max_bytes: int | None = None,
        properties: Mapping[str, Any] | None = None,
        progress: OnProgress | None = None,
        **options: Unpack[WriteOptions],
    ) -> Report:
        """Clusters new rows and merges small files. With `full`, it rebuilds the table."""
        scope: dict[str, Any] = {"where": where, "params": params, "full": full, "purge": purge}
        scope |= {"dry_run": dry_run, "max_bytes": max_bytes, "properties": properties}
        with ProgressBar(f"Optimizing {self.name}") as bar:
            show = progress or (lambda now: bar.show(now.rows_done, now.rows_total))
            return self._write("optimize", show, **scope, **options)

    def vacuum(
        self, retain_seconds: int | None = None, *, dry_run: bool = False, **options: Unpack[WriteOptions]
    ) -> Report:
        """Forgets old versions, and deletes the files that only they held."""
        return self._ask(
            "vacuum", **identified({"retain_seconds": retain_seconds, "dry_run": dry_run, **options})
        )

    def describe(self, *, version: int | None = None, as_of: dt.datetime | str | None = None) -> Report:
        return self._ask("describe", **self._target, version=version, as_of=as_of)

    def files(self, *, version: int | None = None, as_of: dt.datetime | str | None = None) -> Rows:
        return Rows(self._ask("files", **self._target, version=version, as_of=as_of).files)

    def history(self, limit: int | None = None) -> Rows:
        """Lists the commits, newest first."""
        return Rows(self._ask("history", limit=limit).commits)

    def clustering_quality(
        self,
        columns: Names | None = None,
        where: str | None = None,
        params: Params | None = None,
        *,
        grain: Literal["file", "row_group"] = "file",
    ) -> Report:
        """Reports how well filters on the columns, by default the keys, can skip."""
        return self._ask(
            "clustering_quality", columns=names(columns), where=where, params=params, grain=grain
        )

    def advise_clustering(self) -> Report:
        """Ranks sets of keys by what the latest scans would have read."""
        return self._ask("advise_clustering")

    def layout_picture(
        self, columns: Names | None = None, where: str | None = None, params: Params | None = None
    ) -> Picture:
        """Draws the files' boxes on one or two columns, and marks those that `where` reads."""
        return Picture(self._ask("layout_picture", columns=names(columns), where=where, params=params).svg)
