"""Transactions and settings through restarts, proxies and failures."""

import base64
import contextlib
import glob
import itertools
import json
import random
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import adbc_driver_flightsql.dbapi as adbc
import flightd
import grpc
import pyarrow as pa
import pyarrow.flight as flight
import pytest
from helpers import eventually

from benchmarks.server import Server

COOKIES = {"adbc.flight.sql.rpc.with_cookie_middleware": "true"}
ONE_ROW = pa.table({"id": [7]})
FABRIC = "spark.microsoft.delta.optimize.clustering.strategy.incremental"


def fill(server, name):
    server.put(name, pa.table({"id": range(1000)}))


def restart(server):
    server.stop(signal.SIGKILL)
    server.flags = ("--listen", server.url.removeprefix("grpc://"))
    server.start()


def await_server(connection):
    def answers():
        with contextlib.suppress(adbc.Error):
            return connection.adbc_get_table_types()

    eventually(answers)


@contextlib.contextmanager
def proxy(server, drop=(), loses=lambda method: False):
    """Passes each call on over a new connection, without the request headers in `drop`, and without the
    reply's headers where `loses` says so."""

    class Forward(grpc.GenericRpcHandler):
        def service(self, details):
            def forward(requests, context):
                headers = [pair for pair in details.invocation_metadata if pair[0] not in drop]
                options = [
                    ("grpc.enable_http_proxy", 0),
                    ("grpc.use_local_subchannel_pool", 1),
                    ("grpc.primary_user_agent", dict(headers).get("user-agent", "proxy")),
                ]
                with grpc.insecure_channel(server.url.removeprefix("grpc://"), options) as channel:
                    replies = channel.stream_stream(details.method)(requests, metadata=headers)
                    context.send_initial_metadata(() if loses(details.method) else replies.initial_metadata())
                    try:
                        yield from replies
                    except grpc.RpcError:
                        context.abort(replies.code(), replies.details())

            return grpc.stream_stream_rpc_method_handler(forward)

    with ThreadPoolExecutor(4) as threads:
        front = grpc.server(threads, [Forward()])
        port = front.add_insecure_port("127.0.0.1:0")
        front.start()
        try:
            yield f"grpc://127.0.0.1:{port}"
        finally:
            front.stop(0).wait()


def test_a_restart_commits_nothing_and_keeps_settings(own_server):
    fill(own_server, "t")
    with adbc.connect(own_server.url) as connection, connection.cursor() as cursor:
        cursor.execute("SET layout = hilbert")
        cursor.execute("DELETE FROM t WHERE id = 1")
        restart(own_server)
        await_server(connection)
        with pytest.raises(adbc.Error, match="not open"):
            cursor.execute("DELETE FROM t WHERE id = 1")
        with pytest.raises(adbc.Error, match="not open"):
            cursor.adbc_ingest("t", ONE_ROW, "replace")
        connection.rollback()
        for end, rows in [(connection.rollback, 1000), (connection.commit, 1)]:
            cursor.adbc_ingest("t", ONE_ROW, "replace")
            end()
            assert own_server.get("t").num_rows == rows
        assert cursor.execute("SET").fetchall() == [("layout", "hilbert")]


