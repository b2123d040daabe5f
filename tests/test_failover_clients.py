"""The Python package and the command line, with real servers that are stopped, killed and frozen."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import flightd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cli import CommandLine, stream
from helpers import eventually
from test_python_faults import Relay, at_the_reply

from benchmarks.server import Server

ROWS = pa.table({"id": [1, 2, 3]})
PATIENT = 120
# Heartbeats are a third of this apart, so a primary that stalls for three seconds keeps its role.
FAILOVER = "--failover=5s"


@pytest.fixture
def start(tmp_path):
    """Starts one more server of a store."""
    (tmp_path / "store").mkdir()
    running = []

    def start(*flags):
        data = tmp_path / f"data{len(running)}"
        running.append(Server(data, "--store", str(tmp_path / "store"), FAILOVER, *flags))
        return running[-1]

    yield start
    for server in running:
        server.stop(signal.SIGKILL)


def connect(*servers, **options):
    return flightd.connect([server.url for server in servers], **{"wait": PATIENT} | options)


def command_line(folder, *servers):
    cli = CommandLine(",".join(server.url for server in servers), folder)
    cli.env["FLIGHTD_WAIT"] = f"{PATIENT}s"
    return cli


def losing_the_reply(primary):
    """Returns a relay that kills the primary once it has committed a write, and drops the answer."""
    relay = Relay(primary.url)
    relay.breaks = lambda *sent: at_the_reply(*sent) and not primary.process.kill()
    return relay


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGSTOP], ids=lambda how: how.name)
def test_writers_and_feeds_go_on_and_each_row_is_there_once(start, tmp_path, how):
    primary, standby = start(), start("--standby")
    table = connect(standby, primary).table("t")
    table.append({"id": [-1]})
    commits = table.changes(follow=True).commits()
    seen = next(commits)[1]["id"].to_pylist()

    def write(number):
        if number == 10:
            primary.process.send_signal(how)
        table.append({"id": [number]})
        assert table.count("id = ?", [number]) == 1

    with command_line(tmp_path, primary, standby).start("changes", "t", "--follow") as follower:
        try:
            printed = [json.loads(follower.stdout.readline())["id"]]
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(write, range(30)))
            primary.process.kill()
            while len(seen) < 31:
                seen += next(commits)[1]["id"].to_pylist()
            printed += [json.loads(follower.stdout.readline())["id"] for _ in range(30)]
        finally:
            follower.kill()
    stored = standby.get("t")["id"].to_pylist()
    assert sorted(stored) == sorted(seen) == sorted(printed) == list(range(-1, 30))


@pytest.mark.parametrize("client", ["python", "python stream", "put", "sql"])
def test_a_write_whose_primary_dies_before_it_answers_takes_effect_once(start, tmp_path, client):
    primary, standby = start(), start("--standby")
    primary.put("t", ROWS)
    relay = losing_the_reply(primary)
    table, cli = connect(relay, standby).table("t"), command_line(tmp_path, relay, standby)
    if client == "put":
        pq.write_table(ROWS, tmp_path / "rows.parquet")
        assert cli.json("put", "t", "rows.parquet")[0]["replayed"]
    elif client == "sql":
        cli("sql", "BEGIN; INSERT INTO t SELECT * FROM t; COMMIT")
    else:
        assert table.append(ROWS if client == "python" else ROWS.to_reader()).replayed
    assert relay.breaks is None and standby.get("t").num_rows == 6


def test_what_cannot_be_repeated_says_what_became_of_it(start, tmp_path):
    primary, standby = start(), start("--standby")
    db = connect(primary, standby)
    tx = db.transaction()
    tx.table("t").append(ROWS)

    def chunks():
        yield ROWS
        yield ROWS
        primary.stop(signal.SIGKILL)
        eventually(lambda: standby.act("role")["role"] == "primary")
        yield from [ROWS] * 100

    with pytest.raises(flightd.UnavailableError, match="read twice; nothing was written") as failure:
        db.table("t").append(chunks())
    assert not failure.value.outcome_unknown
    with pytest.raises(flightd.NotFoundError, match="transaction is not open"):
        tx.commit()
    assert db.tables() == []

    cli = command_line(tmp_path, primary, losing_the_reply(standby))
    assert "may have been committed" in cli.fails("put", "t", stdin=stream(ROWS), code=4)


def test_a_replica_answers_for_a_lost_primary(start, tmp_path):
    primary, replica = start(), start("--replica")
    relay = losing_the_reply(primary)
    table = connect(relay, replica, wait=3).table("t")
    with pytest.raises(flightd.UnavailableError, match="outcome is unknown") as failure:
        table.append(ROWS)
    assert failure.value.outcome_unknown
    table = connect(primary, replica).table("t")
    assert table.scan().to_arrow() == ROWS and table.describe().version == 1
    with pytest.raises(flightd.UnavailableError, match="not primary.*nothing was written") as failure:
        connect(primary, replica, wait=0).table("t").delete("true")
    assert not failure.value.outcome_unknown
    cli = command_line(tmp_path, primary, replica)
    assert len(cli.json("get", "t")) == 3
    assert "is a replica" in cli.fails("put", "t", "--wait=0s", stdin=stream(ROWS), code=4)


def test_spread_reads_see_their_own_writes_and_only_listed_servers_are_called(start, tmp_path):
    primary, replica = start(), start("--replica")
    relay, tickets = Relay(replica.url), []
    relay.breaks = lambda upward, data: upward and b'"columns"' in data and tickets.append(data)
    table = connect(primary, relay, spread_reads=True).table("t")
    for number in range(1, 6):
        table.append(ROWS)
        assert table.count() == 3 * number
    eventually(lambda: table.count() and tickets)
    table.drop()
    with pytest.raises(flightd.NotFoundError):
        table.count()

    # The refusal names the primary, which the user has not listed.
    with pytest.raises(flightd.UnavailableError, match=primary.url):
        connect(replica, relay, wait=0).sql("CREATE TABLE u (id INT)")
    assert primary.url in command_line(tmp_path, replica, relay).fails(
        "sql", "--wait=0s", "CREATE TABLE u (id INT)", code=4
    )
    assert not list(primary.client.list_flights())


def test_lists_that_are_wrong(server, own_server, tmp_path):
    for urls, problem in (
        ([], "empty"),
        (" , ", "empty"),
        ("grpc://127.0.0.1:1,grpc+tls://127.0.0.1:1", "TLS"),
    ):
        with pytest.raises(flightd.InvalidError, match=problem):
            flightd.connect(urls)

    def refused_by_python():
        try:
            return connect(server, own_server).tables() is None
        except flightd.InvalidError as error:
            return "serve different stores" in str(error)

    def refused_by_the_command_line():
        return (
            b"different stores" in command_line(tmp_path, server, own_server).start("tables").communicate()[1]
        )

    # A search does not wait long for the slower server.
    eventually(refused_by_python)
    eventually(refused_by_the_command_line)
