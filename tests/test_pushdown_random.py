"""Seeded filters select the same rows pushed down as on the table in memory."""

import datetime as dt
import math
import operator
import os
import random
from decimal import Decimal

import duckdb
import flightd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest
import random_filters

SEEDS = range(int(os.environ.get("FLIGHTD_PUSHDOWN_SEEDS", 100)))
LEVELS = ["low", "medium", "high"]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
# Columns of the types that random_filters lacks.
MORE = {
    "nanos": (
        pa.timestamp("ns", "America/New_York"),
        lambda rng: 1762061400 * 10**9 + rng.randint(-3, 3) * 500,
    ),
    "far": (pa.timestamp("s"), lambda rng: rng.choice([-62135596800, -1, 0, 253402300799])),
    "whole day": (pa.date64(), lambda rng: rng.randint(-3, 3) * 86_400_000),
    "span": (pa.duration("us"), lambda rng: rng.choice([-(10**17), -1500, -1, 0, 1000, 10**17])),
    "second": (pa.time32("s"), lambda rng: rng.choice([0, 1, 86399])),
    "raw": (pa.binary(), lambda rng: rng.choice([b"", b"\\x41", b"A", b"\xff\0", "é".encode()])),
    "fixed": (pa.binary(2), lambda rng: rng.choice([b"ab", b"\xff\0", b"\\x"])),
    "wide": (
        pa.decimal128(38, 10),
        lambda rng: Decimal(f"{rng.choice([0, 10**37]) + rng.randint(-2, 2)}e-10"),
    ),
}
KINDS = {name: (kind, draw) for name, (kind, _, draw) in random_filters.COLUMNS.items()} | MORE
KINDS["level"] = KINDS["enum"] = (pa.string(), lambda rng: rng.choice(LEVELS))


@pytest.fixture(scope="module")
def scan(server):
    rng = random.Random(1)
    with flightd.connect(server.url) as db:
        table = db.table("pushdown_random")
        for start in range(0, 600, 100):
            rows = random_filters.rows(rng, 100).append_column("id", pa.array(range(start, start + 100)))
            for name, (kind, draw) in MORE.items():
                rows = rows.append_column(name, pa.array([None] + [draw(rng) for _ in range(99)], kind))
            codes = pa.array([rng.choice([None, 0, 1, 2]) for _ in range(100)], pa.int8())
            rows = rows.append_column("level", pa.DictionaryArray.from_arrays(codes, LEVELS, ordered=True))
            enum = pl.DataFrame({"enum": rows["level"].to_pylist()}, {"enum": pl.Enum(LEVELS)}).to_arrow()
            table.append(rows.append_column(enum.field(0), enum[0]))
        table.delete("id BETWEEN 150 AND 170")
        yield table.scan()
        table.drop()


@pytest.fixture
def pushed(on_scan):
    """The filters that reached the server."""
    filters = []
    on_scan(lambda scan: filters.extend(filter(None, [scan._request.get("where")])))
    return filters


def test_duckdb(scan, pushed):
    connection = duckdb.connect(config={"threads": 1})
    connection.register("arrow", scan.to_arrow())
    connection.execute("CREATE TABLE memory AS FROM arrow")
    connection.register("remote", scan.to_dataset())
    for seed in SEEDS:
        query = f"SELECT id FROM ¦ WHERE {random_filters.Filter(seed).duckdb} ORDER BY id"
        want = connection.execute(query.replace("¦", "memory")).fetchall()
        assert connection.execute(query.replace("¦", "remote")).fetchall() == want, (seed, query)
    assert len(pushed) > len(SEEDS) / 5


