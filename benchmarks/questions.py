"""The SELECT statements that are asked of each workload, and the constants in them.

A statement has a {name} for each part that is drawn anew. Every ORDER BY ends in a unique column, so that all
engines must give the same rows.
"""

import datetime as dt
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks import events, sales
from benchmarks.workloads import Workload

# The kinds of question. The two in the middle are ORDER BY with LIMIT, and `min`, `max` and `count`.
FILTERED, TOP_ON_KEY, TOP_ON_OTHER, GROUPED = "filtered", "top, on a key", "top, not on a key", "grouped"


class Question(NamedTuple):
    kind: str
    name: str
    template: str


class Constants:
    """Draws constants where a table has rows."""

    def __init__(self, workload: Workload) -> None:
        self.rng = np.random.default_rng(workload.run.seed)
        rows = workload.rows().select(workload.keys)
        sample = rows.take(self.rng.integers(0, rows.num_rows, 20_000))
        self.ordered = {key: sorted(sample[key].to_pylist()) for key in workload.keys}

    def integer(self, least: int, most: int) -> int:
        return int(self.rng.integers(least, most + 1))

    def span(self, key: str, share: float = 0) -> str:
        """Returns a test of a key that about this share of the rows pass, or with 0 a test of equality."""
        values = self.ordered[key]
        width = int(share * len(values))
        start = self.integer(0, len(values) - width - 1)
        return sales.sql([(key, values[start], values[start + width])])


def sales_constants(draw: Constants) -> dict[str, Any]:
    return {
        "month": draw.span("order_date", 1 / 36),
        "quarter": draw.span("order_date", 1 / 12),
        "year": draw.span("order_date", 1 / 3),
        "customer": draw.span("customer_id"),
        "customers": draw.span("customer_id", 0.02),
        "region": sales.REGIONS[draw.integer(0, len(sales.REGIONS) - 1)],
    }


SALES = [
    (FILTERED, "a month's totals", "SELECT count(*), sum(amount), avg(discount) FROM t WHERE {month}"),
    (FILTERED, "a customer's totals", "SELECT count(*), sum(amount) FROM t WHERE {customer}"),
    (FILTERED, "a quarter by region", "SELECT region, sum(amount) FROM t WHERE {quarter} GROUP BY region"),
    (
        FILTERED,
        "some customers by month",
        "SELECT date_trunc('month', order_date) AS m, count(*), sum(amount) FROM t"
        " WHERE {customers} AND {year} GROUP BY m",
    ),
    (
        FILTERED,
        "a region's best products",
        "SELECT product_id, sum(amount) AS total FROM t WHERE {month} AND region = '{region}'"
        " GROUP BY product_id ORDER BY total DESC, product_id LIMIT 10",
    ),
    (TOP_ON_KEY, "latest orders", "SELECT * FROM t ORDER BY order_date DESC, order_id DESC LIMIT {limit}"),
    (
        TOP_ON_KEY,
        "some customers' latest",
        "SELECT * FROM t WHERE {customers} ORDER BY order_date DESC, order_id DESC LIMIT {limit}",
    ),
    (TOP_ON_KEY, "first and last day", "SELECT min(order_date), max(order_date), count(*) FROM t"),
    (TOP_ON_KEY, "a year's count", "SELECT count(*) FROM t WHERE {year}"),
    (TOP_ON_OTHER, "largest orders", "SELECT * FROM t ORDER BY amount DESC, order_id LIMIT {limit}"),
    (TOP_ON_OTHER, "a year's extremes", "SELECT min(amount), max(amount) FROM t WHERE {year}"),
    (GROUPED, "24 regions", "SELECT region, count(*), sum(amount), avg(discount) FROM t GROUP BY region"),
    (GROUPED, "1,096 days", "SELECT order_date, sum(amount) FROM t GROUP BY order_date"),
    (GROUPED, "50k products", "SELECT product_id, count(*), max(amount) FROM t GROUP BY product_id"),
    (GROUPED, "1M customers", "SELECT customer_id, count(*), sum(amount) FROM t GROUP BY customer_id"),
]


