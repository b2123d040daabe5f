"""Each role against each call. The rights are those that docs/security.md states."""

import re

import adbc_driver_flightsql.dbapi as adbc
import pyarrow as pa
import pyarrow.flight as flight
import pytest
from guarded import SECURITY
from helpers import INVALID, NOT_FOUND, command, load, refused, ticket

from benchmarks.server import encode_schema

ROWS = pa.table({"x": [1, 2]})
DENIED, UNKNOWN = flight.FlightUnauthorizedError, flight.FlightUnauthenticatedError
LEVELS = ["any token", "read", "write", "admin"]
STATED = {
    call: needs
    for needs, calls in re.findall(
        r"^\| (.+?) \| (.+) \|$", SECURITY.split("| Needs |")[1].split("\n\n")[0], re.M
    )
    for call in re.findall(r"`(\w+)`", calls)
}


def act(action, **body):
    return lambda s, t: s.act(action, table=t, **body)


def put(**options):
    return lambda s, t: s.put(t, ROWS, expected_rows=2, **options)


def sql(statement):
    return lambda s, t: s.act("sql", statement=statement.format(t=t))


CALLS = {
    "Handshake": lambda s, t: s.client.authenticate_basic_token("me", s.token or ""),
    "ListActions": lambda s, t: s.client.list_actions(),
    "ListFlights": lambda s, t: list(s.client.list_flights()),
    "DoGet": lambda s, t: s.get(t),
    "DoGet of a version": lambda s, t: s.get(t.upper(), version=1),
    "DoGet in a transaction": lambda s, t: s.get(t, **s.act("begin")),
    "GetFlightInfo": lambda s, t: s.client.get_flight_info(flight.FlightDescriptor.for_path(t)),
    "GetSchema": lambda s, t: s.client.get_schema(command(table=t)),
    "DoPut": put(),
    "DoPut that creates": lambda s, t: s.put(t + "_new", ROWS),
    "DoPut in a transaction": lambda s, t: s.put(t, ROWS, **s.act("begin")),
    "DoPut overwrite": put(mode="overwrite"),
    "DoPut overwrite_partitions": put(mode="overwrite_partitions"),
    "DoPut upsert": put(mode="upsert", on="x"),
    "start_write": lambda s, t: s.act(
        "start_write", table=t, schema=encode_schema(ROWS.schema), **s.act("begin")
    ),
    "role": lambda s, t: s.act("role"),
    "begin": lambda s, t: s.act("begin"),
    "create_table": lambda s, t: s.act("create_table", table=t + "_new", schema=encode_schema(ROWS.schema)),
    "delete": act("delete", where="x = 1"),
    "update": act("update", where="x = 1", set={"x": "3"}),
    "alter_table": act("alter_table", cluster_by=[]),
    "alter_table by add_columns": put(add_columns=True),
    "alter_table by replace_schema": put(mode="overwrite", replace_schema=True),
    "restore": act("restore", version=1),
    "optimize as a dry run": act("optimize", dry_run=True),
    "DoGet by SELECT": lambda s, t: s.client.do_get(ticket(sql=f"SELECT * FROM {t}")).read_all(),
    "DoGet by INSERT SELECT": sql("CREATE TABLE scratch_{t} AS SELECT * FROM {t}"),
    "DoPut by INSERT": sql("INSERT INTO {t} VALUES (3)"),
    "create_table by SQL": sql("CREATE TABLE {t}_new AS SELECT 1 AS x"),
    "describe by SQL": sql("DESCRIBE {t}"),
    "history by SQL": sql("DESCRIBE HISTORY {t}"),
    "explain by SQL": sql("EXPLAIN SELECT * FROM {t}"),
    "delete by SQL": sql("DELETE FROM {t} WHERE x = 1"),
    "update by SQL": sql("UPDATE {t} SET x = 3"),
    "truncate by SQL": sql("TRUNCATE TABLE {t}"),
    "alter_table by SQL": sql("ALTER TABLE {t} ADD COLUMN y INT"),
    "drop_table by SQL": sql("DROP TABLE IF EXISTS {t}"),
    "optimize by SQL": sql("OPTIMIZE {t}"),
    "vacuum by SQL": sql("VACUUM {t}"),
    "restore by SQL": sql("RESTORE TABLE {t} TO VERSION AS OF 1"),
} | {
    action: act(action)
    for action in (
        "describe files explain history clustering_quality advise_clustering layout_picture "
        "truncate drop_table optimize plan_optimize vacuum"
    ).split()
}
IN_TRANSACTION = {
    "commit": {},
    "rollback": {},
    "keep_alive": {},
    "accept": {"held": ["key"]},
    "start_task": {"plan": "key", "task": 0},
    "probe_store": {"attempt": "key"},
    "task_file": {"attempt": "key"},
    "finish_task": {"attempt": "key", "report": ""},
}
# Drivers make these calls, and `sql` is among the others. `backup` has a test below.
OTHERWISE_TESTED = {
    "backup",
    "report_filters",  # In test_replication.py.
    "sql",
    "BeginTransaction",
    "EndTransaction",
    "CloseSession",
    "CreatePreparedStatement",
    "ClosePreparedStatement",
}


