import os

import pytest

from benchmarks import seaweed
from benchmarks.server import Server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """SeaweedFS. Give `s3.environment` to every process that uses it, so that no SDK looks elsewhere."""
    if not seaweed.installed():
        pytest.skip("`make bin/weed` installs SeaweedFS")
    with seaweed.Seaweed(tmp_path_factory.mktemp("seaweed")) as running:
        yield running


@pytest.fixture
def s3_server(s3, name, tmp_path):
    """A server that the test may stop and start, with its data files at `s3.url(name)`."""
    with Server(tmp_path / "data", "--store", s3.url(name), env=s3.environment) as running:
        yield running


@pytest.fixture
def s3_environment(s3, monkeypatch):
    """Gives `s3.environment` to this process and its children."""
    for key in os.environ.keys() - s3.environment.keys():
        monkeypatch.delenv(key)
    for key, value in seaweed.settings(s3.endpoint).items():
        monkeypatch.setenv(key, value)
