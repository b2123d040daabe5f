"""The server as a process: its settings, its health, and how it stops and starts."""

import os
import signal
import socket
import subprocess
import time

import numpy as np
import pyarrow as pa
import pytest
from helpers import command, load, ticket, unbuffered

from benchmarks.server import BINARY, Server

ROWS = pa.table({"x": range(10)})


def serve(*flags, **variables):
    """Runs a server that is expected to refuse to start, and returns why."""
    arguments = [BINARY, "serve", "--listen", "127.0.0.1:0", *flags]
    run = subprocess.run(arguments, env=os.environ | variables, capture_output=True, text=True, timeout=120)
    assert run.returncode != 0
    return run.stderr


def test_health_is_serving(channel):
    serving = b"\x08\x01"
    assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == serving


def test_variables_stand_for_flags(tmp_path):
    variables = {
        "FLIGHTD_DATA": str(tmp_path / "here"),
        "FLIGHTD_LISTEN": "127.0.0.1:0",
        "FLIGHTD_CACHE": "0",
    }
    with subprocess.Popen(
        [BINARY, "serve"], env=os.environ | variables, stdout=subprocess.PIPE, text=True
    ) as process:
        greeting = process.stdout.readline()
        process.terminate()
    assert process.returncode == 0
    assert str(tmp_path / "here") in greeting
    assert not greeting.strip().endswith(":8815")
    assert any((tmp_path / "here").iterdir())


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [("MEMORY", "1MiB", "at least"), ("MEMORY", "lots", "not a size"), ("CACHE", "-1", "not a size")],
)
def test_a_bad_setting_is_explained(tmp_path, variable, value, words):
    assert words in serve("--data", tmp_path, **{f"FLIGHTD_{variable}": value})


def test_a_flag_wins_over_its_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("FLIGHTD_MEMORY", "1MiB")
    with Server(tmp_path, "--memory", "256MiB") as server:
        assert server.put("t", ROWS)["rows"] == 10


def test_two_servers_cannot_share_a_folder(own_server):
    assert "another" in serve("--data", own_server.data).lower()
    assert own_server.put("t", ROWS)["rows"] == 10


def wait_until_closed(url):
    host, port = url.removeprefix("grpc://").split(":")
    for _ in range(3000):
        try:
            socket.create_connection((host, port)).close()
        except ConnectionError:
            return
        time.sleep(0.01)
    pytest.fail("the server still listens")


def test_sigterm_lets_calls_finish_and_exits_with_0(tmp_path):
    many = pa.table({"x": np.arange(4_000_000)})
    with Server(tmp_path, "--drain", "1h") as server:
        load(server, "t", many)
        writer, _ = server.client.do_put(command(table="t"), ROWS.schema)
        writer.write_table(ROWS)
        reader = server.client.do_get(ticket(table="t"))
        first = reader.read_chunk().data

        server.process.terminate()
        wait_until_closed(server.url)
        assert first.num_rows + reader.read_all().num_rows == many.num_rows
        writer.write_table(ROWS)
        writer.close()
        assert server.process.wait(120) == 0

        server.start()
        assert server.act("describe", table="t")["rows"] == many.num_rows + 20


def test_an_upload_that_outlasts_the_drain_commits_nothing(tmp_path):
    with Server(tmp_path, "--drain", "100ms") as server:
        load(server, "t", ROWS)
        writer, _ = server.client.do_put(command(table="t"), ROWS.schema)
        writer.write_table(ROWS)
        server.act("describe", table="t")
        server.process.terminate()
        assert server.process.wait(120) == 0
        with pytest.raises(pa.ArrowException):
            writer.close()
        server.start()
        assert server.get("t").equals(ROWS)


def test_a_stalled_reader_is_cut_off_with_an_error(tmp_path, capfd):
    with Server(tmp_path, "--drain", "600ms") as server:
        load(server, "t", pa.table({"x": np.arange(8_000_000)}))
        client = unbuffered(server)
        reader = client.do_get(ticket(table="t"))
        reader.read_chunk()
        server.process.terminate()
        assert server.process.wait(120) == 0
        with pytest.raises(pa.ArrowException):
            reader.read_all()
    assert "level=ERROR" not in capfd.readouterr().err, "the server did not fail"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_finds_all_that_was_acknowledged(own_server, how):
    def everything():
        names = [info.descriptor.path[0].decode() for info in server.client.list_flights()]
        return {
            n: (server.act("describe", table=n), server.act("files", table=n), server.get(n)) for n in names
        }

    server = own_server
    for name in ("clustered", "Odd/../name ☃", "dropped"):
        load(server, name, ROWS, ROWS, cluster_by=["x"], layout="zorder")
    server.act("optimize", table="clustered")
    server.put("clustered", ROWS)
    server.act("drop_table", table="dropped")
    before = everything()
    server.stop(how)
    server.start()
    assert everything() == before
    assert set(before) == {"clustered", "Odd/../name ☃"}
    assert server.put("clustered", ROWS)["version"] == 6
