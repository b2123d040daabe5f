"""Random SELECTs give DuckDB's values and types, with statistics and skipping on and off."""

import math
import random

import duckdb
import pyarrow as pa
import pytest
from helpers import MANUAL, ticket
from random_queries import random_query, random_rows


def fill(server, name, r):
    """Makes a table with clustered and new files, deleted rows, and columns that were added and widened."""
    narrow = lambda rows: rows.set_column(2, "i32", rows["i32"].cast(pa.int16()))  # noqa: E731
    parts = [narrow(random_rows(r, range(start, start + 250))) for start in range(0, 2500, 250)]
    keys = r.choice([["ts"], ["day", "i32"], ["kind", "id"], ["f64"], ["prose", "who.age"]])
    server.create(
        name, parts[0].schema, cluster_by=keys, properties=MANUAL | {"target_file_bytes": 1024 * 16}
    )
    for part in parts[:7]:
        server.put(name, part)
    server.act("optimize", table=name)
    for part in parts[7:]:
        server.put(name, part)
    for statement in [
        "DELETE FROM $t WHERE id % 97 = 0 AND id < 900",
        "ALTER TABLE $t ALTER COLUMN i32 TYPE INT",
        "ALTER TABLE $t ADD COLUMN added BIGINT",
        "UPDATE $t SET added = id % 5 WHERE id BETWEEN 2300 AND 2400",
    ]:
        server.act("sql", statement=statement.replace("$t", name))
    server.put(name, random_rows(r, range(2500, 3000)))


def plain(kind):
    """Leaves out the encodings that DuckDB does not keep."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.string() if kind == pa.large_string() else kind


def rows_of(table, ordered):
    def exact(v):
        return (v is None, isinstance(v, float) and math.isnan(v), v if v is not None and v == v else 0)

    rows = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
    return rows if ordered else sorted(rows, key=lambda row: [exact(v) for v in row])


def near(a, b):
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9) or math.isnan(a) and math.isnan(b)
    return a == b


def check_queries(server, name, seed, count):
    r = random.Random(seed)
    fill(server, name, r)
    duck = duckdb.connect(config={"threads": 1})
    duck.execute("SET TimeZone = 'America/New_York'")
    duck.from_arrow(server.get(name)).create(name)
    for _ in range(count):
        query, ordered = random_query(r)
        query = query.replace("$t", name)
        want = duck.sql(query).to_arrow_table()
        wanted_rows = rows_of(want, ordered)
        for skipping in (True, False):
            try:
                got = server.client.do_get(ticket(sql=query, skipping=skipping)).read_all()
            except pa.ArrowException as error:
                pytest.fail(f"{query}\n{error}")
            got.validate(full=True)
            assert [plain(kind) for kind in got.schema.types] == want.schema.types, query
            rows = rows_of(got, ordered)
            assert len(rows) == len(wanted_rows), (query, skipping)
            for row, wanted in zip(rows, wanted_rows, strict=True):
                assert all(map(near, row, wanted)), (query, skipping, row, wanted)


@pytest.mark.parametrize("seed", range(2))
def test_random_queries_agree_with_duckdb(server, name, seed):
    check_queries(server, name, seed, 150)
