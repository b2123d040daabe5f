"""Recovery from the loss of a server's disk, with its data files on a real S3 server."""

import subprocess

import pyarrow as pa
import pyarrow.flight as flight
import pytest
from deltalake import DeltaTable, QueryBuilder
from pyarrow.fs import FileSelector

from benchmarks import seaweed
from benchmarks.server import BINARY, Server


def test_a_restore_takes_over_the_store_and_deletes_no_newer_file(s3, s3_server, name, tmp_path):
    def run(*arguments):
        return subprocess.run([BINARY, *arguments], env=s3.environment, capture_output=True, text=True)

    def stored():
        found = s3.files.get_file_info(FileSelector(f"{seaweed.BUCKET}/{name}/tables", recursive=True))
        return {f.path for f in found if f.extension == "parquet" and "_delta_log" not in f.path}

    def published(location):
        table = DeltaTable(location, storage_options=seaweed.settings(s3.endpoint))
        rows = pa.table(QueryBuilder().register("t", table).execute("SELECT * FROM t ORDER BY x").read_all())
        return rows.to_pydict()

    old, folder = s3_server, tmp_path / "backups"
    old.create("t", pa.schema({"x": pa.int64()}), properties={"auto_optimize": False})
    old.put("t", pa.table({"x": [1, 2]}))
    old.put("t", pa.table({"x": [3]}))
    assert run("backup", folder, "--server", old.url).returncode == 0
    backed_up = stored()
    old.act("delete", table="t", where="x > 1")
    old.put("t", pa.table({"x": [4], "y": ["new"]}), add_columns=True)
    old.act("vacuum", table="t", retain_seconds=0)
    location = old.act("describe", table="t")["delta_location"]
    assert published(location) == {"x": [1, 4], "y": [None, "new"]}
    newer = stored() - backed_up
    assert newer and backed_up - stored()

    place = ["--data", tmp_path / "restored", "--store", s3.url(name)]
    assert "--take-over" in run("restore-backup", folder, *place).stderr
    assert "copied 1 of 2 files, and left 1" in run("restore-backup", folder, *place, "--take-over").stdout
    assert run("check", *place).returncode == 0
    with pytest.raises(flight.FlightError, match="another server has leased"):
        old.act("drop_table", table="t")
    assert published(location) == {"x": [1, 2, 3]}

    with Server(place[1], *place[2:], env=s3.environment) as new:
        new.put("t", pa.table({"x": [5], "y": [0.5]}), add_columns=True)
        new.act("vacuum", table="t", retain_seconds=0)
        assert new.act("describe", table="t")["delta_location"] == location
        assert published(location) == {"x": [1, 2, 3, 5], "y": [None, None, None, 0.5]}
        assert new.get("t").sort_by("x").to_pydict() == published(location)
        new.act("drop_table", table="t")
    assert newer <= stored()

    elsewhere = ["--data", tmp_path / "drill", "--store", s3.url(name + "_drill")]
    assert "copied 2 of 2 files" in run("restore-backup", folder, *elsewhere).stdout
    assert run("check", *elsewhere).returncode == 0
