"""The Python package: data in, data out, and every action."""

import datetime as dt
import json
import pickle
import uuid
from decimal import Decimal

import duckdb
import flightd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from flightd._source import MESSAGE_BYTES, Source

ROWS = pa.table({"id": [1, 2, 3], "city": ["Oslo", None, "O'Fallon"]})


def ids(table, *scan, **options):
    return sorted(table.scan(*scan, **options).to_arrow()["id"].to_pylist())


SOURCES = {
    "table": lambda: ROWS,
    "batch": lambda: ROWS.to_batches()[0],
    "reader": lambda: ROWS.to_reader(1),
    "dataset": lambda: ds.dataset(ROWS),
    "scanner": lambda: ds.dataset(ROWS).scanner(),
    "columns": ROWS.to_pydict,
    "records": lambda: [{"id": 2}, {"id": 1, "city": "Oslo"}, {"id": 3, "city": "O'Fallon"}],
    "pandas": ROWS.to_pandas,
    "pandas chunks": lambda: (ROWS.to_pandas()[i : i + 2] for i in (0, 2)),
    "polars": lambda: pl.from_arrow(ROWS),
    "polars lazy": lambda: pl.from_arrow(ROWS).lazy(),
    "polars stream": lambda: pa.RecordBatchReader.from_stream(pl.from_arrow(ROWS)),
    "duckdb relation": lambda: duckdb.from_arrow(ROWS),
    "duckdb result": lambda: duckdb.connect().execute("from ROWS"),
}


@pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result")
@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_rows(db, name, source):
    assert db.table(name).append(SOURCES[source]()) == {"version": 1, "rows": 3}
    assert db.table(name).scan().to_polars().sort("id").to_dicts() == ROWS.to_pylist()


def test_empty_data_creates_and_empties_a_table(db, name):
    table = db.table(name)
    assert table.append(ROWS.schema.empty_table()).rows == 0
    table.append(ROWS)
    table.overwrite(pa.RecordBatchReader.from_batches(ROWS.schema, []))
    assert table.scan().to_arrow() == ROWS.schema.empty_table()


@pytest.mark.parametrize(
    ("data", "kind", "message"),
    [
        ("sales.parquet", TypeError, "pyarrow.dataset"),
        ([1, 2], TypeError, "int cannot be uploaded"),
        ([{}], flightd.InvalidError, "no columns"),
        ([ROWS, pa.table({"id": [1.5], "city": ["x"]})], flightd.InvalidError, r"chunk 1 .*\(id: double\)"),
    ],
)
def test_unusable_data_is_named(db, name, data, kind, message):
    with pytest.raises(kind, match=message):
        db.table(name).append(data)
    assert name not in [row.table for row in db.tables()]


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view(), pa.list_(pa.string_view())])
def test_messages_are_a_few_megabytes_though_rows_are_skewed(db, name, kind):
    text = ["a"] * 50_000 + ["b" * 10_000] * 2000
    rows = pa.table({"x": pa.array([[t] for t in text] if pa.types.is_list(kind) else text, kind)})
    sizes = [pa.ipc.get_record_batch_size(batch) for batch in Source(rows).messages()]
    assert max(sizes) <= 1.5 * MESSAGE_BYTES and sum(sizes) < 1.1 * rows.nbytes
    db.table(name).append(rows)
    assert db.table(name).scan().to_arrow() == rows


def test_a_scan_is_read_anew_at_one_version(db, name):
    db.table(name).append(ROWS)
    scan = db.table(name).scan()
    db.table(name).append(ROWS)
    for _ in range(2):
        assert duckdb.sql("select count(*) from scan a join scan b using (id)").fetchall() == [(3,)]
        assert pl.DataFrame(scan).height == scan.to_polars().height == len(scan.to_pandas()) == 3
        assert pa.table(scan) == pa.Table.from_batches(scan) == ROWS
    assert (scan.version, scan.explain().rows_total) == (1, 3)
    assert db.table(name + "_copy").append(pickle.loads(pickle.dumps(scan))).rows == 3
    db.table(name).drop()
    db.table(name).append(ROWS)
    with pytest.raises(flightd.NotFoundError, match="dropped"):
        scan.to_arrow()


