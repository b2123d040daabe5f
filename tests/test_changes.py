"""The change feed, by ticket, in Python and in SQL."""

import datetime as dt
import json
import re
from pathlib import Path

import duckdb
import flightd
import pyarrow as pa
import pytest
from helpers import INVALID, MANUAL, command, refused, ticket, unbuffered
from random_changes import OWN, History
from test_monitoring import WATCHED, logged, scrape

from benchmarks.server import Server


def rows(*ids, n=0):
    return pa.table({"id": pa.array(ids, pa.int64()), "n": pa.array([n] * len(ids), pa.int32())})


def brief(changes):
    """Returns each change as "version kind id n", in order."""
    columns = ("_commit_version", "_change_type", "id", "n")
    return [" ".join(str(row[c]) for c in columns) for row in changes.to_arrow().to_pylist()]


@pytest.fixture
def table(db, name):
    """It is at version 2."""
    table = db.create_table(name, rows().schema, cluster_by="id", properties=MANUAL)
    table.append(rows(1, 2, 3))
    return table


def test_a_copy_from_the_feed_equals_every_version(own_server, name):
    History(own_server, name, seed=0).run(steps=60, kills=1)


def test_each_kind_of_write(table):
    table.update({"n": "7"}, "id = 1")
    table.delete("id = 2")
    table.optimize(full=True)
    table.overwrite(rows(4))
    table.truncate()
    assert brief(table.changes(0)) == [
        *("2 insert 1 0", "2 insert 2 0", "2 insert 3 0"),
        *("3 update_preimage 1 0", "3 update_postimage 1 7"),
        "4 delete 2 0",
        *("6 delete 1 7", "6 delete 3 0", "6 insert 4 0"),
        "7 delete 4 0",
    ]
    times = {c.version: dt.datetime.fromisoformat(c.time) for c in table.history()}
    assert all(
        r["_commit_timestamp"] == times[r["_commit_version"]] for r in table.changes(0).to_arrow().to_pylist()
    )


def test_a_merge_and_an_upsert_tell_their_updates_from_the_rest(table):
    clauses = (
        "WHEN MATCHED AND s.id = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    )
    table.merge(rows(1, 2, 4, n=5), on="id", clauses=clauses)
    table.upsert(rows(3, 5, n=6), on="id")
    assert brief(table.changes(2)) == [
        *("3 delete 1 0", "3 update_preimage 2 0", "3 update_postimage 2 5", "3 insert 4 5"),
        *("4 update_preimage 3 0", "4 update_postimage 3 6", "4 insert 5 6"),
    ]


def test_a_restore_shows_only_the_rows_that_come_back(table):
    table.delete("id = 2")
    table.restore(2)
    assert brief(table.changes(3)) == ["4 insert 2 0"]


def test_a_restore_that_brings_back_a_column_shows_its_values(table):
    table.alter(drop_columns="n")
    table.restore(2)
    assert brief(table.changes(3))[3:] == ["4 insert 1 0", "4 insert 2 0", "4 insert 3 0"]


def test_rows_keep_the_wider_type_that_a_restore_undid(table):
    table.alter(widen_columns={"n": "int64"})
    table.append([{"id": 4, "n": 2**40}])
    table.restore(2)
    assert f"5 delete 4 {2**40}" in brief(table.changes(4))
    assert table.changes(5).schema.field("n").type == pa.int32()


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (["INSERT INTO {} VALUES (8, 0), (9, 0)", "DELETE FROM {} WHERE id = 8"], ["insert 9 0"]),
        (["UPDATE {} SET n = 1 WHERE id = 1", "DELETE FROM {} WHERE id = 1"], ["delete 1 0"]),
        (["UPDATE {} SET n = n + 1 WHERE id = 1"] * 3, ["update_preimage 1 0", "update_postimage 1 3"]),
        (
            [
                "INSERT INTO {} VALUES (9, 0)",
                "UPDATE {} SET n = 1 WHERE id = 9",
                "UPDATE {} SET n = 2 WHERE id = 2",
            ],
            ["update_preimage 2 0", "update_postimage 2 2", "insert 9 1"],
        ),
        (["INSERT INTO {} VALUES (9, 0)", "OPTIMIZE {} FULL"], ["insert 9 0"]),
        (["OPTIMIZE {} FULL", "DELETE FROM {} WHERE id = 3"], ["delete 3 0"]),
    ],
)
def test_a_transaction_shows_its_net_effect(db, table, statements, expected):
    with db.transaction() as tx:
        for statement in statements:
            tx.sql(statement.format(table.name))
    assert brief(table.changes(2)) == [f"3 {change}" for change in expected]