@pytest.fixture(scope="module")
def roles(guarded):
    """Clients with a right to the tables called table_*, in the order of LEVELS."""
    rights = [["--monitor"], ["--read", "table_*"], ["--write", "TABLE_*"], ["--admin", "other,table_*"]]
    return [guarded.user(f"level{i}", *right, "--admin", "scratch_*") for i, right in enumerate(rights)]


@pytest.fixture(scope="module")
def strangers(guarded):
    return [guarded.holding(token) for token in (None, "flightd_GUESS")]


def test_every_action_has_a_stated_and_tested_right(guarded):
    assert {action.type for action in guarded.client.list_actions()} <= STATED.keys()
    assert STATED.keys() == {call.split()[0] for call in CALLS} | IN_TRANSACTION.keys() | OTHERWISE_TESTED


def test_backup_needs_admin_on_every_table(guarded, roles, strangers):
    for stranger in strangers:
        with refused(UNKNOWN, "token"):
            stranger.act("backup")
    for role in [*roles, guarded.user("writer", "--write", "*")]:
        with refused(DENIED, "admin"):
            role.act("backup")
    assert guarded.act("backup")["tokens"]


@pytest.mark.parametrize("call", CALLS)
def test_each_role_against_each_call(guarded, roles, strangers, name, call):
    needs = LEVELS.index(STATED[call.split()[0]])
    load(guarded, name, ROWS, cluster_by=["x"])
    for stranger in strangers:
        with refused((UNKNOWN, OSError), "unauthenticated", "token"):  # get_schema raises an OSError.
            CALLS[call](stranger, name)
    for role in roles[:needs]:
        for table in (name, name + "_missing") if role is roles[0] else (name,):
            with refused((DENIED, OSError), "unauthorized", "right to table"):
                CALLS[call](role, table)
    assert guarded.act("describe", table=name)["version"] == 2
    for i, role in enumerate(roles[needs:]):
        if call.endswith("partitions"):
            guarded.create(f"{name}_{i}", ROWS.schema, partition_by=["x"])
        else:
            load(guarded, f"{name}_{i}", ROWS, cluster_by=["x"])
        CALLS[call](role, f"{name}_{i}")


def test_a_transaction_is_its_tokens_alone(guarded, roles, name):
    mine = roles[2]
    transaction = mine.act("begin")
    mine.put(name, ROWS, **transaction)
    assert {call for call in STATED if STATED[call] == "the transaction's token"} >= IN_TRANSACTION.keys()
    for other in (guarded, guarded.user("level2", "--write", "*")):
        attempts = [lambda a=a, s=other: s.act(a, **IN_TRANSACTION[a], **transaction) for a in IN_TRANSACTION]
        attempts += [
            lambda s=other: s.get(name, **transaction),
            lambda s=other: s.put(name, ROWS, **transaction),
        ]
        for attempt in attempts:
            with refused(DENIED, "another token"):
                attempt()
    assert mine.act("commit", **transaction)["versions"] == {name: 1}
    assert guarded.get(name) == ROWS