MOMENT = pd.Timestamp("2025-01-02 03:04:05.123456789", tz="Asia/Kolkata")
KEY = uuid.UUID(int=7)


@pytest.mark.parametrize(
    ("kind", "stored", "other", "param"),
    [
        (pa.string(), "x' OR '1'='1", "x", "x' OR '1'='1"),
        (pa.binary(), b"\\x41\xff", b"A\xff", b"\\x41\xff"),
        (pa.binary(16), KEY.bytes, bytes(16), KEY),
        (pa.uint64(), 2**64 - 1, 2**64 - 2, np.uint64(2**64 - 1)),
        (pa.decimal128(38, 2), Decimal(f"{10**35}.01"), Decimal(10**35), Decimal(f"{10**35}.01")),
        (pa.float64(), float("nan"), 1.0, np.float64("nan")),
        (pa.float64(), float("-inf"), 1.0, float("-inf")),
        (pa.float32(), 0.1, 0.2, np.float32(0.1)),
        (pa.bool_(), True, False, np.True_),
        (pa.date32(), dt.date(2025, 1, 2), dt.date(2025, 1, 3), dt.date(2025, 1, 2)),
        (pa.date32(), dt.date(2025, 1, 2), dt.date(2025, 1, 3), np.datetime64("2025-01-02")),
        (pa.time64("us"), dt.time(1, 2, 3, 4), dt.time(1, 2, 3), dt.time(1, 2, 3, 4)),
        (pa.timestamp("ns", "UTC"), MOMENT.value, MOMENT.value + 1, MOMENT),
        (pa.timestamp("ns"), 5, 6, np.datetime64(5, "ns")),
        (pa.duration("ns"), -1001, -1000, pd.Timedelta(-1001)),
        (pa.int8(), 1, 2, pa.scalar(1)),
        (pa.int8(), None, 2, pd.NA),
        (pa.date32(), None, 2, pd.NaT),
    ],
)
def test_a_parameter_finds_exactly_its_value(db, name, kind, stored, other, param):
    db.table(name).append({"id": [1, 2], "x": pa.array([stored, other], kind)})
    assert ids(db.table(name), "id", "x IS NOT DISTINCT FROM ?", [param]) == [1]


def test_lists_fill_in_and_other_params_are_refused(db, name):
    table = db.table(name)
    table.append(ROWS)
    for kind in (list, set, np.array, pd.Series, pl.Series, pa.array):
        assert ids(table, where="id IN (?)", params=[kind([1, 3])]) == [1, 3]
    with pytest.raises(TypeError, match="must be a list"):
        table.scan(where="city = ?", params="O")
    with pytest.raises(TypeError, match="cannot be sent"):
        table.scan(where="city = ?", params=[object()])


def test_changes_of_rows_and_columns(db, name):
    table = db.create_table(name, ROWS.schema, partition_by="city", properties={"auto_optimize": False})
    table.append(ROWS, note="first")
    table.upsert({"id": [3, 4], "city": ["Rome", "Rome"]}, on="id")
    table.overwrite_partitions({"id": [5], "city": ["Oslo"]})
    table.overwrite({"id": [6], "city": ["Rome"]}, "id = ? OR id = 6", [4])
    assert table.update({"id": "id * ?"}, "id = ?", [Decimal("3.5"), 2]).rows == 1
    assert table.delete("id = ?", [3]).rows == 1
    assert ids(table) == [5, 6, 7]
    table.alter(add_columns={"n": pa.int8()}, rename_columns={"city": "town"}, cluster_by="id")
    table.alter(widen_columns={"n": "int64"}, cluster_by=[])
    assert table.schema == pa.schema({"id": pa.int64(), "town": pa.string(), "n": pa.int64()})
    table.truncate()
    table.restore(2)
    assert ids(table) == ids(table, as_of=dt.datetime.now(dt.UTC)) == ids(table, version=2) == [1, 2, 3]
    assert table.history()[-2].note == "first"
    assert table.vacuum(0).files_deleted > 0


