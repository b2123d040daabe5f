"""delta-rs's load_cdf agrees with the change feed, or fails."""

from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError
from helpers import MANUAL, load

from tests.delta_cases import location

AS_DELTA = {"update_preimage": "delete", "update_postimage": "insert"}


def rows(ids):
    return pa.table({"id": pa.array(ids, pa.int64()), "n": pa.array([0] * len(ids), pa.int32())})


def brief(changes):
    return sorted(
        (AS_DELTA.get(r["_change_type"], r["_change_type"]), r["id"], r["n"]) for r in changes.to_pylist()
    )


def test_load_cdf_agrees_with_the_feed(db, name):
    table = db.create_table(name, rows([]).schema, cluster_by="id", properties=MANUAL)
    for statement in [
        "INSERT INTO {} VALUES (1, 0), (2, 0), (3, 0), (4, 0)",
        "DELETE FROM {} WHERE id = 1",
        "UPDATE {} SET n = 5 WHERE id = 2",
        "RESTORE TABLE {} TO VERSION AS OF 3",
        "OPTIMIZE {} FULL",
        "ALTER TABLE {} ADD COLUMN more STRING",
        "DELETE FROM {} WHERE id = 3",
        "TRUNCATE TABLE {}",
    ]:
        before = table.describe()
        first = DeltaTable(before.delta_location).version() + 1
        db.sql(statement.format(name))
        changes = DeltaTable(table.describe().delta_location).load_cdf(starting_version=first).read_all()
        assert brief(pa.table(changes)) == brief(table.changes(before.version).to_arrow()), statement

    table.alter(rename_columns={"n": "m"})
    with pytest.raises(DeltaError, match="Column mapping is not supported"):
        DeltaTable(table.describe().delta_location).load_cdf(starting_version=first).read_all()


def test_a_log_without_the_feed_gains_it_at_a_start(own_server, name):
    load(own_server, name, rows([1, 2]))
    folder = location(own_server, name)
    own_server.stop()
    for commit in Path(folder, "_delta_log").glob("*.json"):
        text = commit.read_text().replace('"changeDataFeed",', "")
        commit.write_text(text.replace('"delta.enableChangeDataFeed":"true",', ""))
    old = DeltaTable(folder)
    assert "delta.enableChangeDataFeed" not in old.metadata().configuration
    own_server.start()
    first = DeltaTable(location(own_server, name)).version()
    own_server.act("delete", table=name, where="id = 1")
    new = DeltaTable(location(own_server, name))
    assert new.metadata().id == old.metadata().id
    assert brief(pa.table(new.load_cdf(starting_version=first).read_all())) == [("delete", 1, 0)]
