"""A seeded history of writes, and a copy that is kept from the change feed alone."""

import itertools
import random
import signal
import threading
from collections import Counter
from contextlib import suppress

import flightd
import pyarrow as pa
import pyarrow.flight as flight
from helpers import MANUAL, command

OWN = ["_change_type", "_commit_version", "_commit_timestamp"]
REMOVALS = ("delete", "update_preimage")
# No committed version has a row with this value.
FLEETING = -1
MIXED = (
    "WHEN MATCHED AND s.n % 3 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
)


def by_column(row):
    """Drops nulls, and what a rename adds to a column's name."""
    return {name.split("_")[0]: value for name, value in row.items() if value is not None and name not in OWN}


class Copy:
    def __init__(self, rows=()):
        self.rows = {row["id"]: by_column(row) for row in rows}

    def apply(self, changes):
        rows = changes.to_pylist()
        order = [(row["_commit_version"], row["_change_type"] not in REMOVALS) for row in rows]
        assert order == sorted(order)
        images = {
            kind: Counter((row["_commit_version"], row["id"]) for row in rows if row["_change_type"] == kind)
            for kind in ("update_preimage", "update_postimage")
        }
        assert images["update_preimage"] == images["update_postimage"]
        for row in rows:
            assert row["n"] != FLEETING
            if row["_change_type"] in REMOVALS:
                assert self.rows.pop(row["id"])["n"] == row["n"]
            else:
                assert row["id"] not in self.rows
                self.rows[row["id"]] = by_column(row)
        columns = {name.split("_")[0] for name in changes.column_names}
        self.rows = {id: {k: v for k, v in row.items() if k in columns} for id, row in self.rows.items()}


class History:
    def __init__(self, server, name, seed):
        self.server, self.name, self.random = server, name, random.Random(seed)
        self.numbers = itertools.count()
        self.connect()
        schema = pa.schema({"id": pa.int64(), "n": pa.int32()})
        self.db.create_table(name, schema, cluster_by="id", properties=MANUAL)
        self.copy, self.through, self.oldest = Copy(), 0, 1

    def connect(self):
        self.db = flightd.connect(self.server.url, retries=0)
        self.table = self.db.table(self.name)

    def rows(self, table, ids=(), n=None):
        ids = [*ids, *itertools.islice(self.numbers, self.random.randint(1, 8))]
        wide = table.schema.field("n").type == pa.int64()
        columns = {name: [self.random.randrange(100) for _ in ids] for name in table.schema.names}
        columns |= {"id": ids, "n": [n or value + (2**40 if wide else 0) for value in columns["n"]]}
        return pa.table(columns, table.schema)

    def some(self):
        return f"id % {self.random.randint(2, 9)} = {self.random.randrange(2)}"

    def write(self, table):
        extra = table.schema.names[2:]
        match self.random.choices(range(12), [8, 5, 6, 3, 4, 3, 1, 0.5, 2, 1, 1, 4])[0]:
            case 0:
                table.append(self.rows(table))
            case 1:
                table.delete(self.some())
            case 2:
                table.update({"n": "n + 1"}, self.some())
            case 3:
                known = table.scan("id", self.some()).to_arrow()["id"].to_pylist()
                table.upsert(self.rows(table, sorted(known)), on="id")
            case 4:
                table.optimize(full=True, purge=self.random.random() < 0.3)
            case 5:
                table.restore(self.random.randint(max(self.oldest, self.through - 8), max(self.through, 1)))
            case 6:
                table.overwrite(self.rows(table))
            case 7:
                table.truncate()
            case 8 if len(extra) < 3:
                table.alter(add_columns={f"c{next(self.numbers)}": "int16"})
            case 9 if extra and self.random.random() < 0.5:
                table.alter(rename_columns={extra[0]: f"{extra[0].split('_')[0]}_{next(self.numbers)}"})
            case 9 if extra:
                table.alter(drop_columns=extra[-1])
            case 10:
                table.alter(widen_columns={"n": "int64"})
            case 11:
                known = table.scan("id", self.some()).to_arrow()["id"].to_pylist()
                table.merge(self.rows(table, sorted(known)), on="id", clauses=MIXED)

    def transaction(self):
        with self.db.transaction() as tx:
            table = tx.table(self.name)
            for _ in range(self.random.randint(2, 4)):
                self.write(table)
                if self.random.random() < 0.3:
                    table.append(self.rows(table, n=FLEETING))
                    if self.random.random() < 0.5:
                        table.optimize(full=True)
                    table.delete(f"n = {FLEETING}")

    def kill(self):
        """Kills the server in the middle of a stream of commits."""
        table, started = self.table, threading.Event()

        def work():
            with suppress(flightd.Error):
                while True:
                    table.update({"n": "n + 1"}, "id % 3 = 0")
                    started.set()

        writer = threading.Thread(target=work)
        writer.start()
        assert started.wait(60)
        self.server.stop(signal.SIGKILL)
        writer.join()
        self.server.start()
        self.connect()

    def at(self, version):
        return Copy(self.table.scan(version=version).to_arrow().to_pylist())

    def catch_up(self):
        for version in range(self.through + 1, self.table.scan().version + 1):
            self.copy.apply(self.table.changes(version - 1, version).to_arrow())
            assert self.copy.rows == self.at(version).rows, version
            self.through = version

    def check_a_range(self):
        """Many commits in one stream, whose endpoints together give the same."""
        after, until = sorted(self.random.randint(self.oldest, self.through) for _ in range(2))
        whole, copy = self.table.changes(after, until).to_arrow(), self.at(after)
        copy.apply(whole)
        assert copy.rows == self.at(until).rows, (after, until)
        client = self.server.client
        info = client.get_flight_info(
            command(table=self.name, changes_after=after, version=until, endpoints=3)
        )
        parts = [client.do_get(flight.Ticket(e.ticket.ticket)).read_all() for e in info.endpoints]
        assert pa.concat_tables(parts) == whole
        assert info.total_records == whole.num_rows

    def run(self, steps, kills):
        killed_at = self.random.sample(range(steps), kills)
        for step in range(steps):
            if step in killed_at:
                self.kill()
            elif self.random.random() < 0.3:
                self.transaction()
            else:
                self.write(self.table)
            self.catch_up()
            if step % 10 == 9:
                self.check_a_range()
            if step % 100 == 49:
                self.oldest = self.table.vacuum(0).oldest_version
