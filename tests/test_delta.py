"""Delta Lake readers get the rows that DoGet returns, or an error, and outside writers get an error."""

import operator
import os
import signal
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from helpers import eventually, paused

from benchmarks.server import Server
from tests import delta_cases
from tests.delta_cases import QUIET, comparable, delta_rs, location, numbered

COMPARISONS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt}


def polars(table, where):
    frame, condition = pl.scan_delta(table), pl.sql_expr(where)
    column, *rest = where.split(" ", 2)
    dtype = frame.collect_schema().get(column, pl.Null)
    if dtype.is_temporal():  # Polars does not read a string as a time.
        moment = pl.lit(datetime.fromisoformat(rest[1].strip("'"))).cast(dtype)
        condition = COMPARISONS[rest[0]](pl.col(column), moment)
    return frame.filter(condition).collect().to_arrow()


def duckdb_delta(table, where):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        try:
            db.load_extension(os.environ.get("DUCKDB_DELTA_EXTENSION", "delta"))
        except duckdb.IOException:
            pytest.skip("DuckDB's delta extension is not installed")
        db.execute("SET TimeZone = 'UTC'")
        return db.sql(f"SELECT * FROM delta_scan('{table}') WHERE {where}").to_arrow_table()


def duckdb_on_pyarrow(table, where):
    with duckdb.connect() as db:
        db.execute("SET TimeZone = 'UTC'")
        db.register("t", DeltaTable(table).to_pyarrow_dataset())
        return db.sql(f"SELECT * FROM t WHERE {where}").to_arrow_table()


# What each reader refuses, by the name of a step or a feature, and words of its error.
REFUSALS = {
    polars: {
        "columnMapping": "does not support",
        "adopt numbers": "data type mismatch",
        "uint64": "data type mismatch",
        "struct with a list": "same number of fields",
    },
    duckdb_on_pyarrow: {"columnMapping": "not supported", "deletionVectors": "not supported"},
}
# pyarrow holds NaN to be above nothing, whatever it reads.
OTHER_MEANING = {duckdb_on_pyarrow: {"x > 1000.0", "y > 1000.0"}}


@pytest.mark.parametrize("case", delta_cases.CASES)
@pytest.mark.parametrize("read", [delta_rs, polars, duckdb_delta, duckdb_on_pyarrow])
def test_readers_get_what_doget_returns(server, name, read, case):
    for step, filters in case(server, name):
        table = location(server, name)
        traits = [step, *features(table)]
        if refusals := [words for trait, words in REFUSALS.get(read, {}).items() if trait in traits]:
            with pytest.raises(Exception, match="|".join(refusals)):
                read(table, filters[0])
            continue
        for where in ["true", *filters]:
            if where not in OTHER_MEANING.get(read, ()):
                assert comparable(read(table, where)) == comparable(server.get(name, where=where)), (
                    step,
                    where,
                )


def features(table):
    return sorted(DeltaTable(table).protocol().reader_features or [])


def read_resumed(server, name):
    """Reads a log that was stopped, and whose earlier files the background may still be deleting."""
    table = location(server, name)
    with paused(server):
        return delta_rs(table)


def start(server, name, count=10):
    server.create(name, numbered(0, 1).schema, properties=QUIET)
    server.put(name, numbered(0, count))
    return Path(location(server, name))


def test_readers_skip_files(server, name):
    table = start(server, name)
    server.put(name, numbered(10, 10))
    location(server, name)
    dataset = DeltaTable(table).to_pyarrow_dataset()
    for wanted in (pc.field("id") > 9, pc.field("price") < 1):
        assert len(list(dataset.get_fragments(wanted))) == 1


def test_features_last_only_as_long_as_they_are_needed(server, name):
    table = start(server, name)
    held = DeltaTable(table)
    assert held.protocol().min_reader_version == 1
    server.act("delete", table=name, where="id = 3")
    assert features(location(server, name)) == ["deletionVectors"]
    server.act("optimize", table=name, purge=True)
    assert features(location(server, name)) == ["deletionVectors"]
    server.act("vacuum", table=name, retain_seconds=0)
    assert comparable(DeltaTable(table).to_pyarrow_dataset().to_table()) == comparable(server.get(name))
    held.update_incremental()
    assert comparable(delta_rs(held)) == comparable(server.get(name))


