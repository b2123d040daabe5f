"""The servers of a connection, and which of them takes a call."""

import enum
import json
import random
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import Any

import pyarrow as pa
import pyarrow.flight as flight

from ._errors import Error, InvalidError, UnavailableError, typed_errors

Headers = list[tuple[bytes, bytes]]

# How long a server may take to say its role, and to catch up with the store.
ROLE_SECONDS = 2
CATCH_UP_SECONDS = 10
# The first survey waits this long for the others once the primary has answered, to compare their stores.
COMPARE_SECONDS = 0.1
# How long calls stay with their second choice of server before the next search for the first.
SECOND_CHOICE_SECONDS = 5


class Need(enum.Enum):
    """Which server a call needs."""

    # An upload, which a refusal could use up.
    PRIMARY = enum.auto()
    # The primary or, while there is none, a follower. That refuses the call if it is a write.
    LATEST = enum.auto()
    # A scan that may lag behind other connections' writes.
    ANY = enum.auto()


class NoServerError(UnavailableError):
    """No server could take the call, so it was not sent."""


class Server:
    def __init__(self, url: str, roots: bytes | None, headers: Headers, *, has_peers: bool) -> None:
        self.url, self.headers = url, headers
        self.expect(primary=False)
        # A frozen server leaves its connections open, and only pings show that. A lone one may be behind a
        # proxy, and by default those allow a ping every five minutes.
        ping_ms, answer_ms = (2000, 5000) if has_peers else (360_000, 60_000)
        options: dict[str, int | str] = {
            # By default gRPC fails calls for up to two minutes before it dials again.
            "grpc.initial_reconnect_backoff_ms": 100,
            "grpc.max_reconnect_backoff_ms": 1000,
            "grpc.keepalive_time_ms": ping_ms,
            "grpc.keepalive_timeout_ms": answer_ms,
            "grpc.http2.ping_timeout_ms": answer_ms,
            "grpc.http2.max_pings_without_data": 0,
            "grpc.primary_user_agent": "flightd-python",  # The server words its advice for it.
        }
        if has_peers:
            options["grpc.min_reconnect_backoff_ms"] = answer_ms  # It is the time limit of a dial.
        settings: dict[str, Any] = {"tls_root_certs": roots, "generic_options": list(options.items())}
        self.client = flight.FlightClient(url, **settings)
        # `missed` is replaced after each call to another server. This one has all that the connection has
        # written or read if it began to catch up after that, and `caught_up` is then the same object.
        self.missed, self.caught_up = object(), object()

    def expect(self, *, primary: bool) -> None:
        """A primary may come back as a standby at the same address. The header makes that refuse reads."""
        self.options = flight.FlightCallOptions(
            headers=[*self.headers, (b"flightd-require", b"primary")] if primary else self.headers,
            # gRPC leaves a small message wherever it was read to. Only a misaligned buffer is copied.
            read_options=pa.ipc.IpcReadOptions(ensure_alignment=pa.ipc.Alignment.DataTypeSpecific),
        )

    def role(self, *, catch_up: bool = False) -> dict[str, Any]:
        action = flight.Action("role", b'{"catch_up": true}' if catch_up else b"{}")
        seconds = CATCH_UP_SECONDS if catch_up else ROLE_SECONDS
        options = flight.FlightCallOptions(timeout=seconds, headers=self.headers)
        with typed_errors():
            try:
                *_, result = self.client.do_action(action, options)
            except flight.FlightTimedOutError:
                raise UnavailableError(f"no answer in {seconds} s") from None
        role: dict[str, Any] = json.loads(result.body.to_pybytes())
        return role


class Servers:
    """Only the addresses that the user gave are ever dialed, whatever a server says of the primary's.

    Threads may share it. Two that search at once only repeat each other's work.
    """

    def __init__(self, urls: Sequence[str], roots: bytes | None, headers: Headers) -> None:
        self.all = [Server(url, roots, headers, has_peers=len(urls) > 1) for url in urls]
        #: The first server that answered, and the identity of its store.
        self.first: tuple[str, str | None] | None = None
        self.forget()

    def forget(self) -> None:
        """Makes the next call search again."""
        self.primary: Server | None = None
        self.follower: Server | None = None
        self.searched = -float("inf")

    def pick(self, need: Need) -> Server:
        if len(self.all) == 1:
            return self.all[0]
        primary, follower, states = self.primary, self.follower, ""
        first_choice, second = (follower, primary) if need is Need.ANY else (primary, follower)
        recent = time.monotonic() - self.searched < SECOND_CHOICE_SECONDS
        if not first_choice and not (second and recent and need is not Need.PRIMARY):
            primary, follower, states = self.search(need)
        if primary and not (follower and need is Need.ANY):
            return primary
        if not follower or need is Need.PRIMARY:
            raise NoServerError(states)
        missed = follower.missed
        if need is Need.LATEST or follower.caught_up is not missed:
            try:
                follower.role(catch_up=True)
            except UnavailableError as error:
                raise NoServerError(f"{follower.url} cannot catch up: {error}") from None
            follower.caught_up = missed
        return follower

    def called(self, server: Server) -> None:
        for other in self.all:
            if other is not server:
                other.missed = object()

    def search(self, need: Need) -> tuple[Server | None, Server | None, str]:
        """Returns the primary and one follower, of those that serve, and each server's state in words."""
        serving: dict[bool, list[Server]] = {True: [], False: []}
        states, refusals = [], []
        for server, answer in self.survey(need).items():
            if isinstance(answer, Error):
                refusals += [] if isinstance(answer, UnavailableError) else [answer]
                states.append(f"{server.url}: {answer}")
                continue
            self.first = self.first or (server.url, answer.get("store"))
            if answer.get("store") != self.first[1]:
                raise InvalidError(
                    f"{self.first[0]} and {server.url} serve different stores; list the servers of one"
                )
            server.expect(primary=answer["role"] == "primary")
            if answer["serving"]:
                serving[answer["role"] == "primary"].append(server)
            states.append(f"{server.url} is a {answer['role']}{'' if answer['serving'] else ' out of touch'}")
        if refusals and not serving[True] and not serving[False]:
            raise refusals[0]
        primary, follower = (random.choice(found) if found else None for found in serving.values())
        self.primary, self.follower, self.searched = primary, follower, time.monotonic()
        return primary, follower, "; ".join(states)

    def survey(self, need: Need) -> dict[Server, dict[str, Any] | Error]:
        """Asks all servers at once, and does not wait for a frozen one once it has the primary."""

        def ask(server: Server) -> dict[str, Any] | Error:
            try:
                return server.role()
            except Error as error:
                return error

        def is_primary(answer: dict[str, Any] | Error) -> bool:
            return isinstance(answer, dict) and answer["role"] == "primary" and bool(answer["serving"])

        pool = ThreadPoolExecutor(len(self.all))
        asked = {server: pool.submit(ask, server) for server in self.all}
        pool.shutdown(wait=False)
        pending = set(asked.values())
        while pending:
            done, pending = wait(pending, return_when=FIRST_COMPLETED)
            if any(is_primary(future.result()) for future in done):
                wait(pending, COMPARE_SECONDS if not self.first or need is Need.ANY else 0)
                break
        return {server: future.result() for server, future in asked.items() if future.done()}