def lineitem_constants(draw: Constants) -> dict[str, Any]:
    """Q1 and Q6 have TPC-H's ranges of constants, but Q6's year may start on any day."""
    first, cents = dt.date(1993, 1, 1) + dt.timedelta(draw.integer(0, 4 * 365)), draw.integer(2, 9)
    return {
        "q1_last": sales.literal(dt.date(1998, 12, 1) - dt.timedelta(draw.integer(60, 120))),
        "q6_year": sales.sql([("l_shipdate", first, first + dt.timedelta(364))]),
        # ClickHouse would take a bare 0.07 for a float.
        "q6_discounts": " AND ".join(f"CAST('0.{cents + d:02}' AS DECIMAL(15, 2))" for d in (-1, 1)),
        "q6_quantity": draw.integer(24, 25),
        "month": draw.span("l_shipdate", 1 / 80),
        "year": draw.span("l_shipdate", 1 / 7),
        "part": draw.span("l_partkey"),
        "parts": draw.span("l_partkey", 0.02),
    }


LINEITEM = [
    (
        FILTERED,
        "Q6",
        "SELECT sum(l_extendedprice * l_discount) FROM t"
        " WHERE {q6_year} AND l_discount BETWEEN {q6_discounts} AND l_quantity < {q6_quantity}",
    ),
    (
        FILTERED,
        "a month by ship mode",
        "SELECT l_shipmode, count(*), sum(l_extendedprice * (1 - l_discount)) FROM t"
        " WHERE {month} GROUP BY l_shipmode",
    ),
    (FILTERED, "a part's totals", "SELECT sum(l_quantity), avg(l_extendedprice) FROM t WHERE {part}"),
    (
        FILTERED,
        "some parts' late lines",
        "SELECT count(*) FROM t WHERE {parts} AND {year} AND l_commitdate < l_receiptdate",
    ),
    (
        TOP_ON_KEY,
        "latest lines",
        "SELECT * FROM t ORDER BY l_shipdate DESC, l_orderkey, l_linenumber LIMIT {limit}",
    ),
    (
        TOP_ON_KEY,
        "some parts' first and last day",
        "SELECT min(l_shipdate), max(l_shipdate) FROM t WHERE {parts}",
    ),
    (
        TOP_ON_OTHER,
        "a year's dearest lines",
        "SELECT * FROM t WHERE {year} ORDER BY l_extendedprice DESC, l_orderkey, l_linenumber LIMIT {limit}",
    ),
    (TOP_ON_OTHER, "extremes", "SELECT min(l_extendedprice), max(l_extendedprice), count(*) FROM t"),
    # Its filter passes nearly every row.
    (
        GROUPED,
        "Q1",
        "SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),"
        " sum(l_extendedprice * (1 - l_discount)), sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),"
        " avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*) FROM t"
        " WHERE l_shipdate <= {q1_last}"
        " GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus",
    ),
    (GROUPED, "10k suppliers", "SELECT l_suppkey, sum(l_extendedprice) FROM t GROUP BY l_suppkey"),
    (GROUPED, "200k parts", "SELECT l_partkey, count(*), avg(l_quantity) FROM t GROUP BY l_partkey"),
]


def events_constants(draw: Constants) -> dict[str, Any]:
    def window(hours: int) -> str:
        start = events.START + dt.timedelta(seconds=draw.integer(0, (events.DAYS * 24 - hours) * 3600))
        return f"ts >= {sales.literal(start)} AND ts < {sales.literal(start + dt.timedelta(hours=hours))}"

    return {"hours": window(6), "day": window(24), "week": window(7 * 24), "tenant": draw.span("tenant_id")}


