"""Reads, writes and OPTIMIZE on a standalone cluster of two workers, against the server's own results."""

import datetime as dt
import json
import os
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import flightd
import pyarrow as pa
import pytest
from helpers import eventually

from benchmarks import sales, spark_cluster
from benchmarks.server import BINARY

pytest.importorskip("pyspark", reason="`make spark` installs Spark")

import flightd.spark  # noqa: E402

ROWS = sales.rows(40_000)
MANUAL = {"auto_optimize": False, "target_file_bytes": "32KiB"}

# Run from within a task, it kills that task's executor, unless the marker says that it did so before.
KILL_EXECUTOR = """
import pathlib, sys, psutil
try:
    pathlib.Path(sys.argv[1]).touch(exist_ok=False)
except FileExistsError:
    sys.exit()
parents = psutil.Process().parents()
assert int(sys.argv[2]) in [parent.pid for parent in parents], "not in this test's cluster"
next(p for p in parents if "org.apache.spark.executor.CoarseGrainedExecutorBackend" in p.cmdline()).kill()
"""


@pytest.fixture(scope="module")
def spark(tmp_path_factory, server):
    # On tables this small, compiling is all the cost.
    quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {"spark.driver.extraJavaOptions": quick, "spark.executor.extraJavaOptions": quick}
    settings |= {"spark.task.maxFailures": "2", "spark.sql.execution.arrow.maxRecordsPerBatch": "2000"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLIGHTD_URL", server.url)
        patch.setenv("PATH", str(BINARY.parent), prepend=os.pathsep)
        with spark_cluster.cluster(tmp_path_factory.mktemp("spark"), settings) as session:
            yield session


@pytest.fixture
def read(spark, server):
    return lambda table, **options: spark.read.format("flightd").load(table, url=server.url, **options)


@pytest.fixture
def write(server):
    def write(frame, table, mode="append", **options):
        frame.write.save(table, "flightd", mode, url=server.url, **options)

    return write


@pytest.fixture
def table(db, name):
    table = db.create_table(name, ROWS.schema, cluster_by=["order_date", "customer_id"], properties=MANUAL)
    table.append(ROWS)
    return table


@pytest.fixture
def kill_executor(tmp_path):
    script, marker = tmp_path / "kill_executor.py", tmp_path / "killed"
    script.write_text(KILL_EXECUTOR)
    yield [sys.executable, str(script), str(marker), str(os.getpid())]
    assert marker.exists()


def ordered(rows):
    return rows.sort_by("order_id")


def unlisted_files(server, table):
    versions = range(1, table.describe().version + 1)
    listed = {server.data / file.path for version in versions for file in table.files(version=version)}
    return set(next(iter(listed)).parent.glob("*.parquet")) - listed


def test_a_merge_takes_the_rows_of_all_tasks_as_one_source(spark, write, server, name):
    server.put(name, pa.table({"id": [0, 1, 2, 9], "lsn": [0, 0, 99, 0]}))
    events = spark.range(40, numPartitions=4).selectExpr("id % 4 AS id", "id AS lsn")
    clauses = (
        "WHEN MATCHED AND s.lsn > t.lsn THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT * "
        "WHEN NOT MATCHED BY SOURCE THEN DELETE"
    )
    with pytest.raises(Exception, match="repeats the key"):
        write(events, name, on="id")
    write(events, name, on="id", clauses=clauses, latest_by="lsn")
    assert server.get(name).sort_by("id").to_pydict() == {"id": [0, 1, 2, 3], "lsn": [36, 37, 99, 39]}
    assert server.act("describe", table=name)["version"] == 2


def test_a_read_has_a_task_for_each_endpoint_of_one_version(read, table):
    where = {"where": "customer_id < ?", "params": json.dumps([90_000])}
    frame = read(table.name, columns="order_id, amount", tasks=3, **where)
    expected = table.scan(["order_id", "amount"], "customer_id < 90000").to_arrow()
    table.append(ROWS)
    assert frame.rdd.getNumPartitions() == 3
    assert ordered(frame.toArrow()) == ordered(expected)


def test_a_dataframe_can_be_filtered_and_used_again(read, table):
    frame = read(table.name, columns="order_id")
    assert frame.where("order_id < 5").union(frame.where("order_id >= 39998")).count() == 7
    assert frame.count() == len(ROWS)


def test_a_token_and_a_certificate_reach_the_executors(spark, guarded, name):
    token = guarded.issue(name, "--admin", name)
    access = {"url": guarded.url, "token": token, "tls_root_certs": str(guarded.cert)}
    with flightd.connect(**access) as db:
        table = db.create_table(name, ROWS.schema, cluster_by="order_date", properties=MANUAL)
        table.append(ROWS)
        frame = spark.read.format("flightd").load(name, tasks=2, **access)
        frame.write.save(name, "flightd", "overwrite", **access)
        assert flightd.spark.optimize(spark, table, full=True, tasks=2).rows_rewritten == len(ROWS)
        assert ordered(table.scan().to_arrow()) == ROWS
    reader = access | {"token": guarded.issue(name + "_reader", "--read", name)}
    with pytest.raises(Exception, match="write"):
        frame.write.save(name, "flightd", "append", **reader)


def test_types_go_both_ways(read, write, db, name):
    moment = dt.datetime(2025, 1, 2, 3, 4, 5)
    columns = {
        "u64": pa.array([2**64 - 1, None], pa.uint64()),
        "view": pa.array(["ñ", None], pa.string_view()),
        "category": pa.array(["a", None]).dictionary_encode(),
        "local": pa.array([moment, None], pa.timestamp("ns")),
        "zoned": pa.array([moment, None], pa.timestamp("s", "Europe/Oslo")),
        "span": pa.array([dt.timedelta(seconds=1), None], pa.duration("ms")),
        "small": pa.array([Decimal("1.5"), None], pa.decimal32(3, 1)),
        "nested": pa.array([[{"a.b": 1}], None], pa.large_list(pa.struct([("a.b", pa.uint8())]))),
        "pairs": pa.array([[("k", 1.0)], None], pa.map_(pa.string(), pa.float32())),
        "vector": pa.array([[1, 2], None], pa.list_(pa.int8(), 2)),
        "bytes": pa.array([b"ab", None], pa.binary(2)),
    }
    db.table(name).append(columns)
    write(read(name), name, "overwrite")
    assert db.table(name).describe().version == 2
    assert db.table(name).scan().to_arrow().to_pylist() == pa.table(columns).to_pylist()


def test_a_copy_survives_an_executors_death(read, write, server, db, table, kill_executor):
    def die_midway(batches):
        for number, batch in enumerate(batches):
            if number == 3:
                subprocess.run(kill_executor, check=True)
            yield batch

    frame = read(table.name, tasks=3)
    write(frame.mapInArrow(die_midway, frame.schema), table.name + "_copy", note="from Spark")
    copy = db.table(table.name + "_copy")
    assert ordered(copy.scan().to_arrow()) == ROWS
    assert [commit.note for commit in copy.history()] == ["from Spark"]
    eventually(lambda: not unlisted_files(server, copy))


def test_tasks_write_to_the_store_or_else_upload(spark, write, db, name, tmp_path):
    frame, calls, binary = spark.range(100, numPartitions=2), tmp_path / "calls", tmp_path / "flightd"
    binary.write_text(f"#!/bin/sh\n'{BINARY}' \"$@\" && echo \"$1\" >> '{calls}'\n")
    binary.chmod(0o700)
    write(frame, name, binary=str(binary))
    write(frame, name, binary=str(binary), direct=False)
    write(frame, name, binary=str(binary), store=str(tmp_path))
    write(frame, name, binary=str(tmp_path / "missing"))
    with pytest.raises(Exception, match="cannot write to the store"):
        write(frame, name, store=str(tmp_path), direct=True)
    assert calls.read_text().split() == ["write", "write"]
    assert db.table(name).describe().version == 4
    assert sorted(db.table(name).scan().to_arrow()["id"].to_pylist()) == sorted(4 * list(range(100)))


def test_a_failed_overwrite_changes_nothing(spark, write, server, table):
    frame = spark.range(4, numPartitions=2).selectExpr("id / 3 * (id DIV 2) AS order_id")
    with pytest.raises(Exception, match="does not fit"):
        write(frame, table.name, "overwrite")
    assert table.describe().version == 2
    eventually(lambda: not unlisted_files(server, table))  # The other task may still be uploading.


def test_optimize_survives_an_executors_death(spark, server, db, table, kill_executor, tmp_path):
    # The executor dies when the first task asks for its third file.
    binary = tmp_path / "flightd"
    kill = " ".join(f"'{word}'" for word in kill_executor)
    relay = f'n=0; while read -r line; do n=$((n+1)); [ $n = 3 ] && {kill}; printf "%s\\n" "$line"; done'
    binary.write_text(f"#!/bin/sh\n'{BINARY}' \"$@\" | {{ {relay}; }}\n")
    binary.chmod(0o700)
    twin = db.create_table(
        table.name + "_twin", ROWS.schema, cluster_by=["order_date", "customer_id"], properties=MANUAL
    )
    twin.append(ROWS)

    outcome, expected = flightd.spark.optimize(spark, table, tasks=4, binary=str(binary)), twin.optimize()
    assert outcome.tasks == 4
    for key in ("version", "files_removed", "files_added", "rows_rewritten"):
        assert outcome[key] == expected[key]
    assert ordered(table.scan().to_arrow()) == ROWS
    assert table.clustering_quality().recommended == "none"
    assert not unlisted_files(server, table)


def test_the_manuals_examples_run(spark, db):
    manual = Path(__file__).parents[2] / "docs" / "spark.md"
    db.create_table("sales", ROWS.schema, cluster_by="order_date", properties=MANUAL).append(ROWS)
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual.read_text(), re.DOTALL)), {"spark": spark})
    assert db.table("asia").describe().rows == db.table("asia_copy").describe().rows > 0
    assert db.table("sales").history()[0].operation == "optimize"
