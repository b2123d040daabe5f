"""Calls to one server, with its credentials, retries and typed errors."""

import json
import time
import uuid
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.flight as flight

from ._display import Report
from ._errors import UnavailableError, typed_errors
from ._json import command

T = TypeVar("T")
OnProgress = Callable[[Report], object]

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 5


def identified(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a write with a request_id, which makes it safe to repeat."""
    return {**fields, "request_id": fields.get("request_id") or uuid.uuid4().hex}


class Channel:
    """It may be shared by threads. A pickled one connects anew, and holds the token."""

    def __init__(self, url: str, token: str | None, roots: bytes | None, retries: int) -> None:
        self.url, self.token, self.roots, self.retries = url, token, roots, retries
        # By default gRPC fails calls for up to two minutes before it dials again.
        redial = [("grpc.initial_reconnect_backoff_ms", 100), ("grpc.max_reconnect_backoff_ms", 1000)]
        agent = ("grpc.primary_user_agent", "flightd-python")  # The server words its advice for it.
        settings: dict[str, Any] = {"tls_root_certs": roots, "generic_options": [*redial, agent]}
        self.client = flight.FlightClient(url, **settings)
        self.options = flight.FlightCallOptions(
            headers=[(b"authorization", f"Bearer {token}".encode())] if token else [],
            # gRPC leaves a small message wherever it was read to. Only a misaligned buffer is copied.
            read_options=pa.ipc.IpcReadOptions(ensure_alignment=pa.ipc.Alignment.DataTypeSpecific),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Channel, (self.url, self.token, self.roots, self.retries)

    def call(self, attempt: Callable[[], T], request_id: str | None = None, *, repeatable: bool = True) -> T:
        """Runs attempt, and again after a pause each time that the server cannot be reached."""
        failures = 0
        while True:
            try:
                with typed_errors():
                    return attempt()
            except UnavailableError as error:
                if failures >= self.retries or not repeatable:
                    cause = f"cannot reach flightd at {self.url}: {error}{tls_hint(self.url, str(error))}"
                    raise unavailable(cause, request_id) from None
            time.sleep(min(FIRST_PAUSE_SECONDS * 2**failures, LONGEST_PAUSE_SECONDS))
            failures += 1

    def act(
        self, name: str, body: Mapping[str, Any], progress: OnProgress | None = None, repeatable: bool = True
    ) -> Report:
        """Returns an action's outcome."""
        action = flight.Action(name, command(body))

        def attempt() -> Report:
            outcome = Report()
            for result in self.client.do_action(action, self.options):
                outcome = parse(result.body)
                if progress and "progress" in outcome:
                    progress(outcome.progress)
            return outcome

        return self.call(attempt, body.get("request_id"), repeatable=repeatable)

    def plan(self, request: Mapping[str, Any]) -> flight.FlightInfo:
        descriptor = flight.FlightDescriptor.for_command(command(request))
        return self.call(lambda: self.client.get_flight_info(descriptor, self.options))

    def schema(self, request: Mapping[str, Any]) -> pa.Schema:
        """Unlike plan, this makes a transaction depend on no rows."""
        descriptor = flight.FlightDescriptor.for_command(command(request))
        return self.call(lambda: self.client.get_schema(descriptor, self.options)).schema


def tls_hint(url: str, failure: str) -> str:
    """gRPC reports a disagreement over TLS as it does a server that is down."""
    if "certificate verify failed" in failure:
        return "; give the certificate to trust as tls_root_certs, or in FLIGHTD_TLS_CA"
    if "handshake failed" in failure.lower():
        return "; if the server has no TLS, write grpc://"
    if "failed to connect" in failure and "refused" not in failure and not url.startswith("grpc+tls"):
        return "; if the server has TLS, write grpc+tls://"
    return ""


def unavailable(cause: str, request_id: str | None) -> UnavailableError:
    advice = f"; the write may have landed, so repeat it with request_id={request_id!r}" if request_id else ""
    error = UnavailableError(cause + advice)
    error.request_id = request_id
    return error


def parse(reply: pa.Buffer) -> Report:
    outcome: Report = json.loads(reply.to_pybytes(), object_hook=Report)
    return outcome
