"""Appends whose files another process writes, against the same rows as an upload."""

import flightd
import pyarrow as pa
import pytest
from flightd._tasks import NoStoreError, write_task
from helpers import MANUAL
from test_tasks import ROWS, listed, rows_of, stored

from benchmarks.server import BINARY

WRITE = [str(BINARY), "write"]


def write(tx, name, rows, command=WRITE, batches=None):
    """Returns the key of a held append."""
    target = {"table": name, "transaction": tx.id}
    return write_task(tx._channel, target, rows.schema, batches or rows.to_batches(4000), command).held


def append(db, name, *parts):
    with db.transaction() as tx:
        db.action("accept", transaction=tx.id, held=[write(tx, name, part) for part in parts])


@pytest.fixture
def table(db, name):
    table = db.create_table(name, ROWS.schema, properties=MANUAL)
    table.append(ROWS[:1])
    return table


@pytest.mark.parametrize("partition_by", [None, "region"])
def test_tasks_make_one_commit_with_the_files_of_an_upload(server, db, name, partition_by):
    table, twin = (
        db.create_table(name + end, ROWS.schema, partition_by=partition_by, properties=MANUAL)
        for end in ("", "_twin")
    )
    parts = ROWS[:10_000], ROWS[:0], ROWS[10_000:]
    append(db, name, *parts)
    for part in parts:
        twin.append(pa.Table.from_batches(part.to_batches(4000), part.schema))
    assert rows_of(table) == ROWS and table.describe().version == 2
    entries = [sorted(str(file | {"path": ""}) for file in t.files()) for t in (table, twin)]
    assert entries[0] == entries[1]
    assert stored(server, table) == listed(table)


COLUMNS = {
    "id": pa.int32(),
    "kind": pa.dictionary(pa.int8(), pa.string()),
    "size": pa.dictionary(pa.int8(), pa.string(), ordered=True),
    "who": pa.struct([("name", pa.string()), ("age", pa.int16())]),
    "later": pa.null(),
}
SIZES = pa.DictionaryArray.from_arrays(pa.array([0], pa.int8()), ["s", "l"], ordered=True)
CASES = {
    "casts and letter case": {"ID": [1.0, 2.0], "who": [{"age": 3}, None]},
    "new categories": {"kind": [f"k{n}" for n in range(300)], "size": ["l"] * 300},
    "too many categories": {"kind": [f"{n:0200}" for n in range(12_000)]},
    "a first type": {"later": ["x"]},
    "a lossy cast": {"id": [*range(9000), 2**40]},
    "an unknown ordered category": {"size": ["m"]},
    "an unknown column": {"idd": [1]},
}


@pytest.mark.parametrize("case", CASES)
def test_rows_and_refusals_are_those_of_an_upload(db, name, case):
    rows, results = pa.table(CASES[case]), []
    for table, add in (name, append), (name + "_twin", lambda db, name, rows: db.table(name).append(rows)):
        db.create_table(table, COLUMNS, properties=MANUAL).append({"size": SIZES})
        try:
            add(db, table, rows)
        except flightd.InvalidError as error:
            results.append(str(error).removeprefix("this executor cannot write to the store: "))
        else:
            found = db.table(table).scan().to_arrow()
            results.append((found.schema, found.to_pylist()))
    assert results[0] == results[1]
    assert isinstance(results[0], str) == case.startswith(("a lossy", "an unknown"))


def test_only_the_accepted_attempt_counts_and_columns_may_change_meanwhile(server, db, table):
    with db.transaction() as tx:
        keys = [write(tx, table.name, ROWS[1:100]) for _ in range(2)]
        table.alter(rename_columns={"note": "remark"})
        db.action("accept", transaction=tx.id, held=[keys[1], keys[1]])
    assert rows_of(table) == ROWS[:100].rename_columns({"note": "remark"})
    assert stored(server, table) == listed(table)


def test_a_repeated_report_is_one_upload(db, table, monkeypatch):
    act, keys = db._channel.act, []

    def twice(action, body):
        if action == "finish_task":
            keys.append(act(action, body).held)
        return act(action, body)

    with db.transaction() as tx, monkeypatch.context() as patch:
        patch.setattr(db._channel, "act", twice)
        keys.append(write(tx, table.name, ROWS[1:100]))
        act("accept", {"transaction": tx.id, "held": keys})
    assert rows_of(table) == ROWS[:100]


def test_an_attempt_that_fails_or_outlives_its_job_leaves_no_files(server, db, table, monkeypatch):
    def failing():
        yield from ROWS.to_batches()
        raise ZeroDivisionError

    tx, act = db.transaction(), db._channel.act
    with pytest.raises(ZeroDivisionError):
        write(tx, table.name, ROWS, batches=failing())

    def roll_back_behind_an_id(action, body):
        outcome = act(action, body)
        if action == "task_file":
            act("rollback", {"transaction": tx.id})
        return outcome

    with monkeypatch.context() as patch, pytest.raises(flightd.NotFoundError, match="not open"):
        patch.setattr(db._channel, "act", roll_back_behind_an_id)
        write(tx, table.name, ROWS[:10])
    assert stored(server, table) == listed(table)


def test_no_row_is_read_unless_the_store_is_shared(server, db, table, tmp_path):
    unread = iter(ROWS.to_batches())
    # This one answers the probe without writing, as a machine whose files the server cannot see.
    pretender = ["sh", "-c", """read -r _; echo '{"probe": true}'; cat > /dev/null"""]
    with db.transaction() as tx:
        for command, cause in [
            ([str(BINARY) + "-missing"], "is not on this executor"),
            ([str(BINARY), "no-such-command"], "exited with 2"),
            ([*WRITE, f"--store={tmp_path / 'missing'}"], "nor an existing folder"),
            ([*WRITE, f"--store={tmp_path}"], "cannot read what the server wrote"),
            (pretender, "cannot read what the executor wrote"),
        ]:
            with pytest.raises(NoStoreError, match=cause):
                write(tx, table.name, ROWS, command, unread)
    assert pa.Table.from_batches(unread) == ROWS and not list(tmp_path.iterdir())
    assert stored(server, table) == listed(table)


def test_a_report_must_be_the_attempts_own(db, table, monkeypatch):
    act, reports = db._channel.act, []

    def swap(action, body):
        if action == "finish_task":
            reports.append(body["report"])
            body = body | {"report": reports[0]}
        return act(action, body)

    monkeypatch.setattr(db._channel, "act", swap)
    with db.transaction() as tx:
        write(tx, table.name, ROWS[:10])
        with pytest.raises(flightd.InvalidError, match="was not given"):
            write(tx, table.name, ROWS[:10])
