"""The demo and the pyarrow examples tell their story: the same matches from far fewer rows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pyarrow.flight as flight
import pytest
from helpers import NOT_FOUND, refused

from benchmarks.server import BINARY

EXAMPLES = Path(__file__).parents[1] / "clients" / "python-example"


def check_story(output):
    [(matches_before, before), (matches_after, after)] = re.findall(
        r"(\d+) matches.* ([\d.]+)% of the rows", output
    )
    assert int(matches_before) == int(matches_after) > 0
    assert float(before) == 100
    assert float(after) < 5


@pytest.fixture
def only_pyarrow(tmp_path, monkeypatch):
    """Hides numpy and pandas from the processes that the test starts."""
    for package in ("numpy", "pandas"):
        (tmp_path / f"{package}.py").write_text(f"raise ModuleNotFoundError(name='{package}')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


def test_the_script(server, only_pyarrow):
    check_story(
        subprocess.check_output([sys.executable, EXAMPLES / "example.py", server.url, "500000"], text=True)
    )


def test_the_notebook(server, only_pyarrow, monkeypatch):
    monkeypatch.setenv("FLIGHTD_URL", server.url)
    notebook = nbclient.execute(nbformat.read(EXAMPLES / "example.ipynb", as_version=4), iopub_timeout=120)
    check_story(
        "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))
    )


def test_the_demo(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    output = subprocess.check_output(
        [BINARY, "demo", "--rows", "500000"], env=environment, cwd=tmp_path, text=True
    )
    scan = r" +([\d,]+) +\d+ of \d+ +([\d.]+)% +[\d.]+ ms\n"
    scans = re.findall(f"before{scan} +after{scan}", output)
    assert len(scans) == 3, output
    for matches_before, before, matches_after, after in scans:
        assert matches_before == matches_after != "0"
        assert float(after) < float(before) / 5
    assert len(re.findall(r"before .* optimize\n +after .* none\n", output)) == 2
    learned = re.findall(r"([\d.]+)% +([\d.]+)%\n", output.split("with AUTO")[1])
    assert len(learned) == 3
    assert sum(float(after) for _, after in learned) < sum(float(before) for before, _ in learned) / 2
    assert not any(tmp_path.iterdir())


def run_the_readme(server, table):
    [code] = re.findall(r"```python\n(.*?)```", (EXAMPLES.parents[1] / "README.md").read_text(), re.DOTALL)
    exec(code.replace("grpc://127.0.0.1:8815", server.url).replace('"orders"', f'"{table}"'), {})


def test_the_readmes_upload_commits_nothing_if_it_is_interrupted(server, name, monkeypatch):
    class Interrupted:
        def __init__(self, writer):
            self.writer = writer

        def __enter__(self):
            return self

        def __exit__(self, *failure):
            return self.writer.__exit__(*failure)

        def write_table(self, rows):
            self.writer.write_table(rows[:10])
            raise KeyboardInterrupt

    class Client(flight.FlightClient):
        def do_put(self, *args):
            writer, replies = super().do_put(*args)
            return Interrupted(writer), replies

    monkeypatch.setattr(flight, "connect", Client)
    with pytest.raises(Exception, match="expected_rows") as raised:
        run_the_readme(server, name)
    assert isinstance(raised.value.__context__, KeyboardInterrupt)
    with refused(NOT_FOUND):
        server.get(name)


def test_every_example_of_an_upload_gives_expected_rows():
    root = EXAMPLES.parents[1]
    pages = [
        root / "README.md",
        *root.glob("docs/*.md"),
        *root.glob("clients/*/*.ipynb"),
        *EXAMPLES.glob("*.py"),
    ]
    uploads = [text for page in pages if "do_put(" in (text := page.read_text())]
    assert len(uploads) >= 3
    for text in uploads:
        for before in text.split("do_put(")[:-1]:
            assert "expected_rows" in before[-300:]


def test_the_readme(server, capsys):
    run_the_readme(server, "readme_orders")
    found, read = map(int, re.findall(r"\d+", capsys.readouterr().out))
    assert found == 100
    assert read < 5000
