"""The server on a real S3 server, as a pyarrow client and an operator see it."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.flight as flight
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from pyarrow.fs import FileSelector
from test_delta import delta_rs

from benchmarks import sales, seaweed
from benchmarks.s3_proxy import Proxy
from benchmarks.server import BINARY, Server
from tests import delta_cases
from tests.delta_cases import comparable, location

ROWS = sales.rows(300_000)
MANUAL = {"auto_optimize": False}
KEYS = ["order_date", "customer_id"]


def stored(s3, prefix):
    found = s3.files.get_file_info(FileSelector(f"{seaweed.BUCKET}/{prefix}/tables", True, recursive=True))
    return {
        f"s3://{f.path}": f.size for f in found if f.extension == "parquet" and "_delta_log" not in f.path
    }


def run(s3, *arguments):
    return subprocess.run(
        [BINARY, *arguments], env=s3.environment, capture_output=True, text=True, timeout=60
    )


@pytest.fixture
def proxy(s3):
    with Proxy(s3.port) as running:
        yield running


@pytest.fixture
def proxied(s3, proxy, name, tmp_path):
    environment = seaweed.environment(proxy.endpoint) | {"AWS_MAX_ATTEMPTS": "4"}
    # Heartbeats fail in an outage too, and after five seconds without one every call is "out of touch".
    with Server(tmp_path, "--store", s3.url(name), "--failover", "1h", env=environment) as running:
        yield running


def test_the_store_in_go(s3):
    assert s3.run("go", "test", "-count=1", "./internal/store/remote") == 0


def test_the_model_and_faults_in_go(s3):
    only = ["-run", "/s3", "-skip", "ManyPartitions", "-seeds", "1"]
    assert s3.run("go", "test", "-count=1", "./internal/db", *only) == 0


def test_a_tables_life(s3, s3_server, name):
    server = s3_server
    server.create("t", ROWS.schema, cluster_by=KEYS, properties=MANUAL)
    server.put("t", ROWS)
    assert max(stored(s3, name).values()) > 5 << 20, "an upload was in parts"
    server.act("delete", table="t", where="customer_id < 1000")
    server.act("optimize", table="t", full=True)
    server.act("vacuum", table="t", retain_seconds=0)
    server.stop(signal.SIGKILL)
    server.start()

    left = ROWS.filter(pc.field("customer_id") >= 1000)
    assert server.get("t").sort_by("order_id") == left
    few = left.filter(pc.field("customer_id") < 5000).select(["order_id"])
    assert server.get("t", where="customer_id < 5000", columns=["order_id"]).sort_by("order_id") == few
    paths = [path.removeprefix("s3://") for path in stored(s3, name)]
    direct = pq.read_table(paths, filesystem=s3.files, columns=["order_id"])
    assert direct.sort_by("order_id") == left.select(["order_id"])
    assert not list(server.data.rglob("*.parquet"))

    assert server.stop() == 0
    check = ["check", "--data", server.data, "--store", s3.url(name)]
    assert "0 problems" in run(s3, *check).stdout
    s3.files.delete_file(paths[0])
    assert "is missing" in run(s3, *check).stdout


def test_delta_rs_reads_the_bucket_after_each_change(s3, s3_server, s3_environment):
    def check(step, filters):
        table = DeltaTable(location(s3_server, "t"), storage_options=seaweed.settings(s3.endpoint))
        for where in ["true", *filters]:
            assert comparable(delta_rs(table, where)) == comparable(s3_server.get("t", where=where)), step

    for step, filters in delta_cases.changes(s3_server, "t"):
        check(step, filters)
    s3_server.act("delete", table="t", where="id < 100")
    s3_server.stop(signal.SIGKILL)
    s3_server.start()
    check("crash", [])


def test_a_store_and_its_data_folder_keep_to_each_other(s3, s3_server, name, tmp_path):
    serve = ["serve", "--listen", "127.0.0.1:0", "--data"]
    second = run(s3, *serve, tmp_path / "second", "--store", s3.url(name))
    assert second.returncode == 1 and "another server is the primary" in second.stderr
    s3_server.stop()
    for store in [], ["--store", s3.url(name + "-other")]:
        for command in serve, ["check", "--data"]:
            refused = run(s3, *command, s3_server.data, *store)
            assert refused.returncode == 1 and f"last used with --store {s3.url(name)}" in refused.stderr
    s3_server.start()


def test_503s_are_retried_and_an_outage_is_an_error(s3, proxied, proxy, name):
    few, seen = ROWS.slice(0, 1000), set()
    proxy.refuses = lambda *request: request not in seen and not seen.add(request)
    proxied.create("t", ROWS.schema, properties=MANUAL)
    proxied.put("t", few)
    files = stored(s3, name)

    proxy.refuses = lambda *_: True
    for call in lambda: proxied.get("t"), lambda: proxied.put("t", few):
        with pytest.raises(flight.FlightUnavailableError, match="gave up after 4 attempts"):
            call()
    proxy.refuses = lambda *_: False
    assert proxied.get("t") == few
    assert stored(s3, name) == files


def test_a_start_aborts_the_uploads_that_a_crash_left(proxied, proxy):
    uploading, killed, aborted = Event(), Event(), []

    def hold_parts(method, path):
        if "partNumber" in path:
            uploading.set()
            killed.wait()
        if method == "DELETE" and "uploadId" in path:
            aborted.append(path)
        return "partNumber" in path

    proxy.refuses = hold_parts
    with ThreadPoolExecutor() as pool:
        upload = pool.submit(proxied.put, "t", ROWS)
        assert uploading.wait(60)
        proxied.process.kill()
        killed.set()
        assert isinstance(upload.exception(), pa.ArrowException)
    counts = []
    for _ in range(2):
        proxied.stop()
        proxied.start()
        counts.append(len(aborted))
    assert counts[0] == counts[1] > 0
    assert not list(proxied.client.list_flights())


def test_the_benchmark_part_runs(s3, tmp_path):
    subprocess.run([sys.executable, "-m", "benchmarks", "s3", "--quick", "--out", tmp_path], check=True)
    assert "| Requests per selective scan, warm | 0 requests |" in (tmp_path / "report.md").read_text()
