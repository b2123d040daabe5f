"""flightd, called by bare pyarrow over loopback."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from benchmarks import sales, tables
from benchmarks.engines.base import Engine, Layout, merge_clauses
from benchmarks.server import Client, Server
from benchmarks.tables import TABLE
from benchmarks.timing import OURS, UNIX
from benchmarks.workloads import Workload


class Remote(Engine):
    """A connection to a server that runs already."""

    name = OURS
    storage = "flightd"

    def __init__(self, url: str) -> None:
        self.client = Client(url)
        self.client.client.wait_for_available()

    def close(self) -> None:
        self.client.client.close()

    def connector(self) -> Callable[[], Engine]:
        return partial(Remote, self.client.url)

    def create(self, workload: Workload) -> None:
        self.client.create(TABLE, workload.rows().schema, cluster_by=workload.keys)

    def append(self, rows: pa.Table) -> None:
        self.client.put(TABLE, rows)

    def optimize(self, workload: Workload) -> None:
        tables.rebuild(self.client)

    def stored_bytes(self) -> int:
        return int(self.client.act("describe", table=TABLE)["bytes"])

    def warm(self) -> None:
        tables.warm(self.client)

    def scan(self, terms: sales.Filter | None = None, columns: list[str] | None = None) -> Any:
        options = {"where": terms and sales.sql(terms), "columns": columns}
        return self.client.get(TABLE, **{name: value for name, value in options.items() if value})

    def select(self, sql: str) -> pa.Table:
        return self.client.select(sql).read_all()

    def delete(self, where: str) -> None:
        self.client.act("delete", table=TABLE, where=where)

    def update(self, where: str, column: str, value: str) -> None:
        self.client.act("update", table=TABLE, where=where, set={column: value})

    def upsert(self, rows: pa.Table, on: list[str]) -> None:
        self.client.put(TABLE, rows, mode="upsert", on=on, expected_rows=rows.num_rows)

    def merge(self, events: pa.Table, on: str, newer: str) -> None:
        options = {"on": on, "clauses": merge_clauses(newer), "expected_rows": events.num_rows}
        self.version = self.client.put(TABLE, events, mode="merge", **options)["version"]

    def last_changes(self) -> Any:
        return self.client.get(TABLE, changes_after=self.version - 1, version=self.version)


class Flightd(Remote):
    """A server of its own, and a connection to it."""

    def __init__(self, folder: Path, *flags: str) -> None:
        self.server = Server(folder, *flags)
        super().__init__(self.server.url)

    def close(self) -> None:
        super().close()
        self.server.stop()

    def load(self, workload: Workload, layout: Layout) -> None:
        """A LOADED table has `auto_optimize` off. A clustered one has the default properties."""
        tables.load(self.client, workload.rows(), workload.keys)
        if layout:
            self.optimize(workload)
            self.client.act("vacuum", table=TABLE, retain_seconds=0)
            self.client.act("alter_table", table=TABLE, properties={"auto_optimize": None})

    @classmethod
    def cache_of(cls, workload: Workload) -> Path:
        """The next run may have another binary."""
        return workload.run.shared

    @classmethod
    @contextmanager
    def readable(cls, workload: Workload, layout: Layout = Layout.CLUSTERED) -> Iterator[Path]:
        """A table learns from its scans, so even a reader gets a copy."""
        with cls.copy(workload, layout) as folder:
            yield folder

    @classmethod
    @contextmanager
    def serving(cls, workload: Workload, *flags: str) -> Iterator[Self]:
        """Serves a copy of the clustered table. The server's cache starts empty."""
        with cls.copy(workload) as folder, cls(folder, *flags) as engine:
            yield engine


class OnSocket(Flightd):
    """The same, called through a Unix socket. `tcp` is another connection to the server."""

    name = UNIX

    def __init__(self, folder: Path, *flags: str) -> None:
        # The path of a socket must be short.
        self.sockets = tempfile.TemporaryDirectory(dir="/tmp")
        url = f"grpc+unix://{self.sockets.name}/socket"
        self.server = Server(folder, "--listen", url, *flags)
        self.tcp = Remote(self.server.url)
        Remote.__init__(self, url)

    def close(self) -> None:
        self.tcp.close()
        super().close()
        self.sockets.cleanup()