def test_the_log_follows_unasked_and_after_a_crash(tmp_path):
    with Server(tmp_path) as server:
        table = start(server, "t")
        held = DeltaTable(table)
        server.act("delete", table="t", where="id = 1")
        eventually(lambda: len(delta_rs(table)) == 9)
        server.act("delete", table="t", where="id = 2")
        server.stop(signal.SIGKILL)
        server.start()
        eventually(lambda: len(delta_rs(table)) == 8)
        server.put("t", numbered(10, 5))
    held.update_incremental()
    assert len(delta_rs(held)) == 13


def test_erased_values_leave_the_log(server, name):
    table = start(server, name)
    secret = "zz secret"
    server.put(name, pa.table({"id": [50, 51], "text": [secret, "kept"]}))
    location(server, name)

    def mentions():
        files = (table / "_delta_log").iterdir()
        texts = [
            str(pq.read_table(f).to_pylist()) if f.suffix == ".parquet" else f.read_text() for f in files
        ]
        return any(secret in text for text in texts)

    assert mentions()
    server.act("delete", table=name, where="id = 50")
    server.act("optimize", table=name, purge=True)
    vacuumed = server.act("vacuum", table=name, retain_seconds=0)
    assert vacuumed["files_deleted"] > 0 and not vacuumed["held_back"]
    assert not mentions()
    assert len(delta_rs(table)) == 11


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (pa.array([1], pa.duration("s")), "duration"),
        (pa.array([[1]], pa.list_(pa.time64("us"))), "time64"),
        (pa.array([1.0], pa.float16()), "float16"),
        (pa.array([1], pa.decimal256(39, 0)), "decimal256"),
        (pa.array([{"a": 1, "A": 2}]), "cannot tell apart"),
        (pa.array([{}]), "no fields"),
        (pa.array([[{"in": {}}]]), "no fields"),
        (pa.array([1001], pa.timestamp("ns")), "microseconds"),
        (pa.array([[1001]], pa.list_(pa.timestamp("ns", "UTC"))), "microseconds"),
        (pa.array([2**60], pa.timestamp("s")), "microseconds"),
    ],
)
def test_a_column_that_delta_cannot_hold_stops_the_log(server, name, column, reason):
    table = start(server, name)
    server.put(name, pa.table({"id": [10], "odd": column}), add_columns=True)
    described = server.act("describe", table=name)
    assert described["delta_location"] is None
    assert '"odd"' in described["delta_reason"] and reason in described["delta_reason"]
    with paused(server), pytest.raises(Exception, match="flightdStoppedPublishing"):
        delta_rs(table)
    server.act("alter_table", table=name, drop_columns=["odd"])
    assert len(read_resumed(server, name)) == 11


@pytest.mark.parametrize(
    ("column", "wider"),
    [(pa.array([0.1], pa.float32()), "float64"), (pa.array([Decimal("1.5")]), "decimal(9, 3)")],
)
def test_finer_fractions_stop_the_log_until_the_old_files_are_rewritten(server, name, column, wider):
    """DuckDB would round 1.499 to the file's 1.5, and find no row above it."""
    delta_cases.load(server, name, pa.table({"x": column}))
    location(server, name)
    server.act("alter_table", table=name, widen_columns={"x": wider})
    assert "widened" in server.act("describe", table=name)["delta_reason"]
    server.act("optimize", table=name, purge=True)
    assert comparable(read_resumed(server, name)) == comparable(server.get(name))


@pytest.mark.parametrize(("before", "after"), [(None, [1]), (None, {"a": 1}), ([None], [{"a": 1}])])
def test_a_null_that_becomes_nested_stops_the_log_until_a_purge(server, name, before, after):
    delta_cases.load(server, name, pa.table({"x": [before]}))
    location(server, name)
    server.put(name, pa.table({"id": [1], "x": [after]}))
    assert "adopted a type" in server.act("describe", table=name)["delta_reason"]
    server.act("optimize", table=name, purge=True)
    assert comparable(read_resumed(server, name)) == comparable(server.get(name))


def test_an_update_rewrites_files_from_before_an_adoption(server, name):
    next(delta_cases.adoption(server, name))
    server.act("update", table=name, set={"x": "x"}, where="true")
    assert comparable(polars(location(server, name), "true")) == comparable(server.get(name))


@pytest.mark.parametrize(("action", "body"), [("delete", {}), ("update", {"set": {"t": "'2025-01-01'"}})])
def test_a_purge_brings_back_a_log_that_a_time_stopped(server, name, action, body):
    delta_cases.load(server, name, pa.table({"t": pa.array([1000, 1], pa.timestamp("ns"))}), file_rows=2)
    server.act(action, table=name, where="id = 1", **body)
    assert "purge" in server.act("describe", table=name)["delta_reason"]
    server.act("optimize", table=name, purge=True)
    assert len(read_resumed(server, name)) == len(server.get(name))


