"""`flightd put` loads what pyarrow reads, or commits nothing and says why."""

import datetime as dt
import gzip
import os
import signal
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import deltalake
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from cli import stream
from helpers import NOT_FOUND, comparable, refused
from test_public_files import FOLDER, REFUSED

CAUSES = {stem: f'"{column}"' for stem, column in REFUSED.items()} | {
    "int96_from_spark": "outside the years",  # pyarrow reads its year 9999 as 1816.
    "old_list_structure": "two-level form",
}


def rows_of(table):
    return sorted(zip(*map(comparable, table.columns), strict=True))


def assert_loaded(got, want):
    assert list(got.schema) == list(want.schema)
    assert rows_of(got) == rows_of(want)


def assert_missing(server, name):
    with refused(NOT_FOUND):
        server.get(name)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*")), ids=lambda path: path.name)
def test_a_public_file_has_pyarrows_values_or_is_refused(cli, server, name, path):
    if path.stem in CAUSES:
        assert CAUSES[path.stem] in cli.fails("put", name, path)
        assert_missing(server, name)
        return
    want = pa.ipc.open_stream(path).read_all() if path.suffix == ".stream" else pq.read_table(path)
    assert cli.json("put", name, path) == [{"version": 1, "rows": want.num_rows}]
    assert_loaded(server.get(name), want)
    assert_loaded(pa.ipc.open_stream(cli("get", name, "-f", "arrow")).read_all(), want)
    assert len(cli.json("get", name)) == want.num_rows
    assert cli("get", name).count(b"\n") == want.num_rows + 3
    if "interval" in path.stem:
        assert "Parquet lacks" in cli.fails("get", name, "-o", "out.parquet")
        return
    cli("get", name, "-o", "out.parquet")
    pq.write_table(server.get(name), cli.folder / "want.parquet")
    assert_loaded(pq.read_table(cli.folder / "out.parquet"), pq.read_table(cli.folder / "want.parquet"))


def many_types(n=400):
    rng = np.random.default_rng(1)

    def column(values, kind=None):
        return pa.array(
            [values[i] if i < len(values) else None for i in rng.integers(0, len(values) + 1, n)], kind
        )

    words, numbers = ["", "a", "ñandú", "long enough to leave a view"], [-(2**31), -1, 0, 7]
    money = [Decimal("-12.34"), Decimal("0.01"), Decimal("99999.99")]
    grades = pa.array(rng.integers(0, 3, n), pa.int8(), mask=rng.random(n) < 0.1)
    point = pa.struct({"x": pa.int16(), "tags": pa.list_(pa.string()), "took": pa.duration("ms")})
    strict = pa.struct(
        [pa.field("a", pa.int8(), False), pa.field("b", pa.list_(pa.field("item", pa.string(), False)))]
    )
    points = [{"x": 1, "tags": ["a", None], "took": 5}, {"tags": []}, {}]
    return pa.table(
        {
            "id": np.arange(n),
            "flag": column([True, False]),
            "u64": column([0, 2**63 + 1], pa.uint64()),
            "u32": column([0, 2**32 - 1], pa.uint32()),
            "i8": column([-128, 127], pa.int8()),
            "real": column([float("nan"), -0.0, 0.0, float("inf"), 0.1]),
            "half": column([1.5, -2], pa.float16()),
            "text": column(words),
            "large": column(words, pa.large_string()),
            "view": column(words, pa.string_view()),
            "fixed": column([b"abc", b"\0\0\0"], pa.binary(3)),
            "d32": column(money, pa.decimal32(7, 2)),
            "d128": column(money, pa.decimal128(30, 2)),
            "d256": column(money, pa.decimal256(50, 2)),
            "day": column([dt.date(1, 1, 1), dt.date(2025, 1, 31)]),
            "day64": column([dt.date(1960, 1, 1), dt.date(2025, 1, 31)], pa.date64()),
            "clock": column([0, 86399], pa.time32("s")),
            "naive": column(numbers, pa.timestamp("us")),
            "zoned": column(numbers, pa.timestamp("s", "Asia/Kolkata")),
            "took": column(numbers, pa.duration("ns")),
            "grade": pa.DictionaryArray.from_arrays(grades, ["low", "mid", "high", "top"], ordered=True),
            "kind": column(words).dictionary_encode(),
            "uuid": column([uuid.UUID(int=7).bytes], pa.uuid()),
            "json": column(['{"a": 1}'], pa.json_()),
            "nothing": pa.nulls(n),
            "pair": column([[1, None], [3, 4]], pa.list_(pa.int32(), 2)),
            "lists": column([[], [[1, None], None, []], [[2]]], pa.large_list(pa.list_(pa.int64()))),
            "flags": column([[], [True, None, False]]),
            "point": column(points, point),
            "strict": column([{"a": 1, "b": ["x", "y"]}, {"a": 2, "b": []}, {"a": 3}], strict),
            "points": column([points + [None], []], pa.list_(point)),
            "map": column([[], [("k", 1), ("l", None)]], pa.map_(pa.string(), pa.int32())),
        }
    )


