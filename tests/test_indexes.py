"""Indexes as a user sees them. internal/db/index_test.go has the properties and the faults."""

import json
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from helpers import INVALID, eventually, load, refused, values

from benchmarks.server import BINARY, Server

GROUP_ROWS = 8192
ROWS = 12 * GROUP_ROWS


def people(count=ROWS, first=0):
    """No column is in order, so statistics skip nothing."""
    n = first + np.random.default_rng(first).permutation(count)
    email = pa.array([f"user{i}@example.org" for i in n])
    who = pa.StructArray.from_arrays([email, pa.array(n % 90)], ["email", "age"])
    return pa.table({"n": n, "id": [f"id-{i}" for i in n], "who": who, "tags": [["a"]] * count})


PEOPLE = people()


def read(server, name, where):
    return server.act("explain", table=name, where=where)["rows_read"]


def indexed(server, name):
    """Returns the columns whose index covers all rows."""
    described = server.act("describe", table=name)
    return [index["column"] for index in described["indexes"] if index["rows"] == described["rows"]]


def setting(server, name):
    return server.act("describe", table=name)["properties"]["index_columns"]


def test_named_indexes_serve_scans_and_queries(server, db, name):
    load(server, name, PEOPLE, index_columns=["ID", "who.email"])
    eventually(lambda: indexed(server, name) == ["id", "who.email"])
    described = server.act("describe", table=name)
    assert (described["version"], described["properties"]["index_columns"]) == (2, ["id", "who.email"])
    [detail] = server.select(f"DESCRIBE DETAIL {name}").read_all().to_pylist()
    assert json.loads(detail["indexes"]) == described["indexes"]
    assert all(0 < index["bytes"] <= 8 * ROWS for index in described["indexes"])

    for where, found in {
        "id = 'id-50000'": [50000],
        "who.email = 'user7@example.org'": [7],
        "id IN ('id-30', 'id-31', 'id-3x')": [30, 31],
        "id = 'id-30' OR who.email = 'user31@example.org'": [30, 31],
        "id = 'id-50x'": [],
    }.items():
        assert values(server, name, where, "n") == found
        assert read(server, name, where) <= len(found) * GROUP_ROWS
    for query in ("count(*)", "n"):
        sql = f"SELECT {query} FROM {name} WHERE id = 'id-1' ORDER BY 1 LIMIT 5"
        assert server.select(sql).read_all().column(0).to_pylist() == [1]
        assert server.act("sql", statement=f"EXPLAIN {sql}")["rows_read"] <= GROUP_ROWS

    server.act("alter_table", table=name, properties={"index_columns": "none"})
    assert (indexed(server, name), read(server, name, "id = 'id-50000'")) == ([], ROWS)


def test_both_zeros_nan_and_null(server, name):
    parts = [[-0.0, -9, 9], [0.0, -9, 9], [float("nan"), -9, 9], [None, -9, 9], [1.5, -9, 9]]
    load(server, name, *(pa.table({"x": pa.array(part, pa.float32())}) for part in parts))
    server.act("alter_table", table=name, properties={"index_columns": "x"})
    for where, found in {
        "x = 0": "[-0.0, 0.0]",
        "x = -0.0": "[-0.0, 0.0]",
        "x = 'NaN'": "[nan]",
        "x = 1.5 OR x IS NULL": "[1.5, None]",
    }.items():
        assert repr(values(server, name, where)) == found
        assert read(server, name, where) == 3 * len(found.split())


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (["tags"], ['"tags" cannot be indexed', "list"]),
        (["who"], ['"who" cannot be indexed', "name its fields"]),
        (["idd"], ["index_columns", 'did you mean "id"']),
        (["id", "ID"], ["named twice"]),
        ("id,", ['"auto", "none", or a list']),
        ([1], ['"auto", "none", or a list']),
        (True, ['"auto", "none", or a list']),
    ],
)
def test_what_cannot_be_indexed_is_refused(server, name, given, words):
    with refused(INVALID, *words):
        load(server, name, PEOPLE[:1], index_columns=given)
    load(server, name, PEOPLE[:1])
    with refused(INVALID, *words):
        server.act("alter_table", table=name, properties={"index_columns": given})
    assert setting(server, name) == "auto"


def test_the_property_follows_its_columns(server, name):
    load(server, name, PEOPLE[:100])
    for statement, names in {
        "SET TBLPROPERTIES (index_columns = 'n, who.email, id')": ["n", "who.email", "id"],
        'RENAME COLUMN n TO "a, b"': ["a, b", "who.email", "id"],
        "RENAME COLUMN who.email TO mail": ["a, b", "who.mail", "id"],
        "DROP COLUMN id": ["a, b", "who.mail"],
        """SET TBLPROPERTIES (index_columns = '"a, b"')""": ["a, b"],
        """SET TBLPROPERTIES (index_columns = '["who.age"]')""": ["who.age"],
        "DROP COLUMN who.age": "none",
        "UNSET TBLPROPERTIES (index_columns)": "auto",
    }.items():
        server.act("sql", statement=f"ALTER TABLE {name} {statement}")
        assert setting(server, name) == names
        eventually(
            lambda names=names: indexed(server, name) == sorted(names if isinstance(names, list) else [])
        )


