"""UUID and JSON as column types."""

import random
import uuid

import adbc_driver_flightsql.dbapi as adbc
import duckdb
import flightd
import polars as pl
import pyarrow as pa
import pytest

from benchmarks.server import Server

A, B = uuid.UUID("123e4567-e89b-12d3-a456-426614174000"), uuid.UUID(int=2**128 - 1)


@pytest.fixture
def table(db, name):
    db.sql(f"CREATE TABLE {name} (id UUID, doc JSON) CLUSTER BY (id)")
    db.sql(f"""INSERT INTO {name} VALUES ('{str(A).upper()}', '{{"a": 1}}')""")
    return db.table(name)


def rows(db, statement, params=None):
    return [tuple(row.values()) for row in db.sql(statement, params).to_arrow().to_pylist()]


def test_the_types_are_the_canonical_extensions(db, cli, table):
    assert table.schema == pa.schema({"id": pa.uuid(), "doc": pa.json_()})
    assert [column.type for column in table.describe().columns] == ["uuid", "json"]
    assert duckdb.from_arrow(table.scan().to_arrow()).types == ["UUID", "JSON"]
    assert cli.json("get", table.name) == [{"id": str(A), "doc": '{"a": 1}'}]
    assert str(A).encode() in cli("get", table.name, "--format", "table")
    table.alter(add_columns={"more": "JSON"})
    db.sql(f"ALTER TABLE {table.name} ADD COLUMNS (l ARRAY<UUID>, m MAP<UUID, JSON>)")
    assert table.schema.types[2:] == [pa.json_(), pa.list_(pa.uuid()), pa.map_(pa.uuid(), pa.json_())]
    listed = rows(db, f"SELECT data_type FROM information_schema.columns WHERE table_name = '{table.name}'")
    assert listed == [("UUID",), ("JSON",), ("JSON",), ("ARRAY<UUID>",), ("MAP<UUID, JSON>",)]
    table.overwrite(pa.table({"l": [[A.hex, None]]}))
    assert [row["l"] for row in cli.json("get", table.name)] == [[str(A), None]]


SOURCES = {
    "text": lambda: pa.table({"id": [str(B).upper()], "doc": ["[1]"]}),
    "dictionary": lambda: pa.table({"id": pa.array([B.hex]).dictionary_encode(), "doc": [b"[1]"]}),
    "extension": lambda: pa.table(
        {"id": pa.array([B.bytes], pa.uuid()), "doc": pa.array(["[1]"], pa.json_())}
    ),
    "bytes": lambda: pa.table({"id": [B.bytes], "doc": ["[1]"]}),
    "objects": lambda: [{"id": B, "doc": "[1]"}],
    "duckdb": lambda: duckdb.sql(f"SELECT '{B}'::UUID AS id, '[1]'::JSON AS doc"),
    "polars": lambda: pl.DataFrame({"id": [str(B)], "doc": ["[1]"]}),
}


@pytest.mark.parametrize("source", SOURCES)
def test_what_clients_send_converts(db, table, source):
    table.append(SOURCES[source]())
    table.upsert(SOURCES[source](), on="id")
    table.overwrite(table.scan().to_polars())
    assert rows(db, f"SELECT * FROM {table.name} ORDER BY id") == [(A, '{"a": 1}'), (B, "[1]")]


def test_bad_text_is_refused_with_its_row(db, table):
    name = table.name
    for write, cause in [
        (lambda: table.append(pa.table({"id": [None, "sixteen letters!"]})), '"id", row 1: .* is not a UUID'),
        (lambda: table.append(pa.table({"doc": ["1", None, "{'a': 1}"]})), '"doc", row 2: .* is not JSON'),
        (
            lambda: table.upsert(pa.table({"id": [str(A), str(B)], "doc": ["1", ""]}), "id"),
            "row 1: .* is not JSON",
        ),
        (lambda: table.update({"doc": "doc || 'x'"}, "true"), "is not JSON"),
        (lambda: db.sql(f"INSERT INTO {name} (id) VALUES ('sixteen letters!')"), "is not a UUID"),
        (lambda: db.sql(f"INSERT INTO {name} (doc) VALUES ('1'), ('nul')"), "row 1: .* is not JSON"),
        (lambda: table.count("id = '123e4567'"), "is not a UUID"),
        (lambda: db.sql("SELECT CAST('{' AS JSON)"), "is not JSON"),
    ]:
        with pytest.raises(flightd.InvalidError, match=cause):
            write()
    assert table.describe().version == 2