EVENTS = [
    (
        FILTERED,
        "requests a minute",
        "SELECT date_trunc('minute', ts) AS m, count(*) FROM t WHERE {hours} GROUP BY m ORDER BY m",
    ),
    (
        FILTERED,
        "a tenant's errors an hour",
        "SELECT date_trunc('hour', ts) AS h, count(*), count(*) FILTER (WHERE status >= 500) FROM t"
        " WHERE {tenant} AND {week} GROUP BY h ORDER BY h",
    ),
    (
        FILTERED,
        "latency by service",
        "SELECT service, avg(duration_ms), quantile_cont(duration_ms, 0.95) FROM t"
        " WHERE {day} GROUP BY service",
    ),
    (
        FILTERED,
        "a tenant's busiest endpoints",
        "SELECT endpoint, count(*) AS n, sum(bytes) FROM t WHERE {tenant} AND {week}"
        " GROUP BY endpoint ORDER BY n DESC, endpoint LIMIT 10",
    ),
    (FILTERED, "a day's users", "SELECT count(DISTINCT user_id) FROM t WHERE {day}"),
    (TOP_ON_KEY, "latest events", "SELECT * FROM t ORDER BY ts DESC, event_id DESC LIMIT {limit}"),
    (
        TOP_ON_KEY,
        "a tenant's latest errors",
        "SELECT * FROM t WHERE {tenant} AND status >= 500 ORDER BY ts DESC, event_id DESC LIMIT 20",
    ),
    (TOP_ON_KEY, "last event", "SELECT max(ts) FROM t"),
    (TOP_ON_KEY, "a week's count", "SELECT count(*) FROM t WHERE {week}"),
    (
        TOP_ON_OTHER,
        "a day's slowest",
        "SELECT * FROM t WHERE {day} ORDER BY duration_ms DESC, event_id LIMIT {limit}",
    ),
    (GROUPED, "10 services", "SELECT service, count(*), avg(duration_ms) FROM t GROUP BY service"),
    (GROUPED, "720 hours", "SELECT date_trunc('hour', ts) AS h, count(*), sum(bytes) FROM t GROUP BY h"),
    (
        GROUPED,
        "7,500 endpoints by country",
        "SELECT endpoint, country, count(*) FROM t GROUP BY endpoint, country",
    ),
    (
        GROUPED,
        "the top of 1M users",
        "SELECT user_id, sum(bytes) AS total FROM t GROUP BY user_id"
        " ORDER BY total DESC, user_id LIMIT {limit}",
    ),
]


def flights_constants(draw: Constants) -> dict[str, Any]:
    return {
        "week": draw.span("day", 1 / 52),
        "month": draw.span("day", 1 / 12),
        "airport": draw.span("dest"),
    }


FLIGHTS = [
    (
        FILTERED,
        "a month's delays by carrier",
        "SELECT carrier, count(*), avg(arr_delay) FROM t WHERE {month} GROUP BY carrier",
    ),
    (
        FILTERED,
        "an airport's cancellations by month",
        "SELECT month, count(*) - count(dep_time) FROM t WHERE {airport} GROUP BY month",
    ),
    (FILTERED, "a week's aircraft", "SELECT count(DISTINCT tailnum), sum(distance) FROM t WHERE {week}"),
    (
        TOP_ON_KEY,
        "an airport's latest flights",
        "SELECT * FROM t WHERE {airport} ORDER BY day DESC, flight_id LIMIT {limit}",
    ),
    (TOP_ON_KEY, "a month's count", "SELECT count(*) FROM t WHERE {month}"),
    (
        TOP_ON_OTHER,
        "longest delays",
        "SELECT * FROM t ORDER BY dep_delay DESC NULLS LAST, flight_id LIMIT {limit}",
    ),
    (GROUPED, "224 routes", "SELECT origin, dest, count(*), avg(air_time) FROM t GROUP BY origin, dest"),
    (GROUPED, "4,044 aircraft", "SELECT tailnum, sum(distance), count(arr_delay) FROM t GROUP BY tailnum"),
]

BY_SOURCE: dict[str, tuple[list[tuple[str, str, str]], Callable[[Constants], dict[str, Any]]]] = {
    "sales": (SALES, sales_constants),
    "lineitem": (LINEITEM, lineitem_constants),
    "events": (EVENTS, events_constants),
    "flights": (FLIGHTS, flights_constants),
}


def statements(workload: Workload, count: int) -> dict[Question, list[str]]:
    """Returns `count` statements for each question. They differ, unless it has too few constants."""
    questions, constants = BY_SOURCE[workload.source]
    draw = Constants(workload)
    drawn = [{"limit": draw.integer(80, 120), **constants(draw)} for _ in range(4 * count)]
    found = {}
    for question in map(Question._make, questions):
        distinct = list(dict.fromkeys(question.template.format(**values) for values in drawn))
        found[question] = (distinct * count)[:count]
    return found
