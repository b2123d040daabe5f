"""Lists, maps and structs in filters and in an update's values."""

import datetime as dt

import pyarrow as pa

WHO = pa.struct({"name": pa.string(), "born": pa.date32()})


def test_nested_values_are_set_and_searched(db, name):
    schema = pa.schema(
        {
            "id": pa.int64(),
            "who": WHO,
            "tags": pa.list_(pa.string()),
            "counts": pa.map_(pa.string(), pa.int32()),
        }
    )
    table = db.create_table(name, schema)
    table.append(pa.Table.from_pylist([{"id": 1}, {"id": 2, "tags": ["x"]}], schema))
    who = {"born": dt.date(2000, 1, 2), "name": "Ann"}
    db.sql(f"UPDATE {name} SET who = ?, tags = ['a', id], counts = ? WHERE id = 1", [who, {"z": 1, "a": 2}])
    found = table.scan(
        where="list_contains(tags, '1') AND counts['a'] = 2 AND (id, who.name) IN ((1, 'Ann'))"
    )
    assert found.to_arrow().to_pylist() == [
        {"id": 1, "who": who, "tags": ["a", "1"], "counts": [("z", 1), ("a", 2)]}
    ]
