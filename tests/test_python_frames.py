"""What a pandas frame or Series knows beside its values is kept, or the upload is refused."""

import flightd
import pandas as pd
import pyarrow as pa
import pytest

LEVELS = ["low", "medium", "high"]
NO_ROWS = pd.DataFrame({"x": pd.Categorical([], LEVELS, ordered=True)})


@pytest.mark.parametrize("empty", [NO_ROWS, pa.table(NO_ROWS), [NO_ROWS]], ids=["frame", "table", "chunks"])
def test_a_frame_with_no_rows_gives_the_order_of_its_categories(db, name, empty):
    table = db.table(name)
    assert table.append(empty).rows == 0
    table.append({"x": ["high", "low", "medium"]})
    assert table.scan(where="x < 'medium'").to_arrow().to_pylist() == [{"x": "low"}]


def test_series_whose_indexes_differ_are_not_paired_by_position(db, name):
    table = db.table(name)
    price = pd.Series([6.0, 2.0], index=["kettle", "mug"])
    data = {"price": price, "stock": pd.Series([9, 1], index=["mug", "kettle"])}
    with pytest.raises(flightd.InvalidError, match=r'"price" and "stock".*pd.DataFrame\(data\).*\.array'):
        table.append(data)

    table.append(pd.DataFrame(data))
    assert table.scan(["stock"], where="price = 6").to_arrow().to_pylist() == [{"stock": 1}]
    table.overwrite({column: values.array for column, values in data.items()})
    assert table.scan(["stock"], where="price = 6").to_arrow().to_pylist() == [{"stock": 9}]
    assert table.append({"price": price, "stock": price * 2}).rows == 2
