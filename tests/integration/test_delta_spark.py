"""Delta Lake on Spark reads the rows that DoGet returns, and can change nothing."""

import itertools
import signal
from pathlib import Path

import pyarrow.compute as pc
import pytest
from deltalake import DeltaTable
from helpers import paused

from benchmarks import delta_spark
from tests import delta_cases
from tests.delta_cases import comparable, location, numbered

pytestmark = pytest.mark.skipif(not delta_spark.installed(), reason="`make spark` installs Spark")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    session = delta_spark.session(tmp_path_factory.mktemp("warehouse"))
    session.conf.set("spark.sql.session.timeZone", "UTC")
    # On tables this small, planning and compiling are all the cost.
    session.conf.set("spark.sql.codegen.wholeStage", "false")
    session.conf.set("spark.sql.adaptive.enabled", "false")
    session.conf.set("spark.databricks.delta.snapshotPartitions", "1")
    yield session
    session.stop()


REFUSED = [delta_cases.nanoseconds, delta_cases.adoption]


@pytest.mark.parametrize("case", [case for case in delta_cases.CASES if case not in REFUSED])
def test_spark_reads_what_doget_returns(spark, server, name, case):
    for step, filters in case(server, name):
        table, filters = location(server, name), ["true", *filters]
        branches = [f"SELECT {i} AS branch, * FROM delta.`{table}` WHERE {w}" for i, w in enumerate(filters)]
        rows = spark.sql(" UNION ALL ".join(branches)).toArrow()
        for i, where in enumerate(filters):
            read = rows.filter(pc.field("branch") == i)
            expected = server.get(name, where=where)
            assert comparable(read.drop_columns("branch")) == comparable(expected), (step, where)


@pytest.mark.parametrize("case", REFUSED)
def test_spark_refuses_files_of_another_type(spark, server, name, case):
    next(case(server, name))
    with pytest.raises(Exception, match="PARQUET_COLUMN_DATA_TYPE_MISMATCH"):
        spark.read.format("delta").load(location(server, name)).collect()


@pytest.mark.parametrize("skip_changes", [False, True])
def test_a_stream_gets_each_appended_row_once(spark, own_server, tmp_path, skip_changes):
    server, batches = own_server, itertools.count()

    def append(**options):
        server.put("t", numbered(10 * next(batches), 10), **options)

    append()
    table, seen = location(server, "t"), {}
    source = spark.readStream.format("delta").option("skipChangeCommits", skip_changes).load(table)
    sink = source.writeStream.option("checkpointLocation", str(tmp_path / "offsets"))
    # Spark repeats a micro-batch, under the same number, if the stop comes before it has recorded its end.
    sink = sink.foreachBatch(lambda rows, number: seen.update({number: rows.collect()}))
    stream = sink.start()
    stream.processAllAvailable()
    for turn in range(12):
        append()
        append()
        assert server.act("optimize", table="t")["files_removed"] > 0
        append()
        if skip_changes:
            server.act("delete", table="t", where=f"id = {30 * turn + 1}")
            append()
            server.act("update", table="t", set={"price": "0"}, where=f"id = {30 * turn + 2}")
        if turn == 4:
            server.stop(signal.SIGKILL)
            server.start()
        elif turn == 8:
            stream.stop()
            DeltaTable(location(server, "t")).create_checkpoint()
            server.stop()
            server.start()
    transaction = server.act("begin")["transaction"]
    append(transaction=transaction)
    server.act("optimize", table="t", transaction=transaction)
    server.act("commit", transaction=transaction)
    location(server, "t")

    stream = sink.start()
    stream.processAllAvailable()
    stream.stop()
    assert sorted(row.id for rows in seen.values() for row in rows) == list(range(10 * next(batches)))


def test_a_checkpoint_of_sparks_changes_nothing(spark, own_server):
    server = own_server
    server.put("t", numbered(0, 100))
    for row in (1, 2):
        server.act("delete", table="t", where=f"id = {row}")
        table = location(server, "t")
    log = spark._jvm.org.apache.spark.sql.delta.DeltaLog.forTable(spark._jsparkSession, table)
    log.checkpoint()
    before = DeltaTable(table)
    server.stop()
    server.start()
    assert DeltaTable(location(server, "t")).version() == before.version()
    server.act("delete", table="t", where="id = 3")
    assert len(spark.read.format("delta").load(location(server, "t")).collect()) == 97


def test_spark_changes_nothing_and_notices_when_publishing_stops(spark, server, name, subtests):
    server.create(name, numbered(0, 1).schema, properties=delta_cases.QUIET)
    for first in (0, 10):
        server.put(name, numbered(first, 10), mode="overwrite", expected_rows=10)
        folder = Path(location(server, name))
    table, before = f"delta.`{folder}`", sorted(folder.rglob("*"))
    assert spark.sql(f"SELECT count(*), min(id), max(price) FROM {table}").first() == (10, 10, 4.75)
    spark.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", "false")
    for statement in (
        f"VACUUM {table} RETAIN 0 HOURS",
        f"VACUUM {table} LITE RETAIN 0 HOURS",
        f"DELETE FROM {table}",
        f"INSERT INTO {table} VALUES (1, 'a', 'b', 2.0)",
        f"REPLACE TABLE {table} (id LONG) USING delta",
        f"RESTORE TABLE {table} TO VERSION AS OF 0",
    ):
        with subtests.test(statement), pytest.raises(Exception, match="flightdIsTheOnlyWriter"):
            spark.sql(statement).collect()
    # An INSERT writes its files before it checks the protocol. No log names them.
    assert sorted(file for file in folder.rglob("*") if "part-" not in file.name) == before

    server.act("alter_table", table=name, properties={"publish_delta": False})
    assert server.act("describe", table=name)["delta_location"] is None
    with paused(server), pytest.raises(Exception, match="flightdStoppedPublishing"):
        spark.sql(f"SELECT * FROM {table}").collect()
    server.act("alter_table", table=name, properties={"publish_delta": True})
    location(server, name)
    with paused(server):
        assert len(spark.sql(f"SELECT * FROM {table}").collect()) == 10
