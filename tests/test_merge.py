"""A merge from an uploaded stream, over the protocol, the Python package and the command line."""

import datetime as dt
import random
from decimal import Decimal

import flightd
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import INVALID, NOT_FOUND, command, load, refused

MIRROR = (
    "WHEN MATCHED AND s.op = 'd' THEN DELETE WHEN MATCHED AND s.lsn > t.lsn THEN UPDATE SET * "
    "WHEN NOT MATCHED AND s.op <> 'd' THEN INSERT *"
)
UPSERT = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
ORDERS = pa.table(
    [["a", "a", "b"], [1, 2, 1], [10, 10, 10], [1, 2, 3]],
    schema=pa.schema([("shop", pa.string()), ("id", pa.int32()), ("lsn", pa.int64()), ("n", pa.int16())]),
)
EVENTS = pa.table(
    {
        "op": list("uuduiid"),
        "shop": list("aaabccd"),
        "id": [1, 1, 2, 1, 1, 1, 1],
        "lsn": [12, 11, 13, 9, 14, 15, 16],
        "n": [50, 40, None, 60, 70, 80, None],
    }
)
MIRRORED = [("a", 1, 12, 50), ("b", 1, 10, 3), ("c", 1, 15, 80)]


def merge(server, name, rows, clauses, on="id", **options):
    rows = pa.Table.from_pylist(rows) if isinstance(rows, list) else rows
    return server.put(name, rows, mode="merge", on=on, clauses=clauses, expected_rows=len(rows), **options)


def stored(server, name, **options):
    return sorted((tuple(row.values()) for row in server.get(name, **options).to_pylist()), key=repr)


@pytest.fixture
def orders(server, name):
    load(server, name, ORDERS)
    return name


def test_a_merge_mirrors_events_in_one_commit_and_once(server, orders):
    options = {"on": ["shop", "id"], "latest_by": "lsn", "request_id": orders}
    outcome = {"version": 3, "rows": 7, "inserted": 1, "updated": 1, "deleted": 1}
    assert merge(server, orders, EVENTS, MIRROR, **options) == outcome
    assert merge(server, orders, EVENTS, MIRROR, **options) == outcome | {"replayed": True}
    assert stored(server, orders) == MIRRORED
    assert server.act("history", table=orders)["commits"][0]["operation"] == "merge"
    with refused(INVALID, "another command"):
        merge(server, orders, EVENTS, UPSERT, **options)


def retyped(**types):
    return EVENTS.cast(pa.schema(f.with_type(types.get(f.name, f.type)) for f in EVENTS.schema))


@pytest.mark.parametrize(
    "events",
    [
        retyped(id=pa.uint64(), lsn=pa.int8(), n=pa.uint8()),
        retyped(id=pa.float64(), lsn=pa.decimal128(22, 2), n=pa.float64()),
        retyped(shop=pa.string_view(), op=pa.large_string()),
        retyped(shop=pa.dictionary(pa.int8(), pa.string()), op=pa.dictionary(pa.int32(), pa.string())),
        EVENTS.rename_columns([c.upper() for c in EVENTS.column_names]).select([4, 2, 0, 3, 1]),
        EVENTS.to_pandas().set_index(["shop", "id"]),
        pl.from_arrow(EVENTS).with_columns(pl.col("op").cast(pl.Enum(["i", "u", "d"]))),
        [{k: v for k, v in row.items() if v is not None} for row in EVENTS.to_pylist()],
        EVENTS.to_batches(max_chunksize=1),
    ],
)
def test_the_form_of_the_source_does_not_change_the_result(server, db, orders, events):
    outcome = db.table(orders).merge(events, on=["shop", "id"], clauses=MIRROR, latest_by="lsn")
    assert (outcome.inserted, outcome.updated, outcome.deleted) == (1, 1, 1)
    assert stored(server, orders) == MIRRORED
    assert server.get(orders).schema.equals(ORDERS.schema)


