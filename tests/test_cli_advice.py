"""What a message of the command line or of the Python package suggests works."""

import datetime as dt
import re

import flightd
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from cli import stream

ROWS = pa.table({"n": [1, 2]})


def test_a_path_is_given_as_a_dataset(db, name, tmp_path):
    pq.write_table(ROWS, path := tmp_path / "in.parquet")
    with pytest.raises(TypeError) as raised:
        db.table(name).append(path)
    data = eval(str(raised.value).rpartition("give ")[2], {"pyarrow": pyarrow, "path": path})
    assert db.table(name).append(data).rows == 2


@pytest.mark.parametrize(
    "series", [pd.Series([1], name="n"), pd.Series([1]), pl.Series("n", [1]), pl.Series([1])]
)
def test_a_series_is_given_as_a_frame(db, name, series):
    assert db.table(name).append(series.to_frame()).rows == 1


def test_chunks_that_differ_are_appended_in_a_transaction(db, name):
    chunks = [ROWS, pa.table({"n": [3.0]})]
    with pytest.raises(flightd.InvalidError, match="each by itself in a transaction"):
        db.table(name).append(chunks)
    with db.transaction() as tx:
        for chunk in chunks:
            tx.table(name).append(chunk)
    assert db.table(name).describe().rows == 3


def test_far_int96_times_load_from_python(cli, db, name):
    rows = pa.table({"t": [dt.datetime(9999, 1, 1)]})
    pq.write_table(rows, path := cli.folder / "in", use_deprecated_int96_timestamps=True)
    code = cli.fails("put", name, path).partition("from Python, with ")[2]
    db.table(name).append(eval(code, {"pyarrow": pyarrow, "path": path}))
    assert db.table(name).scan().to_arrow() == rows


def test_a_range_index_that_does_not_fit_its_file_is_reset(cli, name):
    frame = pd.DataFrame({"n": [1, 2]}, pd.RangeIndex(2, name="id"))
    pq.write_table(pa.Table.from_pandas(frame)[:1], cli.folder / "in")
    assert "reset_index()" in cli.fails("put", name, "in", "in")
    pq.write_table(pa.Table.from_pandas(frame.reset_index())[:1], cli.folder / "in")
    assert cli.json("put", name, "in", "in")[0]["rows"] == 2


def test_flags_that_messages_name(cli, server, name):
    server.put(name, ROWS)
    more = stream(pa.table({"new": [1]}))
    [flag] = re.findall(r"give (--\S+)", cli.fails("put", name, stdin=more))
    assert cli.json("put", name, flag.strip(",;."), stdin=more)[0]["rows"] == 1
    assert b"with --columns" in cli("quality", name)
    assert b"depth" in cli("quality", name, "--columns", "n")


def test_the_command_that_quality_recommends(cli, server, name):
    server.create(name, ROWS.schema, cluster_by=["n"], properties={"auto_optimize": False})
    for _ in range(3):
        server.put(name, ROWS)
    [words] = re.findall(r"Recommended: flightd (.*)\.", cli("quality", name).decode())
    assert cli(*words.split(), name).startswith(b"Rewrote 6 rows")
