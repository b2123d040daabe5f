"""A scan's buffers are aligned, so that pyarrow neither warns of them nor copies them."""

from decimal import Decimal

import pyarrow as pa
import pytest


def rows(count):
    numbers = range(count)
    columns = {"flag": [n % 3 == 0 for n in numbers], "n": numbers, "d": [Decimal(n) for n in numbers]}
    return pa.table(columns | {"text": pa.array([f"{n:020}" for n in numbers], pa.large_string())})


def assert_aligned(table, capfd):
    buffers = [b for column in table.columns for chunk in column.chunks for b in chunk.buffers() if b]
    table.group_by("flag").aggregate([("n", "sum"), ("d", "sum"), ("text", "max")])
    assert "aligned" not in capfd.readouterr().err
    return {buffer.address % 8 for buffer in buffers}


@pytest.mark.parametrize("count", [1000, 1001, 1064, 50_000])
def test_plain_pyarrow_gets_aligned_buffers(server, name, capfd, count):
    server.put(name, rows(count))
    assert assert_aligned(server.get(name), capfd) == {0}


@pytest.mark.parametrize("count", [1, 2, 3, 100, 1000])
def test_the_package_aligns_small_messages_too(db, name, capfd, count):
    db.table(name).append(rows(count))
    scan = db.table(name).scan()
    for table in (scan.to_arrow(), scan.to_reader().read_all()):
        assert_aligned(table, capfd)
        assert table["n"].chunk(0).buffers()[1].address % 8 == 0