def test_reports(db, name):
    table = db.create_table(name, ROWS.schema, cluster_by=["id"], properties={"auto_optimize": False})
    table.append(ROWS)
    table.append({"id": [9], "city": ["<b>"]})
    seen = []
    assert table.optimize(progress=seen.append).rows_rewritten == seen[-1].rows_done == 4
    assert table.clustering_quality().columns[0].avg_depth == 1
    assert "&lt;b&gt;" in table.files()._repr_html_()
    assert table.files().to_pandas()["rows"].tolist() == [4]
    assert "<svg" in table.layout_picture(where="id = ?", params=[1])._repr_svg_()
    assert ids(table, where="id = 9") == [9] and table.advise_clustering().candidates
    assert json.loads(json.dumps(table.describe())) == db.action("describe", table=name)


def test_errors_have_a_type_and_only_the_servers_words(db, name):
    table = db.table(name)
    with pytest.raises(flightd.NotFoundError, match=f'^table "{name}" does not exist'):
        table.scan()
    table.append(ROWS)
    with pytest.raises(flightd.InvalidError, match=r'did you mean "city"\?$'):
        table.scan("citi")
    with pytest.raises(flightd.InvalidError, match=r"^column \"id\", row 0: 0.5 .* in SQL\)$"):
        table.append({"id": np.full(3_000_000, 0.5)})
    with pytest.raises(flightd.AlreadyExistsError):
        db.create_table(name, ROWS.schema)
    with pytest.raises(flightd.ConflictError, match=r"^conflict: .* run it again$"):
        table.append(ROWS, expected_version=0)


def test_a_transaction_commits_all_or_nothing(db, name):
    with pytest.raises(ZeroDivisionError), db.transaction() as tx:
        tx.table(name).append(ROWS)
        assert ids(tx.table(name)) == [1, 2, 3]
        raise ZeroDivisionError
    with db.transaction() as tx:
        assert tx.table(name).append(ROWS, expected_version=0).rows == 3
        db.transaction(tx.id).table(name).delete("id = 1")
    assert ids(db.table(name)) == [2, 3]
    assert tx.commit() == {"versions": {name: 1}, "replayed": True}
    with pytest.raises(flightd.ConflictError), db.transaction() as tx:
        tx.table(name).delete("id = 2")
        db.table(name).update({"city": "'x'"}, "id = 2")


def test_sql(db, name):
    exact = Decimal(f"{10**30}.01")
    with db.transaction() as tx:
        tx.sql(f"CREATE TABLE {name} (x DECIMAL(38, 2))")
        assert tx.sql(f"INSERT INTO {name} VALUES (?), (?)", [exact, 10**30]).rows == 2
        assert tx.sql(f"SELECT COUNT(*) FROM {name}").to_arrow()[0].to_pylist() == [2]
    scan = db.sql(f"SELECT x AS y FROM {name} WHERE x = ?", iter([exact]))
    assert db.sql(f"DELETE FROM {name} WHERE true", note="all").version == scan.version + 1
    assert scan.schema.names == ["y"]
    assert duckdb.sql("from scan").fetchall() == scan.to_polars().rows() == [(exact,)]
    assert db.sql(f"DESCRIBE HISTORY {name}").commits[0].note == "all"


def test_update_runs_no_value_as_sql(db, name):
    table = db.table(name)
    table.append(ROWS)
    with pytest.raises(TypeError, match="give it in params"):
        table.update({"city": dt.date(2020, 1, 1)}, "true")  # As SQL, 2020-01-01 is 2018.
    assert table.update({"id": 7, "city": None}, "id = 1").rows == 1


def test_explain_keeps_every_digit_of_a_parameter(db, name):
    long = Decimal("0.12345678901234567890123")
    db.table(name).append({"d": [long]})
    assert db.table(name).scan(where="d = ?", params=[long]).explain().rows_read == 1


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_a_series_is_refused_with_the_remedy(db, name, series):
    with pytest.raises(TypeError, match="to_frame"):
        db.table(name).append(series([1]))


@pytest.mark.parametrize("through_sql", [False, True])
def test_a_repeated_vacuum_forgets_no_more_versions(db, name, through_sql):
    table = db.table(name)

    def vacuum():
        if through_sql:
            return db.sql(f"VACUUM {name} RETAIN 0 HOURS", request_id=name)
        return table.vacuum(0, request_id=name)

    table.append(ROWS)
    vacuum()
    table.truncate()
    assert vacuum().replayed
    assert table.scan(version=1).to_arrow() == ROWS
