"""Bad input gets the right code and a message that names the cause. It changes nothing."""

import pyarrow as pa
import pyarrow.flight as flight
import pytest
from helpers import INVALID, NOT_FOUND, command, load, refused

from benchmarks.server import Server, encode_schema

SCHEMA = pa.schema(
    [
        pa.field("id", pa.int64(), nullable=False),
        ("amount", pa.int32()),
        ("region", pa.string()),
        ("day", pa.date32()),
        ("at", pa.timestamp("s")),
        ("tags", pa.list_(pa.string())),
    ]
)
NEW = {"table": "new", "schema": encode_schema(SCHEMA)}


def state(server):
    names = [info.descriptor.path[0].decode() for info in server.client.list_flights()]
    return [server.act("describe", table=name) for name in names]


@pytest.fixture(scope="module")
def sales_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data")) as server:
        load(server, "sales", pa.Table.from_pylist([{"id": 2**62, "amount": 5, "region": "east"}], SCHEMA))
        yield server


@pytest.fixture
def server(sales_server):
    before = state(sales_server)
    yield sales_server
    assert state(sales_server) == before


@pytest.mark.parametrize(
    ("scan", "kind", "words"),
    [
        ({"table": "sale"}, NOT_FOUND, ['"sale"', 'did you mean "sales"']),
        ({"table": ""}, INVALID, ['"table"']),
        ({"table": 7}, INVALID, ['"table" must be a string']),
        ({"colums": ["id"]}, INVALID, ['"colums"', 'did you mean "columns"']),
        ({"columns": ["amout"]}, INVALID, ['"amout"', 'did you mean "amount"']),
        ({"columns": ["id", "ID"]}, INVALID, ["twice"]),
        ({"columns": [1]}, INVALID, ['"columns" must be a list of names']),
        ({"where": "id = 1 AND regoin = 'x'"}, INVALID, ["position 12", 'did you mean "region"']),
        ({"where": "id = = 1"}, INVALID, ["position 6"]),
        ({"where": "region = 'open"}, INVALID, ["position 10", "never closed"]),
        ({"where": "day > '2025-02-30'"}, INVALID, ["position 7", "no such day"]),
        ({"where": "tags = 'x'"}, INVALID, ["tags", "IS [NOT] NULL"]),
        ({"where": "(" * 200_000}, INVALID, ["deep"]),
        ({"where": "id = ?"}, INVALID, ["position 6", "no value"]),
        ({"where": "id = ?", "params": 1}, INVALID, ['"params" must be a list']),
        ({"params": [1]}, INVALID, ['"params"']),
        ({"limit": -1}, INVALID, ['"limit"', "negative"]),
        ({"limit": "ten"}, INVALID, ['"limit" must be a whole number']),
        ({"endpoints": 0}, INVALID, ['"endpoints"']),
        ({"version": 99}, NOT_FOUND, ["version 99"]),
    ],
)
def test_a_bad_scan(server, scan, kind, words):
    scan = {"table": "sales"} | scan
    for call in (
        lambda: server.get(**scan),
        lambda: server.act("explain", **scan),
        lambda: server.client.get_flight_info(command(**scan)),
        lambda: server.client.get_schema(command(**scan)),
    ):
        with refused(kind, *words):
            call()


def test_a_filter_that_overflows(server):
    with refused(INVALID, "overflow", "position 4"):
        server.get("sales", where="id * amount > 0")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"", ['"table"']),
        (b"null", ['"table"']),
        (b"sales", ["not valid JSON at byte 1"]),
        (b"{'table': 'sales'}", ["not valid JSON at byte 2"]),
        (b'{"table": "sales"} x', ["not valid JSON at byte 20"]),
        (b'["sales"]', ["must be a JSON object"]),
        (b"\xff\xfe\x00", ["UTF-8"]),
        (b"[" * 100_000, ["not valid JSON"]),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_malformed_ticket_command_or_body(server, text, words):
    with refused(INVALID, *words):
        server.client.do_get(flight.Ticket(text)).read_all()
    with refused(INVALID, *words):
        list(server.client.do_action(flight.Action("optimize", text)))
    with refused(INVALID, *words):
        server.client.do_put(flight.FlightDescriptor.for_command(text), SCHEMA)[0].close()


