"""SQLAlchemy, and pandas through it, with nothing set."""

import datetime as dt
import uuid
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa
from sqlalchemy import orm
from test_types import SOURCES


def address(server):
    return server.url.partition("://")[2]


@pytest.fixture
def engine(server):
    made = sa.create_engine(f"flightd://{address(server)}")
    yield made
    made.dispose()


def test_pandas_writes_and_reads(engine, name):
    frame = pd.DataFrame(
        {
            "n": [1, 2**62 + 1],
            "Odd name?": ["it's 5%", None],
            "order": [0.1, float("nan")],
            "flag": [True, False],
            "at": pd.to_datetime(["2025-01-31 10:00:00.000001", None]),
            "zoned": pd.to_datetime(["2025-01-31 10:00Z", "2025-07-01 00:00Z"]),
            "clock": [dt.time(1, 2), None],
        }
    )
    assert frame.to_sql(name, engine) == 2
    pd.testing.assert_frame_equal(
        pd.read_sql_table(name, engine, index_col="index"), frame, check_names=False
    )
    pd.testing.assert_frame_equal(pd.read_sql(name, engine).drop(columns="index"), frame)
    assert pd.read_sql(f"SELECT n FROM {name} WHERE n < ?", engine, params=(2,))["n"].tolist() == [1]

    with pytest.raises(ValueError, match="already exists"):
        frame.to_sql(name, engine)
    frame.iloc[1:].to_sql(name, engine, if_exists="append", method="multi")
    assert [len(chunk) for chunk in pd.read_sql(f"SELECT * FROM {name}", engine, chunksize=2)] == [2, 1]
    frame.iloc[:1].to_sql(name, engine, if_exists="delete_rows")
    assert len(pd.read_sql_table(name, engine)) == 1
    frame[["n"]].to_sql(name, engine, if_exists="replace", index=False)
    assert pd.read_sql_table(name, engine).to_dict("list") == {"n": [1, 2**62 + 1]}


def test_a_frame_may_be_larger_than_a_message(engine, db, name):
    frame = pd.DataFrame({"text": ["x" * 2**20] * 20})
    assert frame.to_sql(name, engine) == 20
    assert [commit.rows_added for commit in db.table(name).history()] == [20, 0]


def test_reflection(engine, db, name):
    schema = f"of_{name}"
    types = "BIGINT NOT NULL;VARCHAR;DECIMAL(10, 2);TIMESTAMPTZ;UBIGINT;INTERVAL;REAL;DATE;ARRAY<INTEGER>"
    types = [*types.split(";"), "STRUCT<a: MAP<VARCHAR, DOUBLE>>"]
    db.sql(f"CREATE TABLE {schema}.Sales ({', '.join(f'c{i} {kind}' for i, kind in enumerate(types))})")
    inspector = sa.inspect(engine)
    assert schema in inspector.get_schema_names()
    assert inspector.get_table_names(schema) == ["Sales"]
    assert inspector.has_table("sales", schema) and not inspector.has_table("other", schema)
    columns = inspector.get_columns("Sales", schema)
    assert [c["type"].compile(engine.dialect) + " NOT NULL" * (not c["nullable"]) for c in columns] == types
    with pytest.raises(sa.exc.NoSuchTableError):
        sa.Table("other", sa.MetaData(), schema=schema, autoload_with=engine)

    metadata = sa.MetaData()
    metadata.reflect(engine, schema)
    metadata.tables[f"{schema}.Sales"].to_metadata(metadata, name="copy").create(engine)
    assert db.table(f"{schema}.copy").schema == db.table(f"{schema}.sales").schema


@pytest.mark.parametrize("source", ["polars_views", "duckdb_lossless"])
def test_every_type_is_reflected(engine, db, name, source):
    rows = SOURCES[source]()  # SQL cannot spell a struct with no fields.
    db.table(name).append(rows.select([n for n in rows.schema.names if n != "empty_struct"]))
    sa.Table(name, sa.MetaData(), autoload_with=engine).to_metadata(sa.MetaData(), name=f"{name}_2").create(
        engine
    )
    assert db.table(f"{name}_2").schema.names == db.table(name).schema.names


def test_values_come_back(engine, name):
    values = {
        sa.Numeric(38, 2): Decimal("123456789012345678901234567890.12"),
        sa.Float(): 0.1,
        sa.String(5): "?'\\",
        sa.LargeBinary(): b"\xff\0",
        sa.Date(): dt.date(2025, 1, 31),
        sa.DateTime(timezone=True): dt.datetime(2025, 1, 31, tzinfo=dt.timezone(dt.timedelta(hours=2))),
        sa.Interval(): dt.timedelta(days=-1, microseconds=1),
        sa.Uuid(): uuid.UUID(int=7),
        sa.Enum("a", "b"): "b",
        sa.Boolean(): True,
    }
    table = sa.Table(name, sa.MetaData(), *(sa.Column(f"c{i}", kind) for i, kind in enumerate(values)))
    table.create(engine)
    row = tuple(values.values())
    with engine.connect() as connection:
        connection.execute(table.insert().values(row))
        connection.execute(table.insert(), [dict.fromkeys(table.c.keys())] * 2)
        found = connection.execute(table.select().where(*(c == v for c, v in zip(table.c, row, strict=True))))
        assert found.all() == [row]


