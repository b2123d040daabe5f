"""Struct fields are added, dropped, renamed, widened, set, selected and used as keys."""

import json
import tarfile
from pathlib import Path

import flightd
import polars as pl
import pyarrow as pa
import pyarrow.flight as flight
import pyarrow.parquet as pq
import pytest
from delta_cases import delta_rs
from guarded import Bearer
from helpers import MANUAL, paused, refused, ticket
from random_fields import History, by_id
from test_tasks import Plan

from benchmarks.server import Server

WHO = pa.struct({"name": pa.string(), "age": pa.int32()})
SCHEMA = pa.schema({"id": pa.int64(), "who": WHO, "pets": pa.list_(WHO), "kin": pa.map_(pa.string(), WHO)})
ANN, BOB = {"name": "ann", "age": 30}, {"name": "bob", "age": 40}


@pytest.fixture
def table(db, name):
    """It is at version 2."""
    table = db.create_table(name, SCHEMA, properties=MANUAL)
    rows = [{"id": 1, "who": ANN, "pets": [BOB], "kin": [("son", BOB)]}, {"id": 2}]
    table.append(pa.Table.from_pylist(rows, SCHEMA))
    return table


def column(table, name="who", **options):
    return [row[name] for row in by_id(table.scan(["id", name], **options).to_arrow())]


def person(n, **who):
    return pa.table({"id": [n], "who": [who]})


@pytest.mark.parametrize("seed", [0, 5])
def test_random_changes_agree_with_a_model(server, name, seed):
    History(server, name, seed).run(steps=20)


def test_sql_changes_fields_in_structs_lists_and_maps(db, table):
    files = [file.path for file in table.files()]
    for change in (
        "ADD COLUMNS (who.home STRUCT<city STRING>, pets.element.legs INT, kin.value.near BOOLEAN)",
        'ADD COLUMN who.home."zip.code" INT',
        'ADD COLUMN "who.age" STRING',
        "RENAME COLUMN who.age TO years",
        "RENAME COLUMN pets.name TO pets.called",
        "ALTER COLUMN kin.age TYPE DOUBLE",
        "ALTER COLUMN pets.legs COMMENT 'Paws too'",
        "DROP COLUMNS (pets.age, kin.value.name)",
    ):
        db.sql(f"ALTER TABLE {table.name} {change}")
    assert by_id(table.scan().to_arrow())[0] == {
        "id": 1,
        "who": {"name": "ann", "years": 30, "home": None},
        "pets": [{"called": "bob", "legs": None}],
        "kin": [("son", {"age": 40.0, "near": None})],
        "who.age": None,
    }
    assert table.schema.field("pets").type.value_type.field("legs").metadata == {b"comment": b"Paws too"}
    assert table.scan(['who.home."zip.code"']).schema.types == [pa.int32()]
    assert [file.path for file in table.files()] == files


def test_a_column_of_the_very_name_wins(table):
    table.alter(add_columns={'"who.age"': "string", "id.x": "int8"})
    table.update({"who.age": "'column'", '"who"."age"': "31"}, "id = 1")
    assert (column(table, "who.age"), column(table, '"who"."age"')) == (["column", None], [31, None])
    table.alter(drop_columns=["who.age", "id.x"])
    assert (table.schema, column(table, "who.age")) == (SCHEMA, [31, None])


def test_one_request_changes_a_column_and_its_fields(table):
    table.alter(
        drop_columns=["who.name", "pets.age", "pets"],
        rename_columns={"who": "user", "who.age": "years"},
        widen_columns={"user.years": "double"},
        add_columns={"user.age": pa.list_(pa.int8())},
    )
    assert column(table, "user") == [{"years": 30.0, "age": None}, None]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"drop_columns": ["who.aeg"]}, 'did you mean "age"'),
        ({"drop_columns": ["who.age", "who.name"]}, "last of its struct"),
        ({"drop_columns": ["who.age", "WHO.AGE"]}, "named twice"),
        ({"drop_columns": ["pets.element"]}, "not a field of a struct"),
        ({"rename_columns": {"kin.key": "k"}}, "not a field of a struct"),
        ({"rename_columns": {"who.age": "Name"}}, "has a field of that name"),
        ({"rename_columns": {"who.age": "pets.age"}}, "stays in its struct"),
        ({"rename_columns": {"who.age": ""}}, "is empty"),
        ({"add_columns": {"pets.age": "int8"}}, "already has a field"),
        ({"add_columns": {"who.age.x": "int8"}}, "has no fields"),
        ({"add_columns": {"who.hom.x": "int8"}}, "unknown field"),
        ({"widen_columns": {"who.age": "int8"}}, "not a wider type"),
        ({"widen_columns": {"who.name": "json"}}, "cannot be widened to"),
        ({"widen_columns": {'"who"."age"': "int8"}}, 'column "who.age" cannot'),
        ({"widen_columns": {"who": pa.struct([*WHO, ("x", pa.int8())])}}, "each field by its path"),
        ({"column_comments": {"who.age": "x" * 20_000}}, "a comment may have"),
        ({"drop_not_null": ["kin.key"]}, "not a field of a struct"),
        ({"widen_columns": {"pets.age": "decimal(1,0)"}}, "holds 40"),
    ],
)
def test_a_refused_change_says_why(table, change, words):
    with pytest.raises(flightd.Error, match=words):
        table.alter(**change)
    assert table.describe().version == 2


