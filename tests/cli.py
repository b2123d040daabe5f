"""Runs the command line against a test's own server."""

import json
import os
import subprocess

import pexpect
import pyarrow as pa

from benchmarks.server import BINARY


class CommandLine:
    def __init__(self, url, folder):
        self.folder = folder
        self.env = {key: value for key, value in os.environ.items() if not key.startswith("FLIGHTD_")}
        self.env |= {"FLIGHTD_URL": url, "PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
        self.env["FLIGHTD_SQL_HISTORY"] = str(folder / "history")

    def start(self, *args, **variables):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([BINARY, *map(str, args)], cwd=self.folder, env=self.env | variables, **pipes)

    def run(self, code, *args, stdin=b"", **variables):
        process = self.start(*args, **variables)
        out, err = process.communicate(stdin, timeout=120)
        assert process.returncode == code, err.decode()
        return out, err.decode()

    def __call__(self, *args, **options):
        out, err = self.run(0, *args, **options)
        assert not err
        return out

    def json(self, *args, **options):
        return [json.loads(line) for line in self(*args, "--json", **options).splitlines()]

    def fails(self, *args, code=1, **options):
        """Returns the message."""
        _, err = self.run(code, *args, **options)
        assert err.startswith("flightd: ")
        assert not any(noise in err for noise in ("rpc error", "desc =", "goroutine")), err
        return err

    def terminal(self, *args, width=80):
        options = {"cwd": self.folder, "env": self.env, "dimensions": (24, width), "encoding": "utf-8"}
        child = pexpect.spawn(str(BINARY), list(args), timeout=60, **options)
        child.delaybeforesend = None
        return child


def stream(*parts, finished=True):
    """Returns the bytes of an Arrow stream."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, parts[0].schema) as writer:
        for part in parts:
            writer.write(part)
    return sink.getvalue().to_pybytes()[: None if finished else -8]