def test_optimize_indexes_its_new_files(server, name):
    load(server, name, PEOPLE, cluster_by=["who.age"], index_columns="id")
    server.act("optimize", table=name, full=True)
    assert indexed(server, name) == ["id"]
    assert 0 < read(server, name, "id = 'id-50000'") <= GROUP_ROWS


def test_kills_while_an_index_is_built(own_server):
    server, rows = own_server, 0
    load(server, "t", PEOPLE[:0], index_columns="id")
    for delay in (0, 0.002, 0.01, 0.03):
        rows += server.put("t", people(3 * GROUP_ROWS, rows))["rows"]
        with ThreadPoolExecutor() as pool:
            pool.submit(server.act, "alter_table", table="t", properties={"index_columns": "id, n"})
            time.sleep(delay)
            server.process.kill()
        server.stop(signal.SIGKILL)
        subprocess.run([BINARY, "check", "--data", server.data], check=True)
        server.start()
        assert values(server, "t", f"id IN ('id-1', 'id-{rows - 1}')", "n") == [1, rows - 1]
    server.act("alter_table", table="t", properties={"index_columns": "id, n"})
    files = sum(index["files"] for index in server.act("describe", table="t")["indexes"])
    assert indexed(server, "t") == ["id", "n"]
    eventually(lambda: len(list(server.data.glob("tables/*/*.index"))) == files)


def test_lookups_and_merges_get_an_index_unasked(own_server):
    server = own_server
    for name in ("found", "merged", "never"):
        load(server, name, PEOPLE, index_columns="none" if name == "never" else None)
    for n in range(8):
        for name in ("never", "found"):
            assert server.get(name, where=f"who.email = 'user{n}@example.org'").num_rows == 1
            assert server.get(name, where=f"who.age = {n}").num_rows > 1000
        row = PEOPLE.slice(n * 5000, 1)
        server.put("merged", row, mode="upsert", on=["id"], expected_rows=1)
    eventually(lambda: indexed(server, "found") == ["who.email"] and indexed(server, "merged") == ["id"])
    assert indexed(server, "never") == []

    server.stop(signal.SIGKILL)
    server.start()
    server.act(
        "alter_table", table="found", properties={"index_columns": "auto"}
    )  # It drops what is not wanted.
    assert read(server, "found", "who.email = 'user50000@example.org'") == GROUP_ROWS


@pytest.mark.parametrize("damaged", [False, True])
def test_a_backup_has_the_indexes_that_are_whole(own_server, tmp_path, damaged):
    load(own_server, "t", PEOPLE)
    own_server.act("alter_table", table="t", properties={"index_columns": "id"})
    if damaged:
        next(own_server.data.glob("tables/*/*.index")).write_bytes(b"short")
    for _ in range(2):
        subprocess.run([BINARY, "backup", tmp_path / "backups", "--server", own_server.url], check=True)
    subprocess.run([BINARY, "restore-backup", tmp_path / "backups", "--data", tmp_path / "new"], check=True)
    subprocess.run([BINARY, "check", "--data", tmp_path / "new"], check=True)
    assert damaged or len(list(tmp_path.glob("new/tables/*/*.index"))) == 1
    with Server(tmp_path / "new") as restored:
        assert values(restored, "t", "id = 'id-50000'", "n") == [50000]
        eventually(lambda: read(restored, "t", "id = 'id-50000'") == GROUP_ROWS)


def test_a_replica_uses_its_primarys_indexes(tmp_path, log):
    (tmp_path / "store").mkdir()
    store = ["--store", tmp_path / "store"]
    with Server(tmp_path / "a", *store) as a, Server(tmp_path / "b", *store, "--replica", log=log) as b:
        load(a, "t", PEOPLE)
        version = a.act("alter_table", table="t", properties={"index_columns": "id"})["version"]
        b.get("t", min_version=version, limit=1)
        eventually(lambda: read(b, "t", "id = 'id-50000'") == GROUP_ROWS)

        # A replica that lags finds this each time that its primary replaces a file.
        next(tmp_path.glob("store/tables/*/*.index")).unlink()
        assert values(b, "t", "id = 'id-50000'", "n") == [50000]
        assert "damaged" not in Path(log.name).read_text()
        read(a, "t", "id = 'id-50000'")
        eventually(lambda: read(b, "t", "id = 'id-50000'") == GROUP_ROWS)
