"""Thousands of random SELECTs against DuckDB."""

import pytest
from test_queries_random import check_queries


@pytest.mark.parametrize("seed", range(100, 112))
def test_many_random_queries_agree_with_duckdb(server, name, seed):
    check_queries(server, name, seed, 300)
