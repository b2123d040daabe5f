"""Recovery from the loss of a server's disk, and from a backup, on a real S3 server."""

import shutil
import signal
import subprocess

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

from benchmarks import seaweed
from benchmarks.server import BINARY, Server


def test_the_log_has_every_commit_and_a_backup_has_its_own(s3, name, tmp_path):
    def run(*arguments):
        return subprocess.run([BINARY, *arguments], env=s3.environment, capture_output=True, text=True)

    def published(location):
        table = DeltaTable(location, storage_options=seaweed.settings(s3.endpoint))
        rows = pa.table(QueryBuilder().register("t", table).execute("SELECT * FROM t ORDER BY x").read_all())
        return rows.to_pydict()

    folder, store = tmp_path / "backups", ["--store", s3.url(name)]
    old = Server(tmp_path / "lost", *store, env=s3.environment)
    try:
        old.create("t", pa.schema({"x": pa.int64()}), properties={"auto_optimize": False})
        old.put("t", pa.table({"x": [1, 2]}))
        old.put("t", pa.table({"x": [3]}))
        assert run("backup", folder, "--server", old.url).returncode == 0
        old.act("delete", table="t", where="x > 1")
        old.act("vacuum", table="t", retain_seconds=0)
        second = run("serve", "--data", tmp_path / "second", *store, "--listen", "127.0.0.1:0")
        assert "another server is the primary" in second.stderr
        old.put("t", pa.table({"x": [4], "y": ["new"]}), add_columns=True)
    finally:
        old.stop(signal.SIGKILL)
    shutil.rmtree(tmp_path / "lost")

    assert "is in use" in run("restore-backup", folder, "--data", tmp_path / "refused", *store).stderr
    with Server(tmp_path / "new", *store, env=s3.environment) as new:
        rows = {"x": [1, 4], "y": [None, "new"]}
        assert new.get("t").sort_by("x").to_pydict() == rows
        assert published(new.act("describe", table="t")["delta_location"]) == rows
    assert run("check", "--data", tmp_path / "new", *store).returncode == 0

    elsewhere = ["--data", tmp_path / "drill", "--store", s3.url(name + "_drill")]
    assert "1 tables in 2 files" in run("restore-backup", folder, *elsewhere).stdout
    assert run("check", *elsewhere).returncode == 0
    with Server(*elsewhere[1:], env=s3.environment) as drill:
        assert published(drill.act("describe", table="t")["delta_location"]) == {"x": [1, 2, 3]}
