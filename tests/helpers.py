"""What the end-to-end tests share."""

import json
import os
import signal
import time
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.flight as flight
import pytest

# Background OPTIMIZE would change the versions and files that tests count.
MANUAL = {"auto_optimize": False}
LAYOUTS = ["tree", "hilbert", "zorder"]

INVALID = pa.ArrowInvalid
NOT_FOUND = pa.ArrowKeyError


def load(server, name, *parts, cluster_by=(), **properties):
    """Creates a table that only explicit commands change, with a file for each part."""
    server.create(name, parts[0].schema, cluster_by=list(cluster_by), properties=MANUAL | properties)
    for part in parts:
        server.put(name, part)


def command(**keys):
    return flight.FlightDescriptor.for_command(json.dumps(keys))


def ticket(**keys):
    return flight.Ticket(json.dumps(keys).encode())


def unbuffered(server):
    """Returns a client whose unread streams stay open. gRPC would widen its window until all fits."""
    return flight.connect(server.url, generic_options=[("grpc.http2.bdp_probe", 0)])


def numbered(rows, start=0):
    """Adds a column `row`, since scans promise no order."""
    return rows.append_column("row", pa.array(np.arange(start, start + rows.num_rows)))


def in_order(rows):
    """Sorts by `row`. It joins slices, because `take` does not support every type."""
    slices = [rows.slice(i, 1) for i in np.argsort(rows["row"].to_numpy())]
    return pa.concat_tables(slices) if slices else rows


def comparable(array):
    """Returns the values as text, exactly. Unlike `equals`, this looks through dictionaries, takes
    NaN for NaN and tells -0.0 from 0.0. Unlike `to_pylist`, it copes with any timestamp."""

    def value(scalar):
        if not scalar.is_valid:
            return None
        if isinstance(scalar, pa.DictionaryScalar | pa.ExtensionScalar):
            return value(scalar.value)
        if isinstance(scalar, pa.ListScalar):
            return [value(item) for item in scalar.values]
        if isinstance(scalar, pa.StructScalar):
            return [value(scalar[i]) for i in range(len(scalar))]
        if pa.types.is_temporal(scalar.type) and not pa.types.is_interval(scalar.type):
            return scalar.value
        return scalar.as_py()

    return [repr(value(scalar)) for scalar in array]


def assert_same(got, want):
    """Requires equal types and values of two numbered tables."""
    assert got.schema == want.schema
    got = in_order(got)
    for column in want.column_names:
        assert comparable(got[column]) == comparable(want[column]), column


def values(server, name, where, column="x", **options):
    """Returns the matching values in order, which must not depend on skipping."""
    skipped, unskipped = (
        sorted(server.get(name, where=where, skipping=skipping, **options)[column].to_pylist(), key=repr)
        for skipping in (True, False)
    )
    assert repr(skipped) == repr(unskipped)
    return skipped


@contextmanager
def refused(kind, *words):
    with pytest.raises(kind) as caught:
        yield
    for word in words:
        assert word in str(caught.value)


def eventually(check):
    """Waits for what must happen."""
    deadline = time.monotonic() + 120
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def paused(server):
    """Holds a server still, so that its background work deletes no file under a reader."""
    server.process.send_signal(signal.SIGSTOP)
    os.waitpid(server.process.pid, os.WUNTRACED)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)