@pytest.mark.parametrize(
    ("clauses", "options", "words"),
    [
        (MIRROR, {"latest_by": None}, ['row 1 repeats the key of row 0 (shop = "a", id = 1)', "latest_by"]),
        (MIRROR, {"latest_by": "lns"}, ["latest_by", '"lsn"']),
        (MIRROR, {"on": ["shop", "op"]}, ['unknown column "op"']),
        (MIRROR, {"on": ["id", "ID"]}, ["named twice"]),
        (MIRROR, {"params": [1]}, ["1 values", "0 ? marks"]),
        (MIRROR, {"mode": "upsert"}, ['"clauses"']),
        (None, {}, ['mode merge needs "clauses"']),
        ("WHEN MATCHED AND s.opp = 'd' THEN DELETE", {}, ["position 18", "in the source", '"opp"']),
        ("WHEN MATCHED AND t.op = 'd' THEN DELETE", {}, ['unknown column "op"']),
        ("WHEN MATCHED AND src.op = 'd' THEN DELETE", {}, ["the source s"]),
        ("WHEN MATCHED AND lsn > 1 THEN DELETE", {}, ["t.lsn or s.lsn"]),
        ("WHEN MATCHED AND s.n THEN DELETE", {}, ["position 18"]),
        ("WHEN MATCHED THEN UPDATE SET m = 1", {}, ['unknown column "m"']),
        ("WHEN MATCHED THEN UPDATE SET n = 1, t.N = 2", {}, ["named twice"]),
        ("WHEN MATCHED THEN UPDATE SET n = s.n * 600", {}, ['"n"', "overflow"]),
        ("WHEN MATCHED THEN INSERT *", {}, ["expected UPDATE, DELETE"]),
        ("WHEN MATCHED THEN DELETE WHEN MATCHED AND true THEN DELETE", {}, ["can never apply"]),
        ("WHEN MATCHED THEN DELETE WHERE s.op = 'd'", {}, ["expected WHEN or the end"]),
        ("WHEN NOT MATCHED AND t.n > 0 THEN INSERT *", {}, ["has no row of the table"]),
        ("WHEN NOT MATCHED THEN INSERT VALUES (shop, id)", {}, ["2 values for 4 columns"]),
        ("WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = s.n", {}, ["has no row of the source"]),
        ("WHEN NOT MATCHED BY SOURCE THEN UPDATE SET *", {}, ["the name of a column"]),
    ],
)
def test_a_refused_merge_changes_nothing(server, orders, clauses, options, words):
    request = {"mode": "merge", "on": ["shop", "id"], "latest_by": "lsn", "clauses": clauses} | options
    with refused(INVALID, *words):
        server.put(orders, EVENTS, expected_rows=len(EVENTS), **request)
    assert server.act("describe", table=orders)["version"] == 2


def test_a_mirror_that_keeps_deleted_rows_takes_events_in_any_order_and_twice(db, name):
    rng, table = random.Random(1), db.table(name)
    events = [{"op": rng.choice("ud"), "id": rng.randrange(20), "lsn": lsn} for lsn in range(100)]
    last = {event["id"]: event for event in events}
    clauses = "WHEN MATCHED AND s.lsn > t.lsn THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    sent = rng.sample(events * 2, 200)
    for i in range(0, 200, 25):
        table.merge(sent[i : i + 25], "id", clauses, latest_by="lsn", add_columns=True)
    found = table.scan(where="op <> 'd'").to_arrow().sort_by("id").to_pylist()
    assert found == [last[id] for id in sorted(last) if last[id]["op"] != "d"]


def test_many_clauses_share_their_star_up_to_a_limit(server, orders):
    clauses = [f"WHEN MATCHED AND t.n = {n} THEN UPDATE SET *" for n in range(257, 0, -1)]
    with refused(INVALID, "256 clauses"):
        merge(server, orders, [{"id": 1, "n": 9}], " ".join(clauses))
    assert merge(server, orders, [{"id": 1, "n": 9}], " ".join(clauses[1:]))["updated"] == 2
    assert [row[3] for row in stored(server, orders)] == [9, 2, 9]


