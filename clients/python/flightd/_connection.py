"""Connections and transactions."""

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, Unpack

import pyarrow as pa

from ._channel import Channel, Settings, identified
from ._display import ProgressBar, Report, Rows
from ._errors import Error, InvalidError, UnavailableError
from ._json import command, encode_params
from ._scan import Scan
from ._table import Names, Params, Table, WriteOptions, names

DEFAULT_URL = "grpc://127.0.0.1:8815"


def connect(
    url: str | Sequence[str] | None = None,
    *,
    token: str | None = None,
    tls_root_certs: bytes | str | Path | None = None,
    retries: int = 5,
    wait: float = 30,
    spread_reads: bool = False,
) -> "Connection":
    """Returns a connection, which dials on first use and may be shared by threads.

    `url` and `token` default to FLIGHTD_URL and FLIGHTD_TOKEN. `tls_root_certs` is PEM, or a PEM file's
    path. A call that cannot reach the server is repeated up to `retries` times.

    `url` may list the servers of one store, or have commas between them. Calls then go to the primary, and
    a write waits up to `wait` seconds for there to be one. With `spread_reads`, scans go to a follower.
    """
    if url is None or isinstance(url, str):
        url = [url or os.environ.get("FLIGHTD_URL") or DEFAULT_URL]
    given = [one.strip() for text in url for one in text.split(",") if one.strip()]
    if not given:
        raise InvalidError("the list of servers is empty")
    schemes = {one.rpartition("://")[0] for one in given} - {"grpc+unix"}
    if schemes and schemes <= {"", "grpc+tls"}:
        tls_root_certs = tls_root_certs or os.environ.get("FLIGHTD_TLS_CA") or None
    if isinstance(tls_root_certs, str) and "-----BEGIN" in tls_root_certs:
        tls_root_certs = tls_root_certs.encode()
    elif isinstance(tls_root_certs, str | Path):
        tls_root_certs = Path(tls_root_certs).read_bytes()
    if tls_root_certs is not None and b"-----BEGIN" not in tls_root_certs:
        raise InvalidError("the root certificates to trust hold no certificate in PEM")
    urls = tuple(dict.fromkeys(with_scheme(one, tls_root_certs) for one in given))
    if len({one.startswith("grpc+tls") for one in urls if not one.startswith("grpc+unix")}) > 1:
        raise InvalidError("some of the servers have TLS and some have none: write grpc+tls:// for all")
    token = os.environ.get("FLIGHTD_TOKEN", "") if token is None else token
    token = token.strip()  # One that was read from a file ends in a newline.
    if not (token.isascii() and token.isprintable()):
        raise InvalidError("the token must be printable ASCII")
    return Connection(Channel(Settings(urls, token, tls_root_certs, retries, wait, spread_reads)))


def with_scheme(url: str, roots: bytes | None) -> str:
    scheme, _, address = url.rpartition("://")
    scheme = scheme or ("grpc+tls" if roots else "grpc")
    if scheme == "grpc+unix" and address.startswith("/"):
        return url
    if scheme not in ("grpc", "grpc+tcp", "grpc+tls"):
        raise InvalidError(
            f"{url!r} is not a flightd address: "
            "write grpc://host:port, grpc+tls://host:port or grpc+unix:///path"
        )
    if roots and scheme != "grpc+tls":
        raise InvalidError(f"tls_root_certs is given, but {url} is not encrypted: write grpc+tls://{address}")
    return f"{scheme}://{address}"