@pytest.mark.parametrize(
    "where",
    [
        "_change_type = 'update_postimage'",
        "id > 1 AND _change_type <> 'insert' AND _commit_version > 3 AND n >= 0",
        "id = 1 OR _change_type = 'delete'",
        "(id = _commit_version - 1 AND n = 0) AND true",
    ],
)
def test_filters_agree_with_duckdb(db, table, where):
    table.update({"n": "7"}, "id < 3")
    table.delete("id > 1")
    everything = table.changes(0).to_arrow().drop_columns("_commit_timestamp")
    expected = duckdb.from_arrow(everything).filter(where).project("id, _change_type").fetchall()
    got = table.changes(0, columns=["id", "_change_type"], where=where).to_arrow()
    assert [tuple(row.values()) for row in got.to_pylist()] == expected != []
    assert (
        db.sql(f"SELECT id, _change_type FROM table_changes('{table.name}', 0) WHERE {where}").to_arrow()
        == got
    )


def test_columns_are_those_of_the_last_version(server, table):
    table.alter(rename_columns={"n": "m"}, add_columns={"more": "string"})
    assert table.changes(0, 2).schema.names == ["id", "n", *OWN]
    assert table.changes(0).to_arrow().select(["m", "more"]).to_pylist() == [{"m": 0, "more": None}] * 3
    assert table.changes(0, columns="m").schema.names == ["m", *OWN]
    assert (
        server.client.get_schema(command(table=table.name, changes_after=0)).schema == table.changes(0).schema
    )


def test_a_column_with_a_name_of_the_feeds_gets_an_underscore(db, table, name):
    log = db.table(f"{name}_log")
    log.append(table.changes(0).to_arrow().append_column("__change_type", [["taken"] * 3]))
    log.delete("id = 1")
    [row] = log.changes(1).to_arrow().to_pylist()
    assert [row[k] for k in ("_change_type", "__change_type", "___change_type")] == [
        "delete",
        "taken",
        "insert",
    ]


def test_an_initial_scan_starts_with_the_rows(table):
    table.delete("id = 1")
    table.vacuum(0)
    assert brief(table.changes()) == ["3 insert 2 0", "3 insert 3 0"]


def test_past_retention_the_error_names_the_oldest_version(table):
    table.delete("id = 1")
    table.vacuum(0)
    table.delete("id = 2")
    for after in (0, 2, 5):
        with refused(flightd.NotFoundError, f"changes after version {after}", "versions are 3 to 4"):
            table.changes(after)
    assert brief(table.changes(3)) == ["4 delete 2 0"]


def test_the_first_commit_survives_a_vacuum(db, name):
    with db.transaction() as tx:
        tx.table(name).append(rows(1))
        tx.table(name).append(rows(2))
        tx.table(name).optimize(full=True)
    assert db.table(name).vacuum(0).files_deleted == 2
    assert brief(db.table(name).changes(0)) == ["1 insert 1 0", "1 insert 2 0"]


def test_an_open_feed_holds_back_vacuum(server, db, name):
    table = db.table(name)
    table.append(pa.table({"text": [f"{i:04}" * 4000 for i in range(3000)]}))
    table.truncate()
    client = unbuffered(server)
    stream = client.do_get(ticket(table=name, changes_after=1))
    first = stream.read_chunk()
    assert first.app_metadata is None
    assert table.vacuum(0).held_back
    rest = list(stream)
    assert sum(chunk.data.num_rows for chunk in [first, *rest]) == 3000
    assert json.loads(bytes(rest[-1].app_metadata)) == {"through": 2}
    assert table.vacuum(0).oldest_version == 2


def test_a_table_id_refuses_another_table_of_the_name(table):
    planned = table.changes(1)
    table.drop()
    for _ in range(2):
        table.append(rows(5))
    for read in (planned.to_arrow, lambda: table.changes(1, table_id=planned.table_id)):
        with refused(flightd.NotFoundError, "dropped, renamed or replaced"):
            read()


def test_in_a_transaction_the_feed_ends_where_that_began(db, table):
    with db.transaction() as tx:
        tx.table(table.name).delete("id = 1")
        table.append(rows(4))
        assert brief(tx.table(table.name).changes(1)) == brief(table.changes(1, 2))


def test_sql_can_group_and_sort_changes(db, table):
    table.update({"n": "7"}, "id < 3")
    table.delete("id = 3")
    source = f"table_changes('{table.name}', 2, ?)"
    counts = db.sql(
        f"SELECT c._change_type AS kind, count(*) AS n FROM {source} c GROUP BY 1 ORDER BY 1", [3]
    )
    assert counts.to_arrow().to_pydict() == {
        "kind": ["insert", "update_postimage", "update_preimage"],
        "n": [3, 2, 2],
    }
    latest = db.sql(f"SELECT * FROM table_changes('{table.name}', 4)")
    table.truncate()
    assert brief(latest) == ["4 delete 3 0"]
    assert len(brief(db.sql(f"SELECT * FROM table_changes('{table.name}', 1) LIMIT 4"))) == 4
    assert (
        db.sql(f"CREATE TABLE {table.name}_log AS SELECT * FROM table_changes('{table.name}', 4, 4)").rows
        == 1
    )


