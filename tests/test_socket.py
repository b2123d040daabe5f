"""A server on a Unix socket."""

import signal
import socket
import stat
import subprocess
import tempfile
from pathlib import Path

import adbc_driver_flightsql.dbapi as adbc
import flightd
import pyarrow as pa
import pytest
from cli import CommandLine
from guarded import Guarded

from benchmarks.server import BINARY, Client, Server

ROWS = pa.table({"x": range(10)})


@pytest.fixture
def path():
    """pytest's own folders are too long for a socket on macOS."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder) / "socket"


def refusal(data, url):
    command = [BINARY, "serve", "--data", data, "--listen", url]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert run.returncode == 1
    return run.stderr


def test_every_client_reaches_a_server_that_has_only_a_socket(path, tmp_path):
    data = path.parent / "data"  # The folder does not exist yet.
    url = f"grpc+unix://{data}/socket"
    cli = CommandLine(url, tmp_path)
    with cli.start("serve", "--data", data, "--store", tmp_path, "--listen", url) as process:
        try:
            assert process.stdout.readline().decode().split()[-1] == url
            assert stat.S_IMODE((data / "socket").stat().st_mode) & 0o077 == 0
            assert Client(url).put("t", ROWS)["rows"] == 10
            assert Client(url).act("role")["primary"] == url
            with flightd.connect(url) as db:
                assert db.table("t").scan().to_arrow() == ROWS
            with adbc.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
                cursor.execute("SELECT sum(x) FROM t")
                assert cursor.fetchall() == [(45,)]
            assert cli.json("get", "t") == ROWS.to_pylist()
        finally:
            process.terminate()
        assert process.stdout.read() == b"", "it has no other address"
    assert process.returncode == 0
    assert not (data / "socket").exists()
    assert "no server is running" in cli.fails("tables", code=4)


def test_a_socket_beside_tls_needs_a_token_and_is_not_advertised(path, tmp_path):
    url = f"grpc+unix://{path}"
    with Guarded(tmp_path, "--store", path.parent, "--listen", url) as server:
        server.put("t", ROWS)
        assert server.url.startswith("grpc+tls://")
        assert server.act("role")["primary"] == server.url
        cli = CommandLine(url, tmp_path)
        assert "token" in cli.fails("get", "t")
        for urls in (url, f"{url},{server.url}"):
            with flightd.connect(urls, token=server.token, tls_root_certs=server.cert) as db:
                assert db.table("t").count() == 10
            flags = ("--server", urls, "--token", server.token, "--tls-ca", server.cert)
            assert cli.json("get", "t", *flags) == ROWS.to_pylist()


def test_only_a_stale_socket_is_replaced(path, tmp_path):
    url = f"grpc+unix://{path}"
    with Server(tmp_path / "first", "--listen", url) as first:
        first.put("t", ROWS)
        assert "a running server" in refusal(tmp_path / "second", url)
        assert Client(url).get("t") == ROWS
        first.stop(signal.SIGKILL)
        assert path.is_socket()
        link = path.with_name("link")
        link.symlink_to(path)
        assert "not a socket" in refusal(tmp_path / "second", f"grpc+unix://{link}")
        first.start()
        assert Client(url).get("t") == ROWS
        path.unlink()
        path.write_text("mine")
    assert "not a socket" in refusal(tmp_path / "second", url)
    assert path.read_text() == "mine"

    path.unlink()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
        other.bind(str(path))
        assert "may be in use" in refusal(tmp_path / "second", url)


def test_a_bad_path_is_explained(path, tmp_path):
    for bad, words in {f"{path}{'x' * 100}": "shorter", "socket": "absolute", f"{path} 1": "escapes"}.items():
        assert words in refusal(tmp_path, f"grpc+unix://{bad}")
    assert not list(path.parent.iterdir())
