"""Standbys and replicas as an operator meets them: flags, tokens and TLS, health, metrics and restarts."""

import copy
import signal
import subprocess

import grpc
import pyarrow as pa
import pyarrow.flight as flight
import pytest
from adbc_driver_flightsql import dbapi
from guarded import Guarded, token_command
from helpers import eventually, refused
from test_monitoring import WATCHED, logged, scrape

from benchmarks.server import BINARY, Server

ROWS = pa.table({"x": range(1000)})
SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


@pytest.fixture
def store(tmp_path):
    (tmp_path / "store").mkdir()
    return ["--store", tmp_path / "store"]


def refusal(data, *flags):
    command = [BINARY, "serve", "--data", data, "--listen", "127.0.0.1:0", *flags]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode
    return ended.stderr


def test_wrong_flags_are_refused(tmp_path, store):
    data = tmp_path / "data"
    assert "need --store" in refusal(data, "--standby")
    assert "can't be used together" in refusal(data, *store, "--standby", "--replica")
    assert "at least 300ms" in refusal(data, *store, "--failover", "1ms")
    assert "--advertise must be one address" in refusal(data, *store, "--advertise", "http://db1")
    assert "a data folder of its own" in refusal(store[1], *store, "--replica")


def test_what_a_primary_advertises(tmp_path, store):
    with Server(tmp_path / "a", *store, "--advertise", "db1.invalid:9000") as server:
        assert server.act("role")["primary"] == "grpc://db1.invalid:9000"
    with Server(tmp_path / "a", *store, "--listen", "localhost:0") as server:
        assert server.act("role")["primary"] == "grpc://localhost:" + server.url.split(":")[-1]


def test_health_and_metrics_follow_a_handover_and_the_old_primary_rejoins(tmp_path, store, log):
    with (
        Server(tmp_path / "a", *store) as a,
        Server(tmp_path / "b", *store, "--standby", *WATCHED, log=log) as b,
        grpc.insecure_channel(b.url.removeprefix("grpc://"), [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        [url] = [line["url"] for line in logged(log, "serving metrics")]
        a.put("t", ROWS)
        assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == SERVING
        watch = channel.unary_stream("/grpc.health.v1.Health/Watch")(b"\x0a\x0fflightd.primary")
        assert next(watch) == NOT_SERVING
        before = scrape(url)
        assert (before['role{role="standby"}'], before["serving"], before["epoch"]) == (1, 1, 1)
        assert 0 <= before["lag_seconds"] < 10
        with refused(flight.FlightUnavailableError, "not primary: ", a.url):
            b.put("t", ROWS)

        assert a.stop() == 0
        assert next(watch) == SERVING
        after = scrape(url)
        assert (after['role{role="standby"}'], after['role{role="primary"}'], after["epoch"]) == (0, 1, 2)
        version = b.put("t", ROWS)["version"]

        a.start()
        assert a.act("role").items() >= {"role": "standby", "primary": b.url}.items()
        assert a.get("t", min_version=version).num_rows == 2000
        assert not logged(log, "a call failed")


def test_a_refused_second_primary_is_refused_again(tmp_path, store):
    with Server(tmp_path / "a", *store):
        for _ in range(2):
            assert "--standby" in refusal(tmp_path / "b", *store)


def test_a_standby_that_was_the_primary_goes_on_at_once(tmp_path, store):
    with Server(tmp_path / "a", *store, "--failover", "1h") as server:
        server.stop(signal.SIGKILL)
        server.flags = (*store, "--standby")
        server.start()
        assert server.act("role")["role"] == "primary"


def test_adbc_reads_on_a_replica_with_its_defaults(tmp_path, store):
    with Server(tmp_path / "a", *store) as primary:
        primary.put("t", ROWS)
        with (
            Server(tmp_path / "b", *store, "--replica") as replica,
            dbapi.connect(replica.url) as connection,
            connection.cursor() as cursor,
        ):
            for end in (connection.commit, connection.rollback):
                assert cursor.execute("SELECT count(*) FROM t").fetchall() == [(1000,)]
                end()
            with pytest.raises(dbapi.Error, match=primary.url):
                cursor.execute("DELETE FROM t WHERE x = 1")


def test_a_replica_has_the_primarys_tokens_and_sends_it_filters(tmp_path, store):
    with Guarded(tmp_path, *store) as primary:
        primary.create("t", ROWS.schema, cluster_by="auto")
        version = primary.put("t", ROWS)["version"]
        replica = copy.copy(primary)
        replica.data, replica.flags = tmp_path / "replica", (*primary.flags, "--replica")
        replica.start()
        with replica:
            with refused(flight.FlightUnauthenticatedError, "token"):
                replica.holding(None).get("t")
            reader = replica.holding(primary.issue("reader", "--read", "t"))

            def may_read():
                try:
                    return reader.get("t", min_version=version).num_rows == 1000
                except flight.FlightUnauthenticatedError:
                    return False

            eventually(may_read)
            for x in range(5):
                reader.get("t", where=f"x = {x}")
            eventually(lambda: primary.act("describe", table="t")["learned"]["filters"] == 5)
            with refused(flight.FlightUnauthorizedError, "only a standby or a replica"):
                primary.act("report_filters", table_id=1)

            primary.issue("other", "--read", "t")
            eventually(lambda: "other" in token_command(replica.data, "list"))
            with pytest.raises(subprocess.CalledProcessError) as failed:
                token_command(replica.data, "revoke", "other")
            assert "revoke it on the primary too" in failed.value.stderr

            token_command(primary.data, "revoke", "reader")
            eventually(lambda: not may_read())
