"""The calls that Arrow's C++ FlightSqlClient makes, through the C++ Flight library in pyarrow."""

import pyarrow as pa
import pyarrow.flight as flight
import pytest

THREE_ROWS = pa.table({"id": [1, 2, 3]})
CREATE_OR_REPLACE = bytes([8, 1, 16, 3])
COMMIT = bytes([16, 1])


def encode(fields):
    """Returns protobuf for short strings by field number."""
    values = {number: value.encode() if isinstance(value, str) else value for number, value in fields.items()}
    return b"".join(bytes([number << 3 | 2, len(value)]) + value for number, value in values.items())


def packed(name, body):
    return encode({1: f"type.googleapis.com/arrow.flight.protocol.sql.{name}", 2: body})


def act(server, action, body):
    request = flight.Action(action, packed(f"Action{action}Request", body))
    return [result.body.to_pybytes() for result in server.client.do_action(request)]


def put(server, command, fields, schema):
    return server.client.do_put(flight.FlightDescriptor.for_command(packed(command, encode(fields))), schema)


def upload(server, command, fields):
    """Ends the stream cleanly, as that client does whether or not its source has failed."""
    writer, _ = put(server, command, fields, THREE_ROWS.schema)
    with writer:
        writer.write_table(THREE_ROWS)


def test_an_update_is_answered_before_the_stream_ends(server, name):
    server.put(name, THREE_ROWS)
    for rows in range(6, 60, 3):
        statement = f"INSERT INTO {name} VALUES (1), (2), (3)"
        writer, replies = put(server, "CommandStatementUpdate", {1: statement}, pa.schema([]))
        assert replies.read().to_pybytes() == bytes([8, 3])
        assert server.get(name).num_rows == rows
        writer.close()


def test_replacing_rows_needs_a_transaction(server, name):
    server.put(name, pa.table({"id": range(1000)}))
    ingest = {1: CREATE_OR_REPLACE, 2: name}
    overwrite = {1: f'{{"statement": "INSERT OVERWRITE {name} VALUES (?)"}}'}
    for command, fields in [
        ("CommandStatementIngest", ingest),
        ("CommandPreparedStatementUpdate", overwrite),
    ]:
        with pytest.raises(pa.ArrowInvalid, match="only in a transaction"):
            upload(server, command, fields)
    [begun] = act(server, "BeginTransaction", b"")
    transaction = begun[-26:]
    upload(server, "CommandStatementIngest", ingest | {6: transaction})
    assert server.get(name).num_rows == 1000
    act(server, "EndTransaction", encode({1: transaction}) + COMMIT)
    assert server.get(name) == THREE_ROWS
