"""Python's dicts and pairs go into the maps of a table, at any depth."""

import flightd
import pandas as pd
import pyarrow as pa
import pytest

COUNTS = pa.map_(pa.string(), pa.int32())

CASES = [
    (COUNTS, [{"a": 1, "b": None}, {"c": 2}, {}, None]),
    (COUNTS, [{}]),
    (COUNTS, [[("a", 1)], {"b": 2}, []]),
    (pa.map_(pa.string(), pa.string()), [{"a": "b"}]),
    (pa.map_(pa.int64(), pa.int64()), [{1: 2}, {}]),
    (pa.map_(pa.int64(), pa.int64()), [{}]),
    (pa.list_(COUNTS), [[{"a": 1}, {"b": 2}]]),
    (pa.struct({"m": COUNTS, "n": pa.int8()}), [{"m": {"a": 1}, "n": 2}]),
    (pa.map_(pa.string(), COUNTS), [{"a": {"b": 1}, "c": {"d": 2, "e": 3}}]),
    (pa.map_(pa.string(), pa.struct({"x": pa.int8()})), [{"a": {"x": 1}}]),
    (pa.list_(pa.list_(pa.int8())), [[[1, 2], [3, 4]]]),
]


@pytest.mark.parametrize(("kind", "values"), CASES, ids=str)
def test_dicts_and_scanned_rows_go_into_maps(db, name, kind, values):
    table = db.create_table(name, pa.schema({"id": pa.int64(), "v": kind}))
    rows = [{"id": i, "v": value} for i, value in enumerate(values)]
    want = pa.array(values, kind).to_pylist()

    def stored():
        return table.scan().to_arrow().sort_by("id")["v"].to_pylist()

    table.append(rows)
    assert stored() == want
    for again in (table.scan().to_arrow().to_pylist(), table.scan().to_pandas(), pd.DataFrame(rows)):
        table.overwrite(again)
        assert stored() == want
    table.upsert(rows, on="id")
    assert stored() == want


def test_maps_go_into_a_table_that_a_transaction_made(db, name):
    with db.transaction() as transaction:
        table = transaction.create_table(name, pa.schema({"v": COUNTS}))
        table.append(pd.DataFrame({"V": chunk}) for chunk in ([{"a": 1}], [{"b": 2}]))
    assert db.table(name).scan().to_arrow()["v"].to_pylist() == [[("a", 1)], [("b", 2)]]


def test_an_append_of_dicts_conflicts_with_nothing(db, name):
    table = db.create_table(name, pa.schema({"v": COUNTS}))
    with db.transaction() as transaction:
        transaction.table(name).append([{"v": {"a": 1}}])
        table.append([{"v": {"b": 2}}])
    assert table.scan().to_arrow().num_rows == 2


def test_a_map_refuses_a_null_key_and_a_new_schema_ignores_it(db, name):
    table = db.create_table(name, pa.schema({"v": COUNTS}))
    with pytest.raises(flightd.InvalidError, match='column "v".*key of a map is None'):
        table.append([{"v": {None: 1}}])
    table.overwrite([{"v": {"a": 1}}], replace_schema=True)
    assert table.scan().to_arrow()["v"].to_pylist() == [{"a": 1}]
