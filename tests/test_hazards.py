"""Small inputs on which other table stores have given wrong answers."""

import io
import json
import math
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.flight as flight
import pytest
from helpers import load, refused, ticket, values

from benchmarks.server import Server

WIDE_LETTERS = "Ａ" * 39 + "Ｚ"


def column(items, kind=None):
    return pa.table({"x": pa.array(items, kind)})


@pytest.mark.parametrize(
    ("files", "where", "want"),
    [
        ([column([7, math.nan])], "x != 7", [math.nan]),
        ([column([7, math.nan])], "x = 7", [7.0]),
        ([column([-0.0]), column([0.0])], "x >= 0", [-0.0, 0.0]),
        ([column([None, 9])], "x != 9", []),
        ([column(["p", "q", "r", None])], "x NOT IN ('p', 'q')", ["r"]),
        ([column([WIDE_LETTERS])], f"x = '{WIDE_LETTERS}'", [WIDE_LETTERS]),
        ([column(["a", WIDE_LETTERS])], f"x = '{WIDE_LETTERS}'", [WIDE_LETTERS]),
        ([column(["kñ", "kz", "m"])], "x = 'kz'", ["kz"]),
        ([column([1, 2**63 + 1], pa.uint64())], "x = 1", [1]),
        ([column([1, 2**63 + 1], pa.uint64())], f"x = {2**63 + 1}", [2**63 + 1]),
    ],
)
def test_scans_and_deletes_pick_the_right_rows(server, name, files, where, want):
    load(server, name, *files, cluster_by=["x"])
    assert repr(values(server, name, where)) == repr(want)
    server.act("optimize", table=name)
    assert repr(values(server, name, where)) == repr(want)
    assert server.act("delete", table=name, where=where)["rows"] == len(want)
    assert server.get(name).num_rows == sum(map(len, files)) - len(want)


def test_infinite_bounds_survive_a_restart_and_stay_valid_json(tmp_path):
    with Server(tmp_path) as server:
        load(server, "t", column([1, math.inf]), column([-math.inf, 2]), cluster_by=["x"])
    with Server(tmp_path) as server:
        assert values(server, "t", "x > 1e308") == [math.inf]
        for action in ("files", "clustering_quality"):
            [result] = server.client.do_action(flight.Action(action, b'{"table": "t"}'))
            json.loads(result.body.to_pybytes(), parse_constant=pytest.fail)


def test_a_stream_may_replace_its_dictionary(server, name):
    server.put(name, pa.concat_tables(column(pa.array([letter]).dictionary_encode()) for letter in "by"))
    assert values(server, name, "x = 'y'") == ["y"]


def test_a_dotted_name_and_a_struct_field_are_told_apart(server, name):
    server.put(name, pa.table({"x": [0, 1], "a.b": [1, 2], "a": [{"b": 2}, {"b": 1}]}))
    assert values(server, name, '"a.b" = 1') == [0]
    assert values(server, name, "a.b = 1") == [1]
    assert server.get(name, columns=["a.b"]).to_pydict() == {"a.b": [1, 2]}


def test_old_files_follow_column_ids(server, name):
    load(server, name, pa.table({"x": [1], "old": ["kept"]}))
    server.act("alter_table", table=name, rename_columns={"old": "new"}, add_columns={"old": "string"})
    assert values(server, name, "new IS NULL") == []
    assert values(server, name, "old IS NULL") == [1]
    assert server.get(name).to_pylist() == [{"x": 1, "new": "kept", "old": None}]


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 0)])
def test_pandas_chunks_of_one_csv_all_append(server, name, order):
    chunks = list(pd.read_csv(io.StringIO("id,x\n1,\n2,\n3,5\n4,\n5,6\n6,7\n"), chunksize=2))
    whole = pd.concat(chunks, ignore_index=True)
    frames = [chunks[i] for i in order] + [whole[whole["id"].isin([1, 2, 6])]]
    for frame in frames:
        server.put(name, pa.table(frame))
    got, want = (
        f.sort_values("id", ignore_index=True) for f in (server.get(name).to_pandas(), pd.concat(frames))
    )
    pd.testing.assert_frame_equal(got, want)


def test_a_sliced_batch_brings_only_its_own_rows(server, name):
    rows = pa.table(
        {
            "flag": [i % 3 == 0 if i % 5 else None for i in range(40)],
            "text": [str(i) for i in range(40)],
            "pair": pa.array([[i, -i] if i % 4 else None for i in range(40)], pa.list_(pa.int8(), 2)),
            "nested": [{"items": list(range(i % 3))} for i in range(40)],
        }
    ).slice(11, 13)
    server.put(name, rows)
    assert server.get(name).equals(rows)


def test_a_batch_of_50_megabytes_is_accepted(server, name):
    count = 50_000_000 // 8
    assert server.put(name, column(np.arange(count)), batch_rows=None)["rows"] == count
    assert values(server, name, f"x >= {count - 1}") == [count - 1]
    server.act("drop_table", table=name)


def test_a_stream_with_no_batches_creates_an_empty_table(server, name):
    empty = pa.Table.from_batches([], pa.schema({"x": pa.int64()}))
    assert server.put(name, empty) == {"version": 1, "rows": 0}
    assert server.get(name).equals(empty)


def test_a_read_error_in_the_middle_of_a_scan_is_not_a_short_result(tmp_path):
    with Server(tmp_path, "--cache", "0") as server:
        load(server, "t", column(np.random.default_rng(1).random(500_000)))
        path = Path(server.act("files", table="t")["files"][-1]["path"])
        data = bytearray(path.read_bytes())
        data[len(data) * 9 // 10] ^= 1
        path.write_bytes(data)
        reader = server.client.do_get(ticket(table="t"))
        assert reader.read_chunk().data.num_rows > 0
        with refused(flight.FlightError, path.name):
            reader.read_all()


def flight_data(*fields):
    """Encodes a protobuf message from the number and bytes of each field."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    return b"".join(varint(number << 3 | 2) + varint(len(value)) + value for number, value in fields)


@pytest.mark.parametrize("claim", [3 << 30, 1 << 40, 1 << 62, -2])
@pytest.mark.parametrize("lie", ["buffer", "rows", "lz4", "zstd"])
def test_a_small_message_that_claims_gigabytes_is_refused(server, channel, name, lie, claim):
    rows, sink = column([7] * 1001), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=lie if lie in ("lz4", "zstd") else None)
    with pa.ipc.new_stream(sink, rows.schema, options=options) as writer:
        writer.write_table(rows)
    schema, batch = pa.ipc.MessageReader.open_stream(sink.getvalue())
    truth = struct.pack("<q", 1001 if lie == "rows" else 8008)
    header, body = (
        b.to_pybytes().replace(truth, struct.pack("<q", claim)) for b in (batch.metadata, batch.body)
    )
    descriptor = b"\x08\x01" + flight_data((3, name.encode()))
    messages = [
        flight_data((1, descriptor), (2, schema.metadata.to_pybytes())),
        flight_data((2, header), (1000, body)),
    ]

    call = channel.stream_stream("/arrow.flight.protocol.FlightService/DoPut")(iter(messages))
    assert call.code().name in ("INVALID_ARGUMENT", "RESOURCE_EXHAUSTED"), call.details()
    assert server.put(name, rows)["version"] == 1