def test_expressions(db, table):
    name = table.name
    assert table.count("id IN (?, ?) AND doc LIKE '%\"a\"%'", [A, str(B)]) == 1
    assert table.count(f"id = '{str(A).upper()}' AND CAST(id AS VARCHAR) LIKE '123e%'") == 1
    assert rows(db, f"SELECT id::TEXT, 'x' || id, id::BLOB FROM {name}") == [(str(A), f"x{A}", A.bytes)]
    assert rows(db, f"SELECT max(id), max(id)::TEXT, any_value(coalesce(id, '{B}')) FROM {name}") == [
        (A, str(A), A)
    ]
    assert rows(db, f"SELECT id::TEXT FROM (SELECT DISTINCT id FROM {name})") == [(str(A),)]
    assert rows(db, f"SELECT '{B}'::UUID, TRY_CAST(doc AS UUID), TRY_CAST(id AS JSON) FROM {name}") == [
        (B, None, None)
    ]
    db.sql(f"CREATE TABLE {name}_text (id STRING)")
    db.sql(f"INSERT INTO {name}_text SELECT id FROM {name}")
    assert rows(db, f"SELECT * FROM {name}_text") == [(str(A),)]


def test_a_cast_converts_the_columns_of_a_table(db, name):
    db.table(name).append(pa.table({"a": pa.array([A.bytes], pa.binary(16)), "b": [str(B)], "c": ["{}"]}))
    assert rows(db, f"SELECT CAST(a AS VARCHAR) LIKE '123e%' FROM {name}") == [(False,)]
    for column, kind in [("a", "UUID"), ("c", "JSON")]:
        with pytest.raises(flightd.InvalidError, match="CREATE OR REPLACE"):
            db.sql(f"ALTER TABLE {name} ALTER COLUMN {column} TYPE {kind}")
    db.sql(f"CREATE OR REPLACE TABLE {name} AS SELECT a::UUID AS a, b::UUID AS b, c::JSON AS c FROM {name}")
    assert db.table(name).schema.types == [pa.uuid(), pa.uuid(), pa.json_()]
    assert rows(db, f"SELECT * FROM {name}") == [(A, B, "{}")]


