"""Runs one task of an OPTIMIZE on this machine."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

from ._channel import Channel
from ._errors import Error, InvalidError


def run_task(channel: Channel, task: Mapping[str, Any], command: Sequence[str]) -> None:
    """Makes one attempt. `command` runs `flightd rewrite`, whose only link to the server is this relay."""
    started = channel.act("start_task", task)
    if not started:  # Another attempt has finished.
        return
    attempt = {"transaction": task["transaction"], "attempt": started.attempt}
    with tempfile.TemporaryFile("w+") as errors:
        try:
            child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors)
        except FileNotFoundError:
            raise InvalidError(
                f"{command[0]!r} is not on this executor; install it, or give its path as binary"
            ) from None
        # Leaving the block closes the child's input, which makes it delete its files and stop.
        with suppress(BrokenPipeError), child:
            assert child.stdin and child.stdout
            send(child.stdin, started)
            for line in child.stdout:
                if report := json.loads(line):
                    channel.act("finish_task", attempt | report)
                    return
                send(child.stdin, channel.act("task_file", attempt))
        errors.seek(0)
        raise Error(f"{command[0]} rewrite exited with {child.wait()}: {errors.read().strip()}")


def send(pipe: IO[bytes], message: Mapping[str, Any]) -> None:
    pipe.write(json.dumps(message).encode() + b"\n")
    pipe.flush()
