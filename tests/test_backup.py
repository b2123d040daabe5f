"""The backup commands, as an operator runs them."""

import subprocess
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable
from helpers import load

from benchmarks.server import BINARY, Server


def run(*arguments, code=0):
    done = subprocess.run([BINARY, *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == code, done.stderr
    return done.stdout + done.stderr


def test_back_up_list_prune_and_restore(own_server, tmp_path):
    folder, data = tmp_path / "backups", tmp_path / "restored"
    backup = ["backup", folder, "--server", own_server.url]
    load(own_server, "t", pa.table({"x": [0]}))
    for x in (1, 2, 3):
        assert f"backup {x} holds 1 tables in {x} files" in (said := run(*backup, "--keep", "2"))
        assert "copied 1 files" in said
        own_server.put("t", pa.table({"x": [x]}))
    assert run("backups", folder).count("Z ") == 2
    assert "no backup 1" in run("restore-backup", folder, "--data", data, "--backup", "1", code=1)
    assert "not empty" in run("restore-backup", folder, "--data", own_server.data, code=1)
    assert "at least 1" in run(*backup, "--keep", "0", code=2)

    run("restore-backup", folder, "--data", data, "--backup", "2")
    assert "0 problems" in run("check", "--data", data)
    with Server(data) as restored:
        assert sorted(restored.get("t")["x"].to_pylist()) == [0, 1]
    assert "pruned 1 backups" in run("backups", folder, "--keep", "1")
    assert all(path.stat().st_mode & 0o077 == 0 for path in [folder, *folder.rglob("*"), data])


def test_the_delta_log_shows_the_restored_rows(tmp_path):
    folder, store = tmp_path / "backups", tmp_path / "store"
    store.mkdir()
    with Server(tmp_path / "lost", "--store", str(store)) as server:
        server.put("t", pa.table({"x": [1]}))
        run("backup", folder, "--server", server.url)
        server.put("t", pa.table({"x": [2]}))
        location = Path(server.act("describe", table="t")["delta_location"])
    run("restore-backup", folder, "--data", tmp_path / "copy")
    heir = ["restore-backup", folder, "--data", tmp_path / "heir", "--store"]
    assert "is in use" in run(*heir, store, code=1)
    (tmp_path / "empty").mkdir()
    run(*heir, tmp_path / "empty")
    for table in (tmp_path / root / "tables" / location.name for root in ("copy", "empty")):
        assert DeltaTable(table).to_pyarrow_dataset().to_table()["x"].to_pylist() == [1]
