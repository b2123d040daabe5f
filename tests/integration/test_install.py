"""The binary installs from a clone and from the archives, and runs outside the checkout."""

import hashlib
import json
import os
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
# How an executable starts, and where it names its processor.
HEADERS = {
    "linux-amd64": (b"\x7fELF", 18, 62),
    "linux-arm64": (b"\x7fELF", 18, 183),
    "darwin-amd64": (b"\xcf\xfa\xed\xfe", 4, 7),
    "darwin-arm64": (b"\xcf\xfa\xed\xfe", 4, 12),
}


def use(binary, folder):
    """Returns the binary's version."""
    assert b"OPTIMIZE clustered" in subprocess.check_output(
        [binary, "demo", "--rows", "1000"], cwd=folder, env={}
    )
    return json.loads(subprocess.check_output([binary, "version", "--json"], cwd=folder, env={}))["version"]


def test_go_install_in_a_clone(tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    variables = os.environ | {"GOBIN": str(tmp_path / "bin")}
    subprocess.run(["go", "install", "./cmd/flightd"], cwd=tmp_path / "clone", env=variables, check=True)
    (tmp_path / "clone").rename(tmp_path / "gone")
    assert use(tmp_path / "bin" / "flightd", tmp_path).startswith(("v", "(devel)"))  # With -buildvcs=false.


def test_the_archives(tmp_path):
    subprocess.run(["make", "dist", f"DIST={tmp_path}", "VERSION=v1.2.3"], cwd=ROOT, check=True)
    for platform, (magic, offset, processor) in HEADERS.items():
        archive = tmp_path / f"flightd-v1.2.3-{platform}.tar.gz"
        assert (
            f"{hashlib.sha256(archive.read_bytes()).hexdigest()}  {archive.name}"
            in (tmp_path / "SHA256SUMS").read_text()
        )
        with tarfile.open(archive) as opened:
            opened.extractall(tmp_path, filter="data")
        assert (tmp_path / f"flightd-v1.2.3-{platform}" / "LICENSE").exists()
        binary = (tmp_path / f"flightd-v1.2.3-{platform}" / "flightd").read_bytes()
        assert binary.startswith(magic) and binary[offset] == processor
    here = "-".join(subprocess.check_output(["go", "env", "GOHOSTOS", "GOHOSTARCH"], text=True).split())
    assert use(tmp_path / f"flightd-v1.2.3-{here}" / "flightd", tmp_path) == "v1.2.3"
