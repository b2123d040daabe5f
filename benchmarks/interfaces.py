"""The ways to call flightd: bare Flight, the Python package, ADBC and the command line."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import flightd
import pyarrow as pa
from adbc_driver_flightsql import dbapi

from benchmarks.server import BINARY, Client
from benchmarks.tables import TABLE
from benchmarks.workloads import BATCH_ROWS

BARE = "bare Flight"


class Upload(NamedTuple):
    """Rows in memory, and the same in an Arrow file for the command line."""

    rows: pa.Table
    file: Path

    @classmethod
    def of(cls, rows: pa.Table, folder: Path) -> Self:
        with pa.ipc.new_file(folder / "rows.arrow", rows.schema) as writer:
            writer.write_table(rows, BATCH_ROWS)
        return cls(rows, folder / "rows.arrow")


class Interface(Protocol):
    def start(self) -> None:
        """Does what each use costs before it does anything."""
        return

    def append(self, upload: Upload) -> None: ...

    def merge(self, upload: Upload, on: str, clauses: str) -> None: ...

    def scan(self, where: str = "") -> pa.Table: ...

    def select(self, sql: str) -> pa.Table: ...

    def changes(self, version: int) -> pa.Table:
        """Returns the change feed of one commit."""


class Bare(Interface):
    def __init__(self, client: Client) -> None:
        self.client = client

    def append(self, upload: Upload) -> None:
        self.client.put(TABLE, upload.rows, BATCH_ROWS)

    def merge(self, upload: Upload, on: str, clauses: str) -> None:
        self.client.put(
            TABLE, upload.rows, mode="merge", on=on, clauses=clauses, expected_rows=len(upload.rows)
        )

    def scan(self, where: str = "") -> pa.Table:
        return self.client.get(TABLE, where=where) if where else self.client.get(TABLE)

    def select(self, sql: str) -> pa.Table:
        return self.client.select(sql).read_all()

    def changes(self, version: int) -> pa.Table:
        return self.client.get(TABLE, changes_after=version - 1, version=version)


class Python(Interface):
    def __init__(self, db: flightd.Connection) -> None:
        self.db, self.table = db, db.table(TABLE)

    def append(self, upload: Upload) -> None:
        self.table.append(upload.rows)

    def merge(self, upload: Upload, on: str, clauses: str) -> None:
        self.table.merge(upload.rows, on, clauses)

    def scan(self, where: str = "") -> pa.Table:
        return self.table.scan(where=where or None).to_arrow()

    def select(self, sql: str) -> pa.Table:
        return self.db.sql(sql).to_arrow()

    def changes(self, version: int) -> pa.Table:
        return self.table.changes(version - 1, version).to_arrow()


class Adbc(Interface):
    def __init__(self, cursor: dbapi.Cursor) -> None:
        self.cursor = cursor

    def append(self, upload: Upload) -> None:
        self.cursor.adbc_ingest(TABLE, upload.rows.to_reader(BATCH_ROWS), mode="append")

    def merge(self, upload: Upload, on: str, clauses: str) -> None:
        """SQL merges from a table, so the rows go there first."""
        self.cursor.adbc_ingest("source", upload.rows.to_reader(BATCH_ROWS), mode="replace")
        self.select(f"MERGE INTO {TABLE} t USING source s ON t.{on} = s.{on} {clauses}")

    def scan(self, where: str = "") -> pa.Table:
        return self.select(f"SELECT * FROM {TABLE}" + f" WHERE {where}" * bool(where))

    def select(self, sql: str) -> pa.Table:
        self.cursor.execute(sql)
        return self.cursor.fetch_arrow_table()

    def changes(self, version: int) -> pa.Table:
        return self.select(f"SELECT * FROM table_changes('{TABLE}', {version}, {version})")


class CommandLine(Interface):
    def __init__(self, url: str) -> None:
        self.url = url

    def start(self) -> None:
        subprocess.check_output([BINARY, "version"])

    def read(self, *arguments: str) -> pa.Table:
        command = [str(BINARY), *arguments, "--format", "arrow", "--server", self.url]
        with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=1 << 20) as process:
            return pa.ipc.open_stream(process.stdout).read_all()

    def append(self, upload: Upload, *flags: str) -> None:
        subprocess.check_output([BINARY, "put", TABLE, upload.file, *flags, "--server", self.url])

    def merge(self, upload: Upload, on: str, clauses: str) -> None:
        self.append(upload, "--mode", "merge", "--on", on, "--clauses", clauses)

    def scan(self, where: str = "") -> pa.Table:
        return self.read("get", TABLE, *(["--where", where] if where else []))

    def select(self, sql: str) -> pa.Table:
        return self.read("sql", sql)

    def changes(self, version: int) -> pa.Table:
        return self.read("changes", TABLE, "--after", str(version - 1), "--until", str(version))


class Spark(Interface):
    """Rows start and end in the driver's memory. Spark reads the table to answer a SELECT itself."""

    def __init__(self, session: Any, url: str) -> None:
        self.session, self.url = session, url
        session.conf.set("spark.sql.timestampType", "TIMESTAMP_NTZ")

    def load(self, **options: Any) -> Any:
        return self.session.read.load(TABLE, "flightd", url=self.url, **options)

    def append(self, upload: Upload, **options: str) -> None:
        self.session.createDataFrame(upload.rows).write.save(
            TABLE, "flightd", "append", url=self.url, **options
        )

    def merge(self, upload: Upload, on: str, clauses: str) -> None:
        self.append(upload, on=on, clauses=clauses)

    def scan(self, where: str = "") -> pa.Table:
        return (self.load(where=where) if where else self.load()).toArrow()

    def select(self, sql: str) -> pa.Table:
        self.load().createOrReplaceTempView(TABLE)
        return self.session.sql(sql).toArrow()

    def changes(self, version: int) -> pa.Table:
        """It reads up to the latest version."""
        return self.load(changes_after=version - 1).toArrow()


@contextmanager
def with_spark(session: Any, url: str) -> Iterator[dict[str, Interface]]:
    client = Client(url)
    with client.client:
        yield {BARE: Bare(client), "Spark": Spark(session, url)}


@contextmanager
def connect(url: str) -> Iterator[dict[str, Interface]]:
    client = Client(url)
    with (
        client.client,
        flightd.connect(url) as db,
        dbapi.connect(url, autocommit=True) as adbc,
        adbc.cursor() as cursor,
    ):
        yield {
            BARE: Bare(client),
            "Python": Python(db),
            "ADBC": Adbc(cursor),
            "command line": CommandLine(url),
        }
