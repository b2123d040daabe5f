"""Load, scan, OPTIMIZE and scan again, with nothing but pyarrow.

Usage: python example.py [grpc://127.0.0.1:8815] [ROWS]
"""

import base64
import json
import sys
import time
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.flight as flight

TABLE = "example_sales"
UPLOADS = 10
SCAN = {"table": TABLE, "where": "order_date = ? AND customer_id < ?", "params": ["2025-03-14", 20_000]}


def orders(count: int, seed: int) -> pa.Table:
    """Returns random orders from 2024 to 2026."""

    def between(low: int, high: int, stream: int) -> pa.Array:
        fractions = pc.random(count, initializer=3 * seed + stream)
        return pc.add(pc.floor(pc.multiply(fractions, high - low)), low).cast(pa.int32())

    return pa.table(
        {
            "order_date": between(19_723, 20_819, 0).cast(pa.date32()),  # Days since 1970.
            "customer_id": between(0, 100_000, 1),
            "cents": between(100, 50_000, 2),
        }
    )


def act(client: flight.FlightClient, action: str, **body: Any) -> Any:
    """Runs an action on the table. Read every result, or pyarrow cancels it; the last is the outcome."""
    results = list(client.do_action(flight.Action(action, json.dumps({"table": TABLE, **body}).encode())))
    return json.loads(results[-1].body.to_pybytes())


def append(client: flight.FlightClient, rows: pa.Table) -> None:
    """Makes one commit. With expected_rows, an upload that is cut short commits nothing."""
    command = json.dumps({"table": TABLE, "expected_rows": rows.num_rows})
    writer, _ = client.do_put(flight.FlightDescriptor.for_command(command), rows.schema)
    with writer:
        writer.write_table(rows, max_chunksize=65_536)


def report(client: flight.FlightClient) -> None:
    """Scans, and prints how much that read and how well the table is clustered."""
    start = time.perf_counter()
    rows = client.do_get(flight.Ticket(json.dumps(SCAN))).read_all()
    milliseconds = 1000 * (time.perf_counter() - start)
    plan = act(client, "explain", **SCAN)
    print(
        f"  {rows.num_rows} matches in {milliseconds:.1f} ms, from {plan['files_read']} of "
        f"{plan['files_total']} files and {plan['rows_read'] / plan['rows_total']:.1%} of the rows"
    )
    for key in act(client, "clustering_quality")["columns"]:
        print(f"  a typical {key['column_name']} may be in {key['avg_depth']:.1f} files")


def main(url: str = "grpc://127.0.0.1:8815", rows: str = "2000000") -> None:
    client = flight.connect(url)
    act(
        client,
        "create_table",
        schema=base64.b64encode(orders(0, 0).schema.serialize()).decode(),
        cluster_by=["order_date", "customer_id"],
        properties={"auto_optimize": False},  # Or the server would cluster the rows by itself.
    )
    try:
        for seed in range(UPLOADS):
            append(client, orders(int(rows) // UPLOADS, seed))
        print("Before OPTIMIZE:")
        report(client)
        print(f"After OPTIMIZE rewrote {act(client, 'optimize')['rows_rewritten']:,} rows:")
        report(client)
    finally:
        act(client, "drop_table")


if __name__ == "__main__":
    main(*sys.argv[1:])
