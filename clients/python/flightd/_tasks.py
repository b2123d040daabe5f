"""Runs one task on this machine, straight against the store: a part of an OPTIMIZE, or of a write."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

import pyarrow as pa

from ._channel import Channel
from ._display import Report
from ._errors import KINDS, Error, InvalidError, NotFoundError, PermissionDeniedError


class NoStoreError(InvalidError):
    """This machine cannot write to the server's store. No row has been read."""


class Relay:
    """The only link between a task's process and the server."""

    def __init__(
        self, channel: Channel, attempt: Mapping[str, Any], child: "subprocess.Popen[bytes]", errors: IO[str]
    ) -> None:
        self.channel, self.attempt, self.child, self.errors = channel, attempt, child, errors

    def send(self, message: Mapping[str, Any]) -> None:
        assert self.child.stdin
        with suppress(BrokenPipeError):  # The end of its output reports that it has exited.
            self.child.stdin.write(json.dumps(message).encode() + b"\n")
            self.child.stdin.flush()

    def until(self, last: str) -> Report:
        """Passes on the process's requests up to an action, and returns that one's outcome."""
        assert self.child.stdout
        for line in self.child.stdout:
            request = json.loads(line)
            if "error" in request:
                raise KINDS.get(request["code"], Error)(request["error"])
            action = (
                "probe_store" if request.pop("probe", False) else "finish_task" if request else "task_file"
            )
            outcome = self.channel.act(action, {**self.attempt, **request})
            self.send(outcome)
            if action == last:
                return outcome
        code = self.child.wait()
        self.errors.seek(0)
        raise Error(f"the task's flightd exited with {code}: {self.errors.read().strip()}")

    def finish(self) -> Report:
        """Closes the process's input at the end, which stops it if a call has failed."""
        assert self.child.stdin
        try:
            return self.until("finish_task")
        finally:
            with suppress(BrokenPipeError):
                self.child.stdin.close()


@contextmanager
def spawn(
    command: Sequence[str], files: Sequence[int] = ()
) -> Iterator[tuple["subprocess.Popen[bytes]", IO[str]]]:
    """Yields a process and its standard error. Leaving the block closes its input, which stops it."""
    with tempfile.TemporaryFile("w+") as errors:
        pipe = subprocess.PIPE
        try:
            child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, pass_fds=files)
        except OSError as error:
            raise InvalidError(
                f"{command[0]!r} is not on this executor ({error.strerror}); "
                "install it, or give its path as binary"
            ) from None
        with child:
            try:
                yield child, errors
            finally:
                assert child.stdin
                with suppress(BrokenPipeError):
                    child.stdin.close()


def task_command(binary: str, name: str, memory: str, store: str | None) -> tuple[str, ...]:
    return binary, name, f"--memory={memory}", *([f"--store={store}"] if store else [])


def run_task(channel: Channel, task: Mapping[str, Any], command: Sequence[str]) -> None:
    """Makes one attempt at a task of an OPTIMIZE. `command` runs `flightd rewrite`."""
    started = channel.act("start_task", task)
    if not started:  # Another attempt has finished.
        return
    with spawn(command) as process:
        relay = Relay(channel, {"transaction": task["transaction"], "attempt": started.attempt}, *process)
        relay.send(started)
        relay.finish()


def write_task(
    channel: Channel,
    target: Mapping[str, Any],
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    command: Sequence[str],
) -> Report:
    """Makes one attempt at a held append to a table in a transaction. `command` runs `flightd write`."""
    with ExitStack() as stack:
        read_end, write_end = os.pipe()
        rows = stack.enter_context(open(write_end, "wb"))
        try:
            with open(read_end, "rb"):
                process = stack.enter_context(spawn([*command, f"/dev/fd/{read_end}"], [read_end]))
            started = channel.act("start_write", {**target, "schema": schema})
            relay = Relay(
                channel, {"transaction": target["transaction"], "attempt": started.attempt}, *process
            )
            relay.send(started)
            relay.until("probe_store")
        except (NotFoundError, PermissionDeniedError):  # An upload would fail in the same way.
            raise
        except Error as error:
            raise NoStoreError(f"this executor cannot write to the store: {error}") from None
        finished = stack.enter_context(ThreadPoolExecutor(1)).submit(relay.finish)
        # An exception leaves the stream without its end, which the process refuses.
        # If the pipe breaks, the process has exited, and the relay says why.
        with suppress(BrokenPipeError), rows:
            stream = pa.ipc.new_stream(rows, schema)
            for batch in batches:
                stream.write_batch(batch)
            stream.close()
        return finished.result()