@pytest.mark.parametrize(
    ("action", "body", "kind", "words"),
    [
        ("optimise", {}, INVALID, ['"optimise"', 'did you mean "optimize"']),
        ("optimize", {"ful": True}, INVALID, ['"ful"', 'did you mean "full"']),
        ("optimize", {"full": "yes"}, INVALID, ['"full" must be true or false']),
        ("optimize", {"where": "id >"}, INVALID, ["position 5"]),
        ("optimize", {"properties": {"layout": "hilbret"}}, INVALID, ['"hilbret"', '"hilbert"']),
        ("create_table", NEW | {"table": "SALES"}, pa.ArrowException, ["already exists error", "sales"]),
        ("create_table", {"table": "new"}, INVALID, ['"schema"']),
        ("create_table", NEW | {"schema": "not base64!"}, INVALID, ['"schema"', "base64"]),
        ("create_table", NEW | {"schema": "/////wAAAH8="}, INVALID, ['"schema"']),
        ("create_table", NEW | {"schema": encode_schema(pa.schema([]))}, INVALID, ["column"]),
        ("create_table", NEW | {"table": "n" * 256}, INVALID, ["255"]),
        *(
            (action, base | body, INVALID, words)
            for action, base in [("create_table", NEW), ("alter_table", {})]
            for body, words in [
                ({"cluster_by": ["id", "amount", "region", "day", "at"]}, ["5", "4"]),
                ({"cluster_by": ["tags"]}, ['"tags"', "list"]),
                ({"cluster_by": ["regon"]}, ['did you mean "region"']),
                ({"cluster_by": ["id", "id"]}, ['"id"', "twice"]),
                ({"cluster_by": ["id"], "properties": {"layuot": "tree"}}, ['did you mean "layout"']),
                ({"properties": {"min_offending_files": 1}}, ["min_offending_files", "2"]),
                ({"properties": {"min_overlap_threshold": 0.25}}, ["min_overlap_threshold", "0.25"]),
                ({"properties": {"target_file_bytes": "big"}}, ["target_file_bytes"]),
            ]
        ),
        ("clustering_quality", {"columns": ["amout"]}, INVALID, ['did you mean "amount"']),
        ("clustering_quality", {"grain": "rowgroup"}, INVALID, ['did you mean "row_group"']),
        ("alter_table", {"table": "sale", "cluster_by": []}, NOT_FOUND, ['did you mean "sales"']),
        *(
            (action, {"table": "sale"}, NOT_FOUND, ['did you mean "sales"'])
            for action in ["drop_table", "describe", "files", "optimize", "clustering_quality"]
        ),
    ],
)
def test_a_bad_action(server, action, body, kind, words):
    with refused(kind, *words):
        server.act(action, **{"table": "sales"} | body)


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"amount": [1, 2, 2.5]}, {}, ['"amount", row 2', "2.5", "int32"]),
        ({"amount": [1, 2**31, 3]}, {}, ['"amount", row 1', "2147483648"]),
        ({"amount": ["1", "2", "3"]}, {}, ['"amount", row 0', "int32"]),
        ({"at": pa.array([0, 1000, 1001], pa.timestamp("ms"))}, {}, ['"at", row 2']),
        ({"at": pa.array([0, 1, 2], pa.timestamp("s", "UTC"))}, {}, ['"at"', "zone"]),
        ({"region": [b"a", b"\xff", b"c"]}, {}, ['"region", row 1', "UTF-8"]),
        ({"id": [1, 2, None]}, {}, ['"id", row 2', "null"]),
        ({"regoin": ["a", "b", "c"]}, {}, ['did you mean "region"', "add_columns"]),
        ({}, {"mode": "apend"}, ['did you mean "append"']),
        ({}, {"expected_row": 3}, ['did you mean "expected_rows"']),
        ({}, {"mode": "overwrite"}, ["expected_rows", "end_marker"]),
    ],
)
def test_a_bad_upload(server, columns, options, words):
    with refused(INVALID, *words):
        server.put("sales", pa.table({"id": [1, 2, 3]} | columns), batch_rows=2, **options)


def test_a_refusal_reaches_a_client_that_is_still_sending(server):
    rows = pa.table({"id": pa.repeat(0.5, 4_000_000)})
    with refused(INVALID, '"id", row 0', "0.5"):
        server.put("sales", rows)