def test_a_value_must_fit_only_in_the_rows_that_are_written(server, orders):
    rows = pa.table({"id": [2**40, 7, 2], "n": [1, 70_000, 5]})
    with refused(INVALID, 'column "n", row 1: 70000 does not fit', "widen"):
        merge(server, orders, rows, "WHEN NOT MATCHED AND s.id < 100 THEN INSERT *")
    assert merge(server, orders, rows, "WHEN MATCHED THEN UPDATE SET *")["updated"] == 1
    assert stored(server, orders, columns=["n"]) == [(1,), (3,), (5,)]


def test_a_stream_that_is_cut_short_changes_nothing(server, orders):
    request = {
        "table": orders,
        "mode": "merge",
        "on": "id",
        "clauses": "WHEN NOT MATCHED BY SOURCE THEN DELETE",
    }
    for proof, cause in [({}, "proof"), ({"end_marker": True}, "end_marker"), ({"expected_rows": 2}, "is 2")]:
        writer, _ = server.client.do_put(command(**request, **proof), ORDERS.schema)
        with refused(INVALID, cause), writer:
            writer.write_table(ORDERS[:1])
    assert server.get(orders).equals(ORDERS)


def test_null_keys_match_only_when_asked(server, name):
    server.put(name, pa.table({"id": [None, 1], "n": [0, 0]}))
    nulls = pa.table({"id": pa.nulls(2), "n": [1, 2]})
    with refused(INVALID, "row 0 has a null in its key (id = NULL)", "null_keys_match"):
        server.put(name, nulls, mode="upsert", on="id", expected_rows=2)
    with refused(INVALID, "repeats the key"):
        merge(server, name, nulls, UPSERT, null_keys_match=True)
    server.put(name, nulls, mode="upsert", on="id", expected_rows=2, null_keys_match=True, latest_by="n")
    assert stored(server, name) == [(1, 0), (None, 2)]
    assert merge(server, name, nulls, UPSERT)["inserted"] == 2


def test_latest_by_takes_the_last_of_equals_and_follows_categories(db, name):
    table = db.table(name)
    table.append([{"id": 1, "n": 0}])
    table.upsert(pa.table({"id": [1] * 4, "n": [1, 2, 3, 4], "seq": [5, 5, None, 4]}), "id", latest_by="seq")
    assert table.scan().to_arrow().to_pylist() == [{"id": 1, "n": 2}]
    stage = pd.Categorical(["new", "done", "busy"], ["new", "busy", "done"], ordered=True)
    table.upsert(pd.DataFrame({"id": 1, "n": [5, 6, 7], "stage": stage}), "id", latest_by="stage")
    assert table.scan().to_arrow().to_pylist() == [{"id": 1, "n": 6}]


def test_only_add_columns_lets_a_merge_create_or_grow_its_table(server, name):
    with refused(NOT_FOUND, "does not exist"):
        merge(server, name, [{"id": 1}], UPSERT)
    merge(server, name, [{"id": 1}], UPSERT, add_columns=True)
    merge(server, name, [{"id": 1, "tag": "x"}], UPSERT)
    assert server.get(name).to_pylist() == [{"id": 1}]
    merge(server, name, [{"id": 1, "tag": "x"}], "WHEN MATCHED THEN UPDATE SET tag = s.tag", add_columns=True)
    assert server.get(name).to_pylist() == [{"id": 1, "tag": "x"}]


def test_clauses_take_parameters_nested_values_and_odd_names(server, db, name):
    day = dt.date(2025, 1, 31)
    first = {"s": {"k": 1}, "s.n": 1, "tags": [1], "day": day, "price": Decimal("1.50")}
    server.put(name, pa.Table.from_pylist([first]))
    sent = pa.table({"S": [{"K": 1}], "n": [5], "labels": pa.array([[2, 3]], pa.large_list(pa.int8()))})
    clauses = (
        'WHEN MATCHED AND t.s.k = ? THEN UPDATE SET "s.n" = t."s.n" + s.n, tags = labels, day = ?, price = ?'
    )
    db.table(name).merge(sent, "s.k", clauses, [1, day.replace(month=3), Decimal("2.25")])
    changed = {"s.n": 6, "tags": [2, 3], "day": day.replace(month=3), "price": Decimal("2.25")}
    assert server.get(name).to_pylist() == [first | changed]


