"""Values of very uneven size, in every order, keep their rows and end in files near the target size."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from helpers import load, refused

from benchmarks.server import Server
from benchmarks.tables import peak_mib

ROWS = 600
TARGET = 1 << 20  # The default for a small table.
KIB = 1 << 10

# Each order gives the size of a row's value, and whether the value compresses.
ORDERS = {
    "large first": lambda row, _: (2 * TARGET if row == 0 else 8, False),
    "large last": lambda row, _: (2 * TARGET if row == ROWS - 1 else 8, False),
    "large in one range": lambda row, _: (100 * KIB if row // 60 == 4 else 8, False),
    "rare and huge": lambda row, _: (2 * TARGET if row % 200 == 77 else 8, False),
    "half compresses": lambda row, _: (12 * KIB, row < ROWS // 2),
    "at random": lambda _, rng: (int(2 ** rng.uniform(0, 17)), rng.random() < 0.5),
}
TYPES = {"string": pa.string(), "binary": pa.binary(), "list": pa.list_(pa.int64())}


def make_value(kind, size, compresses, rng):
    data = b"x" * size if compresses else rng.integers(32, 127, size, np.uint8).tobytes()
    return np.frombuffer(data[: size // 8 * 8], np.int64) if kind == "list" else data


@pytest.mark.parametrize("keys", [[], ["id"]], ids=["no keys", "a key"])
@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("order", ORDERS)
def test_uneven_values_end_in_files_near_the_target(server, name, order, kind, keys):
    rng = np.random.default_rng(11)
    sizes = [ORDERS[order](row, rng) for row in range(ROWS)]
    values = pa.array([make_value(kind, *size, rng) for size in sizes], TYPES[kind])
    ids = np.arange(ROWS)
    rows = pa.table({"id": ids, "n": ids, "value": values})

    def scanned():
        return server.get(name).sort_by("id")

    arrived = rows.take(rng.permutation(ROWS)) if keys else rows
    load(server, name, *(arrived.slice(start, 200) for start in range(0, ROWS, 200)), cluster_by=keys)
    assert scanned().equals(rows)

    server.act("update", table=name, set={"n": "n + 1"}, where="id < 100 OR id >= 550")
    rows = rows.set_column(1, "n", pa.array(ids + ((ids < 100) | (ids >= 550))))
    assert scanned().equals(rows)

    server.act("optimize", table=name, full=not keys)
    assert scanned().equals(rows)
    files = [file["bytes"] for file in server.act("files", table=name)["files"]]
    assert max(files) < 2 * TARGET + max(TARGET, *(size for size, _ in sizes))
    assert sum(size < TARGET // 2 for size in files) <= 1, "only the last file may be small"
    assert server.act("optimize", table=name)["files_added"] == 0


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs /proc")
def test_huge_values_are_appended_and_optimized_within_memory(tmp_path):
    value = np.random.default_rng(11).bytes(60_000_000)
    with Server(tmp_path, "--memory", "256MiB") as server:
        load(server, "t", *(pa.table({"id": [-i], "value": [value]}) for i in range(5)), cluster_by=["id"])
        assert server.act("optimize", table="t")["files_added"] == 5
        assert peak_mib(server) <= 320
        assert server.get("t", where="id = -3")["value"].to_pylist() == [value]


def test_a_list_too_large_to_read_back_is_refused(tmp_path):
    items = np.zeros(2_400_000, np.int8)
    with Server(tmp_path, "--memory", "128MiB") as server:
        with refused(pa.ArrowException, '"value"', "16 MiB", "split it over more rows"):
            server.put("t", pa.table({"value": [items]}))
        server.put("t", pa.table({"value": np.split(items, 2)}))
        assert server.get("t").num_rows == 2