def constants(rng, name, count):
    """Returns values for a column, in its type or at times in another one."""
    kind, draw = KINDS[name]
    kind = getattr(kind, "value_type", kind)
    values = pa.array([draw(rng) for _ in range(count)], kind)
    if pa.types.is_floating(kind) and rng.random() < 0.3:
        return pa.array(
            rng.choices([0.0, -0.0, math.nan, math.inf, 0.1, 2.5], k=count), rng.choice([kind, "f8"])
        )
    if name in ("tiny", "n", "amount", "f", "single") and rng.random() < 0.2:
        return pa.array([rng.choice([-200, 0, 3, 2**24 + 1]) for _ in range(count)], pa.int64())
    if name in ("date", "timestamp", "zoned") and rng.random() < 0.3:
        moments = [
            random_filters.a_moment(rng) + dt.timedelta(microseconds=rng.choice([0, 1])) for _ in values
        ]
        return pa.array(moments, pa.timestamp("us", getattr(kind, "tz", None)))
    return values


def items(rng, name):
    values = constants(rng, name, rng.choice([0, 1, 3, 20]))
    return pa.concat_arrays([values, pa.nulls(rng.choice([0, 0, 1]), values.type)])


def arrow_test(rng, name):
    column, compare = pc.field(*name.split(".")), rng.choice(COMPARISONS)
    one = pc.scalar(constants(rng, name, 1)[0])
    return rng.choice(
        [compare(column, one)] * 4
        + [compare(one, column), column.isin(items(rng, name)), column.is_valid()]
        + [
            pc.is_in(column, items(rng, name), skip_nulls=True),
            column.is_null(nan_is_null=rng.random() < 0.3),
        ]
        + [rng.choice([pc.field("flag"), pc.field("f").is_nan(), pc.field("n") > pc.field("tiny")])]
        + [pc.starts_with(pc.field("s"), rng.choice(random_filters.WORDS), ignore_case=rng.random() < 0.3)]
    )


def polars_test(rng, name):
    column = pl.col("point").struct.field("x") if name == "point.x" else pl.col(name)
    low, high = constants(rng, name, 2).to_pylist()
    listed, compare = pl.Series(items(rng, name)), rng.choice(COMPARISONS)
    return rng.choice(
        [compare(column, low)] * 3
        + [compare(pl.lit(low), column), column.is_null(), column.is_not_null(), column.eq_missing(low)]
        + [column.is_between(pl.lit(low), pl.lit(high), rng.choice(["both", "left", "right", "none"]))]
        + [column.is_in(rng.choice([listed.implode(), listed.to_list()]), nulls_equal=rng.random() < 0.3)] * 2
        + [rng.choice([pl.col("flag"), pl.col("f").is_not_nan(), pl.col("n") > pl.col("tiny")])]
        + [pl.col("s").str.starts_with(rng.choice(random_filters.WORDS))]
    )


def a_filter(rng, test, depth):
    if depth == 0:
        found = test(rng, rng.choice(list(KINDS)))
    else:
        found = rng.choice([operator.and_, operator.or_])(
            *(a_filter(rng, test, rng.randrange(depth)) for _ in "ab")
        )
    return ~found if rng.random() < 0.3 else found


def check_agreement(test, ids, memory, remote, refusals, pushed):
    for seed in SEEDS:
        rng = random.Random(seed)
        try:
            wanted = a_filter(rng, test, rng.choice([0, 0, 1, 2, 3]))
            want = sorted(ids(memory, wanted))
        except refusals:  # The library itself has no such comparison.
            continue
        assert sorted(ids(remote, wanted)) == want, (seed, str(wanted), pushed[-1:])
    assert len(pushed) > len(SEEDS) / 2


def test_pyarrow(scan, pushed):
    def ids(rows, wanted):
        return rows.to_table(["id"], wanted)["id"].to_pylist()

    check_agreement(
        arrow_test, ids, ds.dataset(scan.to_arrow()), scan.to_dataset(), pa.ArrowException, pushed
    )


def test_polars(scan, pushed):
    def ids(rows, wanted):
        return rows.filter(wanted).select("id").collect()["id"]

    memory, remote = scan.to_polars(), scan.to_polars(lazy=True)
    assert remote.collect_schema() == remote.collect().schema == memory.schema
    check_agreement(polars_test, ids, memory.lazy(), remote, pl.exceptions.PolarsError, pushed)