def test_a_ticket_grants_nothing(guarded, roles, name):
    guarded.put(name, ROWS)
    [endpoint] = guarded.client.get_flight_info(command(table=name)).endpoints
    for issued in (
        endpoint.ticket,
        ticket(**guarded.act("sql", statement=f"SELECT * FROM {name}")["ticket"]),
    ):
        with refused(DENIED):
            roles[0].client.do_get(issued).read_all()
        assert roles[1].client.do_get(issued).read_all() == ROWS


def test_request_ids_belong_to_a_name(guarded, name):
    feed, successor, other = (guarded.user(who, "--write", name) for who in ("feed", "feed", "other"))
    write = put(request_id=name)
    assert write(feed, name) == {"version": 1, "rows": 2}
    assert write(other, name) == {"version": 2, "rows": 2}
    assert write(successor, name) == {"version": 1, "rows": 2, "replayed": True}
    with refused(DENIED):
        write(guarded.user("feed", "--read", name), name)
    with refused(INVALID, "another command"):
        feed.act("truncate", table=name, request_id=name)

    commit = feed.act("begin") | {"request_id": name + "_commit"}
    feed.act("commit", **commit)
    assert feed.act("commit", **commit)["replayed"]
    with refused(NOT_FOUND, "not open"):
        other.act("commit", **commit)


def test_listings_and_hints_hide_other_tables(guarded):
    guarded.put("open_books", ROWS)
    guarded.put("secret.open_plans", ROWS)
    user = guarded.user("curious", "--admin", "open_*")
    assert [info.descriptor.path for info in user.client.list_flights()] == [[b"open_books"]]
    assert "secret" not in str(user.act("sql", statement="SHOW TABLES"))
    for call in (
        "DoGet",
        "DoGet in a transaction",
        "DoGet by SELECT",
        "history",
        "delete",
        "vacuum",
        "restore",
    ):
        with refused(NOT_FOUND, 'did you mean "open_books"'):
            CALLS[call](user, "open_book")
        with pytest.raises(Exception, match="does not exist") as error:
            CALLS[call](user, "open_plans")
        assert "secret" not in str(error.value)
    with connect(user, authorization_header=f"Bearer {user.token}") as connection:
        objects = str(connection.adbc_get_objects().read_all().to_pylist())
    assert "open_books" in objects and "secret" not in objects


def connect(server, authorization_header=None, **login):
    settings = login | {"adbc.flight.sql.client_option.tls_root_certs": server.cert.read_text()}
    if authorization_header:
        settings["adbc.flight.sql.authorization_header"] = authorization_header
    return adbc.connect(server.url, db_kwargs=settings)


# The user's name sets the length of the base64, and so its padding.
@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_logins_of_pyarrow_and_adbc(guarded, roles, strangers, name, user):
    guarded.put(name, ROWS)
    reader, writer, client = roles[1].token, roles[2].token, strangers[0].client
    options = flight.FlightCallOptions(headers=[client.authenticate_basic_token(user, reader)])
    assert client.do_get(ticket(table=name), options).read_all() == ROWS

    with connect(guarded, username=user, password=reader) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT x FROM {name} WHERE x = ?", [2])
        assert cursor.fetchall() == [(2,)]
        with refused(adbc.Error, "no write right"):
            cursor.executemany(f"INSERT INTO {name} VALUES (?)", [[3], [4]])
        with refused(adbc.Error, "no write right"):
            cursor.adbc_ingest(name, ROWS, mode="append")
        with refused(adbc.Error, "no read right"):
            cursor.adbc_prepare("SELECT * FROM elsewhere")
    with connect(guarded, f"Bearer {writer}") as connection, connection.cursor() as cursor:
        cursor.adbc_ingest(name, ROWS, mode="append")
        connection.commit()
        with refused(adbc.Error, "no admin right"):
            cursor.adbc_ingest(name, ROWS, mode="replace")
    assert guarded.get(name).num_rows == 4
    with refused(adbc.Error, "unknown or was revoked"):
        connect(guarded, username=user, password="wrong")
