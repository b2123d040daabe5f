"""What pandas, Polars and DuckDB send comes back equal, and the files open in all three."""

import io

import duckdb
import frames
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from helpers import INVALID, assert_same, comparable, in_order, load, numbered, refused, values

from benchmarks.server import Server


def from_duckdb(*settings):
    rows = frames.duckdb_table(*settings).drop_columns("union")
    if pa.types.is_decimal(rows["hugeint"].type):
        # The extremes have 39 digits, which their own Arrow type forbids.
        fitting = pa.array([1 - 10**38, 10**38 - 1, None], rows["hugeint"].type)
        rows = rows.drop_columns("hugeint").append_column("hugeint", fitting)
    return rows


SOURCES = {
    "pandas": lambda: pa.table(frames.pandas_frame()),
    "polars": lambda: frames.polars_frame().to_arrow(),
    "polars_views": lambda: pa.table(frames.polars_frame()),
    "duckdb": from_duckdb,
    "duckdb_lossless": lambda: from_duckdb("arrow_lossless_conversion = true"),
    "duckdb_views": lambda: from_duckdb(
        "arrow_output_version = '1.5'", "produce_arrow_string_view = true", "arrow_large_buffer_size = true"
    ),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_type_survives_optimize_and_a_restart(tmp_path, source):
    rows = SOURCES[source]()
    parts = [numbered(rows), numbered(rows.slice(1), rows.num_rows)]
    want = pa.concat_tables(parts)
    with Server(tmp_path) as server:
        load(server, "t", *parts, cluster_by=["bool"])
        assert_same(server.get("t"), want)
        assert_same(server.get("t", where="row <> 0"), want.slice(1))
        assert server.act("optimize", table="t")["rows_rewritten"] == want.num_rows
        assert_same(server.get("t"), want)
    with Server(tmp_path) as server:
        assert_same(server.get("t"), want)


def test_pandas_gets_its_dtypes_back(server, name):
    frame = frames.pandas_frame()
    server.put(name, pa.table(frame))
    pd.testing.assert_frame_equal(server.get(name).to_pandas(), pa.table(frame).to_pandas())


def test_polars_gets_its_dtypes_back(server, name):
    frame = frames.polars_frame()
    server.put(name, pa.table(frame))
    got = pl.DataFrame(server.get(name))
    assert got.schema == frame.schema
    assert got.equals(frame)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["b", "a", "c"], name="label"),
        pd.RangeIndex(10, 16, 2, name="id"),
        pd.date_range("2025-01-01", periods=3, tz="UTC"),
        pd.MultiIndex.from_tuples([(1, "a"), (1, "b"), (2, "a")], names=["n", "s"]),
    ],
)
def test_a_pandas_index_comes_back(server, name, index):
    frame = pd.DataFrame({"x": [1, 2, 3]}, index)
    server.put(name, pa.table(frame))
    pd.testing.assert_frame_equal(server.get(name).to_pandas(), frame, check_freq=False)


def test_a_list_of_duckdb_enums_keeps_its_type_and_values(server, name):
    lists = duckdb.sql(
        "SELECT x::ENUM('a', 'b', 'c')[] AS x FROM (VALUES (['c', NULL, 'a']), ([]), (NULL)) t(x)"
    )
    rows = numbered(lists.to_arrow_table())
    server.put(name, rows)
    assert_same(server.get(name), rows)


def test_empty_structs_are_stored_and_are_no_key(server, name):
    empty = pa.array([{}, None, {}])
    coded = pa.DictionaryArray.from_arrays([0, None, 0], empty.slice(0, 1))
    rows = numbered(
        pa.table({"x": empty, "list": [[{}, None], [], None], "inner": [{"a": {}}, {}, None], "coded": coded})
    )
    load(server, name, rows, cluster_by=["row"])
    server.act("optimize", table=name)
    assert_same(server.get(name), rows)
    assert values(server, name, "x IS NULL", "row") == [1]
    with refused(INVALID, '"x"'):
        server.act("alter_table", table=name, cluster_by=["x"])