def test_queries(engine, db, name):
    db.table(name).append({"n": [1, 2, 3, 4], "tag": ["a", "a", "b", "B%"]})
    t = sa.Table(name, sa.MetaData(), autoload_with=engine)
    numbers = sa.select(t.c.n).order_by(t.c.n)
    total = sa.func.sum(t.c.n).label("total")
    with engine.connect() as connection:
        for query, want in [
            (numbers.offset(3), [4]),
            (numbers.limit(2).offset(1), [2, 3]),
            (numbers.where(t.c.n.in_([2, 9])), [2]),
            (numbers.where(t.c.n.in_([])), []),
            (numbers.where(t.c.tag.not_in([]), t.c.n / 2 == 1.5), [3]),
            (numbers.where(t.c.tag.icontains("b%", autoescape=True)), [4]),
            (numbers.where(t.c.tag.regexp_match("^b", "i"), ~t.c.tag.regexp_match("%$")), [3]),
            (sa.select(total).group_by(t.c.tag).having(total > 3), [4]),
            (sa.select(sa.func.count()).select_from(numbers.subquery()), [4]),
            (sa.select(numbers.subquery()).where(sa.false()), []),
        ]:
            assert connection.scalars(query).all() == want, str(query)


def test_each_statement_commits_and_counts_its_rows(engine, db, name):
    with engine.connect() as connection:
        assert not connection.execute(sa.text(f"CREATE TABLE {name} (n INT)")).returns_rows
        assert (
            connection.execute(sa.text(f"INSERT INTO {name} VALUES (:n)"), [{"n": 1}, {"n": 2}]).rowcount == 2
        )
        assert connection.execute(sa.text(f"DELETE FROM {name} WHERE n = :n"), {"n": 1}).rowcount == 1
        assert db.table(name).count() == 1
        with pytest.raises(sa.exc.ProgrammingError, match="nothing"):
            connection.execute(sa.text(f"SELECT nothing FROM {name}"))


def test_transactions(engine, db, name):
    serializable, frame = engine.execution_options(isolation_level="SERIALIZABLE"), pd.DataFrame({"n": [1]})
    with serializable.begin() as connection:
        frame.to_sql(name, connection)
        frame.to_sql(name, connection, if_exists="append")
        assert name not in [listed.table for listed in db.tables()]
    with pytest.raises(ZeroDivisionError), serializable.begin() as connection:
        frame.to_sql(name, connection, if_exists="replace")
        raise ZeroDivisionError
    assert db.table(name).count() == 2

    with pytest.raises(sa.exc.DBAPIError, match="conflict"), serializable.begin() as connection:
        connection.execute(sa.text(f"UPDATE {name} SET n = 5"))
        db.table(name).update({"n": "7"}, "true")
    for usable in (serializable, engine, serializable):
        frame.to_sql(name, usable, if_exists="append")
    assert sorted(db.table(name).scan().to_arrow()["n"].to_pylist()) == [1, 1, 1, 7, 7]


def test_the_orm(server, name):
    class Base(orm.DeclarativeBase):
        pass

    class Item(Base):
        __tablename__ = name
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        tag: orm.Mapped[str] = orm.mapped_column(index=True)

    engine = sa.create_engine(
        f"flightd://{address(server)}", isolation_level="SERIALIZABLE", pool_pre_ping=True
    )
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add_all([Item(id=1, tag="a"), Item(id=2, tag="b")])
        session.commit()
        session.get(Item, 1).tag = "c"
        session.delete(session.get(Item, 2))
        session.commit()
        assert [(item.id, item.tag) for item in session.query(Item)] == [(1, "c")]
    with pytest.raises(sa.exc.DBAPIError):
        sa.Index("one_tag", Item.tag, unique=True).create(engine)
    Base.metadata.drop_all(engine)
    engine.dispose()


def test_tokens_and_tls(guarded, name, monkeypatch):
    for table in (name, f"{name}_secret"):
        guarded.put(table, pa.table({"n": [1]}))
    token = guarded.issue(f"reader_{name}", "--read", name)
    engine = sa.create_engine(f"flightd://:{token}@{address(guarded)}?tls_root_certs={guarded.cert}")
    assert sa.inspect(engine).get_table_names() == [name]
    with pytest.raises(sa.exc.DBAPIError, match="no read right"):
        sa.inspect(engine).get_columns(f"{name}_secret")
    engine.dispose()

    monkeypatch.setenv("FLIGHTD_TOKEN", token)
    monkeypatch.setenv("FLIGHTD_TLS_CA", str(guarded.cert))
    assert len(pd.read_sql_table(name, f"flightd://{address(guarded)}?tls=true")) == 1


@pytest.mark.parametrize("rest", ["/sales", "?ssl=true"])
def test_a_url_with_more_is_refused(server, rest):
    with pytest.raises(sa.exc.ArgumentError, match="flightd://host:port"):
        sa.create_engine(f"flightd://{address(server)}{rest}")
