"""The change feed."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import TypeVar

import pyarrow as pa

from ._errors import ConflictError, InvalidError, UnavailableError, typed_errors
from ._json import command
from ._pushdown.condition import Condition
from ._scan import Scan

T = TypeVar("T")


class Changes(Scan):
    """A Scan of the rows that changed, with _change_type, _commit_version and _commit_timestamp.

    One that follows is for iterating. It goes on through a change of columns, a restart or a failover.
    """

    #: While iterating, the last version whose changes have all been yielded.
    through: int | None = None

    @property
    def table_id(self) -> int:
        """Store it beside `through`, and give it to `changes` to be sure of going on with the same table."""
        return int(self._request["table_id"])

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return (batch for batch, _ in self._messages() if batch.num_rows)

    def commits(self) -> Iterator[tuple[int, pa.Table]]:
        """Yields a version, and the changes of one or more whole commits up to it. There may be no rows."""
        batches: list[pa.RecordBatch] = []
        for batch, through in self._messages(take_back=batches.clear):
            batches.append(batch)
            if through is not None:
                yield through, pa.Table.from_batches(batches)
                batches.clear()

    def _messages(
        self, take_back: Callable[[], None] | None = None
    ) -> Iterator[tuple[pa.RecordBatch, int | None]]:
        """A new stream sends all of a commit again, so it needs `take_back` if part of one was yielded."""
        self.through, ticket, failures = None, self._ticket, 0
        while True:
            stream, partial = self._channel.get(ticket), False
            try:
                while chunk := interruptibly(stream.read_chunk):
                    through = json.loads(bytes(chunk.app_metadata or b"{}")).get("through")
                    if not (partial := through is None):
                        self.through, failures = through, -1
                    yield chunk.data, through
                return
            except (ConflictError, UnavailableError):
                self._channel.servers.forget()
                if (failures := failures + 1) > self._channel.settings.retries or partial and not take_back:
                    raise
            finally:
                stream.cancel()
            if take_back:
                take_back()
            if self.through is not None:
                ticket = command(self._request | {"changes_after": self.through, "initial_scan": None})

    @property
    def _takes_filters(self) -> bool:
        return False

    def _narrow(self, columns: Sequence[str] | None, where: Condition, limit: int | None) -> Scan:
        return self

    def _collect(self, limit: int | None) -> pa.Table:
        if limit is None and self._request.get("follow") and "version" not in self._request:
            raise InvalidError("these changes never end: iterate over them, or give until")
        return super()._collect(limit)

    def __repr__(self) -> str:
        return (
            f"<flightd.Changes of {self._request['table']!r} after version {self._request['changes_after']}>"
        )


def interruptibly(read: Callable[[], T]) -> T | None:
    """Returns what `read` does, or None at the stream's end. pyarrow's own wait does not end at Ctrl-C."""
    result: Future[T | None] = Future()

    def run() -> None:
        try:
            with typed_errors():
                result.set_result(read())
        except StopIteration:
            result.set_result(None)
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result.result()
