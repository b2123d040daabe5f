"""The actions that make, describe and cluster a table."""

import base64
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from helpers import LAYOUTS, MANUAL, NOT_FOUND, load, refused

SMALL_FILES = 16 << 10


def points(start, count=10_000):
    rng = np.random.default_rng(start)
    ids = np.arange(start, start + count)
    return pa.table({"id": ids, "x": rng.integers(0, 1000, count), "y": rng.random(count)})


def ids(server, name):
    return sorted(server.get(name, columns=["id"])["id"].to_pylist())


@pytest.fixture
def table(server, name):
    parts = [points(start) for start in range(0, 40_000, 10_000)]
    load(server, name, *parts, cluster_by=["x", "y"], target_file_bytes=SMALL_FILES)
    return name


def test_list_actions_describes_each(server):
    actions = {action.type: action.description for action in server.client.list_actions()}
    wanted = "create_table alter_table drop_table describe files explain optimize clustering_quality"
    assert set(wanted.split()) <= set(actions)
    assert all(actions.values())


def test_create_alter_and_drop(server, name):
    def described(*keys):
        description = server.act("describe", table=name)
        return [description[key] for key in keys]

    assert server.create(name, points(0).schema, cluster_by=["X"], properties=MANUAL) == {"version": 1}
    assert described("version", "rows", "files", "bytes", "cluster_by", "partition_by") == [
        1,
        0,
        0,
        0,
        ["x"],
        [],
    ]
    assert (
        server.act("describe", table=name)["properties"].items()
        >= {
            "layout": "tree",
            "incremental": True,
            "auto_recluster": True,
            "min_offending_files": 4,
            "min_overlap_threshold": 0.75,
            "deleted_ratio_threshold": 0.05,
            "max_cube_bytes": 100 * 10**9,
            "auto_optimize": False,
            "retain_seconds": 7 * 86_400,
            "conflict_scope": "rows",
        }.items()
    )

    server.put(name, points(0))
    files = server.act("files", table=name)["files"]
    assert server.act("alter_table", table=name, cluster_by=["y", "id"]) == {"version": 3}
    assert server.act("alter_table", table=name, properties={"layout": "hilbert"}) == {"version": 4}
    keys, properties = described("cluster_by", "properties")
    assert (keys, properties["layout"], properties["auto_optimize"]) == (["y", "id"], "hilbert", False)
    server.act("alter_table", table=name, cluster_by=[])
    assert described("cluster_by", "rows") == [[], 10_000]
    assert server.act("files", table=name)["files"] == files

    assert server.act("drop_table", table=name) == {"version": 6}
    with refused(NOT_FOUND, name):
        server.get(name)
    server.put(name, pa.table({"other": [1]}))
    assert server.get(name).to_pydict() == {"other": [1]}


def test_create_table_takes_a_whole_ipc_stream_as_its_schema(server, name):
    sink, schema = pa.BufferOutputStream(), points(0).schema
    pa.ipc.new_stream(sink, schema).close()
    server.act("create_table", table=name, schema=base64.b64encode(sink.getvalue()).decode())
    assert server.get(name).schema == schema


def test_describe_files_and_explain_tell_what_is_on_disk(server, table):
    assert {file["cube"] for file in server.act("files", table=table)["files"]} == {None}
    server.act("optimize", table=table)
    server.put(table, pa.table({"id": [-1, -2], "x": [None, 500]}))
    files = server.act("files", table=table)["files"]
    for file in files:
        rows = pq.read_table(file["path"])
        assert (file["rows"], file["deleted_rows"]) == (rows.num_rows, 0)
        assert file["bytes"] == Path(file["path"]).stat().st_size
        assert (file["cube"] is None) == (rows.num_rows == 2)
        for column in rows.column_names:
            assert {"min": file["min"][column], "max": file["max"][column]} == pc.min_max(
                rows[column]
            ).as_py()
            assert file["nulls"][column] == rows[column].null_count
    description = server.act("describe", table=table)
    assert (description["rows"], description["files"]) == (40_002, len(files))
    assert description["bytes"] == sum(file["bytes"] for file in files)

    footers = [pq.read_metadata(file["path"]) for file in files]
    groups = [footer.row_group(i) for footer in footers for i in range(footer.num_row_groups)]
    read = [g for g in groups if g.column(1).statistics.min <= 500 <= g.column(1).statistics.max]
    opened = [file for file in files if file["min"]["x"] <= 500 <= file["max"]["x"]]
    explained = server.act("explain", table=table, where="x = 500")
    assert (
        explained.items()
        >= {
            "files_total": len(files),
            "files_read": len(opened),
            "row_groups_total": len(groups),
            "row_groups_read": len(read),
            "rows_total": 40_002,
            "rows_in_files_read": sum(file["rows"] for file in opened),
            "rows_read": sum(group.num_rows for group in read),
        }.items()
    )
    narrow = server.act("explain", table=table, where="x = 500", columns=["x"])
    assert 0 < narrow["bytes_read"] < explained["bytes_read"] < sum(file["bytes"] for file in opened)
    assert server.act("explain", table=table, where="x = 500", skipping=False)["rows_read"] == 40_002