def test_an_expired_transaction_is_freed_and_commits_nothing(tmp_path):
    with (
        Server(tmp_path, "--transaction-idle", "500ms") as server,
        adbc.connect(server.url) as unused,
        adbc.connect(server.url) as connection,
        connection.cursor() as cursor,
    ):
        cursor.adbc_ingest("t", ONE_ROW)
        # Path.rglob would fail if the table's folder went during its walk.
        eventually(lambda: not glob.glob("**/*.parquet", root_dir=tmp_path, recursive=True))
        with pytest.raises(adbc.Error, match="not open"):
            cursor.adbc_ingest("t", ONE_ROW)
        connection.rollback()
        assert list(server.client.list_flights()) == []
        assert unused.execute("SELECT 1").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("drop", "options"), [((), {}), (("user-agent",), {}), ((), COOKIES), (("authorization",), COOKIES)]
)
def test_a_proxy_may_swap_connections(server, name, drop, options):
    fill(server, name)
    with (
        proxy(server, drop) as url,
        adbc.connect(url, db_kwargs=options) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute("SET layout = zorder")
        for end, rows in [(connection.rollback, 1000), (connection.commit, 1)]:
            cursor.adbc_ingest(name, ONE_ROW, "replace")
            assert server.get(name).num_rows == 1000
            end()
            assert server.get(name).num_rows == rows
        assert cursor.execute("SET").fetchall() == [("layout", "zorder")]


def test_the_driver_may_miss_the_headers_of_streaming_calls(server, name):
    gets = itertools.count()

    def loses(method):
        return method.endswith("DoAction") or method.endswith("DoGet") and next(gets) < 2

    fill(server, name)
    with proxy(server, loses=loses) as url, adbc.connect(url) as connection, connection.cursor() as cursor:
        connection.commit()
        for end, rows in [(connection.rollback, 1000), (connection.rollback, 1000), (connection.commit, 1)]:
            cursor.adbc_ingest(name, ONE_ROW, "replace")
            assert server.get(name).num_rows == 1000
            end()
            assert server.get(name).num_rows == rows
        cursor.execute(f"DELETE FROM {name}")
        connection.rollback()
    assert server.get(name) == ONE_ROW


def test_a_missed_begin_and_a_restart_commit_nothing(own_server):
    fill(own_server, "t")
    with (
        proxy(own_server, loses=lambda method: method.endswith("DoAction")) as url,
        adbc.connect(url) as connection,
        connection.cursor() as cursor,
    ):
        restart(own_server)
        with pytest.raises(adbc.Error, match="not open"):
            cursor.execute("DELETE FROM t")
    assert own_server.get("t").num_rows == 1000


def test_a_proxy_that_drops_the_session_loses_nothing(server, name):
    fill(server, name)
    with (
        proxy(server, ["authorization"]) as url,
        adbc.connect(url) as connection,
        connection.cursor() as cursor,
    ):
        with pytest.raises(adbc.Error, match="keeps no settings"):
            cursor.execute("SET layout = zorder")
        with pytest.raises(adbc.Error, match=next(iter(COOKIES))):
            cursor.adbc_ingest(name, ONE_ROW, "replace")
    assert server.get(name).num_rows == 1000


def test_a_prepared_statement_follows_autocommit(server, name):
    fill(server, name)
    with adbc.connect(server.url, autocommit=True) as connection, connection.cursor() as cursor:
        for i, (autocommit, rows) in enumerate([(True, 999), (False, 999), (True, 997)]):
            if autocommit and i > 0:
                connection.adbc_connection.commit()
            connection.adbc_connection.set_autocommit(autocommit)
            cursor.execute(f"DELETE FROM {name} WHERE id = ?", (i,))
            assert server.get(name).num_rows == rows


@pytest.mark.parametrize("login", ["bearer", "password"])
def test_a_session_with_a_token(guarded, name, login):
    fill(guarded, name)
    token = guarded.issue("session", "--admin", name)
    options = {"adbc.flight.sql.client_option.tls_root_certs": guarded.cert.read_text()} | {
        "bearer": {"adbc.flight.sql.authorization_header": f"Bearer {token}"},
        "password": {"username": "me", "password": token},
    }[login]
    with adbc.connect(guarded.url, db_kwargs=options) as connection, connection.cursor() as cursor:
        for end, rows in [(connection.rollback, 1000), (connection.commit, 1)]:
            cursor.adbc_ingest(name, ONE_ROW, "replace")
            end()
            assert guarded.get(name).num_rows == rows


def test_a_session_gives_no_rights(guarded, name):
    fill(guarded, name)
    session = "~flightd-session=eyJzZXR0aW5ncyI6e319"
    assert guarded.holding(guarded.token + session).get(name).num_rows == 1000
    with pytest.raises(flight.FlightUnauthenticatedError):
        guarded.holding("none" + session).get(name)


def test_nothing_is_committed_after_a_failed_commit(server, name):
    fill(server, name)
    with adbc.connect(server.url) as connection, connection.cursor() as cursor:
        delete = f"DELETE FROM {name} WHERE id < 10"
        cursor.execute(delete)
        server.act("delete", table=name, where="id = 1")
        with pytest.raises(adbc.Error, match="conflict:.*open another.*autocommit=True"):
            connection.commit()
        with pytest.raises(adbc.Error, match="not open"):
            cursor.execute(delete)
        with pytest.raises(adbc.Error, match="not open"):
            cursor.adbc_ingest(name, ONE_ROW, "replace")
        # The driver has forgotten its transaction, and refuses this without a call to the server.
        with pytest.raises(adbc.Error, match="missing a valid transaction"):
            connection.rollback()
    assert server.get(name).num_rows == 999
    with adbc.connect(server.url, autocommit=True) as connection:
        connection.execute(delete)
    assert server.get(name).num_rows == 990


def test_half_a_batch_cannot_be_committed(server, name):
    server.act("sql", statement=f"CREATE TABLE {name} AS SELECT CAST(1 AS INT) AS id")
    update, rows = f"UPDATE {name} SET id = ?", [(7,), (8,), (2**40,), (9,)]
    with adbc.connect(server.url) as connection, connection.cursor() as cursor:
        with pytest.raises(adbc.Error, match="overflow.*roll back"):
            cursor.executemany(update, rows)
        connection.rollback()
        cursor.executemany(update, rows[:2])
        connection.commit()
        with pytest.raises(adbc.Error, match="overflow"):
            cursor.executemany(update, rows[:1] + rows[2:])
        with pytest.raises(adbc.Error, match="not open"):
            connection.commit()
    assert server.get(name)["id"].to_pylist() == [8]


def test_an_ingest_of_no_batches(server, name):
    data = pa.Table.from_batches([], ONE_ROW.schema)
    with adbc.connect(server.url, autocommit=True) as connection, connection.cursor() as cursor:
        with pytest.raises(adbc.Error, match="sent nothing") as refusal:
            cursor.adbc_ingest(name, data)
        [advice] = re.findall(r"pyarrow\.\S+ schema=data.schema\)", str(refusal.value))
        assert cursor.adbc_ingest(name, eval(advice, {"pyarrow": pa, "data": data})) == 0
    assert server.get(name) == data


def test_a_set_that_cannot_last_is_refused(server):
    with pytest.raises(pa.ArrowInvalid, match="keeps no settings"):
        server.act("sql", statement="SET layout = hilbert")
    with adbc.connect(server.url, autocommit=True) as connection, connection.cursor() as cursor:
        with pytest.raises(adbc.Error, match="with execute"):
            cursor.executescript("SET layout = hilbert")
        with pytest.raises(adbc.Error, match="shorter value"):
            cursor.execute(f"SET layout = 'hilbert{' ' * 4000}'")
        assert cursor.execute("SET").fetchall() == []


def test_the_python_package_keeps_its_settings(server, db, name):
    server.put(name, pa.table({"n": random.Random(1).sample(range(1 << 40), 20_000)}))
    db.sql(f"ALTER TABLE {name} CLUSTER BY (n)")
    db.sql("SET target_file_bytes = '8KiB'")
    with db.transaction() as transaction:
        assert transaction.sql(f"OPTIMIZE {name} FULL").files_added > 1
    with flightd.connect(server.url) as other:
        assert other.sql("SET").settings == []
    db.sql("RESET")
    assert db.sql("SET").settings == []


def test_a_script_from_fabric(server, name):
    with adbc.connect(server.url, autocommit=True) as connection, connection.cursor() as cursor:
        for suffix, value in [
            ("", "FALSE"),
            (".autoRecluster", "TRUE"),
            (".autoRecluster.minOffendingFiles", "6"),
            (".autoRecluster.minOverlapThreshold", "0.5"),
        ]:
            cursor.execute(f"SET {FABRIC}{suffix} = {value}")
        assert dict(cursor.execute("SET").fetchall()) == {
            "incremental": "FALSE",
            "auto_recluster": "TRUE",
            "min_offending_files": "6",
            "min_overlap_threshold": "0.5",
        }
        cursor.execute(
            f"CREATE TABLE {name} (id INT) USING DELTA CLUSTER BY (id) TBLPROPERTIES (auto_optimize = false)"
        )
        cursor.execute(f"INSERT INTO {name} VALUES {', '.join(f'({i})' for i in range(100))}")

        def rewritten(statement):
            return cursor.execute(statement).fetch_arrow_table()["rows_rewritten"][0].as_py()

        assert rewritten(f"OPTIMIZE {name}") == 100
        cursor.execute(f"INSERT INTO {name} VALUES (50)")
        assert rewritten(f"OPTIMIZE {name}") == 101
        cursor.execute(f"RESET {FABRIC}")
        cursor.execute(f"DELETE FROM {name} WHERE id = 1")
        assert rewritten(f"OPTIMIZE {name}") == 0
        assert rewritten(f"REORG TABLE {name} WHERE id >= 0 APPLY (PURGE)") == 100
        properties = dict(cursor.execute(f"SHOW TBLPROPERTIES {name}").fetchall())
        assert (properties["layout"], properties["auto_optimize"]) == ("tree", "false")
        assert cursor.execute(f"SHOW TBLPROPERTIES {name} ('{FABRIC}')").fetchall() == [
            ("incremental", "true")
        ]
        with pytest.raises(adbc.Error, match="DELTA"):
            cursor.execute("CREATE TABLE never (id INT) USING CSV")


def test_only_its_own_token_ends_a_sessions_transaction(guarded, name):
    def act(token, action):
        return [result.body.to_pybytes() for result in guarded.holding(token).client.do_action((action, b""))]

    transaction = guarded.act("begin")["transaction"]
    state = json.dumps({"transaction": transaction, "settings": {}}).encode()
    session = "~flightd-session=" + base64.urlsafe_b64encode(state).decode().rstrip("=")
    with pytest.raises(flight.FlightUnauthorizedError):
        act(guarded.issue("other", "--admin", name) + session, "CloseSession")
    guarded.act("keep_alive", transaction=transaction)
    act(guarded.token + session, "CloseSession")
    with pytest.raises(pa.ArrowKeyError, match="not open"):
        guarded.act("keep_alive", transaction=transaction)
