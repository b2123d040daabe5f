"""Calls to a connection's servers, with its credentials, retries and typed errors."""

import json
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.flight as flight

from ._display import Report
from ._errors import NotFoundError, UnavailableError, typed_errors
from ._json import command
from ._servers import Need, NoServerError, Server, Servers

T = TypeVar("T")
OnProgress = Callable[[Report], object]

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 5
SEARCH_PAUSE_SECONDS = 0.2
# A server whose message starts so has done nothing.
REFUSALS = ("not primary: ", "out of touch: ", "behind: ")


def identified(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a write with a request_id, which makes it safe to repeat."""
    return {**fields, "request_id": fields.get("request_id") or uuid.uuid4().hex}


@dataclass(frozen=True)
class Settings:
    """The arguments of `connect`, once checked."""

    urls: tuple[str, ...]
    token: str = field(repr=False)
    roots: bytes | None
    retries: int
    wait: float
    spread_reads: bool


class Channel:
    """It may be shared by threads. A pickled one connects anew, and holds the token."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.url = settings, ",".join(settings.urls)
        headers = [(b"authorization", f"Bearer {settings.token}".encode())] if settings.token else []
        self.servers = Servers(settings.urls, settings.roots, headers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Channel, (self.settings,)

    def close(self) -> None:
        for server in self.servers.all:
            server.client.close()

    def call(
        self,
        attempt: Callable[[Server], T],
        request_id: str | None = None,
        *,
        repeatable: bool = True,
        need: Need = Need.LATEST,
    ) -> T:
        """Runs attempt on a server, and again after a pause each time that it is unavailable.

        An attempt that may have taken effect is followed by another only if the call is repeatable.
        """
        outage: Outage | None = None
        while True:
            server = None
            try:
                server = self.servers.pick(need)
                with typed_errors():
                    return attempt(server)
            except UnavailableError as error:
                self.servers.forget()
                outage = outage or Outage(self, repeatable)
                if (pause := outage.pause_after(error)) is None:
                    cause = explain(error, server.url if server else self.url)
                    raise unavailable(cause, request_id, unknown=outage.unknown) from None
            except NotFoundError as error:
                if outage and str(error).startswith("the transaction is not open"):
                    raise NotFoundError(
                        "the transaction is not open, as its server was lost; nothing was committed, "
                        "so begin a new one"
                    ) from None
                raise
            finally:
                if server:
                    self.servers.called(server)
            time.sleep(pause)

    def read(self, request: bytes, attempt: Callable[[Server], T]) -> T:
        """Is `call` for a scan, which may go to a follower unless it is in a transaction."""
        spreads = self.settings.spread_reads and b'"transaction"' not in request
        return self.call(attempt, need=Need.ANY if spreads else Need.LATEST)

    def get(self, ticket: bytes) -> flight.FlightStreamReader:
        return self.read(ticket, lambda server: server.client.do_get(flight.Ticket(ticket), server.options))

    def act(
        self, name: str, body: Mapping[str, Any], progress: OnProgress | None = None, repeatable: bool = True
    ) -> Report:
        """Returns an action's outcome."""
        action = flight.Action(name, command(body))

        def attempt(server: Server) -> Report:
            outcome = Report()
            for result in server.client.do_action(action, server.options):
                outcome = parse(result.body)
                if progress and "progress" in outcome:
                    progress(outcome.progress)
            return outcome

        return self.call(attempt, body.get("request_id"), repeatable=repeatable)

    def plan(self, request: Mapping[str, Any]) -> flight.FlightInfo:
        descriptor = flight.FlightDescriptor.for_command(text := command(request))
        return self.read(text, lambda server: server.client.get_flight_info(descriptor, server.options))

    def schema(self, request: Mapping[str, Any]) -> pa.Schema:
        """Unlike plan, this makes a transaction depend on no rows."""
        descriptor = flight.FlightDescriptor.for_command(command(request))
        return self.call(lambda server: server.client.get_schema(descriptor, server.options)).schema

    def primary_url(self) -> str:
        """Returns the address for a driver that takes only one. While there is no primary, a follower's."""
        return self.call(lambda server: server.url)


class Outage:
    """The failures of one call. A search for a server is bounded by `wait`, and all else by `retries`."""

    def __init__(self, channel: Channel, repeatable: bool) -> None:
        self.channel, self.repeatable = channel, repeatable
        self.failures = 0
        self.deadline: float | None = None
        #: Whether an attempt may have taken effect.
        self.unknown = False

    def pause_after(self, error: UnavailableError) -> float | None:
        """Returns the seconds until the next attempt, or None to give up."""
        settings, harmless = self.channel.settings, did_nothing(error)
        self.unknown = self.unknown or not harmless
        # Until some server has said its role, the addresses may just be wrong.
        if harmless and self.channel.servers.first:
            self.deadline = self.deadline or time.monotonic() + settings.wait
            return SEARCH_PAUSE_SECONDS if time.monotonic() < self.deadline else None
        if self.failures >= settings.retries or not self.repeatable:
            return None
        self.failures, self.deadline = self.failures + 1, None
        return float(min(FIRST_PAUSE_SECONDS * 2 ** (self.failures - 1), LONGEST_PAUSE_SECONDS))


def did_nothing(error: UnavailableError) -> bool:
    return isinstance(error, NoServerError) or str(error).startswith((*REFUSALS, "failed to connect"))


def explain(error: UnavailableError, url: str) -> str:
    if str(error).startswith(REFUSALS):
        return f"flightd at {url} refused the call: {error}"
    cause = (
        "no server can take the call"
        if isinstance(error, NoServerError)
        else f"cannot reach flightd at {url}"
    )
    return f"{cause}: {error}{tls_hint(url, str(error))}"


def tls_hint(url: str, failure: str) -> str:
    """gRPC reports a disagreement over TLS as it does a server that is down."""
    if "certificate verify failed" in failure:
        return "; give the certificate to trust as tls_root_certs, or in FLIGHTD_TLS_CA"
    if "handshake failed" in failure.lower():
        return "; if the server has no TLS, write grpc://"
    if "failed to connect" in failure and "refused" not in failure and url.startswith(("grpc:", "grpc+tcp:")):
        return "; if the server has TLS, write grpc+tls://"
    return ""


def unavailable(cause: str, request_id: str | None, *, unknown: bool) -> UnavailableError:
    if request_id and unknown:
        cause += f"; the outcome is unknown: the write may have landed, so repeat it with {request_id=}"
    elif request_id:
        cause += "; nothing was written"
    error = UnavailableError(cause)
    error.request_id, error.outcome_unknown = request_id, unknown
    return error


def parse(reply: pa.Buffer) -> Report:
    outcome: Report = json.loads(reply.to_pybytes(), object_hook=Report)
    return outcome
