"""Delta Lake on Spark reads the rows that DoGet returns, and can change nothing."""

from pathlib import Path

import pyarrow.compute as pc
import pytest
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
