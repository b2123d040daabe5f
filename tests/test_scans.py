"""DoGet, GetFlightInfo and the calls that list things."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.flight as flight
import pytest
from helpers import command, load, ticket, values

COUNT = 50_000


def numbers(start, stop):
    x = pa.array(np.arange(start, stop))
    return pa.table({"x": x, "Text": x.cast(pa.string())})


@pytest.fixture
def table(server, name):
    load(server, name, numbers(0, 100), numbers(100, 41_000), numbers(41_000, COUNT), cluster_by=["x"])
    return name


def test_columns_come_in_the_order_asked_and_need_not_be_filtered_on(server, table):
    assert server.get(table, columns=["text", "X"]).column_names == ["Text", "x"]
    assert server.get(table, columns=["Text"], where="x = 7").to_pydict() == {"Text": ["7"]}
    assert server.get(table, columns=[], where="x < 123").shape == (123, 0)
    assert server.get(table, columns=[]).shape == (COUNT, 0)


@pytest.mark.parametrize("limit", [0, 1, 10_000, COUNT, 2**62])
def test_limit_counts_matching_rows(server, table, limit):
    got = server.get(table, where="x >= 20000", limit=limit)["x"].to_pylist()
    assert len(set(got)) == len(got) == min(limit, COUNT - 20_000)
    assert all(x >= 20_000 for x in got)


def test_params_are_values_and_never_sql(server, table):
    assert values(server, table, "x IN (?) OR Text = ?", params=[[1, 2], "3"]) == [1, 2, 3]
    assert values(server, table, "Text = ?", params=["' OR TRUE --"]) == []
    assert values(server, table, "x = ?", params=[None]) == []


@pytest.mark.parametrize("scan", [{}, {"where": "x < 0"}, {"where": "x * 2 = 1"}, {"limit": 0}])
def test_the_first_batch_names_the_version_even_of_an_empty_result(server, table, scan):
    reader = server.client.do_get(ticket(table=table, **scan))
    assert reader.schema == numbers(0, 0).schema
    first = reader.read_chunk()
    assert json.loads(first.app_metadata.to_pybytes()) == {"version": 4}
    assert (first.data.num_rows == 0) == bool(scan)


@pytest.mark.parametrize("count", [1, 3, 16])
@pytest.mark.parametrize("least", [0, 32_868])
def test_endpoints_are_disjoint_even_and_pinned(server, table, count, least):
    info = server.client.get_flight_info(
        command(table=table, where="x >= ?", params=[least], endpoints=count)
    )
    server.put(table, numbers(COUNT, COUNT + 10))
    server.act("optimize", table=table)
    server.act("truncate", table=table)
    parts = [server.client.do_get(endpoint.ticket).read_all()["x"].to_pylist() for endpoint in info.endpoints]
    assert len(parts) == count
    assert sorted(x for part in parts for x in part) == list(range(least, COUNT))
    assert max(map(len, parts)) <= 1.5 * (COUNT - least) / count


def test_a_path_describes_the_whole_table(server, table):
    path, schema = flight.FlightDescriptor.for_path(table), numbers(0, 0).schema
    info = server.client.get_flight_info(path)
    [endpoint] = info.endpoints
    assert (info.schema, info.total_records, info.descriptor) == (schema, COUNT, path)
    assert server.client.do_get(endpoint.ticket).read_all().num_rows == COUNT
    assert server.client.get_schema(path).schema == schema
    assert server.client.get_schema(command(table=table, columns=["Text"])).schema.names == ["Text"]


def test_list_flights_gives_each_table_with_a_ticket(server, table):
    [info] = [i for i in server.client.list_flights() if i.descriptor.path == [table.encode()]]
    assert (info.schema, info.total_records) == (numbers(0, 0).schema, COUNT)
    assert info.total_bytes == server.act("describe", table=table)["bytes"]
    assert server.client.do_get(info.endpoints[0].ticket).read_all().num_rows == COUNT


def test_a_reader_may_leave_early(own_server):
    load(own_server, "t", numbers(0, 2_000_000))
    reader = own_server.client.do_get(ticket(table="t"))
    assert reader.read_chunk().data.num_rows > 0
    reader.cancel()
    assert own_server.stop() == 0  # It would wait for a scan that went on.


def texts(count, width, kind):
    return pa.array([f"{i:0{width}}" for i in range(count)], kind)


def lists(items, length):
    return pa.ListArray.from_arrays(pa.array(range(0, len(items) + 1, length), pa.int32()), items)


LARGE = {
    "long strings": lambda: {"x": texts(12, 1 << 20, pa.string())},
    "views": lambda: {"x": texts(100_000, 100, pa.string_view())},
    "empty views": lambda: {f"c{i}": pa.repeat(pa.scalar("", pa.string_view()), 140_000) for i in range(8)},
    "nested views": lambda: {"x": lists(pa.repeat(pa.scalar("", pa.string_view()), 1_000_000), 100)},
    "a large dictionary": lambda: {"x": texts(100_000, 100, pa.string()).dictionary_encode()},
    "a full dictionary": lambda: {"x": texts(65_000, 27, pa.string()).dictionary_encode()},
    "wide indices": lambda: {
        f"c{i}": pa.DictionaryArray.from_arrays(np.zeros(140_000, np.int64), pa.array([7], pa.int8()))
        for i in range(8)
    },
    "nested wide indices": lambda: {
        "x": lists(pa.DictionaryArray.from_arrays(np.zeros(1_000_000, np.int64), [True]), 100)
    },
    "many columns": lambda: {f"c{i}": np.arange(600) for i in range(2000)},
    "very many columns": lambda: {f"c{i}": pa.array([None, "x" * 30] * 5) for i in range(16_000)},
}


@pytest.mark.parametrize("shape", LARGE)
def test_no_message_is_over_4_mib(server, name, shape):
    rows = pa.table(LARGE[shape]())
    load(server, name, rows)
    with flight.connect(server.url, generic_options=[("grpc.max_receive_message_length", 4 << 20)]) as client:
        got = client.do_get(ticket(table=name)).read_all()
    got.validate(full=True)
    assert (got.shape, got.schema) == (rows.shape, rows.schema)
    server.act("drop_table", table=name)


def test_a_row_over_4_mib_travels_alone(server, name):
    server.put(name, pa.table({"x": ["a", "b" * (5 << 20), "c"]}))
    batches = server.get(name).to_batches()
    assert sorted([len(x) for x in batch["x"].to_pylist()] for batch in batches)[-1] == [5 << 20]
    assert sum(map(len, batches)) == 3


def test_only_calls_that_tell_of_rows_make_a_transaction_depend_on_them(server, name):
    rows = pa.table({"x": [1]})
    server.put(name, rows)
    planner, counter = (server.act("begin")["transaction"] for _ in range(2))
    command = json.dumps({"table": name, "transaction": planner})
    assert server.client.get_schema(flight.FlightDescriptor.for_command(command)).schema == rows.schema
    server.act("explain", table=name, transaction=planner)
    server.act("describe", table=name, transaction=counter)
    for transaction in (planner, counter):
        server.put(name, rows, transaction=transaction)
    server.put(name, rows)
    assert server.act("commit", transaction=planner)["versions"] == {name: 3}
    with pytest.raises(flight.FlightError, match="conflict: version 2"):
        server.act("commit", transaction=counter)
