"""The Python package on a connection that breaks, and with a server that checks who calls."""

import shutil
import socket
import subprocess
import threading
from contextlib import suppress

import duckdb
import flightd
import numpy as np
import pyarrow as pa
import pyarrow.flight as flight
import pytest

ROWS = pa.table({"id": np.arange(1_500_000)})


class Relay:
    """Passes connections on to a server, and breaks one where `breaks(upward, data)` first says so."""

    def __init__(self, url):
        self.target = ("127.0.0.1", int(url.rpartition(":")[2]))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"grpc://127.0.0.1:{self.listener.getsockname()[1]}"
        self.breaks = None
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.create_connection(self.target)
                for way in ((near, far, True), (far, near, False)):
                    threading.Thread(target=self.copy, args=way, daemon=True).start()

    def copy(self, source, sink, upward):
        with source, suppress(OSError):
            while data := source.recv(1 << 20):
                if (breaks := self.breaks) and breaks(upward, data):
                    self.breaks = None
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
            source.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(server):
    relay = Relay(server.url)
    with relay.listener:
        yield relay
        relay.listener.shutdown(socket.SHUT_RDWR)
    assert relay.breaks is None, "the connection was never broken"


def midway(upward, data):
    """The edge of a read or of a frame may cut one of these values in two, but not all."""
    return any(n.to_bytes(8, "little") in data for n in (1_000_000, 1_000_100, 1_000_200))


def at_the_reply(upward, data):
    return not upward and b'{"version' in data


def test_an_upload_that_breaks_is_sent_again(relay, name):
    table = flightd.connect(relay.url).table(name)
    relay.breaks = midway
    assert table.append(ROWS) == {"version": 1, "rows": len(ROWS)}
    relay.breaks = midway
    assert table.scan().to_arrow() == ROWS


@pytest.mark.parametrize("data", [lambda: ROWS[:5], ROWS[:5].to_reader], ids=["table", "stream"])
def test_an_upload_whose_reply_is_lost_is_written_once(relay, name, data):
    table = flightd.connect(relay.url).table(name)
    relay.breaks = at_the_reply
    assert table.append(data()).replayed
    assert table.describe().rows == 5


def test_other_writes_whose_reply_is_lost_happen_once(relay, name):
    db = flightd.connect(relay.url)
    db.table(name).append({"n": [0]})
    relay.breaks = at_the_reply
    db.table(name).update({"n": "n + 1"}, "true")
    with db.transaction() as tx:
        relay.breaks = at_the_reply
        tx.table(name).append({"n": [7]})
        relay.breaks = at_the_reply
    assert sorted(db.table(name).scan().to_arrow()["n"].to_pylist()) == [1, 7]


def test_a_stream_that_breaks_cannot_be_sent_again(relay, name):
    table = flightd.connect(relay.url).table(name)
    relay.breaks = midway
    with pytest.raises(flightd.UnavailableError, match="cannot be read twice") as failure:
        table.append(ROWS.to_reader())
    assert table.append(ROWS.to_reader(), request_id=failure.value.request_id).version == 1


def test_a_stream_that_breaks_while_it_is_read_is_an_error(relay, name):
    table = flightd.connect(relay.url).table(name)
    table.append(ROWS)
    relay.breaks = midway
    with pytest.raises(flightd.UnavailableError):
        list(table.scan())
    relay.breaks = midway
    with pytest.raises(duckdb.Error):
        duckdb.from_arrow(table.scan()).sum("id").fetchall()


@pytest.mark.parametrize("failure", [KeyboardInterrupt, FileNotFoundError, pa.ArrowInvalid])
def test_an_exception_in_an_upload_commits_nothing(db, name, failure):
    def chunks():
        yield ROWS[:5]
        raise failure("from the source")

    db.table(name).append(ROWS[:1])
    for upload in (db.table(name).append, db.table(name).overwrite):
        with pytest.raises(failure, match="from the source"):
            upload(chunks())
    assert db.table(name).describe().version == 1


def test_a_server_that_is_away_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(flightd.UnavailableError, match=f"cannot reach flightd at grpc://{address}"):
            flightd.connect(address, retries=1).tables()


class Guard(flight.ServerMiddlewareFactory):
    def start_call(self, info, headers):
        if headers.get("authorization") != ["Bearer secret"]:
            raise flight.FlightUnauthenticatedError("wrong token")


class NoTables(flight.FlightServerBase):
    def list_flights(self, context, criteria):
        return []


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_token_and_root_certificates(tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=flightd"
    subject = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *subject, "-out", cert, "-keyout", key], check=True)
    pair = [(cert.read_bytes(), key.read_bytes())]
    with NoTables("grpc+tls://127.0.0.1:0", tls_certificates=pair, middleware={"guard": Guard()}) as guarded:
        url = f"grpc+tls://127.0.0.1:{guarded.port}"
        monkeypatch.setenv("FLIGHTD_TOKEN", "secret\n")
        for roots in (cert, str(cert), cert.read_text(), cert.read_bytes()):
            assert flightd.connect(url, tls_root_certs=roots).tables() == []
        with pytest.raises(flightd.UnauthenticatedError, match=r"^wrong token$"):
            flightd.connect(url, token="guess", tls_root_certs=cert).tables()
        with pytest.raises(flightd.UnavailableError):
            flightd.connect(url, retries=0).tables()
        with pytest.raises(flightd.InvalidError, match="not encrypted"):
            flightd.connect(url.replace("+tls", ""), tls_root_certs=cert)
        monkeypatch.setenv("FLIGHTD_TLS_CA", str(cert))
        assert flightd.connect(url).tables() == []