@pytest.mark.parametrize(("column", "advice"), [("union", "convert it to a struct"), ("hugeint", "cast it")])
def test_what_duckdb_cannot_send_is_refused_by_name(server, name, column, advice):
    with refused(INVALID, f'column "{column}"', advice):
        server.put(name, frames.duckdb_table().select([column]))


READERS = {
    "pyarrow": pq.read_table,
    "polars": lambda path, columns: pl.read_parquet(path, columns=columns).to_arrow(),
    "duckdb": lambda path, columns: duckdb.read_parquet(path).select(*columns).to_arrow_table(),
}


def as_stored(column):
    """Returns what Parquet can say of a column: no extension, dictionary or duration."""
    array = column.combine_chunks()
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_duration(array.type):
        return array.cast(pa.int64())
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("source", ["pandas", "polars"])
def test_other_readers_open_the_files(server, name, source, reader):
    rows = numbered(SOURCES[source]())
    if source == "pandas" and reader != "pyarrow":
        rows = rows.drop_columns("long_decimal")  # Their decimals end at 38 digits.
    load(server, name, rows, cluster_by=["int8"])
    server.act("optimize", table=name)
    [file] = server.act("files", table=name)["files"]
    got = in_order(
        READERS[reader](
            file["path"], columns=[f'"{c}"' if reader == "duckdb" else c for c in rows.column_names]
        )
    )
    for column in rows.column_names:
        want = as_stored(rows[column])
        if column in ("nothing", "categories", "enums"):  # pyarrow has no cast to their types.
            assert got[column].to_pylist() == want.to_pylist()
        else:
            assert comparable(pc.cast(got[column], want.type)) == comparable(want), column


def csv_chunks(text):
    return [pa.table(chunk) for chunk in pd.read_csv(io.StringIO(text), chunksize=2)]


def test_a_column_that_read_csv_found_empty_adopts_later_text(tmp_path):
    chunks = csv_chunks("id,x,n\n1,,1\n2,,2\n3,,3\n4,,4\n5,late,5\n6,,6\n7,,7\n8,,8\n")
    with Server(tmp_path) as server:
        load(server, "t", *chunks, cluster_by=["id"])
        assert server.get("t").schema == chunks[2].schema
        assert server.get("t", version=3).schema == chunks[0].schema
        assert values(server, "t", "x = 'late'", "id") == [5]
        server.act("optimize", table="t")
    with Server(tmp_path) as server:
        assert values(server, "t", "x IS NULL", "id") == [1, 2, 3, 4, 6, 7, 8]
        assert server.get("t").to_pandas()["x"].dtype == "str"


def test_a_column_that_holds_a_number_or_was_declared_keeps_its_type(server, name):
    empty, numbers, text = csv_chunks("id,x\n1,\n2,\n3,1.5\n4,\n5,late\n6,\n")
    load(server, f"{name}_number", empty, numbers)
    load(server, f"{name}_declared", empty.replace_schema_metadata())
    load(server, f"{name}_key", empty, cluster_by=["x"])
    for kind in ("number", "declared", "key"):
        with refused(INVALID, 'column "x", row 0', "late", "float64"):
            server.put(f"{name}_{kind}", text)


@pytest.mark.parametrize("first", ["numbers", "text"])
def test_of_two_uploads_into_an_empty_column_the_first_sets_the_type(server, name, first):
    empty, numbers, text = csv_chunks("id,x\n1,\n2,\n3,1.5\n4,\n5,late\n6,\n")
    winner, loser = (numbers, text) if first == "numbers" else (text, numbers)
    load(server, name, empty)
    transaction = server.act("begin")["transaction"]
    server.put(name, loser, transaction=transaction)
    server.put(name, winner)
    with refused(INVALID, 'column "x"', "convert it first"):
        server.act("commit", transaction=transaction)
    assert values(server, name, "x IS NOT NULL") == winner["x"].drop_null().to_pylist()
