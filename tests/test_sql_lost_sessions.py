"""ADBC goes on in autocommit after some failures. The server must not let it write then."""

import adbc_driver_flightsql.dbapi as adbc
import pyarrow as pa
import pytest
from test_sql_sessions import COOKIES, ONE_ROW, await_server, fill, restart


def assert_writes_are_refused(server, cursor, message):
    with pytest.raises(adbc.Error, match=message):
        cursor.execute("DELETE FROM t WHERE id > 0")
    with pytest.raises(adbc.Error, match=message):
        cursor.executemany("DELETE FROM t WHERE id = ?", [(1,), (2,)])
    with pytest.raises(adbc.Error, match=message):
        cursor.adbc_ingest("t", ONE_ROW, "replace")
    assert server.get("t").num_rows == 1000


@pytest.mark.parametrize("options", [{}, COOKIES])
def test_a_connection_made_while_the_server_was_away_only_reads(own_server, options):
    fill(own_server, "t")
    own_server.stop()
    with pytest.warns(Warning, match="Cannot disable autocommit"):
        connection = adbc.connect(own_server.url, db_kwargs=options)
    own_server.flags = ("--listen", own_server.url.removeprefix("grpc://"))
    own_server.start()
    with connection, connection.cursor() as cursor:
        await_server(connection)
        connection.adbc_get_info()
        assert cursor.execute("SELECT COUNT(*) FROM t").fetchall() == [(1000,)]
        assert_writes_are_refused(own_server, cursor, "connect again")


def test_a_commit_that_no_begin_follows(own_server):
    with adbc.connect(own_server.url) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("t", pa.table({"id": range(1000)}))
        # This sends what commit() does when the begin that follows it is lost.
        connection.adbc_connection.set_autocommit(True)
        assert_writes_are_refused(own_server, cursor, r"commit\(\) before set_autocommit")


def test_autocommit_after_a_commit_outlasts_a_restart(own_server):
    fill(own_server, "t")
    with adbc.connect(own_server.url) as connection, connection.cursor() as cursor:
        cursor.execute("DELETE FROM t WHERE id = 1")
        connection.commit()
        connection.adbc_connection.set_autocommit(True)
        restart(own_server)
        await_server(connection)
        cursor.execute("DELETE FROM t WHERE id = 2")
    assert own_server.get("t").num_rows == 998