class Session:
    """What a connection and a transaction have in common."""

    def __init__(self, channel: Channel, transaction: str | None = None) -> None:
        self._channel = channel
        self._transaction = transaction
        # What SET has changed. The server keeps none of it.
        self._settings: dict[str, str] = {}

    def table(self, name: str) -> Table:
        """Returns a table by name, with no call to the server. It need not exist yet."""
        return Table(self._channel, name, self._transaction)

    def create_table(
        self,
        name: str,
        schema: Any,
        *,
        cluster_by: Names | None = None,
        partition_by: Names | None = None,
        properties: Mapping[str, Any] | None = None,
        replace: bool = False,
        **options: Unpack[WriteOptions],
    ) -> Table:
        """Makes an empty table. `schema` is anything that pyarrow.schema takes.

        `cluster_by="auto"` lets the server choose the keys. With `replace`, a table that exists gets
        this as its next version.
        """
        definition: dict[str, Any] = {"schema": pa.schema(schema), "properties": properties}
        definition |= {"replace": replace or None}
        definition |= {"cluster_by": cluster_by, "partition_by": names(partition_by)}
        table = self.table(name)
        table._write("create_table", **definition, **options)
        return table

    def sql(self, statement: str, params: Params | None = None, **options: Unpack[WriteOptions]) -> Any:
        """Runs a statement. Returns a Scan for a SELECT, and otherwise the Report of the matching action."""
        values = encode_params(params)
        state = {"transaction": self._transaction, "settings": dict(self._settings)}
        body = identified({"statement": statement, "params": values, **state, **options})
        with ProgressBar("Optimizing") as bar:
            outcome = self._channel.act("sql", body, lambda now: bar.show(now.rows_done, now.rows_total))
        if "settings" in outcome:
            self._settings.clear()
            self._settings.update({row.property: row.value for row in outcome.settings})
        if "ticket" in outcome:
            # The outcome's copy of the parameters went through floats.
            return Scan(self._channel, command(outcome.ticket | {"params": values}), outcome.get("version"))
        return outcome


class Connection(Session):
    """A client of the servers of one store. `connect` makes it."""

    def tables(self) -> Rows:
        """Lists each table's name, rows and bytes."""
        listed = self._channel.call(lambda server: list(server.client.list_flights(options=server.options)))
        return Rows(
            Report(
                table=b".".join(info.descriptor.path).decode(),
                rows=info.total_records,
                bytes=info.total_bytes,
            )
            for info in listed
        )

    def transaction(self, id: str | None = None, *, keep_alive: bool = False) -> "Transaction":
        """Begins a transaction or, given its id, joins one that is open.

        With `keep_alive`, it does not expire while its `with` block runs.
        """
        transaction = Transaction(self._channel, id or self._channel.act("begin", {}).transaction, keep_alive)
        transaction._settings = self._settings
        return transaction

    def action(self, name: str, /, **body: Any) -> Report:
        """Runs any action by name. It is repeated after a broken connection only if it has a request_id."""
        return self._channel.act(name, body, repeatable=bool(body.get("request_id")))

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<flightd.Connection to {self._channel.url}>"


class Transaction(Session):
    """Reads one snapshot, and commits all its writes or none. A `with` block commits unless it raises."""

    def __init__(self, channel: Channel, id: str, keep_alive: bool = False) -> None:
        super().__init__(channel, id)
        self.id = id
        self._keep_alive = keep_alive
        self._ended = threading.Event()

    def commit(self, *, note: str | None = None, request_id: str | None = None) -> Report:
        """Returns the new `versions` by table."""
        self._ended.set()
        # With an id that follows from the transaction's, a second commit returns the first one's outcome.
        body = {"transaction": self.id, "note": note, "request_id": request_id or f"commit-{self.id}"}
        return self._channel.act("commit", body)

    def rollback(self) -> None:
        self._ended.set()
        self._channel.act("rollback", {"transaction": self.id}, repeatable=False)

    def __enter__(self) -> Self:
        if self._keep_alive:
            keep_alive_until(self._ended, self._channel, self.id)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._ended.is_set():
            return
        if failure is None:
            self.commit()
            return
        with suppress(Error):  # The block's exception matters more, and the transaction expires anyway.
            self.rollback()


def keep_alive_until(done: threading.Event, channel: Channel, transaction: str) -> None:
    def beat() -> None:
        pause = 0.0
        while not done.wait(pause):
            try:
                pause = channel.act("keep_alive", {"transaction": transaction}).idle_seconds / 4
            except UnavailableError:
                pause = 1
            except Error:  # The next call in the transaction reports it.
                return

    threading.Thread(target=beat, daemon=True).start()