ENCODINGS = {
    "id": "DELTA_BINARY_PACKED",
    "u64": "DELTA_BINARY_PACKED",
    "text": "DELTA_BYTE_ARRAY",
    "large": "DELTA_LENGTH_BYTE_ARRAY",
    "real": "BYTE_STREAM_SPLIT",
    "d128": "BYTE_STREAM_SPLIT",
    "flag": "RLE",
}
WRITER_OPTIONS = {
    "default": {},
    "small pages": {"row_group_size": 150, "data_page_size": 1, "write_batch_size": 7, "compression": "zstd"},
    "version 2 pages": {
        "data_page_version": "2.0",
        "data_page_size": 1,
        "write_batch_size": 9,
        "compression": "gzip",
    },
    "encodings": {
        "use_dictionary": False,
        "column_encoding": ENCODINGS,
        "data_page_size": 1,
        "write_batch_size": 33,
    },
    "dictionary overflow": {"dictionary_pagesize_limit": 1, "write_batch_size": 2, "compression": "brotli"},
    "no arrow schema": {"store_schema": False, "store_decimal_as_integer": True, "compression": "lz4"},
    "old": {"version": "1.0", "use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False},
}


@pytest.mark.parametrize("options", WRITER_OPTIONS)
def test_pyarrows_parquet(cli, server, name, options):
    path = cli.folder / "in.parquet"
    pq.write_table(many_types(), path, **WRITER_OPTIONS[options])
    cli("put", name, path)
    got, want = server.get(name), pq.read_table(path)
    assert_loaded(got, want)
    if options == "default":
        assert got["grade"].chunk(0).dictionary.to_pylist() == ["low", "mid", "high", "top"]


def test_delta_encoded_categories_load_and_fixed_size_bytes_are_refused(cli, server, name):
    def write(values):
        pq.write_table(
            pa.table({"x": values}),
            cli.folder / "in",
            use_dictionary=False,
            column_encoding="DELTA_BYTE_ARRAY",
        )

    write(pa.array([b"abc"], pa.binary(3)))
    assert "unimplemented encoding" in cli.fails("put", name, "in")
    write(words := pa.array(["b", None, "a", "b"]).dictionary_encode())
    cli("put", name, "in")
    assert_loaded(server.get(name), pa.table({"x": words}))


def test_what_get_saves_is_what_pyarrow_would(cli, server, name):
    rows = many_types()
    for part in (rows[:100], rows[100:]):
        server.put(name, part)
    pq.write_table(rows, cli.folder / "want.parquet")
    cli("get", name, "-o", "got.parquet")
    got = pq.read_table(cli.folder / "got.parquet")
    assert_loaded(got, pq.read_table(cli.folder / "want.parquet"))
    assert got["grade"].chunk(0).dictionary.to_pylist() == ["low", "mid", "high", "top"]
    cli("get", name, "-o", "got.arrow")
    assert_loaded(pa.ipc.open_file(cli.folder / "got.arrow").read_all(), rows)


@pytest.mark.parametrize("writer", ["duckdb", "duckdb v2", "polars"])
def test_other_writers_parquet_of_several_batches(cli, server, name, writer):
    path = cli.folder / "in.parquet"
    rows = duckdb.sql("""SELECT range AS id, if(id % 7 = 0, NULL, 'w' || id) AS word, id / 3 AS real,
        (id / 4)::DECIMAL(9, 2) AS money, [id, NULL][:id % 3] AS list, {a: id % 5 = 0, b: [word]} AS nested,
        to_timestamp(id) AS time, ['x', 'y'][1 + id % 2]::ENUM('y', 'x') AS choice FROM range(70000)""")
    if writer == "polars":
        rows.pl().write_parquet(path)
    else:
        duckdb.sql(f"COPY rows TO '{path}' (PARQUET_VERSION {'V2' if 'v2' in writer else 'V1'})")
    cli("put", name, path)
    got, want = server.get(name), pq.read_table(path)
    assert list(got.schema) == list(want.schema)
    assert pl.from_arrow(got).sort("id").equals(pl.from_arrow(want).sort("id"))


def test_a_large_batch_is_cut_into_messages(cli, server, name):
    rows = many_types().append_column("pad", pa.array([f"{i:060000}" for i in range(400)], pa.string_view()))
    with pa.ipc.new_file(
        cli.folder / "big", rows.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
    ) as out:
        out.write(rows)
    cli("put", name, "big")
    assert_loaded(server.get(name), rows)


def test_dictionaries_that_are_nearly_equal(cli, server, name):
    parts = [pa.table({"x": pa.array([x]).dictionary_encode()}) for x in (1.0, 1.000001)]
    cli("put", name, stdin=stream(*parts))
    cli("put", name + "_copy", stdin=cli("get", name, "-f", "arrow"))
    assert sorted(server.get(name + "_copy")["x"].to_pylist()) == [1.0, 1.000001]


def test_standard_input_and_the_modes(cli, server, name):
    def put(*flags, **columns):
        outcome = cli.json("put", name, *flags, stdin=stream(pa.table(columns)))[0]
        return outcome, sorted(tuple(row.values()) for row in server.get(name).to_pylist())

    cli("sql", f"CREATE TABLE {name} (k BIGINT, p STRING) PARTITIONED BY (p)")
    pq.write_table(pa.table({"k": [1, 2], "p": ["a", "b"]}), cli.folder / "in")
    assert cli("put", name, "-", stdin=(cli.folder / "in").read_bytes()).startswith(b"Wrote 2 rows")
    assert put("-m", "upsert", "--on", "k", k=[2], p=["c"])[1] == [(1, "a"), (2, "c")]
    assert put("-m", "overwrite_partitions", k=[3], p=["c"])[1] == [(1, "a"), (3, "c")]
    assert put("-m", "overwrite", "-w", "p = ?", "-p", "a", k=[4], p=["a"])[1] == [(3, "c"), (4, "a")]
    more = stream(pa.table({"k": [5], "new": [True]}))
    assert "give --add-columns" in cli.fails("put", name, stdin=more)
    assert "--where is empty" in cli.fails("put", name, "-m", "overwrite", "-w", "", stdin=more, code=2)
    assert "conflict" in cli.fails("put", name, "--add-columns", "--expected-version", 1, stdin=more, code=3)
    assert put("-m", "overwrite", "--replace-schema", "--note", "anew", p=["z"])[1] == [("z",)]
    assert server.act("history", table=name)["commits"][0]["note"] == "anew"
    put("--request-id", name, p=["y"])
    assert put("--request-id", name, p=["y"]) == (
        {"version": 7, "rows": 1, "replayed": True},
        [("y",), ("z",)],
    )


def test_hive_folders_are_typed_as_pyarrow_types_them_but_keep_their_zeros(cli, server, name):
    rows = {"n": [1, 2, 3], "year": [2024, -1, None], "city": ["a/b c", "ñ=%", None], "big": [2**40, 1, 2]}
    rows |= {"day": [dt.date(2025, 1, 31)] * 3, "zip": ["007", "12", "12"]}
    ds.write_dataset(
        pa.table(rows),
        cli.folder / "in",
        format="parquet",
        partitioning=list(rows)[1:],
        partitioning_flavor="hive",
    )
    for junk in ("_SUCCESS", ".part.crc"):
        (cli.folder / "in" / junk).write_text("junk")
    cli("put", name, "in")
    want = ds.dataset(cli.folder / "in", partitioning="hive").to_table().sort_by("n")
    assert_loaded(server.get(name), want.drop_columns("zip").append_column("zip", [rows["zip"]]))

    server.create(name + "_typed", pa.table(rows).schema)
    cli("put", name + "_typed", "in")
    assert_loaded(server.get(name + "_typed"), pa.table(rows))
    server.create(name + "_wrong", pa.table(rows | {"city": [1, 2, 3]}).schema)
    assert 'the column "city" the value' in cli.fails("put", name + "_wrong", "in")


def test_files_that_differ_as_pandas_chunks_do(cli, server, name):
    many = pd.Categorical(["c", "d"], [*"cd", *map(str, range(200))])
    frames = [
        pd.DataFrame({"id": [0, 1], "x": [1, 2], "s": None, "c": pd.Categorical(["a", "b"])}),
        pd.DataFrame({"id": [2, 3], "x": [2.5, None], "s": ["p", "q"], "c": many, "new": True}),
    ]
    (cli.folder / "in").mkdir()
    for i, frame in enumerate(frames):
        frame.drop(columns="id").set_index(pd.RangeIndex(2 * i, 2 * i + 2, name="id")).to_parquet(
            cli.folder / f"in/{i}"
        )
    cli("put", name, "in")
    assert server.get(name).sort_by("id").to_pydict() == {
        "x": [1, 2, 2.5, None],
        "s": [None, None, "p", "q"],
        "c": list("abcd"),
        "id": [0, 1, 2, 3],
        "new": [None, None, True, True],
    }
    pd.DataFrame({"x": ["text"]}).to_parquet(cli.folder / "in/2")
    assert 'in/2: column "x"' in cli.fails("put", name, "in")
    assert server.act("describe", table=name)["version"] == 1


def test_a_failure_midway_commits_nothing(cli, server, name):
    rows = pa.table({"n": np.arange(5000)})
    pq.write_table(rows, cli.folder / "good", row_group_size=1000, write_page_checksum=True)
    good = (cli.folder / "good").read_bytes()
    last = pq.read_metadata(cli.folder / "good").row_group(4).column(0).data_page_offset
    for content, cause in [
        (good[:-20], "damaged"),
        (good[:last] + b"\0" * 50 + good[last + 50 :], "damaged"),
        (stream(rows, rows, finished=False), "did not finish"),
        (stream(rows, rows)[:-100], "did not finish"),
        (stream(rows) * 2, "more data follows"),
        (b"", "it is empty"),
        (b"\0\1\2", "not a Parquet file"),
    ]:
        (cli.folder / "bad").write_bytes(content)
        assert cause in cli.fails("put", name, "good", "bad").partition("bad: ")[2]
        assert cause in cli.fails("put", name, stdin=content).partition("standard input: ")[2]
    (cli.folder / "empty").mkdir()
    assert "has no files" in cli.fails("put", name, "good", "empty")
    assert "no such file" in cli.fails("put", name, "good", "absent")
    assert_missing(server, name)


@pytest.mark.parametrize("writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_a_schema_that_claims_billions_of_columns_is_refused(cli, name, writer):
    with writer(cli.folder / "in", pa.schema({f"c{i}": pa.int8() for i in range(77)})):
        pass
    damaged = (cli.folder / "in").read_bytes().replace((77).to_bytes(4, "little"), b"\xff\xff\xff\x7f")
    assert "damaged" in cli.fails("put", name, stdin=damaged)


def test_an_interruption_commits_nothing(cli, server, name):
    with cli.start("put", name) as process:
        process.stdin.write(stream(pa.table({"n": np.arange(500_000)}), finished=False))
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert_missing(server, name)


def delta_table(path):
    deltalake.write_deltalake(path, pa.table({"n": [9], "s": ["gone"], "zip": ["0"]}), partition_by=["n"])
    deltalake.write_deltalake(path, pa.table({"n": [1], "s": ["a\nb"], "zip": ["00501"]}), mode="overwrite")


FOREIGN = {
    "it's.csv": lambda path: path.write_text('n,s,zip\n1,"a\nb",00501\n'),
    "semicolons": lambda path: path.write_text('\ufeffn;s;zip\n1;"a\nb";00501\n'),
    "é.tsv.gz": lambda path: path.write_bytes(gzip.compress(b'n\ts\tzip\n1\t"a\nb"\t00501\n')),
    "lines.jsonl": lambda path: path.write_text('{"n": 1, "s": "a\\nb", "zip": "00501"}\n'),
    "delta": delta_table,
}


def run_python(cli, line):
    package = {"PYTHONPATH": str(Path(__file__).parents[1] / "clients" / "python")}
    subprocess.run([sys.executable, "-c", line], cwd=cli.folder, env=os.environ | package, check=True)


@pytest.mark.parametrize("file", FOREIGN)
def test_other_formats_get_a_line_of_python_that_works(cli, server, name, file):
    FOREIGN[file](cli.folder / file)
    advice, line = cli.fails("put", name, file, "--mode", "upsert", "--on", "n").splitlines()
    assert_missing(server, name)
    if file.endswith("jsonl"):
        assert "for JSON, write read_json" in advice
        line = line.replace("read_csv", "read_json")
    run_python(cli, line)
    assert server.get(name).to_pylist() == [{"n": 1, "s": "a\nb", "zip": "00501"}]
    if file == "delta":
        assert "Delta table" in cli.fails("put", name, "delta/n=9")


def test_the_line_for_csv_keeps_late_values_and_every_flag(cli, server, name):
    server.put(name, pa.table({"zip": ["kept", "gone"]}))
    (cli.folder / "x.csv").write_text("zip,v\n" + "10001,1\n" * 50_000 + "00501,2.5\n")
    flags = ["-m", "overwrite", "-w", "zip <> ?", "-p", "kept", "--add-columns", "--note", "é"]
    flags += ["--expected-version", 1, "--request-id", name]
    run_python(cli, cli.fails("put", name, "x.csv", *flags).splitlines()[1])
    assert set(rows_of(server.get(name))) == set(
        rows_of(pa.table({"zip": ["kept", "10001", "00501"], "v": [None, 1, 2.5]}))
    )
    assert server.act("history", table=name)["commits"][0]["note"] == "é"
    for paths in (["x.csv", "x.csv"], ["-"]):
        assert "put one such file by its name" in cli.fails("put", name, *paths, stdin=b"a,b\n")
