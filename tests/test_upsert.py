"""An upsert changes what its stream has, and nothing else."""

import random

import pandas as pd
import pyarrow as pa
import pytest
from helpers import INVALID, MANUAL, refused


def upsert(server, name, rows, on="id", **options):
    rows = pa.Table.from_pylist(rows) if isinstance(rows, list) else rows
    return server.put(name, rows, mode="upsert", on=on, expected_rows=rows.num_rows, **options)


def stored(server, name, **options):
    return sorted(server.get(name, **options).to_pylist(), key=lambda row: (row["id"], repr(row)))


def test_a_matched_row_keeps_the_columns_that_the_stream_lacks(server, name):
    server.put(name, pa.table({"id": [1, 2], "price": [6.0, 2.0], "label": ["kettle", "mug"]}))
    assert upsert(server, name, [{"PRICE": 7.5, "id": 1}, {"PRICE": 1.0, "id": 3}]) == {
        "version": 2,
        "rows": 2,
    }
    upsert(server, name, [{"id": 2, "price": None}])
    upsert(server, name, [{"id": 1}, {"id": 4}])
    assert stored(server, name) == [
        {"id": 1, "price": 7.5, "label": "kettle"},
        {"id": 2, "price": None, "label": "mug"},
        {"id": 3, "price": 1.0, "label": None},
        {"id": 4, "price": None, "label": None},
    ]


def test_a_matched_row_keeps_the_struct_fields_that_the_stream_lacks(server, name):
    ann = {"name": "Ann", "home": {"city": "Oslo", "zip": 150}}
    server.put(
        name, pa.Table.from_pylist([{"id": i, "who": who} for i, who in enumerate([ann, None, ann, ann])])
    )
    moved = {"Home": {"zip": 151}}
    sent = [moved, moved, None, {"Home": None}, moved]
    upsert(server, name, [{"id": i, "who": who} for i, who in enumerate(sent)])
    unknown = {"name": None, "home": {"city": None, "zip": 151}}
    assert [row["who"] for row in stored(server, name)] == [
        {"name": "Ann", "home": {"city": "Oslo", "zip": 151}},
        unknown,
        None,
        {"name": "Ann", "home": None},
        unknown,
    ]


def test_a_struct_field_is_kept_where_another_differs_only_by_case(server, name):
    server.put(name, pa.Table.from_pylist([{"id": 1, "s": {"t": 1, "T": 2}}]))
    upsert(server, name, [{"id": 1, "s": {"t": 7}}])
    assert stored(server, name) == [{"id": 1, "s": {"t": 7, "T": 2}}]


def test_only_a_new_row_needs_a_column_that_is_not_null(server, name):
    schema = pa.schema(
        [pa.field("id", pa.int64(), False), pa.field("label", pa.string(), False), ("n", pa.int8())]
    )
    server.put(name, pa.table([[1], ["kettle"], [0]], schema=schema))
    upsert(server, name, [{"id": 1, "n": 5}])
    with refused(INVALID, "new key", '"label"'):
        upsert(server, name, [{"id": 1, "n": 6}, {"id": 2, "n": 6}])
    assert server.get(name).equals(pa.table([[1], ["kettle"], [5]], schema=schema))


def test_only_a_new_struct_needs_a_field_that_is_not_null(server, name):
    who = pa.struct([pa.field("name", pa.string(), False), ("age", pa.int64())])
    server.put(name, pa.table({"id": [1], "who": pa.array([{"name": "Ann", "age": 30}], who)}))
    upsert(server, name, [{"id": 1, "who": {"age": 31}}])
    with refused(INVALID, "name", "null"):
        upsert(server, name, [{"id": 2, "who": {"age": 5}}])
    assert server.get(name).equals(pa.table({"id": [1], "who": pa.array([{"name": "Ann", "age": 31}], who)}))


def test_each_row_that_shares_a_key_keeps_its_own_values(server, name):
    server.put(name, pa.table({"id": [1, 1], "label": ["a", "b"], "n": [0, 0]}))
    upsert(server, name, [{"id": 1, "n": 5}])
    assert stored(server, name) == [{"id": 1, "label": "a", "n": 5}, {"id": 1, "label": "b", "n": 5}]


def test_a_row_stays_in_its_partition(server, name):
    rows = pa.table({"id": [1, 2], "day": ["mon", "tue"], "n": [0, 0]})
    server.create(name, rows.schema, partition_by=["day"])
    server.put(name, rows)
    upsert(server, name, [{"id": 1, "n": 5}, {"id": 2, "n": 6}])
    server.put(name, pa.table({"id": [3], "day": ["tue"]}), mode="overwrite_partitions", expected_rows=1)
    assert stored(server, name) == [{"id": 1, "day": "mon", "n": 5}, {"id": 3, "day": "tue", "n": None}]


def test_an_upsert_adds_a_column_to_some_rows(db, name):
    size = pd.Categorical(["small", "large"], ["small", "medium", "large"], ordered=True)
    table = db.table(name)
    table.append(pd.DataFrame({"id": [1, 2], "size": size}))
    table.upsert(pd.DataFrame({"id": [2], "tag": pd.Categorical(["new"])}), on="id", add_columns=True)
    found = table.scan().to_pandas().sort_values("id")
    assert found["size"].dtype == size.dtype and list(found["size"]) == ["small", "large"]
    assert found["tag"].dtype == "category" and list(found["tag"].isna()) == [True, False]


@pytest.mark.parametrize("in_transaction", [False, True])
def test_random_upserts_agree_with_a_dict(server, name, in_transaction):
    rng = random.Random(1)
    values = {
        "text": (pa.large_string(), lambda: "x" * rng.choice([0, 3, 40_000])),
        "tags": (pa.list_(pa.int32()), lambda: [rng.randrange(9)] * rng.randrange(3)),
        "kind": (pa.dictionary(pa.int8(), pa.string()), lambda: rng.choice("abc")),
        "flag": (pa.bool_(), lambda: rng.random() < 0.5),
    }
    keys = [("id", pa.int64()), ("shop", pa.string())]
    server.create(name, pa.schema(keys + [(c, t) for c, (t, _) in values.items()]), properties=MANUAL)
    options, model = server.act("begin") if in_transaction else {}, {}
    # The first streams are long enough to be joined in several blocks.
    for count, columns in [(2000, list(values)), (2000, ["text"])] + [(40, None)] * 8:
        columns = columns or rng.sample(list(values), rng.randrange(len(values)))
        rows = [
            {"id": key // 2, "shop": "ab"[key % 2]}
            | {c: rng.choice([values[c][1](), None, values[c][1]()]) for c in columns}
            for key in rng.sample(range(3000), count)
        ]
        schema = pa.schema(keys + [(c, values[c][0]) for c in columns])
        upsert(server, name, pa.Table.from_pylist(rows, schema), ["shop", "id"], batch_rows=100, **options)
        for row in rows:
            model.setdefault((row["id"], row["shop"]), dict.fromkeys(values)).update(row)
    if in_transaction:
        server.act("commit", **options)
    found = server.get(name).to_pylist()
    assert len(found) == len(model) and {(row["id"], row["shop"]): row for row in found} == model
