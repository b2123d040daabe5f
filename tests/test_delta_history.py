"""The Delta log stays equal to its table through time, restarts and other programs' upkeep."""

import json
import os
import random
import shutil
import signal
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable

from tests.delta_cases import comparable, delta_rs, location, numbered
from tests.helpers import eventually, paused


def restart(server, how=signal.SIGTERM):
    server.stop(how)
    server.start()


def commits(table):
    return sorted(Path(table, "_delta_log").glob("?" * 20 + ".json"))


def shown_version(commit):
    return json.loads(commit.read_text().partition("\n")[0])["commitInfo"]["flightdVersion"]


def twice_deleted(server):
    server.put("t", numbered(0, 100_000))
    for digits in ("17", "42"):
        location(server, "t")
        server.act("delete", table="t", where=f"text LIKE '%{digits}'")
    return location(server, "t")


def test_an_outside_checkpoint_changes_nothing(own_server):
    table = twice_deleted(own_server)
    before = commits(table)
    DeltaTable(table).create_checkpoint()
    DeltaTable(table).cleanup_metadata()
    restart(own_server)
    assert commits(location(own_server, "t")) == before
    own_server.act("delete", table="t", where="id = 1")
    assert len(delta_rs(location(own_server, "t"))) == len(own_server.get("t"))


def test_a_log_that_holds_a_file_twice_heals(own_server):
    table = twice_deleted(own_server)
    own_server.stop()
    last = commits(table)[-1]
    last.write_text("".join(line for line in last.read_text().splitlines(True) if '"remove"' not in line))
    assert len(delta_rs(table)) > 190_000
    own_server.start()
    assert len(delta_rs(location(own_server, "t"))) == len(own_server.get("t"))


def test_a_log_that_lost_a_deletion_vector_heals(own_server):
    table = twice_deleted(own_server)
    own_server.stop()
    shutil.rmtree(Path(table, "_deletion_vectors"))
    own_server.start()
    assert len(delta_rs(location(own_server, "t"))) == len(own_server.get("t"))


@pytest.mark.parametrize("lost", ["*", "0" * 20 + ".json"])
def test_a_log_that_is_deleted_under_the_server_heals(server, name, lost):
    for start in (0, 10):
        server.put(name, numbered(start, start + 10))
        table = location(server, name)
    for file in Path(table, "_delta_log").glob(lost):
        file.unlink()
    assert len(delta_rs(location(server, name))) == len(server.get(name))

    with paused(server):  # The background deletes what is left of the first log.
        shutil.rmtree(Path(table, "_delta_log"))
    server.put(name, numbered(100, 110))
    eventually(lambda: commits(table))
    assert len(delta_rs(table)) == len(server.get(name))


def test_a_version_lasts_as_long_as_the_tables_own(server, name):
    server.put(name, numbered(0, 1))
    held = DeltaTable(location(server, name))
    for i in range(1, 160):
        server.put(name, numbered(i, 1))
        table = location(server, name)
    server.act("optimize", table=name)
    server.act("vacuum", table=name)
    assert len(delta_rs(held)) == len(delta_rs(DeltaTable(table, version=0))) == 1


class History:
    """Each public method is one thing that may happen to the table `t`."""

    def __init__(self, server, seed):
        self.server, self.random, self.next_id, self.names = server, random.Random(seed), 0, 0
        self.append()

    def _act(self, action, **body):
        return self.server.act(action, table="t", **body)

    def _extras(self):
        return [field for field in self.server.get("t", where="false").schema if field.name.startswith("x")]

    def _rows(self, first=None):
        count = self.random.choice([1, 20, 3000])
        if first is None:
            first, self.next_id = self.next_id, self.next_id + count
        self.next_id = max(self.next_id, first + count)
        rows = numbered(first, count)
        for field in self._extras() if first else []:
            rows = rows.append_column(field.name, rows["id"].cast(field.type))
        return rows

    def _where(self):
        start = self.random.randrange(self.next_id)
        # The last is too scattered for a deletion vector inside the log.
        return self.random.choice(
            [
                f"id = {start}",
                f"id BETWEEN {start} AND {start + 500}",
                f"part = 'p{start % 3}' AND id > {start}",
            ]
        )

    def _name(self):
        self.names += 1
        return f"x{self.names}"

    def append(self, **options):
        self.server.put("t", self._rows(), **options)

    def upsert(self):
        rows = self._rows(self.random.randrange(self.next_id))
        self.server.put("t", rows, mode="upsert", on=["id"], expected_rows=len(rows))

    def overwrite(self):
        rows = self._rows()
        self.server.put("t", rows, mode="overwrite", expected_rows=len(rows))

    def truncate(self):
        self._act("truncate")

    def delete(self, **options):
        self._act("delete", where=self._where(), **options)

    def update(self, **options):
        self._act("update", set={"price": "price + 1"}, where=self._where(), **options)

    def optimize(self, **options):
        self._act("optimize", purge=self.random.random() < 0.3, **options)

    def transaction(self):
        transaction = self.server.act("begin")["transaction"]
        for write in self.random.choices([self.append, self.delete, self.update, self.optimize], k=3):
            write(transaction=transaction)
        self.server.act("commit", transaction=transaction)

    def restore(self):
        oldest = self._act("vacuum", dry_run=True)["oldest_version"]
        self._act("restore", version=self.random.randint(oldest, self._act("describe")["version"]))

    def vacuum(self):
        self._act("vacuum", retain_seconds=self.random.choice([0, 1, 1]))

    def alter(self):
        changes = [{"add_columns": {self._name(): "int32"}}]
        for field in self._extras():
            changes += [{"drop_columns": [field.name]}, {"rename_columns": {field.name: self._name()}}]
            changes += [{"widen_columns": {field.name: "int64"}}] * (field.type == pa.int32())
        self._act("alter_table", **self.random.choice(changes))

    def restart(self):
        restart(self.server, self.random.choice([signal.SIGTERM, signal.SIGKILL]))

    def outside_upkeep(self):
        table = DeltaTable(location(self.server, "t"))
        oldest = int(commits(table.table_uri.removeprefix("file://"))[0].stem)
        if self.random.random() < 0.3 and oldest + 1 < table.version():
            table.compact_logs(oldest + 1, table.version())
        else:
            table.create_checkpoint()
            table.cleanup_metadata()
        if self.random.random() < 0.5:
            self.restart()


@pytest.mark.parametrize("seed", range(int(os.environ.get("DELTA_SEEDS", "2"))))
def test_random_histories(own_server, seed):
    """DELTA_SEEDS=100 runs more of them."""
    server, history = own_server, History(own_server, seed)
    events = [name for name in vars(History) if not name.startswith("_")] + ["append", "delete"] * 2
    identity = DeltaTable(location(server, "t")).metadata().id
    for step in range(50):
        happened = history.random.choices(events, k=history.random.randint(1, 3))
        for event in happened:
            getattr(history, event)()
        table = location(server, "t")
        assert comparable(delta_rs(table)) == comparable(server.get("t")), (step, happened)
        assert DeltaTable(table).metadata().id == identity, "the log was written anew"

        kept = commits(table)
        old = kept[step % len(kept)]
        rows = delta_rs(DeltaTable(table, version=int(old.stem)))
        assert comparable(rows) == comparable(server.get("t", version=shown_version(old))), (step, old)
