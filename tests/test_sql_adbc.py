"""Flight SQL through the ADBC driver."""

import datetime as dt
from decimal import Decimal

import adbc_driver_flightsql.dbapi as adbc
import adbc_driver_manager
import pyarrow as pa
import pytest
from helpers import eventually


@pytest.fixture
def connection(server):
    with adbc.connect(server.url, autocommit=True) as opened:
        yield opened


@pytest.fixture
def cursor(connection):
    with connection.cursor() as opened:
        yield opened


@pytest.fixture
def t(cursor, name):
    cursor.execute(f"CREATE TABLE {name} (id INT, region STRING) TBLPROPERTIES (auto_optimize = false)")
    cursor.execute(f"INSERT INTO {name} VALUES (1, 'a'), (2, 'b')")
    return name


def ids(server, table):
    return sorted(server.get(table)["id"].to_pylist())


def version(server, table):
    return server.act("describe", table=table)["version"]


def test_each_statement_runs_once_whatever_the_call(server, connection, cursor, t):
    insert = f"INSERT INTO {t} VALUES (3, 'c')"
    cursor.adbc_prepare(insert)
    assert version(server, t) == 2
    cursor.execute(insert)
    assert (cursor.rowcount, version(server, t)) == (1, 3)
    cursor.executescript(insert)
    [partition], _ = cursor.adbc_execute_partitions(insert)
    for _ in range(2):
        cursor.adbc_read_partition(partition)
        assert cursor.fetchall() == [(5, 1, False)]
    with adbc_driver_manager.AdbcStatement(connection.adbc_connection) as unprepared:
        unprepared.set_sql_query(insert)
        assert unprepared.execute_update() == 1
        unprepared.execute_query()
    cursor.adbc_execute_partitions(f"INSERT INTO {t} (id) VALUES (?)", (4,))
    assert ids(server, t) == [1, 2, 3, 3, 3, 3, 3, 4]


def test_queries(cursor, t):
    assert cursor.execute("SELECT 1").fetchall() == [(1,)]
    query = f"SELECT region AS r FROM {t} WHERE id = ?"
    assert cursor.adbc_prepare(query).types == [pa.int64()]
    assert cursor.adbc_execute_schema(query) == pa.schema([("r", pa.string())])
    assert [cursor.execute(query, (i,)).fetchall() for i in (2, 1, None)] == [[("b",)], [("a",)], []]
    assert cursor.execute(f"SELECT COUNT(*) FROM {t} WHERE id IN (?)", ([1, 2, 9],)).fetchone() == (2,)
    assert cursor.execute(f"OPTIMIZE {t}").fetch_arrow_table()["files_removed"].to_pylist() == [0]
    with pytest.raises(adbc.Error, match="one row of parameters"):
        cursor.execute(query, pa.record_batch({"id": [1, 2]}))
    with pytest.raises(adbc.ProgrammingError, match='position 8 .*did you mean "region"'):
        cursor.execute(f"SELECT regoin FROM {t}")


def test_parameters_of_every_type(cursor, name):
    values = {
        "BOOLEAN": True,
        "BIGINT": 2**63 - 1,
        "DOUBLE": 0.1,
        "REAL": float("inf"),
        "DECIMAL(30,2)": Decimal("1234567890123456789012345.67"),
        "STRING": "it's \\ ?",
        "BINARY": b"\\\0\xff",
        "DATE": dt.date(1, 1, 1),
        "TIME": dt.time(23, 59, 59, 999999),
        "TIMESTAMP": dt.datetime(9999, 12, 31, 1, 2, 3, 4),
        "TIMESTAMPTZ": dt.datetime(2025, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=2))),
        "INTERVAL": dt.timedelta(days=-1, microseconds=1),
    }
    row = tuple(values.values())
    cursor.execute(
        f"CREATE TABLE {name} ({''.join(f'c{i} {t}, ' for i, t in enumerate(values))} l ARRAY<INT>)"
    )
    insert = f"INSERT INTO {name} VALUES ({'?, ' * len(row)} ?)"
    cursor.execute(insert, (*row, [1, None]))
    cursor.execute(insert, (None,) * (len(row) + 1))
    cursor.execute(f"SELECT * FROM {name} WHERE {' AND '.join(f'c{i} = ?' for i in range(len(row)))}", row)
    assert cursor.fetchall() == [(*row, [1, None])]