def test_adbc(server, table):
    with adbc.connect(server.url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest(table.name, SOURCES["extension"](), "append")
        cursor.executemany(f"INSERT INTO {table.name} VALUES (?, ?)", [(str(B), "2")])
        cursor.executemany(f"INSERT INTO {table.name} VALUES (?, ?)", SOURCES["extension"]())
        for key in (str(B), B.bytes, B):
            cursor.execute(f"SELECT * FROM {table.name} WHERE id = ? ORDER BY doc", [key])
            found = cursor.fetch_arrow_table()
            assert found.schema == table.schema
            assert found.to_pydict() == {"id": [B] * 3, "doc": ["2", "[1]", "[1]"]}


def test_an_open_upload_is_checked_once_its_column_is_json(db, name):
    db.sql(f"CREATE TABLE {name} (doc STRING)")
    tx = db.transaction()
    tx.table(name).append([{"doc": "{"}])
    db.sql(f"CREATE OR REPLACE TABLE {name} (doc JSON)")
    with pytest.raises(flightd.InvalidError, match="is not JSON"):
        tx.commit()


def test_uuids_as_partitions_and_as_keys_of_a_merge(db, name):
    db.sql(f"CREATE TABLE {name} (id UUID, n INT) PARTITIONED BY (id)")
    db.sql(f"INSERT INTO {name} PARTITION (id = '{A}') VALUES (1)")
    db.sql(
        f"MERGE INTO {name} t USING (VALUES ('{str(A).upper()}', 2), ('{B}', 3)) s (id, n) ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET n = s.n WHEN NOT MATCHED THEN INSERT *"
    )
    assert rows(db, f"SELECT * FROM {name} WHERE id IN (SELECT id FROM {name}) ORDER BY id") == [
        (A, 2),
        (B, 3),
    ]
    assert db.table(name).files()[0].min["id"] in (str(A), str(B))


def test_uuids_stay_uuids_through_a_restart_spills_and_the_feed(tmp_path):
    ids = pa.ExtensionArray.from_storage(
        pa.uuid(), pa.array([random.Random(n).randbytes(16) for n in range(20_000)], pa.binary(16))
    )
    least = min(ids.to_pylist())
    sent = pa.table(
        {"id": ids, "s": pa.StructArray.from_arrays([ids], ["u"]), "pad": ["x" * 2000] * len(ids)}
    )
    with Server(tmp_path, "--memory", "128MiB") as server:
        with flightd.connect(server.url) as db:
            db.table("t").append(sent)
            db.sql("ALTER TABLE t RENAME COLUMN s.u TO v")
            db.sql("CREATE TABLE texts (id STRING, s STRUCT<v: STRING>)")
        server.stop()
        server.start()
        with flightd.connect(server.url) as db:
            # The rows take 40 MB, which neither a sort nor a merge keeps in memory.
            db.sql(
                "CREATE TABLE sorted AS SELECT id, id::TEXT AS a, s.v::TEXT AS b, pad "
                "FROM (SELECT * FROM t ORDER BY id LIMIT 19999)"
            )
            assert rows(db, "SELECT min(id), min(a), min(b) FROM sorted") == [(least, str(least), str(least))]
            db.sql("MERGE INTO texts USING t USING (id) WHEN NOT MATCHED THEN INSERT *")
            assert rows(db, "SELECT min(id), min(s.v) FROM texts") == [(str(least), str(least))]
            changed = f"SELECT s.v, s.v::TEXT FROM table_changes('t', 1) WHERE s.v = '{least.hex}'"
            assert rows(db, changed) == [(least, str(least))]


def test_a_subquery_keeps_the_type(db, table):
    name = table.name
    assert rows(db, f"SELECT (SELECT id FROM {name}), (SELECT max(id) FROM {name})::TEXT") == [(A, str(A))]
    assert rows(db, f"SELECT '{A.hex}' IN (SELECT id FROM {name})") == [(True,)]
    assert rows(db, f"SELECT (SELECT id::BLOB FROM {name})") == [(A.bytes,)]


def test_a_selected_field_keeps_the_type(db, name):
    db.sql(f"CREATE TABLE {name} (s STRUCT<id: UUID, doc: JSON>)")
    db.sql(f"INSERT INTO {name} VALUES ({{'id': '{A}', 'doc': '1'}}), (NULL)")
    db.sql(f"CREATE OR REPLACE TABLE {name} AS SELECT s.id, s.doc FROM {name} ORDER BY 2")
    assert db.table(name).schema.types == [pa.uuid(), pa.json_()]
    assert rows(db, f"SELECT * FROM {name} ORDER BY doc") == [(A, "1"), (None, None)]


@pytest.mark.parametrize(
    ("have", "wanted"),
    [("JSON", "STRING"), ("ARRAY<STRING>", "ARRAY<JSON>"), ("MAP<INT, JSON>", "MAP<BIGINT, STRING>")],
)
def test_a_change_of_type_that_would_be_ignored_is_refused(db, name, have, wanted):
    db.sql(f"CREATE TABLE {name} (a {have})")
    with pytest.raises(flightd.InvalidError, match="CREATE OR REPLACE"):
        db.sql(f"ALTER TABLE {name} ALTER COLUMN a TYPE {wanted}")
    db.sql(f"ALTER TABLE {name} ALTER COLUMN a TYPE {have.replace('INT', 'BIGINT')}")
