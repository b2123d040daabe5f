"""The events workload: a month of the requests to a web service that has many tenants."""

import datetime as dt

import numpy as np
import pyarrow as pa

KEYS = ["ts", "tenant_id"]
START = dt.datetime(2026, 3, 1)
DAYS = 30
TENANTS = 1000
SERVICES = "accounts billing cart catalog checkout gateway mail media reports search".split()
ENDPOINTS = [f"/api/v2/{service}/action-{i}" for service in SERVICES for i in range(30)]
COUNTRIES = "US IN DE GB BR FR JP CA ES IT MX NL PL SE AU KR TR ID ZA AR NG CH NO IE NZ".split()
STATUS_SHARES = {200: 0.88, 201: 0.03, 304: 0.04, 400: 0.01, 404: 0.025, 500: 0.01, 503: 0.005}


def rows(count: int, seed: int = 1) -> pa.Table:
    """Returns `count` requests in the order of their times. A few tenants and endpoints have most of them."""
    rng = np.random.default_rng(seed)

    def skewed(values: int) -> np.ndarray:
        return (rng.random(count) ** 3 * values).astype(np.int32)

    micros = np.sort(rng.integers(0, DAYS * 86_400_000_000, count))
    endpoint = rng.permutation(len(ENDPOINTS))[skewed(len(ENDPOINTS))]
    return pa.table(
        {
            "event_id": np.arange(count),
            "ts": np.datetime64(START, "us") + micros,
            "tenant_id": rng.permutation(TENANTS).astype(np.int32)[skewed(TENANTS)],
            "user_id": rng.integers(0, 1_000_000, count),
            "service": pa.array(SERVICES).take(endpoint * len(SERVICES) // len(ENDPOINTS)),
            "endpoint": pa.array(ENDPOINTS).take(endpoint),
            "country": pa.array(COUNTRIES).take(skewed(len(COUNTRIES))),
            "status": rng.choice(
                np.array(list(STATUS_SHARES), np.int16), count, p=list(STATUS_SHARES.values())
            ),
            "duration_ms": rng.lognormal(3.5, 1, count),
            "bytes": rng.lognormal(8, 1.5, count).astype(np.int64),
            "trace": pa.array(rng.integers(10**15, 10**16, count)).cast(pa.string()),
        }
    )
