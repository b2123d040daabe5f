"""Tokens on a running server, TLS, private files and what the log may hold."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import flightd
import grpc
import pyarrow as pa
import pyarrow.flight as flight
import pytest
from guarded import Guarded, token_command
from helpers import command, load, refused, ticket

from benchmarks.server import BINARY, Server

ROWS = pa.table({"x": [1, 2]})
UNKNOWN = flight.FlightUnauthenticatedError


def test_the_first_token_closes_a_server_and_revoking_the_last_does_not_open_it(own_server):
    server = own_server
    server.put("t", ROWS)
    assert server.client.authenticate_basic_token("any", "pass wörd")[1].startswith(b"Bearer ")
    assert "need none" in token_command(server.data, "list")

    token = token_command(server.data, "create", "only", "--read", "t")
    options = flight.FlightCallOptions(headers=[(b"authorization", f"Bearer {token}".encode())])
    with refused(UNKNOWN, "needs a token"):
        server.get("t")
    assert server.client.do_get(ticket(table="t"), options).read_all() == ROWS
    [listed] = json.loads(token_command(server.data, "list", "--json"))
    assert (listed["name"], listed["read"]) == ("only", ["t"])
    assert listed["id"] in token_command(server.data, "list")

    token_command(server.data, "revoke", "only")
    with refused(UNKNOWN, "revoked"):
        server.client.do_get(ticket(table="t"), options)
    server.stop()
    server.start()
    with refused(UNKNOWN, "needs a token"):
        server.get("t")


def test_a_mistyped_folder_or_name_is_an_error(guarded, tmp_path):
    for data, arguments in ((tmp_path / "typo", ["list"]), (guarded.data, ["revoke", "nobody"])):
        with pytest.raises(subprocess.CalledProcessError):
            token_command(data, *arguments)


def test_revoking_stops_an_upload_under_way(guarded, name):
    load(guarded, name, ROWS)
    writer, _ = guarded.user(name, "--write", name).client.do_put(command(table=name), ROWS.schema)
    writer.write_table(ROWS)
    guarded.act("describe", table=name)
    token_command(guarded.data, "revoke", name)
    with refused(UNKNOWN, "revoked"), writer:
        for _ in range(600):
            writer.write_table(ROWS)
            time.sleep(0.05)
    assert guarded.get(name) == ROWS


def test_health_needs_tls_and_no_token(guarded):
    address, check = guarded.url.removeprefix("grpc+tls://"), "/grpc.health.v1.Health/Check"
    direct = [("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(
        address, grpc.ssl_channel_credentials(guarded.cert.read_bytes()), direct
    ) as channel:
        assert channel.unary_unary(check)(b"") == b"\x08\x01"
    with grpc.insecure_channel(address, direct) as channel, pytest.raises(grpc.RpcError):
        channel.unary_unary(check)(b"")


def test_the_python_package(guarded, name):
    guarded.put(name, ROWS)
    token = guarded.issue("python", "--read", name)
    with flightd.connect(guarded.url, token=token, tls_root_certs=guarded.cert) as db:
        assert db.table(name).scan().to_arrow() == ROWS
        with refused(flightd.PermissionDeniedError, "no write right"):
            db.table(name).append(ROWS)
    with (
        flightd.connect(guarded.url, tls_root_certs=guarded.cert) as db,
        refused(flightd.UnauthenticatedError),
    ):
        db.table(name).scan().to_arrow()


def test_the_python_package_takes_its_variables_and_explains_tls(guarded, server, name, monkeypatch):
    address = guarded.url.removeprefix("grpc+tls://")
    for url, remedy in {
        guarded.url: "FLIGHTD_TLS_CA",
        f"grpc://{address}": "if the server has TLS",
        server.url.replace("grpc", "grpc+tls"): "if the server has no TLS",
    }.items():
        with refused(flightd.UnavailableError, remedy):
            flightd.connect(url, retries=0).tables()
    with refused(flightd.InvalidError, "no certificate in PEM"):
        flightd.connect(guarded.url, tls_root_certs=__file__)

    monkeypatch.setenv("FLIGHTD_TLS_CA", str(guarded.cert))
    monkeypatch.setenv("FLIGHTD_TOKEN", guarded.issue(name, "--write", name) + "\n")
    for url in (guarded.url, address):
        monkeypatch.setenv("FLIGHTD_URL", url)
        with flightd.connect() as db, db.transaction() as transaction:
            assert transaction.table(name).append(ROWS).rows == 2
    with refused(flightd.UnauthenticatedError, "unknown or was revoked"):
        flightd.connect(token="guess").table(name).append(ROWS)


def test_the_command_line(guarded, name):
    guarded.put(name, ROWS)

    def run(token, statement):
        flags = ["--server", guarded.url, "--tls-ca", guarded.cert]
        variables = os.environ | {"FLIGHTD_TOKEN": token}
        return subprocess.run(
            [BINARY, "sql", statement, *flags], env=variables, capture_output=True, text=True
        )

    reader = guarded.issue("shell", "--read", name)
    assert "2" in run(reader, f"SELECT x FROM {name} WHERE x = 2").stdout.split()
    assert "no admin right" in run(reader, f"DROP TABLE {name}").stderr
    assert "needs a token" in run("", f"SELECT x FROM {name}").stderr


def test_files_are_private_whatever_the_umask(tmp_path):
    before = os.umask(0)
    try:
        with Server(tmp_path / "data") as server:
            load(server, "t", ROWS, ROWS)
            server.act("optimize", table="t")
            token_command(server.data, "create", "a", "--monitor")
    finally:
        os.umask(before)
    assert [path for path in tmp_path.rglob("*") if path.stat().st_mode & 0o077] == []


def test_the_fullest_log_holds_no_secret_and_no_value(tmp_path, log):
    rows = pa.table({"x": [987654321], "s": ["hush"]})
    flags = ["--log-level", "debug", "--log-format", "json", "--slow-scan", "1ns"]
    with Guarded(tmp_path, *flags, log=log) as server:
        load(server, "t", rows)
        server.get("t", where="s = 'hush' AND x = ?", params=[987654321])
        server.client.authenticate_basic_token("hush", server.token)
        for mistake in (
            lambda: server.get("t", where="x = 'hush'"),
            lambda: server.get("t", where="'hush' 987654321"),
            lambda: server.put("t", pa.table({"x": [987654321.5]})),
            lambda: server.put("t", pa.concat_tables([rows, rows]), mode="upsert", on="s", expected_rows=2),
            lambda: server.act("update", table="t", set={"x": "CAST(s AS BIGINT)"}, where="true"),
            lambda: server.act("sql", statement="INSERT INTO t VALUES ('hush', 'hush')"),
            lambda: server.act("hush"),
            lambda: server.holding("hush").get("t"),
        ):
            with pytest.raises(pa.ArrowException):
                mistake()
        [file] = server.act("files", table="t")["files"]
        server.stop()
        os.truncate(file["path"], 10)
        server.start()
        with pytest.raises(pa.ArrowException):
            server.get("t")
    text = Path(log.name).read_text()
    for secret in ("hush", "987654321", "9.87654", server.token):
        assert secret not in re.sub(r'"time":"[^"]*"', "", text)
    lines = {line["msg"]: line for line in map(json.loads, text.splitlines())}
    assert os.path.basename(file["path"]) in lines["a call failed"]["error"]
    assert lines["a call was refused"]["peer"].startswith("127.0.0.1:")
    assert lines["slow scan"]["caller"] == "root"
