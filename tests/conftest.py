import itertools

import flightd
import pytest

from benchmarks.server import Server

names = itertools.count()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for all tests. Each uses tables of its own."""
    with Server(tmp_path_factory.mktemp("data")) as running:
        yield running
        assert running.process.poll() is None, "the server stopped"


@pytest.fixture
def name():
    """The name of a table that does not exist yet."""
    return f"table_{next(names)}"


@pytest.fixture
def db(server):
    """A connection of the Python package."""
    with flightd.connect(server.url) as connection:
        yield connection
