"""Metrics, profiles, the log of slow scans, and the systemd unit."""

import json
import re
import shutil
import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pyarrow as pa
import pytest
from guarded import Guarded
from helpers import eventually, load

from benchmarks.server import BINARY, Server

ROOT = Path(__file__).parent.parent
WATCHED = ["--metrics-listen", "127.0.0.1:0", "--log-format", "json"]


def logged(log, message):
    lines = map(json.loads, Path(log.name).read_text().splitlines())
    return [line for line in lines if line["msg"] == message]


def fetch(url, token=None, cert=None):
    """Returns a page's status and text."""
    tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=cert))
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"} if token else {})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({}), tls).open(request) as page:
            return page.status, page.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def scrape(url):
    return {name: float(value) for name, value in re.findall(r"^flightd_(.*) (\S+)$", fetch(url)[1], re.M)}


def test_metrics_and_the_log_say_what_was_done(tmp_path, log):
    with Server(tmp_path, *WATCHED, "--slow-scan", "1ns", log=log) as server:
        [url] = [line["url"] for line in logged(log, "serving metrics")]
        parts = [pa.table({"x": range(start, start + 100)}) for start in (0, 10, 1000)]
        load(server, 'a "table"', *parts, cluster_by=["x"])
        name = 'a "table"'
        for _ in range(2):
            assert server.get(name, where="x > 1089").num_rows == 10
        [quality] = server.act("clustering_quality", table=name)["columns"]
        with pytest.raises(pa.ArrowException, match="conflict"):
            server.act("truncate", table=name, expected_version=1)
        with pytest.raises(pa.ArrowException):
            server.act("made_up")
        server.act("begin")
        # Filling the cache after a scan reserves memory for a moment.
        eventually(lambda: scrape(url)['memory_pool_bytes{pool="calls"}'] == 0)
        before, depth = scrape(url), r'clustering_depth{key="x",table="a \"table\""}'
        optimized = server.act("optimize", table=name)
        after = scrape(url)
        assert fetch(url.replace("metrics", "debug/pprof/"))[0] == 404

    # The second scan hits if the server had an idle moment before it.
    assert (before["cache_hits_total"], before["cache_misses_total"]) in [(0, 2), (1, 1)]
    expected = {
        "scan_rows_read_total": 200,
        "scan_rows_skipped_total": 400,
        "scan_rows_returned_total": 20,
        "slow_scans_total": 2,
        "commits_total": 4,
        "conflicts_total": 1,
        "open_transactions": 1,
        'added_rows_total{operation="append"}': 300,
        'call_seconds_count{call="DoGet"}': 2,
        'calls_total{call="truncate",code="Aborted"}': 1,
        'calls_total{call="DoAction",code="InvalidArgument"}': 1,
        depth: quality["avg_depth"],
    }
    assert {key: before[key] for key in expected} == expected
    assert after['added_bytes_total{operation="optimize"}'] == optimized["bytes_added"]
    assert after[depth] == 1 < before[depth]
    assert after["rewrite_seconds_total"] > 0
    manual = (ROOT / "docs" / "operations.md").read_text()
    for series in after:
        assert f"`{re.sub(r'(_bucket|_sum|_count)?{.*', '', series)}`" in manual

    slow = logged(log, "slow scan")[0]
    assert slow.items() >= {"table": name, "rows_read": 100, "rows_skipped": 200, "rows_returned": 10}.items()
    assert slow["filter_columns"] == slow["cluster_by"] == ["x"]


def test_only_the_largest_tables_have_series(tmp_path, log):
    with Server(tmp_path, *WATCHED, log=log) as server:
        [url] = [line["url"] for line in logged(log, "serving metrics")]
        transaction = server.act("begin")
        for i in range(110):
            server.create(f"t{i}", pa.schema({"x": pa.int8()}), **transaction)
        server.act("commit", **transaction)
        server.put("z", pa.table({"x": [1]}))
        metrics = scrape(url)
    assert (metrics["tables"], metrics['table_rows{table="z"}']) == (111, 1)
    assert sum(series.startswith("table_rows") for series in metrics) == 100


def test_metrics_and_profiles_have_the_servers_guards(tmp_path, log):
    with Guarded(tmp_path, *WATCHED, "--pprof", log=log) as server:
        [url] = [line["url"] for line in logged(log, "serving metrics")]
        assert url.startswith("https://")
        for token, statuses in {
            None: [401, 401],
            "guess": [401, 401],
            server.issue("some", "--write", "*", "--admin", "a*"): [403, 403],
            server.issue("prometheus", "--monitor"): [200, 403],
            server.token: [200, 200],
        }.items():
            pages = (url, url.replace("metrics", "debug/pprof/heap?debug=1"))
            assert [fetch(page, token, server.cert)[0] for page in pages] == statuses


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / "flightd.service"
    unit.write_text((ROOT / "deploy" / unit.name).read_text().replace("/usr/local/bin/flightd", str(BINARY)))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, unit.name in verified.stderr) == (0, False), verified.stderr
    subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=15", unit], check=True)
