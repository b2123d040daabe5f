"""Structured Streaming from the change feed and into a table."""

import os
import sys

import pyarrow as pa
import pytest
from helpers import MANUAL

from benchmarks import spark_cluster

pyspark = pytest.importorskip("pyspark", reason="`make spark` installs Spark")

import flightd.spark  # noqa: E402


@pytest.fixture(scope="module")
def spark(tmp_path_factory, server):
    settings = {
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.driver.host": spark_cluster.LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLIGHTD_URL", server.url)
        patch.setenv("SPARK_LOCAL_IP", spark_cluster.LOOPBACK)
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", str(spark_cluster.PACKAGE), prepend=os.pathsep)
        spark_cluster.end_jvm(pyspark)
        session = pyspark.sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
        flightd.spark.register(session)
        yield session
        session.stop()
        spark_cluster.end_jvm(pyspark)


def brief(rows):
    return sorted((row["_commit_version"], row["_change_type"], row["id"]) for row in rows.to_pylist())


def test_each_change_arrives_once_across_restarts(spark, db, name, tmp_path):
    source = db.create_table(name, pa.schema({"id": pa.int64()}), properties=MANUAL)
    sink = db.table(f"{name}_log")

    def start():
        changes = spark.readStream.format("flightd").load(name, changes_after=1, tasks=2)
        return changes.writeStream.format("flightd").options(
            path=sink.name, checkpointLocation=str(tmp_path), add_columns=True
        )

    source.append([{"id": i} for i in range(5)])
    query = start().start()
    query.processAllAvailable()
    source.update({"id": "id + 10"}, "id < 2")
    query.processAllAvailable()
    query.stop()
    expected = brief(source.changes(1).to_arrow())
    assert brief(sink.scan().to_arrow()) == expected

    # As after a crash between the table's commit and Spark's own, it repeats the last micro-batch.
    for file in ("1", ".1.crc"):
        (tmp_path / "commits" / file).unlink()
    source.append([{"id": 20, "more": "x"}], add_columns=True)
    source.optimize()
    source.delete("id = 3")
    query = start().trigger(availableNow=True).start()
    query.awaitTermination()
    assert [progress.batchId for progress in query.recentProgress] == [1, 2]
    assert brief(sink.scan().to_arrow()) == brief(source.changes(1).to_arrow())
    assert sink.scan("id", "more = 'x'").to_arrow().to_pylist() == [{"id": 20}]
    assert not sink.vacuum(0).held_back, "a transaction was left open"


def test_a_stream_can_start_with_the_rows_and_replace_a_table(spark, db, name, tmp_path):
    source = db.table(name)
    source.append([{"id": i} for i in range(5)])
    source.delete("id = 0")
    source.vacuum(0)
    rows = spark.readStream.format("flightd").load(name, initial_scan=True, where="id < ?", params="[4]")
    counts = rows.groupBy().count().writeStream.format("flightd").outputMode("complete")
    query = counts.start(f"{name}_count", checkpointLocation=str(tmp_path))
    for expected in (3, 4):
        query.processAllAvailable()
        assert db.table(f"{name}_count").scan().to_arrow().to_pylist() == [{"count": expected}]
        source.append([{"id": -expected}] * (expected == 3))
    query.stop()


def test_a_stream_can_merge(spark, db, name, tmp_path):
    source, copy = db.table(name), db.create_table(f"{name}_copy", pa.schema({"id": pa.int64()}))
    source.append([{"id": 1}, {"id": 2}])
    source.delete("id = 1")
    copy.append([{"id": 1}, {"id": 7}])
    merge = {"on": "id", "latest_by": "_commit_version", "checkpointLocation": str(tmp_path)}
    merge["clauses"] = """WHEN MATCHED AND s._change_type = 'delete' THEN DELETE
        WHEN NOT MATCHED AND s._change_type = 'insert' THEN INSERT *"""
    changes = spark.readStream.format("flightd").load(name, changes_after=0)
    changes.writeStream.trigger(availableNow=True).start(copy.name, "flightd", **merge).awaitTermination()
    assert sorted(copy.scan().to_arrow()["id"].to_pylist()) == [2, 7]


def test_a_batch_read_of_changes(spark, db, name):
    source = db.table(name)
    source.append([{"id": 1}, {"id": 2}])
    source.delete("id = 1")
    frame = spark.read.format("flightd").load(name, changes_after=1)
    assert brief(frame.toArrow()) == [(2, "delete", 1)]
