"""Real servers fail over under load. The test itself is in Go, beside the check for linearizability."""

import os

import pytest

from benchmarks.server import BINARY

FAILOVERS = int(os.environ.get("FLIGHTD_TEST_FAILOVERS", "10"))


def fail_over(s3, store, failovers, flags):
    test = ["go", "test", "-count=1", "-timeout=0", "-v", "./internal/db", "-run", "ProcessesFailOver"]
    options = {"binary": BINARY, "failover-store": store, "failovers": failovers, "failover-flags": flags}
    assert s3.run(*test, *(f"-{name}={value}" for name, value in options.items())) == 0


@pytest.mark.parametrize("where", ["folder", "s3"])
def test_failovers_lose_and_double_nothing(s3, name, tmp_path, where):
    fail_over(s3, s3.url(name) if where == "s3" else tmp_path, FAILOVERS, "--failover 1s --log-level warn")


def test_a_kill_and_a_freeze_at_the_default_timeouts(s3, name):
    fail_over(s3, s3.url(name), 2, "")