@pytest.mark.parametrize(
    ("keys", "word"),
    [
        ({"follow": True}, "changes_after"),
        ({"changes_after": -1}, "0 gives all"),
        ({"changes_after": 2, "version": 1}, "end before"),
        ({"changes_after": 0, "limit": 1}, "table_changes"),
        ({"changes_after": 0, "follow": True, "endpoints": 2}, "one stream"),
        ({"changes_after": 0, "follow": True, "as_of": "2100-01-01"}, "later commits"),
        ({"changes_after": 0, "where": "_change_typ = 'insert'"}, "_change_type"),
        ({"changes_after": 0, "part": {"index": 1, "count": 1}}, "part"),
    ],
)
def test_bad_tickets(server, table, keys, word):
    with refused(INVALID, word):
        server.get(table.name, **keys)


def test_the_command_line(cli, table):
    table.delete("id = 1")
    changes = cli.json("changes", table.name, "--after", 2, "--columns", "id,_change_type")
    assert changes == [{"id": 1, "_change_type": "delete"}]
    assert [row["id"] for row in cli.json("changes", table.name, "--until", 2, "--where", "id > 1")] == [2, 3]
    assert "JSON lines" in cli.fails("changes", table.name, "--follow", "--output", "a.parquet", code=2)


def test_the_manuals_examples(own_server):
    page = (Path(__file__).parents[1] / "docs" / "changes.md").read_text()
    exec(
        "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)),
        {"db": flightd.connect(own_server.url)},
    )


def test_the_cost_follows_the_change(tmp_path, log, name):
    with Server(tmp_path, *WATCHED, log=log) as server:
        [url] = [line["url"] for line in logged(log, "serving metrics")]
        table = flightd.connect(server.url).create_table(
            name, rows().schema, cluster_by="id", properties=MANUAL
        )
        table.append(rows(*range(500_000)))
        table.optimize(full=True)
        version = table.delete("id = 7").version
        assert sum(file.row_groups for file in table.files()) > 10 * len(table.files())
        before = scrape(url)["scan_rows_read_total"]
        assert brief(table.changes(0, where="_change_type = 'delete'")) == [f"{version} delete 7 0"]
        assert 0 < scrape(url)["scan_rows_read_total"] - before < 50_000


def test_a_filter_orders_the_categories_that_are_gone(db, name):
    def levels(value, categories):
        indices = pa.array([categories.index(value)], pa.int8())
        return pa.table({"c": pa.DictionaryArray.from_arrays(indices, list(categories), ordered=True)})

    def matching(after, where):
        return "".join(table.changes(after, where=where).to_arrow()["c"].to_pylist())

    table = db.table(name)
    table.append(levels("a", "az"))
    table.append(levels("m", "amz"))
    table.restore(1)
    assert matching(0, "c > 'a' AND c < 'z'") == matching(0, "c >= 'm'") == "mm"
    table.overwrite(levels("b", "bz"), replace_schema=True)
    assert matching(3, "c < 'z'") == "ab"
    table.overwrite(levels("z", "zam"), replace_schema=True)
    assert (matching(0, "c > 'a'"), matching(0, "c <= 'a'")) == ("mm", "aabbz")
    table.overwrite(levels("m", "maz"), replace_schema=True)
    assert len(matching(0, "c > 'a'") + matching(0, "c <= 'a'")) == len(matching(0, "true"))


@pytest.mark.parametrize(
    "undo", ["RESTORE TABLE $t TO VERSION AS OF 1", "CREATE OR REPLACE TABLE $t $columns"]
)
def test_a_field_that_had_nulls_is_nullable(db, name, undo):
    columns = "(l ARRAY<STRUCT<x: INT NOT NULL, y: INT NOT NULL>>)"
    for statement in [
        "CREATE TABLE $t $columns",
        "ALTER TABLE $t ALTER COLUMN l.x DROP NOT NULL",
        "INSERT INTO $t VALUES ([{'x': NULL, 'y': 1}])",
        undo,
    ]:
        db.sql(statement.replace("$t", name).replace("$columns", columns))
    found = db.table(name).changes(3).to_arrow()["l"]
    assert found.to_pylist() == [[{"x": None, "y": 1}]]
    assert [field.nullable for field in found.type.value_type] == [True, False]