def test_a_computed_value_does_not_join_ordered_categories(db, name):
    size = pd.Categorical(["small"], ["small", "large"], ordered=True)
    table = db.table(name)
    table.append(pd.DataFrame({"id": [1], "size": size}))
    with refused(flightd.InvalidError, "not one of its ordered categories"):
        table.merge([{"id": 1}], "id", "WHEN MATCHED THEN UPDATE SET size = 'huge'")
    larger = pd.DataFrame({"id": [1], "size": pd.Categorical(["large"], dtype=size.dtype)})
    assert table.merge(larger, "id", "WHEN MATCHED AND s.size > t.size THEN UPDATE SET *").updated == 1
    assert table.scan().to_pandas()["size"].dtype == size.dtype


def test_python_guards_against_rows_that_would_clear_or_delete_by_accident(db, orders):
    table = db.table(orders)
    for clauses in UPSERT, "WHEN MATCHED THEN UPDATE BY NAME":
        with refused(flightd.InvalidError, 'only some rows of the merge have "n"'):
            table.merge([{"id": 1, "n": 1}, {"id": 2, "shop": "c"}], "id", clauses)
    assert table.merge([], ["shop", "id"], MIRROR, latest_by="seq").deleted == 0
    with refused(flightd.InvalidError, "used up"):
        table.merge(iter([]), "id", "WHEN NOT MATCHED BY SOURCE THEN DELETE")
    assert table.merge([], "id", "WHEN NOT MATCHED BY SOURCE THEN DELETE").deleted == 3


def test_the_held_uploads_of_a_merge_are_one_source(server, orders):
    transaction = server.act("begin")
    options = {"on": ["shop", "id"], "latest_by": "lsn", "hold": True, **transaction}
    clauses = MIRROR + " WHEN NOT MATCHED BY SOURCE THEN DELETE"
    held = [merge(server, orders, EVENTS[i : i + 1], clauses, **options)["held"] for i in range(7)]
    merge(server, orders, EVENTS.set_column(3, "lsn", [range(90, 97)]), clauses, **options)  # Never accepted.
    with refused(INVALID, '"opp"'):
        merge(server, orders, EVENTS, "WHEN MATCHED AND s.opp THEN DELETE", **options)
    assert server.act("accept", held=held, **transaction) == server.act("accept", held=held, **transaction)
    server.act("commit", **transaction)
    assert stored(server, orders) == MIRRORED


def test_the_feed_tells_updates_from_inserts_after_the_rows_are_written_again(server, orders):
    transaction = server.act("begin")
    merge(server, orders, [{"id": 9, "n": 90}, {"id": 2, "n": 20}], UPSERT, **transaction)
    version = server.act("alter_table", table=orders, drop_columns=["lsn"])["version"]
    server.act("commit", **transaction)
    changes = stored(server, orders, changes_after=version, columns=["n", "_change_type"])
    assert [row[:2] for row in changes] == [(2, "update_preimage"), (20, "update_postimage"), (90, "insert")]


def test_an_upsert_that_makes_one_row_of_two_updates_one_and_deletes_the_other(server, name):
    server.put(name, pa.table({"id": [1, 1]}))
    server.put(name, pa.table({"id": [1]}), mode="upsert", on="id", expected_rows=1)
    kinds = server.get(name, changes_after=1)["_change_type"].to_pylist()
    assert sorted(kinds) == ["delete", "update_postimage", "update_preimage"]


def test_the_command_line_merges_a_file(server, cli, orders):
    pq.write_table(EVENTS, cli.folder / "events.parquet")
    put = ["put", orders, "events.parquet", "--mode", "merge", "--on", "shop,id", "--clauses", MIRROR]
    assert "repeats the key" in cli.fails(*put)
    assert b"1 inserted, 1 updated, 1 deleted" in cli(*put, "--latest-by", "lsn")
    assert stored(server, orders) == MIRRORED