def test_a_rename_tells_two_columns_apart(server, name):
    delta_cases.load(server, name, pa.table({"a": [1], "A": [2]}))
    assert "cannot tell apart" in server.act("describe", table=name)["delta_reason"]
    server.act("alter_table", table=name, rename_columns={"A": "b"})
    assert comparable(read_resumed(server, name)) == comparable(server.get(name))


def test_a_later_file_can_stop_the_log(server, name):
    delta_cases.load(server, name, pa.table({"t": pa.array([1000], pa.timestamp("ns"))}))
    location(server, name)
    server.put(name, pa.table({"id": [1], "t": pa.array([1], pa.timestamp("ns"))}))
    assert "microseconds" in server.act("describe", table=name)["delta_reason"]
    server.act("delete", table=name, where="id = 1")
    assert len(read_resumed(server, name)) == 1


def test_publish_delta_false_makes_the_log_unreadable(server, name):
    table = start(server, name)
    held = DeltaTable(table)
    server.act("alter_table", table=name, properties={"publish_delta": False})
    assert "publish_delta" in server.act("describe", table=name)["delta_reason"]
    for read in (lambda: polars(table, "true"), lambda: (held.update_incremental(), delta_rs(held))):
        with paused(server), pytest.raises(Exception, match="flightdStoppedPublishing"):
            read()
    eventually(lambda: len(list((table / "_delta_log").glob("*.json"))) == 1)
    with paused(server), pytest.raises(Exception, match="flightdStoppedPublishing"):
        write_deltalake(table, numbered(0, 1), mode="overwrite")
    server.put(name, numbered(10, 5))
    server.act("alter_table", table=name, properties={"publish_delta": True})
    assert len(read_resumed(server, name)) == 15


def test_drop_table_removes_the_log_while_a_transaction_keeps_the_files(server, name):
    table = start(server, name)
    transaction = server.act("begin")["transaction"]
    server.act("drop_table", table=name)
    assert [file.suffix for file in table.iterdir()] == [".parquet"]
    server.act("rollback", transaction=transaction)
    eventually(lambda: not table.exists())


VACUUM = {"retention_hours": 0, "enforce_retention_duration": False, "dry_run": False}
WRITERS = {
    "append": lambda t: write_deltalake(t, numbered(0, 1), mode="append"),
    "overwrite": lambda t: write_deltalake(t, numbered(0, 1), mode="overwrite", schema_mode="overwrite"),
    "replace": lambda t: DeltaTable.create(t, numbered(0, 1).schema, mode="overwrite"),
    "delete": lambda t: DeltaTable(t).delete("id > 12"),
    "optimize": lambda t: DeltaTable(t).optimize.z_order(["id"]),
    "restore": lambda t: DeltaTable(t).restore(DeltaTable(t).version() - 1),
    "alter": lambda t: DeltaTable(t).alter.set_table_properties({"delta.appendOnly": "true"}),
    "vacuum": lambda t: DeltaTable(t).vacuum(**VACUUM),
    "full vacuum": lambda t: DeltaTable(t).vacuum(**VACUUM, full=True),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_outside_writers_are_refused(server, name, writer):
    """The folder also holds files that only an old version and an open transaction know of."""
    table = start(server, name)
    server.put(name, numbered(10, 10), mode="overwrite", expected_rows=10)
    transaction = server.act("begin")["transaction"]
    server.put(name, numbered(20, 10), transaction=transaction)
    location(server, name)
    before = set(table.rglob("*"))
    with pytest.raises(Exception, match="flightdIsTheOnlyWriter"):
        WRITERS[writer](table)
    assert set(table.rglob("*")) == before
    server.act("commit", transaction=transaction)
    assert len(server.get(name, version=2)) == 10
    assert len(delta_rs(location(server, name))) == 20


def test_outside_upkeep_of_the_log_does_no_harm(tmp_path):
    with Server(tmp_path) as server:
        table = start(server, "t")
        server.act("delete", table="t", where="id = 1")
        location(server, "t")
        DeltaTable(table).create_checkpoint()
        DeltaTable(table).cleanup_metadata()
        server.stop()
        server.start()
        server.act("delete", table="t", where="id = 2")
        assert comparable(delta_rs(location(server, "t"))) == comparable(server.get("t"))