def test_many_rows_of_parameters_are_one_commit(server, cursor, t):
    cursor.executemany(f"INSERT INTO {t} VALUES (? + 1, lower(?))", [(2, "C"), (3, "D"), (4, None)])
    assert (cursor.rowcount, version(server, t)) == (3, 3)
    cursor.executemany(f"UPDATE {t} SET id = ? WHERE region = ?", [(30, "c"), (40, "d"), (50, "e")])
    assert (cursor.rowcount, version(server, t)) == (2, 4)
    for failing in (f"INSERT INTO {t} (id) VALUES (?)", f"UPDATE {t} SET id = ?"):
        with pytest.raises(adbc.Error, match="overflow"):
            cursor.executemany(failing, [(7,), (8,), (2**40,), (9,)])
    assert ids(server, t) == [1, 2, 5, 30, 40]
    many = pa.table({"x": range(300_000), "y": pa.array(["z"] * 300_000).dictionary_encode()})
    cursor.executemany(f"INSERT OVERWRITE {t} VALUES (?, ?)", many.to_reader(50_000))
    assert (cursor.rowcount, version(server, t), len(ids(server, t))) == (300_000, 5, 300_000)
    with pytest.raises(adbc.Error, match="parameters may have"):
        cursor.execute(f"SELECT * FROM {t} WHERE id IN (?)", (list(range(300_000)),))


def test_ingest_modes(server, cursor, name):
    rows, table = pa.table({"id": [1, 2]}), f"dbo.{name}"

    def ingest(mode, data=rows):
        return cursor.adbc_ingest(name, data, mode, db_schema_name="dbo")

    with pytest.raises(adbc.Error, match="does not exist"):
        ingest("append")
    assert ingest("create") == 2
    with pytest.raises(adbc.Error, match="already exists"):
        ingest("create")
    assert (ingest("append"), ingest("create_append"), ids(server, table)) == (2, 2, [1, 1, 1, 2, 2, 2])
    other = pa.table({"word": pa.array(["x"], pa.string_view())})
    ingest("replace", other)
    assert cursor.execute(f"SELECT * FROM {table}").fetch_arrow_table() == other
    for mode in ("replace", "create_append"):
        cursor.execute(f"DROP TABLE {table}")
        assert (ingest(mode), version(server, table)) == (2, 1)
    with pytest.raises(adbc.Error, match="temporary"):
        cursor.adbc_ingest(name, rows, temporary=True)


def test_an_interrupted_ingest_commits_nothing(server, t):
    def batches():
        yield pa.record_batch({"id": [9]})
        raise OSError("the source broke")

    with adbc.connect(server.url, autocommit=True) as connection, connection.cursor() as cursor:
        reader = pa.RecordBatchReader.from_batches(pa.schema([("id", pa.int64())]), batches())
        with pytest.raises(adbc.Error, match="the source broke"):
            cursor.adbc_ingest(t, reader, "replace")
    assert ids(server, t) == [1, 2]


def test_transactions(server, t):
    with adbc.connect(server.url) as connection, connection.cursor() as cursor:
        connection.commit()
        server.put(t, pa.table({"id": [3]}))
        assert cursor.execute(f"SELECT COUNT(*) FROM {t}").fetchone() == (3,)
        for n, end in [(4, connection.commit), (5, connection.rollback), (6, connection.commit)]:
            cursor.execute(f"INSERT INTO {t} (id) VALUES (?)", (n,))
            assert n not in ids(server, t)
            end()
        assert ids(server, t) == [1, 2, 3, 4, 6]

        cursor.adbc_ingest(t, pa.table({"id": [7]}), "append")
        assert cursor.execute(f"SELECT COUNT(*) FROM {t}").fetchone() == (6,)
        server.act("truncate", table=t)
        with pytest.raises(adbc.Error, match="conflict:"):
            connection.commit()
    assert ids(server, t) == []


def test_a_transaction_ends_with_its_connection(own_server):
    with adbc.connect(own_server.url) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("t", pa.table({"id": [1]}))
        [file] = own_server.data.rglob("*.parquet")
    eventually(lambda: not file.exists())


def test_the_catalog(connection, cursor, t):
    cursor.execute(f"CREATE TABLE {t}.sales (day DATE NOT NULL)")
    assert connection.adbc_get_info()["vendor_name"] == "flightd"
    assert connection.adbc_get_table_types() == ["TABLE"]
    assert connection.adbc_get_table_schema(t).names == ["id", "region"]
    expected = pa.schema([pa.field("day", pa.date32(), nullable=False)])
    assert connection.adbc_get_table_schema("sales", db_schema_filter=t) == expected

    def found(**filters):
        return [
            (
                schema["db_schema_name"],
                table["table_name"],
                [c["column_name"] for c in table["table_columns"]],
            )
            for catalog in connection.adbc_get_objects(**filters).read_all().to_pylist()
            for schema in catalog["catalog_db_schemas"]
            for table in schema["db_schema_tables"]
        ]

    assert found(db_schema_filter=t) == [(t, "sales", ["day"])]
    assert found(table_name_filter=t) == [("", t, ["id", "region"])]
    assert found(table_types_filter=["VIEW"]) == []
