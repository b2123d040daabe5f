"""The Python package as a new user meets it: installed, in the manual, and in a notebook."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pyarrow
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "clients" / "python"

USE = """
import importlib.metadata, pathlib, sys
import flightd
assert pathlib.Path(flightd.__file__).parent.samefile("site/flightd")
assert pathlib.Path("site/flightd/py.typed").exists()
assert [r for r in importlib.metadata.requires("flightd") if "extra" not in r] == ["pyarrow>=21"]
table = flightd.connect().table(sys.argv[1])
table.append({"n": [1, 2]})
assert table.scan(where="n > ?", params=[1]).to_arrow().to_pydict() == {"n": [2]}
"""


@pytest.fixture(autouse=True)
def outside_the_checkout(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLIGHTD_URL", server.url)


def pip(command, *arguments):
    offline = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", command, *offline, *arguments], check=True)


def wheel():
    pip("wheel", PACKAGE)
    return next(Path.cwd().glob("flightd-*.whl"))


def git_url():
    shutil.copytree(PACKAGE, "clone/clients/python", ignore=shutil.ignore_patterns("__pycache__"))
    for command in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm test"):
        subprocess.run(["git", *command.split()], cwd="clone", check=True)
    return f"git+{Path('clone').resolve().as_uri()}#subdirectory=clients/python"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_installs_and_runs_with_only_pyarrow(name, origin):
    pip("install", "--target", "site", origin())
    Path("site/pyarrow").symlink_to(Path(pyarrow.__file__).parent)
    subprocess.run(
        [sys.executable, "-S", "-c", USE, name], env=os.environ | {"PYTHONPATH": "site"}, check=True
    )


def test_the_manuals_examples_run(db):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    exec("\n".join(examples), {})
    assert db.table("archive").describe().rows == 1
    db.table("archive").drop()
    db.table("orders").drop()


def test_the_notebook_runs_and_shows_tables_a_picture_and_progress(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE))
    notebook = nbformat.read(PACKAGE / "tour.ipynb", as_version=4)
    notebook.cells.insert(
        0, nbformat.v4.new_code_cell("import flightd; flightd._display.PROGRESS_SECONDS = 0")
    )
    shown = []

    class Watcher(NotebookClient):
        def process_message(self, message, *cell):
            shown.extend(message["content"].get("data", {}).values())
            return super().process_message(message, *cell)

    Watcher(notebook, timeout=120, iopub_timeout=120).execute()
    for part in ("<th>avg_depth</th>", "<svg", "Writing tour", "Optimizing tour", "</progress> Reading"):
        assert any(part in text for text in shown), part
