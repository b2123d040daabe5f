"""Mixes of filters as tables get them in use: uneven, and mostly about recent days."""

import datetime as dt
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks.sales import Filter

Term = tuple[str, Any, Any]
SALES = ["order_date", "region", "customer_id", "product_id", "amount"]
# The columns that each mix filters on. The first is its date.
COLUMNS = {
    "even": SALES,
    "lopsided": SALES,
    "dashboards": SALES,
    "five_columns": SALES,
    "lineitem": ["l_shipdate", "l_shipmode", "l_partkey", "l_suppkey", "l_extendedprice"],
    "flights": ["day", "origin", "dest", "tailnum", "dep_delay"],
}


def filters(table: pa.Table, mix: str, count: int, seed: int, sampled: int = 20_000) -> list[Filter]:
    """Returns `count` filters of a mix. Learn from one seed, and measure on another."""
    rng, columns = np.random.default_rng(seed), COLUMNS[mix]
    sample = table.select(columns).take(rng.integers(0, table.num_rows, sampled))
    ordered = {name: sorted(sample[name].drop_null().to_pylist()) for name in columns}

    def span(name: str, share: float = 0) -> Term:
        values = ordered[name]
        width = int(share * len(values))
        start = int(rng.integers(len(values) - width))
        return name, values[start], values[start + width]

    def recent() -> Term:
        end = ordered[columns[0]][-1] - dt.timedelta(min(int(rng.exponential(20)), 300))
        return columns[0], end - dt.timedelta(int(rng.choice([0, 6, 29]))), end

    def large() -> Term:
        values = ordered[columns[-1]]
        return columns[-1], values[int(len(values) * rng.uniform(0.99, 0.999))], values[-1] * 1000

    def customer() -> Filter:
        return [span("customer_id")]

    kinds: dict[str, list[tuple[float, Callable[[], Filter]]]] = {
        "even": [(0.5, customer), (0.5, lambda: [span("order_date")])],
        "lopsided": [(0.95, customer), (0.05, lambda: [span("order_date", 0.01)])],
        "dashboards": [(0.5, lambda: [recent(), span("region")]), (0.3, customer), (0.2, lambda: [large()])],
        "five_columns": [
            (0.3, lambda: [recent(), span("region")]),
            (0.2, lambda: [recent(), span("product_id")]),
            (0.3, customer),
            (0.2, lambda: [large(), span("region")]),
        ],
        "lineitem": [
            (0.4, lambda: [recent(), span("l_shipmode")]),
            (0.2, lambda: [recent(), span("l_suppkey")]),
            (0.3, lambda: [span("l_partkey")]),
            (0.1, lambda: [large()]),
        ],
        "flights": [
            (0.4, lambda: [recent(), span("origin")]),
            (0.2, lambda: [recent(), span("dest")]),
            (0.3, lambda: [span("tailnum")]),
            (0.1, lambda: [large()]),
        ],
    }
    shares, makers = zip(*kinds[mix], strict=True)
    return [makers[i]() for i in rng.choice(len(makers), count, p=shares)]