@pytest.mark.parametrize("layout", LAYOUTS)
def test_optimize_streams_progress_and_reports_what_it_did(server, table, layout):
    server.act("alter_table", table=table, properties={"layout": layout})
    before = server.act("describe", table=table)
    planned = server.act("optimize", table=table, dry_run=True)
    assert (planned["version"], planned["files_removed"], planned["files_added"]) == (before["version"], 4, 0)

    *steps, done = server.results("optimize", table=table)
    after = server.act("describe", table=table)
    assert done.pop("reasons")
    assert done == {
        "version": before["version"] + 1,
        "files_removed": 4,
        "files_added": after["files"],
        "bytes_removed": before["bytes"],
        "bytes_added": after["bytes"],
        "rows_rewritten": 40_000,
    }
    progress = [step["progress"]["rows_done"] for step in steps]
    assert progress == sorted(progress)
    assert steps[-1]["progress"] == {"bins_done": 1, "bins": 1, "rows_done": 40_000, "rows_total": 40_000}
    assert SMALL_FILES / 2 < after["bytes"] / after["files"] < SMALL_FILES * 1.5
    assert ids(server, table) == list(range(40_000))
    assert server.act("explain", table=table, where="x = 123 AND y BETWEEN 0.3 AND 0.31")["rows_read"] < 6000

    again = server.act("optimize", table=table)
    assert (again["version"], again["files_added"], again["rows_rewritten"]) == (after["version"], 0, 0)


def test_only_full_rewrites_files_that_have_other_keys(server, table):
    server.act("optimize", table=table)
    server.act("alter_table", table=table, cluster_by=["id"])
    assert server.act("clustering_quality", table=table)["recommended"] == "full"
    assert server.act("optimize", table=table)["rows_rewritten"] == 0
    assert server.act("optimize", table=table, full=True)["rows_rewritten"] == 40_000
    assert server.act("explain", table=table, where="id = 777")["files_read"] == 1


def test_optimize_without_keys_merges_small_files(server, name):
    load(server, name, *(points(start, 10) for start in range(0, 100, 10)))
    done = server.act("optimize", table=name)
    assert (done["files_removed"], done["files_added"]) == (10, 1)
    assert ids(server, name) == list(range(100))


def test_optimize_commits_beside_appends(server, table):
    def append():
        return [server.put(table, points(start, 100))["version"] for start in range(40_000, 44_000, 100)]

    with ThreadPoolExecutor() as pool:
        appends, rewritten = pool.submit(append), 0
        while not appends.done() or not rewritten:
            rewritten += server.act("optimize", table=table, full=True)["rows_rewritten"]
    assert len(set(appends.result())) == 40
    assert ids(server, table) == list(range(44_000))


def test_clustering_quality_follows_its_definitions(server, name):
    ranges = [(0, 40), (10, 30), (20, 100), (90, 100)]
    parts = [pa.table({"x": bounds, "empty": pa.nulls(2, pa.int8())}) for bounds in ranges]
    load(server, name, *parts, cluster_by=["x"])
    report = server.act("clustering_quality", table=name, columns=["x", "empty"])
    x, empty = report.pop("columns")
    size = server.act("describe", table=name)["bytes"]
    assert report == {"unclustered_bytes": size, "deleted_rows": 0, "recommended": "optimize"}
    depth = (3 + 3 + 1 + 2) / 4  # At the midpoints 20, 20, 60 and 95.
    assert x == pytest.approx(
        {
            "column_name": "x",
            "status": "ok",
            "num_files": 4,
            "num_files_with_stats": 4,
            "avg_coverage_pct": (40 + 20 + 80 + 10) / 4,
            "avg_depth": depth,
            "max_depth": 3,
            "overlap_ratio": (depth - 1) / 3,
            "skipping_effectiveness": (4 - depth) / 3,
            "ideal_depth": 1,
        },
        abs=1e-3,
    )
    known = {"column_name": "empty", "status": "no_stats", "num_files": 4, "num_files_with_stats": 0}
    assert empty == dict.fromkeys(x) | known
    assert server.act("clustering_quality", table=name, where="x > 50")["columns"][0]["num_files"] == 2


def test_optimize_brings_depth_near_the_ideal(server, table):
    predicted = server.act("clustering_quality", table=table)["columns"]
    server.act("optimize", table=table)
    report = server.act("clustering_quality", table=table)
    assert (report["unclustered_bytes"], report["recommended"]) == (0, "none")
    for before, after in zip(predicted, report["columns"], strict=True):
        assert after["avg_depth"] == pytest.approx(before["ideal_depth"], rel=0.5)
        assert before["skipping_effectiveness"] == 0 < 0.7 < after["skipping_effectiveness"]
    groups = server.act("clustering_quality", table=table, grain="row_group")["columns"][0]["num_files"]
    assert groups == server.act("explain", table=table)["row_groups_total"]
