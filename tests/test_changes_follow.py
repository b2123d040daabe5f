"""The change feed as a stream that follows."""

import json
import signal
import subprocess
import sys

import flightd
import pyarrow as pa
import pyarrow.flight as flight
import pytest
from guarded import token_command
from helpers import MANUAL, eventually, refused, ticket


def create(db, name):
    return db.create_table(name, pa.schema({"id": pa.int64()}), properties=MANUAL)


@pytest.fixture
def table(db, name):
    return create(db, name)


def follow(server, name, **keys):
    """Returns a stream that has caught up with a new table."""
    stream = server.client.do_get(ticket(table=name, changes_after=0, follow=True, **keys))
    assert receive(stream) == ([], 1)
    return stream


def receive(stream):
    chunk = stream.read_chunk()
    return chunk.data["id"].to_pylist(), json.loads(bytes(chunk.app_metadata))["through"]


def test_each_commit_is_sent_and_nothing_old_is_held(server, table):
    stream = follow(server, table.name, version=5)
    table.append([{"id": 1}, {"id": 2}])
    assert receive(stream) == ([1, 2], 2)
    table.delete("id = 1")
    assert receive(stream) == ([1], 3)
    table.optimize(purge=True)
    assert receive(stream) == ([], 4)
    eventually(lambda: not table.vacuum(0).held_back)  # A commit is sent before its pin is released.
    table.truncate()
    assert receive(stream) == ([2], 5)
    assert list(stream) == []


def test_a_change_of_its_columns_ends_a_stream_between_two_commits(server, table):
    everything, some = follow(server, table.name), follow(server, table.name, columns=["id"])
    table.append([{"id": 1, "more": "x"}], add_columns=True)
    with refused(flight.FlightError, "changed the columns", '"changes_after": 1'):
        list(everything)
    assert receive(some) == ([1], 2)
    some.cancel()


def test_a_drop_ends_a_stream(server, table):
    stream = follow(server, table.name)
    table.drop()
    with refused(pa.ArrowKeyError, "dropped", "through version 1"):
        list(stream)


def test_python_goes_on_through_new_columns_and_a_restart(own_server, name):
    own_server.flags = ("--listen", own_server.url.removeprefix("grpc://"))
    table = create(flightd.connect(own_server.url), name)
    table.append([{"id": 1}])
    changes = table.changes(follow=True, where="_change_type = 'insert'")
    batches = iter(changes)
    assert (next(batches)["id"].to_pylist(), changes.through) == ([1], 2)
    table.append([{"id": 2, "more": "x"}], add_columns=True)
    assert (next(batches)["more"].to_pylist(), changes.through) == (["x"], 3)
    assert own_server.stop() == 0
    own_server.start()
    table.append([{"id": 3}])
    assert (next(batches)["id"].to_pylist(), changes.through) == ([3], 4)
    batches.close()
    with refused(flightd.InvalidError, "never end"):
        changes.to_arrow()


def test_a_drain_ends_a_stream_and_says_where_to_go_on(own_server, name):
    create(flightd.connect(own_server.url), name)
    stream = follow(own_server, name)
    own_server.process.terminate()
    with refused(flight.FlightUnavailableError, "the server is stopping", '"changes_after": 1'):
        list(stream)
    assert own_server.process.wait() == 0


def test_it_needs_the_right_to_read_and_ends_when_that_is_revoked(guarded, name):
    guarded.create(name, pa.schema({"id": pa.int64()}))
    stranger, reader = guarded.user(f"{name}_no", "--read", "other"), guarded.user(name, "--read", name)
    for keys in ({"table": name, "changes_after": 0}, {"sql": f"SELECT * FROM table_changes('{name}', 1)"}):
        with refused(flight.FlightUnauthorizedError):
            stranger.client.do_get(ticket(**keys)).read_all()
    stream = follow(reader, name)
    token_command(guarded.data, "revoke", name)
    with refused(flight.FlightUnauthenticatedError):
        list(stream)


def test_the_command_line_follows_through_new_columns(cli, table):
    table.append([{"id": 1}])
    with cli.start("changes", table.name, "--follow", "--until", 3) as process:
        assert json.loads(process.stdout.readline())["id"] == 1
        table.append([{"id": 2, "more": "x"}], add_columns=True)
        assert json.loads(process.stdout.readline())["more"] == "x"
        assert process.wait() == 0


def test_ctrl_c_ends_an_idle_follower(server, table):
    code = f"""
import flightd
for through, _ in flightd.connect({server.url!r}).table({table.name!r}).changes(follow=True).commits():
    print(through, flush=True)
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline() == b"1\n"
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
