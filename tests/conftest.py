import itertools
from functools import partialmethod

import flightd
import grpc
import pytest
from guarded import Guarded

from benchmarks.server import Server

pytest.register_assert_rewrite("helpers", "cli")

names = itertools.count()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for all tests. Each uses tables of its own."""
    with Server(tmp_path_factory.mktemp("data")) as running:
        yield running
        assert running.process.poll() is None, "the server stopped"


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """One server with TLS and tokens for all tests."""
    with Guarded(tmp_path_factory.mktemp("guarded")) as running:
        yield running


@pytest.fixture
def name():
    """The name of a table that does not exist yet."""
    return f"table_{next(names)}"


@pytest.fixture
def db(server):
    """A connection of the Python package."""
    with flightd.connect(server.url) as connection:
        yield connection


@pytest.fixture
def channel(server):
    """A bare gRPC channel to the server, for what pyarrow cannot send or does not show."""
    with grpc.insecure_channel(server.url.removeprefix("grpc://"), [("grpc.enable_http_proxy", 0)]) as opened:
        yield opened


@pytest.fixture
def own_server(tmp_path):
    """A server that the test may stop and start."""
    with Server(tmp_path / "data") as running:
        yield running


@pytest.fixture
def log(tmp_path_factory):
    """A file for a server's log. On standard error, gRPC's lines from this process would fall among it."""
    with (tmp_path_factory.mktemp("log") / "log").open("w") as file:
        yield file


@pytest.fixture
def cli(server, tmp_path):
    """The command line, in an empty folder."""
    from cli import CommandLine  # Only now can pytest rewrite its asserts.

    return CommandLine(server.url, tmp_path)


@pytest.fixture
def on_scan(monkeypatch):
    """Takes a function, which then sees each scan that the Python package sends."""

    def watch(see):
        for method in ("_open", "__iter__"):
            send = getattr(flightd.Scan, method)
            monkeypatch.setattr(flightd.Scan, method, partialmethod(spy, see, send))

    def spy(scan, see, send, *args):
        see(scan)
        return send(scan, *args)

    return watch
