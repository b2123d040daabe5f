"""Loads and inspects flightd's tables."""

import copy
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

import pyarrow as pa
import pyarrow.flight as flight

from benchmarks import sales
from benchmarks.answers import Digest, agree, combine, digest
from benchmarks.server import Client, Server
from benchmarks.timing import seconds
from benchmarks.workloads import BATCH_ROWS, TWO_KEYS, Filters, flatten

TABLE = "t"
CHUNK_ROWS = 500_000


def load(
    server: Client, rows: pa.Table, keys: list[str] | str, table: str = TABLE, **properties: Any
) -> None:
    """Loads a table that only an explicit OPTIMIZE will change."""
    server.create(table, rows.schema, cluster_by=keys, properties={"auto_optimize": False, **properties})
    server.put(table, rows)


def rebuild(server: Client, table: str = TABLE, **properties: Any) -> Any:
    return server.act("optimize", table=table, full=True, properties=properties)


def warm(server: Client) -> None:
    """Fills the cache. Selective scans would leave that to an idle moment."""
    for _ in server.select(f"SELECT * FROM {TABLE}"):
        pass


def stream_sales(server: Server, count: int, seed: int, columns: list[str]) -> Digest:
    """Uploads sales in one stream, a chunk at a time. Returns the digest of some columns."""
    schema, digests = sales.rows(1).schema, []
    server.create(TABLE, schema, cluster_by=TWO_KEYS, properties={"auto_optimize": False})
    writer, _ = server.client.do_put(flight.FlightDescriptor.for_path(TABLE), schema)
    with writer:
        for first in range(0, count, CHUNK_ROWS):
            chunk = sales.rows(min(CHUNK_ROWS, count - first), seed, first)
            writer.write_table(chunk, max_chunksize=BATCH_ROWS)
            digests.append(digest(chunk.select(columns)))
    return combine(digests)


def in_chunks(reader: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Yields a stream's rows in tables of about CHUNK_ROWS. The last may be empty."""
    held: list[pa.RecordBatch] = []
    held_rows = 0
    for batch in reader:
        held.append(batch)
        if (held_rows := held_rows + batch.num_rows) >= CHUNK_ROWS:
            yield pa.Table.from_batches(held)
            held, held_rows = [], 0
    yield pa.Table.from_batches(held, reader.schema)


def check(server: Client, expected: Digest, table: str = TABLE, **scan: Any) -> None:
    """Checks a scan's rows without holding them all."""
    reader = server.client.do_get(flight.Ticket(json.dumps({"table": table, **scan}).encode())).to_reader()
    agree(f"flightd's rows of {table} {scan or ''}", combine(map(digest, in_chunks(reader))), expected)


def percent_read(
    server: Client, filters: Filters, measure: str = "rows_read", table: str = TABLE
) -> dict[str, float]:
    """Returns, for each kind of filter, the mean of one of explain's counts as a percent of the rows."""

    def percent(terms: sales.Filter) -> float:
        plan = server.act("explain", table=table, where=sales.sql(terms))
        return float(100 * plan[measure] / plan["rows_total"])

    return {kind: mean(map(percent, of_kind)) for kind, of_kind in filters.items()}


def scan_seconds(server: Server, filters: Filters) -> float:
    return geometric_mean(seconds(server.get, TABLE, where=sales.sql(terms)) for terms in flatten(filters))


def connections(server: Server, count: int) -> Iterable[Server]:
    """Yields clients that share no connection."""
    for _ in range(count):
        other = copy.copy(server)
        other.client = flight.connect(server.url)
        other.client.wait_for_available()
        yield other


def restart_without_cache(server: Server) -> None:
    server.stop()
    server.flags = (*server.flags, "--cache", "0")
    server.start()


def peak_mib(server: Server) -> float:
    """Returns the most memory that the server has had resident. It needs Linux."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) / 1024
