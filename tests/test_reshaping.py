"""CREATE OR REPLACE, RENAME TO, DROP NOT NULL and comments. internal/db/testdata has their conflicts."""

import deltalake
import flightd
import pyarrow as pa
import pyarrow.flight as flight
import pytest


def rows(db, statement):
    return [tuple(row.values()) for row in db.sql(statement).to_arrow().to_pylist()]


def test_a_table_is_replaced_from_itself_and_keeps_its_history(db, name):
    table = db.table(name)
    db.sql(
        f"CREATE OR REPLACE TABLE {name} (a INT, b STRING) PARTITIONED BY (b) COMMENT 'old' "
        "TBLPROPERTIES (retain_seconds = 99999999, auto_optimize = false, expire_where = 'a > 5')"
    )
    db.sql(f"INSERT INTO {name} VALUES (1, 'x'), (2, 'y')")
    statement = f"CREATE OR REPLACE TABLE {name} CLUSTER BY (a) AS SELECT a * 10 AS a FROM {name}"
    assert db.sql(statement, request_id=name) == {"version": 3, "rows": 2}
    assert db.sql(statement, request_id=name).replayed
    assert rows(db, f"SELECT * FROM {name} ORDER BY a") == [(10,), (20,)]
    now = table.describe()
    assert (now.cluster_by, now.partition_by, now.comment) == (["a"], [], None)
    assert (now.properties["retain_seconds"], now.properties["expire_where"]) == (99999999, "")
    assert [commit.operation for commit in table.history()] == ["replace", "append", "create"]
    assert sorted(deltalake.DeltaTable(now.delta_location).schema().to_arrow().names) == ["a"]

    with pytest.raises(flightd.InvalidError, match="overflow"):
        db.sql(f"CREATE OR REPLACE TABLE {name} AS SELECT CAST(a * 100 AS TINYINT) AS a FROM {name}")
    with pytest.raises(flightd.InvalidError, match="leave one out"):
        db.sql(f"CREATE OR REPLACE TABLE IF NOT EXISTS {name} (a INT)")
    db.create_table(name, {"z": pa.bool_()}, replace=True)
    assert (table.describe().version, table.count(), table.schema.names) == (4, 0, ["z"])
    table.restore(2)
    assert rows(db, f"SELECT * FROM {name} ORDER BY a") == [(1, "x"), (2, "y")]


def test_a_new_name_stays_in_the_schema_unless_it_has_one(db, name):
    db.sql(f"CREATE TABLE shop.{name} (a INT)")
    db.sql(f"ALTER TABLE shop.{name} RENAME TO {name}_2")
    db.sql(f"ALTER TABLE shop.{name}_2 RENAME TO attic.{name}")
    db.sql(f'ALTER TABLE attic.{name} RENAME TO "".{name}')
    assert [commit.operation for commit in db.table(name).history()] == ["rename"] * 3 + ["create"]


def test_readers_of_a_swapped_name_never_get_the_other_table(db, name):
    first, second = db.table(name), db.table(name + "_next")
    first.append([{"a": 1}])
    second.append([{"a": 2}, {"a": 3}])
    location, planned = first.describe().delta_location, first.scan()
    follower = iter(first.changes(follow=True))
    assert next(follower).num_rows == 1
    with db.transaction() as tx:
        for old, new in [(name, name + "_old"), (second.name, name), (name + "_old", second.name)]:
            tx.table(old).alter(rename_to=new)
    with pytest.raises(flightd.NotFoundError, match="renamed"):
        planned.to_arrow()
    with pytest.raises(flightd.NotFoundError, match="renamed"):
        list(follower)
    second.append([{"a": 4}])
    assert second.changes(1).to_arrow()["a"].to_pylist() == [4]
    assert second.describe().delta_location == location
    assert sorted(deltalake.DeltaTable(location).to_pyarrow_table(engine="datafusion")["a"].to_pylist()) == [
        1,
        4,
    ]


def test_rights(guarded, name):
    guarded.act("sql", statement=f"CREATE TABLE {name} (a INT)")
    for i, rights in enumerate([["--admin", name, "--write", "*"], ["--admin", f"{name}_*", "--write", "*"]]):
        with pytest.raises(flight.FlightUnauthorizedError):
            guarded.user(f"{name}_{i}", *rights).act("alter_table", table=name, rename_to=f"{name}_b")
    writer = guarded.user(name, "--write", "*")
    with pytest.raises(flight.FlightUnauthorizedError):
        writer.act("sql", statement=f"CREATE OR REPLACE TABLE {name} (b INT)")
    assert writer.act("sql", statement=f"CREATE OR REPLACE TABLE {name}_c (b INT)")["version"] == 1
    admin = guarded.user(f"{name}_both", "--admin", f"{name}*")
    assert admin.act("alter_table", table=name, rename_to=f"{name}_b")["version"] == 2


def test_drop_not_null(db, name):
    db.sql(f"CREATE TABLE {name} (a INT NOT NULL, s STRUCT<b: INT NOT NULL>)")
    insert = f"INSERT INTO {name} VALUES (NULL, {{'b': NULL}})"
    with pytest.raises(flightd.InvalidError, match='"a", row 0'):
        db.sql(insert)
    db.sql(f"ALTER TABLE {name} ALTER COLUMN a DROP NOT NULL")
    with pytest.raises(flightd.InvalidError, match=r'"s\.b", row 0'):
        db.sql(insert)
    db.table(name).alter(drop_not_null="s.b")
    db.sql(insert)
    assert rows(db, f"SELECT * FROM {name}") == [(None, {"b": None})]


def test_comments(db, cli, name):
    def comments():
        [(on_table,)] = rows(
            db, f"SELECT table_comment FROM information_schema.tables WHERE table_name = '{name}'"
        )
        listed = rows(
            db, f"SELECT column_comment FROM information_schema.columns WHERE table_name = '{name}'"
        )
        described = db.table(name).describe()
        assert described.comment == on_table
        assert [(column.comment,) for column in described.columns] == listed
        return [on_table, *(comment for (comment,) in listed)]

    db.sql(f"CREATE TABLE {name} (a INT NOT NULL COMMENT 'It''s A', b NULL COMMENT 'b') COMMENT 'Sales'")
    db.table(name).append([{"a": 1, "b": "x"}])
    assert comments() == ["Sales", "It's A", "b"]
    db.sql(f"COMMENT ON TABLE {name} IS NULL")
    db.sql(f"COMMENT ON COLUMN {name}.B IS 'größer'")
    db.sql(f"ALTER TABLE {name} ADD COLUMN c UUID COMMENT 'c'")
    db.table(name).alter(rename_columns={"a": "z"}, widen_columns={"z": "int64"})
    assert comments() == [None, "It's A", "größer", "c"]
    db.sql(f"ALTER TABLE {name} COMMENT 'Orders'")
    db.sql(f"ALTER TABLE {name} ALTER COLUMN z COMMENT 'z'")
    db.table(name).alter(column_comments={"c": None})
    assert comments() == ["Orders", "z", "größer", None]
    assert [column["comment"] for column in cli.json("describe", name)] == ["z", "größer", None]
    assert cli.json("describe", name, "--detail")[0]["comment"] == "Orders"
