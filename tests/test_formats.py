"""Every data folder and backup that an earlier flightd wrote opens whole. See docs/format.md."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.flight as flight
import pytest
from guarded import Bearer
from helpers import assert_same

from benchmarks.server import BINARY, Server

FIXTURES = sorted((Path(__file__).parent / "formats").glob("*.tar.xz"))


def assert_holds(got, want):
    assert got.schema.equals(want.schema, check_metadata=True)
    if want.num_rows > 100:  # These hold plain types, and assert_same would be slow.
        assert got.sort_by("row") == want
    else:
        assert_same(got, want)
    for field in want.schema:
        if pa.types.is_dictionary(field.type) and field.type.ordered and want.num_rows:
            categories = want[field.name].chunks[-1].dictionary
            assert all(chunk.dictionary == categories for chunk in got[field.name].chunks)


def assert_skips_rightly(server, name, rows):
    """Stored statistics and partition values must still mean what they did."""
    for field in rows.schema:
        if field.type in (pa.int32(), pa.int64(), pa.uint64(), pa.string(), pa.date32()):
            for bound in pc.min_max(rows[field.name]).as_py().values():
                found = server.get(name, where=f'"{field.name}" = ?', params=[str(bound)], columns=["row"])
                assert found.num_rows == rows[field.name].to_pylist().count(bound), (field.name, bound)


def store_with_a_log(root):
    """Returns the archive's store. One from before the log is made from its data folder, and upgraded."""
    store = root / "store"
    if not store.exists():
        store.mkdir()
        for name in ("owner", "tables"):
            shutil.move(root / "data" / name, store)
        with Server(root / "data", "--store", str(store)):
            pass
    return ["--store", str(store)]


@pytest.mark.parametrize("source", ["data", "backups", "store"])
@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_an_old_folder_opens_whole(fixture, source, tmp_path):
    with tarfile.open(fixture) as archive:
        archive.extractall(tmp_path, filter="data")
    expected, data = json.loads((tmp_path / "expected.json").read_text()), tmp_path / "data"
    if source == "backups":
        data = tmp_path / "restored"
        subprocess.run([BINARY, "restore-backup", tmp_path / source, "--data", data], check=True)
    flags = []
    if source == "store":
        data, flags = tmp_path / "rebuilt", store_with_a_log(tmp_path)
    else:
        subprocess.run([BINARY, "check", "--data", data], check=True)

    def rows(name, version):
        return pa.ipc.open_stream(str(tmp_path / f"{name}.{version}.arrows")).read_all()

    with Server(data, *flags) as server:
        with pytest.raises(flight.FlightUnauthenticatedError):
            server.act("begin")
        server.client = flight.connect(server.url, middleware=[Bearer(expected["token"])])
        repeats = expected.get("repeats", [])
        names = {*expected["tables"], *(body["table"] for _, body in repeats[:1])}
        assert {f.descriptor.path[0].decode() for f in server.client.list_flights()} == names
        for action, body in repeats:
            assert server.act(action, **body)["replayed"], action

        replay = expected["replay"]
        name, version = replay.pop("table"), replay.pop("version")
        outcome = server.put(name, rows(name, version), expected_rows=rows(name, version).num_rows, **replay)
        assert (outcome["replayed"], outcome["version"]) == (True, version)

        if "conversions" in expected["tables"]:
            with pytest.raises(pa.ArrowInvalid, match="later restore"):
                server.put("conversions", rows("conversions", 2), expected_rows=2, request_id="undone")

        for name, table in expected["tables"].items():
            # A later flightd may report more keys.
            for got, want in zip(server.act("history", table=name)["commits"], table["history"], strict=True):
                assert got.items() >= want.items()
                assert_holds(server.get(name, version=want["version"]), rows(name, want["version"]))
            described, settings = server.act("describe", table=name), table["settings"]
            assert described["properties"].items() >= settings.pop("properties").items()
            assert described.items() >= settings.items()
            assert described.get("learned", {}).items() >= table.get("learned", {}).items()

            head = rows(name, table["history"][0]["version"])
            assert_skips_rightly(server, name, head)
            server.act("optimize", table=name, full=True)
            if not flags:  # With a log, each vacuum waits for the followers.
                server.act("vacuum", table=name, retain_seconds=0)
            assert_holds(server.get(name), head)
    subprocess.run([BINARY, "check", "--data", data, *flags], check=True)


def test_there_is_a_fixture():
    assert FIXTURES
