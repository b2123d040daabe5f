"""Mirrors a database's orders from its log, and keeps each shop's revenue from the mirror's change feed.

python mirror.py [URL]
"""

import random
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import flightd
import pyarrow as pa

TABLES = {
    "mirrored_orders": {"shop": pa.string(), "id": pa.int64(), "cents": pa.int64(), "lsn": pa.int64()},
    "shop_revenue": {"shop": pa.string(), "cents": pa.int64()},
    "feed_offsets": {"consumer": pa.string(), "version": pa.int64(), "table_id": pa.int64()},
}


def source_log(batches: int) -> Iterator[list[dict[str, Any]]]:
    """Stands in for a database's log. `lsn` is an event's position in it, and `op` is "d" for a delete."""
    rng = random.Random(1)
    for batch in range(batches):
        yield [
            {
                "shop": rng.choice(["north", "south", "west"]),
                "id": rng.randrange(100),
                "cents": rng.randrange(10_000),
                "lsn": lsn,
                "op": rng.choice("uuud"),
            }
            for lsn in range(batch * 200, (batch + 1) * 200)
        ]


def mirror(db: flightd.Connection, events: list[dict[str, Any]]) -> None:
    """Applies a batch as one commit. A batch that is sent again changes nothing."""
    db.table("mirrored_orders").merge(
        events,
        on=["shop", "id"],
        latest_by="lsn",
        clauses="""
            WHEN MATCHED AND s.lsn > t.lsn AND s.op = 'd' THEN DELETE
            WHEN MATCHED AND s.lsn > t.lsn THEN UPDATE SET *
            WHEN NOT MATCHED AND s.op <> 'd' THEN INSERT *""",
    )


def update_revenue(db: flightd.Connection) -> None:
    """Adds the changes since the stored offset, and stores the new offset in the same commit.

    So a crash at any point counts no change twice and loses none. If two run at once, one conflicts.
    """
    with db.transaction() as tx:
        offsets = tx.table("feed_offsets")
        stored = offsets.scan(where="consumer = 'revenue'").to_arrow().to_pylist()
        after, table_id = (stored[0]["version"], stored[0]["table_id"]) if stored else (None, None)
        changes = tx.table("mirrored_orders").changes(after, columns=["shop", "cents"], table_id=table_id)
        growth: Counter[str] = Counter()
        for row in changes.to_arrow().to_pylist():
            added = row["_change_type"] in ("insert", "update_postimage")
            growth[row["shop"]] += row["cents"] if added else -row["cents"]
        tx.table("shop_revenue").merge(
            [{"shop": shop, "cents": cents} for shop, cents in growth.items()],
            on="shop",
            clauses="WHEN MATCHED THEN UPDATE SET cents = t.cents + s.cents WHEN NOT MATCHED THEN INSERT *",
        )
        offset = {"consumer": "revenue", "version": changes.version, "table_id": changes.table_id}
        offsets.upsert([offset], on="consumer")


def create_tables(db: flightd.Connection) -> None:
    for name, columns in TABLES.items():
        with suppress(flightd.AlreadyExistsError):
            db.create_table(name, columns)


if __name__ == "__main__":
    with flightd.connect(*sys.argv[1:2]) as connection:
        create_tables(connection)
        for events in source_log(5):
            mirror(connection, events)
            update_revenue(connection)
        for shop in connection.sql("SELECT * FROM shop_revenue ORDER BY shop").to_arrow().to_pylist():
            print(shop["shop"], shop["cents"])
        for table in TABLES:
            connection.table(table).drop()
