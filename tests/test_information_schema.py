"""What SQL tools ask about the server and its tables."""

import adbc_driver_flightsql.dbapi as adbc
import flightd
import pyarrow as pa
import pytest
from test_types import SOURCES


def rows(db, statement, *params):
    return [tuple(row.values()) for row in db.sql(statement, params).to_arrow().to_pylist()]


def test_tables_and_columns(db, name):
    db.sql(
        f"CREATE TABLE {name}.Sales (id BIGINT NOT NULL, amount DECIMAL(10, 2), at timestamp(ms, UTC), "
        "ratio DOUBLE, tags MAP<STRING, ARRAY<STRUCT<a: INT>>>)"
    )
    assert rows(db, "SELECT * FROM information_schema.schemata WHERE schema_name = ?", name) == [
        ("", name, None)
    ]
    assert rows(db, "SELECT * FROM INFORMATION_SCHEMA.TABLES t WHERE t.table_schema = ?", name) == [
        ("", name, "Sales", "BASE TABLE", None)
    ]
    assert rows(
        db,
        "SELECT ordinal_position, column_name, is_nullable, data_type, numeric_precision, numeric_scale, "
        "datetime_precision FROM information_schema.columns WHERE table_schema = ? ORDER BY ordinal_position",
        name,
    ) == [
        (1, "id", "NO", "BIGINT", 64, 0, None),
        (2, "amount", "YES", "DECIMAL(10,2)", 10, 2, None),
        (3, "at", "YES", "TIMESTAMP WITH TIME ZONE", None, None, 3),
        (4, "ratio", "YES", "DOUBLE", 53, None, None),
        (5, "tags", "YES", 'MAP<VARCHAR, ARRAY<STRUCT<"a": INTEGER>>>', None, None, None),
    ]
    with pytest.raises(flightd.InvalidError, match="no earlier versions"):
        db.sql("SELECT * FROM information_schema.tables VERSION AS OF 1")


def test_each_data_type_can_make_a_column(db, name):
    db.table(name).append(SOURCES["polars_views"]())
    ask = "SELECT data_type FROM information_schema.columns WHERE table_name = ? ORDER BY ordinal_position"
    types = rows(db, ask, name)
    db.sql(f"CREATE TABLE {name}_2 ({', '.join(f'c{i} {kind}' for i, (kind,) in enumerate(types))})")
    assert rows(db, ask, f"{name}_2") == types


def test_a_token_sees_only_its_tables(guarded, name):
    for table in (f"{name}.open", f"{name}.secret", f"{name}_other.secret"):
        guarded.put(table, pa.table({table: [1]}))
    token = guarded.issue(f"lister_{name}", "--read", f"{name}.open")
    with flightd.connect(guarded.url, token=token, tls_root_certs=guarded.cert) as db:
        assert rows(db, "SELECT table_name FROM information_schema.tables") == [("open",)]
        assert rows(db, "SELECT column_name FROM information_schema.columns") == [(f"{name}.open",)]
        assert rows(db, "SELECT schema_name FROM information_schema.schemata") == [(name,)]
        assert db.sql("SHOW SCHEMAS").schemas == [{"schema": name}]
        assert db.sql(f"DROP SCHEMA {name}_other").version == 0


@pytest.mark.parametrize("autocommit", [True, False])
def test_a_schema_lasts_as_long_as_its_tables(server, name, autocommit):
    with adbc.connect(server.url, autocommit=autocommit) as connection, connection.cursor() as cursor:

        def run(statement):
            found = cursor.execute(statement).fetchall()
            connection.commit()
            return found

        run(f"CREATE SCHEMA {name}")
        assert run(f"SHOW SCHEMAS LIKE '{name}'") == []
        run(f"CREATE TABLE {name}.sales (n INT)")
        run(f"CREATE SCHEMA IF NOT EXISTS {name}")
        assert run(f"SHOW SCHEMAS LIKE '{name.upper()}'") == [(name,)]
        with pytest.raises(adbc.Error, match="use DROP TABLE"):
            run(f"DROP SCHEMA {name} CASCADE")
        run(f"DROP TABLE {name}.sales")
        run(f"DROP SCHEMA IF EXISTS {name}")
        assert run(f"SHOW SCHEMAS LIKE '{name}'") == []


def test_what_tools_ask_as_they_connect(server, name):
    server.put(name, pa.table({"n": [1]}))
    with adbc.connect(server.url, autocommit=True) as connection, connection.cursor() as cursor:
        version = connection.adbc_get_info()["vendor_version"]
        assert cursor.execute("SELECT version()").fetchall() == [(f"flightd {version}",)]
        cursor.execute(
            "SELECT count(*) FROM information_schema.tables "
            "WHERE table_catalog = current_database() AND table_schema = current_schema() AND table_name = ?",
            [name],
        )
        assert cursor.fetchall() == [(1,)]