def test_the_fields_of_dictionaries_extensions_and_keys_stay(db, name):
    point = pa.struct({"x": pa.int64(), "y": pa.int64()})
    kinds = {
        "d": pa.dictionary(pa.int8(), point),
        "e": pa.opaque(point, "point", "test"),
        "m": pa.map_(point, point),
    }
    table = db.create_table(name, pa.schema(kinds))
    for path, words in {
        "d.x": "is a dictionary",
        "e.x": "extension type",
        "m.key.x": "could then repeat",
    }.items():
        with pytest.raises(flightd.Error, match=words):
            table.alter(drop_columns=path)


def test_an_upload_adds_a_new_key(table):
    rows = pa.table({"id": [3], "who": [{"AGE": 5, "toy": {"kind": "car"}}], "pets": [[{"legs": 4}]]})
    with pytest.raises(flightd.Error, match='no field "toy".*"add_columns"'):
        table.append(rows)
    table.append(rows, add_columns=True)
    table.upsert(person(1, shoe=38), on="id", add_columns=True)
    assert column(table) == [
        ANN | {"toy": None, "shoe": 38},
        None,
        {"name": None, "age": 5, "toy": {"kind": "car"}, "shoe": None},
    ]
    assert column(table, "pets")[::2] == [[BOB | {"legs": None}], [{"name": None, "age": None, "legs": 4}]]


def test_the_command_line_adds_and_selects_fields(cli, table):
    pq.write_table(person(3, name="cy", shoe=44), cli.folder / "rows.parquet")
    cli("put", table.name, "rows.parquet", "--add-columns")
    cli("sql", f"ALTER TABLE {table.name} RENAME COLUMN who.shoe TO size")
    got = cli("get", table.name, "--columns", "who.size", "--where", "id = 3", "--format", "json")
    assert json.loads(got) == {"who.size": 44}


def test_updates_set_fields_structs_and_lists(db, table):
    table.update({"who.age": "who.age + 1", "who.name": "upper(who.name)"}, "true")
    assert column(table) == [{"name": "ANN", "age": 31}, None]
    db.sql(f"UPDATE {table.name} SET who.age = ?, pets = [who, {{'age': 2}}]", [7])
    assert column(table) == [{"name": "ANN", "age": 7}, {"name": None, "age": 7}]
    assert column(table, "pets")[0] == [{"name": "ANN", "age": 31}, {"name": None, "age": 2}]
    table.update({"who": "{'name': 'dee'}"}, "id = 2")
    table.merge(pa.table({"id": [2], "n": [9]}), on="id", clauses="WHEN MATCHED THEN UPDATE SET who.age = n")
    assert column(table)[1] == {"name": "dee", "age": 9}
    with pytest.raises(flightd.Error, match="one is a field of the other"):
        table.update({"who": "NULL", "who.age": "1"}, "true")
    with pytest.raises(flightd.Error, match=r'column "who\.age"'):
        table.update({"who.age": "3000000000"}, "true")


def test_a_selected_field_keeps_its_declared_type(db, name):
    who = pl.Struct({"rank": pl.Enum(["low", "high"]), "tags": pl.List(pl.String)})
    table = db.table(name)
    table.append(pl.DataFrame({"who": [{"rank": "high", "tags": ["x"]}, None]}, {"who": who}))
    got = table.scan(["WHO.tags", "who", "who.rank"]).to_polars()
    assert got.schema == {"who.tags": pl.List(pl.String), "who": who, "who.rank": who.fields[0].dtype}
    assert got["who.rank"].to_list() == ["high", None]
    assert table.scan("who.rank", "false").to_arrow().num_rows == 0
    assert table.changes(0, columns=["who.rank"]).to_arrow()["who.rank"].to_pylist() == ["high", None]


def test_a_key_survives_changes_to_its_siblings(db, table):
    table.alter(cluster_by="who.age", add_columns={"who.badge": "int64"})
    table.append(person(3, **BOB, badge=7))
    table.optimize()
    table.alter(drop_columns="who.name", rename_columns={"who.age": "years"})
    assert (table.describe().cluster_by, table.optimize().rows_rewritten) == (["who.years"], 0)
    with pytest.raises(flightd.Error, match=r'"who\.years" is a clustering key'):
        table.alter(drop_columns="who.years")
    table.upsert(person(4, years=41, badge=7), on="who.badge")
    table.alter(drop_columns="who.years", cluster_by="who.badge")
    Plan(db, table, full=True).run().commit()
    assert by_id(table.scan(["id", "who"], "who.badge = 7").to_arrow()) == [{"id": 4, "who": {"badge": 7}}]


