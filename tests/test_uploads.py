"""DoPut: one stream is one commit, or nothing."""

import json
import subprocess
import sys
from decimal import Decimal

import pyarrow as pa
import pyarrow.flight as flight
import pytest
from helpers import INVALID, command, load, refused

ROWS = pa.table({"x": range(10)})


def rows_and_version(server, name):
    return server.get(name).num_rows, server.act("describe", table=name)["version"]


def test_a_path_appends_and_creates_a_missing_table(server, name):
    for version in (1, 2):
        writer, replies = server.client.do_put(flight.FlightDescriptor.for_path(name), ROWS.schema)
        with writer:
            writer.write_table(ROWS, max_chunksize=3)
            writer.done_writing()
            assert json.loads(replies.read().to_pybytes()) == {"version": version, "rows": 10}
            assert replies.read() is None
    assert rows_and_version(server, name) == (20, 2)


def test_an_append_may_differ_harmlessly(server, name):
    schema = pa.schema(
        {
            "n": pa.int32(),
            "s": pa.string(),
            "at": pa.timestamp("ms", "UTC"),
            "d": pa.decimal128(6, 2),
            "left": pa.bool_(),
        }
    )
    server.create(name, schema)
    sent = {
        "d": [19.99],
        "AT": pa.array([5_000_000], pa.timestamp("ns", "Asia/Tokyo")),
        "S": pa.array(["text"], pa.large_string()).dictionary_encode(),
        "n": [3.0],
    }
    server.put(name, pa.table(sent))
    assert server.get(name).equals(pa.table([[3], ["text"], [5], [Decimal("19.99")], [None]], schema=schema))


def test_expected_rows_must_be_met(server, name):
    load(server, name, ROWS)
    for wrong in (0, 9, 11):
        with refused(INVALID, "has 10 rows", f"expected_rows is {wrong}"):
            server.put(name, ROWS, expected_rows=wrong)
    assert server.put(name, ROWS, expected_rows=10) == {"version": 3, "rows": 10}


def test_the_end_marker_must_come_and_come_last(server, name):
    def upload(*messages):
        writer, _ = server.client.do_put(command(table=name, end_marker=True), ROWS.schema)
        with writer:
            for message in messages:
                (writer.write_metadata if isinstance(message, bytes) else writer.write_table)(message)

    load(server, name, ROWS)
    for messages in ([], [ROWS], [ROWS, b"End"], [ROWS, b"end", ROWS]):
        with refused(INVALID, "end", "nothing was written"):
            upload(*messages)
    upload(ROWS, b"half way", ROWS, b"end")
    assert rows_and_version(server, name) == (30, 3)


@pytest.mark.parametrize("mode", ["append", "overwrite"])
@pytest.mark.parametrize("proof", [{"expected_rows": 20}, {"end_marker": True}])
def test_an_exception_in_the_middle_of_an_upload_commits_nothing(server, name, mode, proof):
    load(server, name, ROWS)
    writer, _ = server.client.do_put(command(table=name, mode=mode, **proof), ROWS.schema)
    with refused(INVALID, "nothing was written"), writer:
        writer.write_table(ROWS)
        raise KeyboardInterrupt
    assert rows_and_version(server, name) == (10, 2)


DYING_CLIENT = """
import os, sys, numpy, pyarrow, pyarrow.flight as flight
rows = pyarrow.table({"x": numpy.arange(1_000_000)})
writer, _ = flight.connect(sys.argv[1]).do_put(flight.FlightDescriptor.for_path("t"), rows.schema)
for _ in range(6):
    writer.write_table(rows)
os._exit(0)
"""


def test_a_client_that_dies_or_times_out_commits_nothing(own_server):
    server = own_server
    load(server, "t", ROWS)
    subprocess.run([sys.executable, "-c", DYING_CLIENT, server.url], check=True)

    with pytest.raises(flight.FlightError):
        hurried = flight.FlightCallOptions(timeout=0.3)
        writer, replies = server.client.do_put(command(table="t"), ROWS.schema, hurried)
        with writer:
            writer.write_table(ROWS)
            replies.read()  # No reply comes before the end, so the deadline cancels the call.

    assert server.stop() == 0  # It waits for both calls.
    server.start()
    assert rows_and_version(server, "t") == (10, 2)
    assert len(list(server.data.rglob("*.parquet"))) == 1


def test_expected_version_sees_appends_and_not_optimize(server, name):
    assert server.put(name, ROWS, expected_version=0)["version"] == 1
    server.act("alter_table", table=name, cluster_by=["x"], properties={"auto_optimize": False})
    assert server.act("optimize", table=name)["version"] == 3
    assert server.put(name, ROWS, expected_version=2)["version"] == 4
    for stale in (0, 3):
        with refused(flight.FlightError, "ABORTED", "conflict: version", "append"):
            server.put(name, ROWS, expected_version=stale)
    assert rows_and_version(server, name) == (20, 4)
