"""`flightd put` keeps what the names of folders say, and makes no one table of unrelated files."""

import datetime as dt
from decimal import Decimal
from urllib.parse import quote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def write_folders(cli, *values):
    for i, value in enumerate(values):
        folder = cli.folder / "in" / f"x={quote(value)}"
        folder.mkdir(parents=True)
        pq.write_table(pa.table({"n": [i]}), folder / "part")


@pytest.mark.parametrize(
    "text", ["02134", "-0", "+1", "1.0", "1e3", " 1", "0x1F", "1_000", "", "true", "NULL"]
)
def test_a_value_that_no_integer_spells_back_is_text(cli, server, name, text):
    write_folders(cli, "10001", text)
    cli("put", name, "in")
    assert server.get(name).sort_by("n")["x"].to_pylist() == ["10001", text]


@pytest.mark.parametrize(
    ("kind", "text", "want"),
    [
        (pa.int64(), "-7", -7),
        (pa.int64(), "02134", None),
        (pa.int64(), "1.5", None),
        (pa.int8(), "300", None),
        (pa.float64(), "1.0", 1),
        (pa.float32(), "0.5", 0.5),
        (pa.float64(), "02134", None),
        (pa.decimal128(9, 2), "1.5", Decimal("1.5")),
        (pa.decimal128(9, 2), "1.255", None),
        (pa.decimal128(9, 2), "007", None),
        (pa.bool_(), "True", True),
        (pa.bool_(), "t", None),
        (pa.date32(), "2025-01-02", dt.date(2025, 1, 2)),
        (pa.date32(), "2025-01-02 12:30:00", None),
        (pa.date64(), "2025-01-02 12:30:00", None),
        (pa.timestamp("s"), "2025-01-02 12:30:00.000", dt.datetime(2025, 1, 2, 12, 30)),
        (pa.timestamp("s"), "2025-01-02 12:30:00.5", None),
        (
            pa.timestamp("s", "UTC"),
            "2025-01-02 12:30:00-0500",
            dt.datetime(2025, 1, 2, 17, 30, tzinfo=dt.UTC),
        ),
        (pa.time32("s"), "12:30:00", dt.time(12, 30)),
    ],
)
def test_a_value_takes_the_tables_type_only_if_it_stays_the_same(cli, server, name, kind, text, want):
    write_folders(cli, text)
    server.create(name, pa.schema({"n": pa.int64(), "x": kind}))
    if want is None:
        assert f'the column "x" the value "{text}"' in cli.fails("put", name, "in")
    else:
        cli("put", name, "in")
    assert server.get(name)["x"].to_pylist() == ([] if want is None else [want])


def test_files_that_share_no_column_are_refused(cli, name):
    (cli.folder / "in").mkdir()
    for table in ("orders", "customers"):
        pd.DataFrame({f"{table}_id": [1]}, index=["unnamed"]).to_parquet(cli.folder / "in" / table)
    assert "put each table's files by themselves" in cli.fails("put", name, "in")
    assert "several tables" in cli.fails("put", name, "in/orders", "in/customers")
    assert cli.json("put", name, "in/orders") == [{"version": 1, "rows": 1}]


@pytest.mark.parametrize(
    ("lacking", "second"), [("x", {"s": [{"a": 5, "b": 5}]}), ("s.b", {"x": [5], "s": [{"a": 5}]})]
)
def test_an_upsert_clears_nothing_that_only_other_files_have(cli, server, name, lacking, second):
    rows = pa.table({"id": [1, 2], "x": [1, 2], "s": [{"a": 1, "b": 1}] * 2})
    server.put(name, rows)
    pq.write_table(rows[:1], cli.folder / "first")
    pq.write_table(pa.table({"id": [2]} | second), cli.folder / "second")
    upsert = ["put", name, "--mode", "upsert", "--on", "id"]
    assert f'second: it lacks "{lacking}"' in cli.fails(*upsert, "first", "second")
    assert server.get(name) == rows
    for path in ("first", "second"):
        cli(*upsert, path)
    assert server.get(name).sort_by("id")["s"][1]["a"].as_py() == 5


def test_an_upsert_of_partition_folders(cli, server, name):
    write_folders(cli, "a", "b")
    assert cli.json("put", name, "in", "--mode", "upsert", "--on", "n") == [{"version": 1, "rows": 2}]