def test_uploads_under_way_follow_the_fields(db, table):
    with db.transaction() as first, db.transaction() as second:
        first.table(table.name).append(person(3, name="cy", shoe=44), add_columns=True)
        second.table(table.name).append(person(4, name="di", shoe=36, hat=2), add_columns=True)
        table.alter(drop_columns="who.age", rename_columns={"who.name": "age"})
    assert column(table)[2:] == [{"age": "cy", "shoe": 44, "hat": None}, {"age": "di", "shoe": 36, "hat": 2}]


def test_dropping_a_field_fails_an_upload_that_sent_it(db, table):
    with pytest.raises(flightd.ConflictError, match='"age" was dropped'), db.transaction() as open_:
        open_.table(table.name).append(person(3, age=5))
        table.alter(drop_columns="who.age")
    assert table.count() == 2


def test_a_new_field_fails_no_transaction(db, table):
    with db.transaction() as open_:
        open_.table(table.name).update({"who.age": "31"}, "who.name = 'ann'")
        table.append(person(3, shoe=44), add_columns=True)
    assert column(table)[0] == {"name": "ann", "age": 31, "shoe": None}


def test_copied_values_of_a_field_are_not_lost_to_another_of_its_name(db, table):
    with pytest.raises(flightd.ConflictError, match='"shoe" was replaced'), db.transaction() as open_:
        open_.table(table.name).append(person(3, shoe=44), add_columns=True)
        open_.table(table.name).update({"pets": "NULL"}, "id = 3")
        table.append(person(4, shoe=36), add_columns=True)


def test_a_follower_ends_when_a_field_is_replaced(server, table):
    stream = server.client.do_get(
        ticket(table=table.name, changes_after=2, version=3, columns=["who"], follow=True)
    )
    stream.read_chunk()
    table.alter(drop_columns="who.age", add_columns={"who.age": "int32"})
    with refused(flight.FlightError, "changed the columns"):
        stream.read_all()


@pytest.mark.parametrize("path", ["who.name", "pets.name"])
def test_a_purge_erases_a_dropped_field(table, path):
    table.alter(drop_columns=["kin", "who" if path == "pets.name" else "pets"])
    table.optimize(purge=True)
    folder = Path(table.describe().delta_location)

    def stored():
        return str([pq.read_table(file).to_pylist() for file in folder.glob("*.parquet")])

    table.alter(drop_columns=path)
    table.vacuum(retain_seconds=0)
    assert "name" in stored()
    table.optimize(purge=True)
    table.vacuum(retain_seconds=0)
    assert "name" not in stored()
    assert table.optimize(purge=True).rows_rewritten == 0


def test_the_delta_log_stops_only_for_files_that_mislead(server, table):
    table.alter(add_columns={"who.x": pa.float32(), "who.y": pa.float32(), "who.later": pa.null()})
    table.append(person(3, x=0.5))
    table.alter(drop_columns=["who.y"], add_columns={"who.z": "string"})
    assert table.describe().delta_reason is None
    for change in (
        {"widen_columns": {"who.x": "double"}, "add_columns": {"who.w": "float32"}},
        {"drop_columns": ["who.name", "who.age"]},
    ):
        table.alter(**change)
        assert "optimize with purge" in table.describe().delta_reason
        table.optimize(purge=True)
        location, rows = table.describe().delta_location, table.scan().to_arrow()
        with paused(server):  # The background may still be deleting the log from before its stop.
            assert by_id(delta_rs(location)) == by_id(rows)


@pytest.mark.parametrize("archive", ["1.tar.xz", "2.tar.xz"])
def test_the_fields_of_earlier_formats_change(tmp_path, cli, archive):
    with tarfile.open(Path(__file__).parent / "formats" / archive) as opened:
        opened.extractall(tmp_path, filter="data")
    token = json.loads((tmp_path / "expected.json").read_text())["token"]
    with Server(tmp_path / "data") as server:
        server.client = flight.connect(server.url, middleware=[Bearer(token)])
        (s,) = (f.name for f in server.get("types").schema if pa.types.is_struct(f.type))
        before = server.get("types", columns=["row"], where=f"{s}.a = 3")
        server.act("alter_table", table="types", rename_columns={f"{s}.a": "b", f"{s}.b": "a"})
        server.act("alter_table", table="types", drop_columns=[f"{s}.a"], add_columns={f"{s}.a": "int64"})
        server.act("update", table="types", set={f"{s}.a": "8"}, where="row = 0")
        server.stop()
        server.start()
        server.client = flight.connect(server.url, middleware=[Bearer(token)])
        assert server.get("types", columns=["row"], where=f"{s}.b = 3") == before != before[:0]
        assert server.get("types", columns=[s], where=f"{s}.a > 0").to_pylist() == [{s: {"b": 1, "a": 8}}]
    cli("check", "--data", tmp_path / "data")
