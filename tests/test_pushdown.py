"""DuckDB, Polars, pyarrow and Ibis give the rows of a table in memory, and the server skips the others."""

import datetime as dt
import math
import pickle
import subprocess
import sys
from decimal import Decimal

import duckdb
import flightd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from helpers import assert_same, numbered
from pyarrow.compute import field
from test_types import SOURCES

ROWS = 4000
DAY = dt.date(2025, 1, 1)


@pytest.fixture(scope="module")
def sales(server):
    """Four files, each with a quarter of the ids and days."""
    with flightd.connect(server.url) as db:
        for start in range(0, ROWS, 1000):
            ids = range(start, start + 1000)
            rows = pa.table(
                {
                    "id": ids,
                    "day": [DAY + dt.timedelta(i // 100) for i in ids],
                    "tag": pa.array([f"t{i:04}" for i in ids], pa.string_view()),
                    "amount": [i / 2 for i in ids],
                }
            )
            if not start:
                table = db.create_table("pushdown_sales", rows.schema, properties={"auto_optimize": False})
            table.append(rows)
        yield table
        table.drop()


@pytest.fixture
def opened(on_scan):
    """The scans that were sent to the server."""
    scans = []
    on_scan(scans.append)
    return scans


def by_duckdb(scan):
    rows = scan.to_dataset()  # noqa: F841
    return duckdb.sql("SELECT sum(amount) FROM rows WHERE day = '2025-01-12' AND tag < 't1110'").fetchall()[
        0
    ][0]


def by_polars(scan):
    rows = scan.to_polars(lazy=True).filter(pl.col("day") == dt.date(2025, 1, 12), pl.col("tag") < "t1110")
    return rows.select(pl.sum("amount")).collect().item()


def by_pyarrow(scan):
    wanted = (field("day") == dt.date(2025, 1, 12)) & (field("tag") < "t1110")
    return sum(scan.to_dataset().to_table(["amount"], wanted)["amount"].to_pylist())


def by_ibis(scan):
    import ibis

    rows = ibis.memtable(scan.to_dataset())
    return rows.filter(rows.day == dt.date(2025, 1, 12), rows.tag < "t1110").amount.sum().execute()


@pytest.mark.filterwarnings("ignore:The 'future.infer_string' option")  # Ibis reads it.
@pytest.mark.parametrize("total", [by_duckdb, by_polars, by_pyarrow, by_ibis])
def test_the_server_skips_and_filters(sales, opened, total):
    assert total(sales.scan()) == sum(range(1100, 1110)) / 2
    [scan] = opened
    assert scan.explain().rows_read == 1000
    assert scan.to_arrow().num_rows == 10
    assert "id" not in scan.schema.names


def test_duckdb_pushes_into_a_plain_scan(sales, opened):
    scan = sales.scan(["id", "day", "amount"])
    assert duckdb.sql("SELECT amount FROM scan WHERE id IN (7, 9)").fetchall() == [(3.5,), (4.5,)]
    [sent] = opened
    assert (sent.explain().rows_read, sent.schema.names) == (1000, ["amount"])
    assert isinstance(scan, flightd.Scan)
    assert pa.table(scan) == scan.to_arrow() == pickle.loads(pickle.dumps(scan)).to_arrow()


def test_a_plain_scan_keeps_its_views(sales):
    scan = sales.scan()
    assert scan.schema.field("tag").type == scan.head(1)["tag"].type == pa.string_view()
    assert duckdb.sql("SELECT id FROM scan WHERE tag = 't0007'").fetchall() == [(7,)]


def test_a_program_without_duckdb_imports_no_datasets(sales, server):
    code = f"""if True:
        import flightd, sys
        assert flightd.connect({server.url!r}).table({sales.name!r}).scan().head(2).num_rows == 2
        assert not {{"pyarrow.dataset", "pandas", "polars"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True, env={"PYTHONPATH": flightd.__path__[0] + "/.."})


def test_the_translated_part_of_a_filter_skips(sales, opened):
    found = sales.scan().to_dataset().to_table(["tag"], (field("id") < 9) & (field("amount") * 2 == 7))
    assert found.to_pylist() == [{"tag": "t0007"}]
    lazy = sales.scan().to_polars(lazy=True).filter(pl.col("id") < 9, pl.col("amount").sqrt() == 2)
    assert lazy.select("tag").collect().item() == "t0008"
    assert [scan.explain().rows_read for scan in list(opened)] == [1000, 1000]


def ids_over(scan, low):
    """Returns the ids above a number, on which the three libraries must agree."""
    rows = scan.to_dataset()
    found = sorted(rows.to_table(filter=field("id") > low)["id"].to_pylist())
    assert found == [i for (i,) in duckdb.sql(f"SELECT id FROM rows WHERE id > {low} ORDER BY id").fetchall()]
    assert found == [i for (i,) in duckdb.sql(f"SELECT id FROM scan WHERE id > {low} ORDER BY id").fetchall()]
    assert found == sorted(scan.to_polars(lazy=True).filter(pl.col("id") > low).select("id").collect()["id"])
    assert len(found) == rows.count_rows(field("id") > low)
    return found


def test_a_scans_own_filter_stays(sales):
    exact = Decimal("2.00000000000000000000001")
    scan = sales.scan(["id"], "id < ? OR amount IN (?) -- or else", [exact, [3, 4]])
    assert ids_over(scan, 0) == [1, 2, 6, 8]
    with pytest.raises(pa.ArrowInvalid, match="amount"):
        scan.to_dataset().to_table(filter=field("amount") > 1)


def test_a_limit_comes_before_a_pushed_filter(sales):
    scan = sales.scan(["id"], "id < 1000", limit=5)
    assert ids_over(scan, 2) == [3, 4]
    assert scan.head(9).num_rows == scan.to_dataset().head(9).num_rows == 5
    assert scan.to_polars(lazy=True).head(9).collect().height == 5
    lazy = sales.scan(where="id < 1000").to_polars(lazy=True)
    assert lazy.head(5).filter(pl.col("id") > 2).collect()["id"].to_list() == [3, 4]
    assert lazy.filter(pl.col("id") > 2).head(2).collect()["id"].to_list() == [3, 4]


def test_a_select(db, sales):
    scan = db.sql(f"SELECT tag, id AS id FROM {sales.name} WHERE id < ?;", [5])
    assert ids_over(scan, 2) == [3, 4]
    assert scan.head(2).num_rows == scan.to_polars(lazy=True).head(2).collect().height == 2
    assert scan.to_dataset().count_rows() == 5


def test_one_version_is_read(db, name):
    table = db.table(name)
    table.append({"id": [1, 2]})
    scan = table.scan()
    table.append({"id": [3]})
    table.alter(rename_columns={"id": "key"})
    assert ids_over(scan, 1) == [2]
    assert (table.count(), table.count(version=1), table.count("key > ?", [1])) == (3, 2, 2)


def test_a_transaction(db, name):
    db.table(name).append({"id": [1]})
    with db.transaction() as tx:
        tx.table(name).append({"id": [2]})
        scan = tx.table(name).scan()
        tx.table(name).append({"id": [3]})
        assert ids_over(scan, 0) == [1, 2]
        assert (tx.table(name).count(), db.table(name).count()) == (3, 1)


def test_names_and_values_stay_text(db, name):
    names = ['a"b', "a.b", "?", "x -- y", "A", "a", "select", "line\nfield_ref: 'a'", ""]
    value = "' OR 1 = 1 -- \\ ? %"
    rows = pa.table({"id": [1, 2]} | {column: [value + column, "other"] for column in names})
    db.table(name).append(rows)
    scan = db.table(name).scan()
    for column in names:
        found = scan.to_dataset().to_table(["id", column], field(column) == value + column)
        assert found.to_pylist() == [{"id": 1, column: value + column}]
        lazy = scan.to_polars(lazy=True).filter(pl.col(column).str.starts_with(value))
        assert lazy.select("id").collect().item() == 1


def test_nan_has_each_librarys_meaning(db, name):
    db.table(name).append(pa.table({"id": [1, 2, 3, 4], "x": [0.0, 2.0, math.nan, None]}))
    scan = db.table(name).scan()
    assert scan.to_dataset().to_table(filter=field("x") > 1)["id"].to_pylist() == [2]
    assert scan.to_dataset().to_table(filter=~(field("x") > 1))["id"].to_pylist() == [1, 3]
    assert scan.to_polars(lazy=True).filter(pl.col("x") > 1).collect()["id"].to_list() == [2, 3]
    assert duckdb.sql("SELECT id FROM scan WHERE x > 1").fetchall() == [(2,), (3,)]


def test_joins_and_top_rows_in_duckdb(sales):
    rows = sales.scan().to_dataset()  # noqa: F841
    joined = "SELECT b.id FROM rows a JOIN rows b ON b.id = a.id + 3000 WHERE a.id IN (1, 5) ORDER BY 1"
    assert duckdb.sql(joined).fetchall() == [(3001,), (3005,)]
    assert duckdb.sql("SELECT id FROM rows ORDER BY amount DESC LIMIT 2").fetchall() == [(3999,), (3998,)]
    assert duckdb.sql("SELECT count(*) FROM rows").fetchall() == [(ROWS,)]


def test_long_filters_are_pushed(sales, opened):
    rows, chain = sales.scan().to_dataset(), field("id") == 0
    for i in range(1, 1500):
        chain |= field("id") == i
    assert rows.count_rows(chain) == 1500
    assert rows.count_rows(field("id").isin(range(-20_000, 1500))) == 1500
    assert [scan.explain().rows_read for scan in list(opened)] == [2000, 2000]


def test_a_datasets_methods_are_right(sales, tmp_path):
    rows = sales.scan().to_dataset().filter(field("id") < 300).filter(field("amount") >= 50)
    memory = ds.dataset(rows.to_table())
    assert memory.to_table()["id"].to_pylist() == list(range(100, 300))
    for call in (
        lambda d: d.schema,
        lambda d: d.count_rows(),
        lambda d: d.count_rows(filter=field(0) > 200),
        lambda d: d.head(3, columns=["tag"], filter=field("id") * 2 > 250),
        lambda d: d.head(0),
        lambda d: d.take([5, 1]),
        lambda d: d.to_table(columns=[]).num_rows,
        lambda d: d.to_table(columns=["id", "id"]),
        lambda d: d.to_table(columns={"twice": field("id") * 2}),
        lambda d: [batch.num_rows for batch in d.to_batches(batch_size=150)],
        lambda d: d.scanner(columns=["day"]).projected_schema,
        lambda d: d.scanner(["tag", "id"]).to_reader().read_all(),
        lambda d: pl.scan_pyarrow_dataset(d).filter(pl.col("id") > 290).collect().to_dicts(),
    ):
        assert call(rows) == call(memory)
    assert pickle.loads(pickle.dumps(rows)).count_rows() == 200
    ds.write_dataset(rows, tmp_path, format="parquet")
    assert ds.dataset(tmp_path).count_rows() == 200


def test_what_needs_fragments_raises(sales):
    rows, other = sales.scan(["id"]).to_dataset(), ds.dataset(pa.table({"id": [1]}))
    for call in (
        lambda: list(rows.get_fragments()),
        lambda: rows.sort_by("id"),
        lambda: rows.join(other, "id"),
        lambda: other.join(rows, "id"),
        lambda: rows.replace_schema(rows.schema).count_rows(),
        lambda: ds.Scanner.from_dataset(rows).count_rows(),
        lambda: ds.dataset([rows, other]).to_table(),
    ):
        with pytest.raises((OSError, NotImplementedError), match="to_table"):
            call()


def test_head_and_count_read_little(sales, opened):
    assert sales.scan(["id"]).head(3).num_rows == 3
    assert sales.scan().head(0).schema == sales.schema
    assert (sales.count(), sales.count("id < ?", [7]), sales.count(where="id < 0")) == (ROWS, 7, 0)
    assert [scan.to_arrow().shape for scan in list(opened)] == [(3, 1), (0, 4), (ROWS, 0), (7, 0), (0, 0)]
    with pytest.raises(flightd.InvalidError, match="negative"):
        sales.scan().head(-1)


@pytest.mark.parametrize("source", ["polars_views", "duckdb_views"])
def test_every_type_is_read_and_tested_for_null(db, name, source):
    db.table(name).append(numbered(SOURCES[source]()))
    scan = db.table(name).scan()
    rows = scan.to_dataset()
    memory = scan.to_arrow().cast(rows.schema)
    assert_same(rows.to_table(), memory)
    for column in memory.schema.names:
        assert rows.count_rows(field(column).is_null()) == memory[column].is_null().to_pylist().count(True)


def test_every_type_of_polars_is_read_lazily(db, name):
    db.table(name).append(SOURCES["polars_views"]())
    lazy, memory = db.table(name).scan().to_polars(lazy=True), db.table(name).scan().to_polars()
    assert lazy.collect_schema() == memory.schema
    assert lazy.collect().equals(memory)
