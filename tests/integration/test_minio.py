"""Tests of S3 again, on a second server."""

import pytest
from test_s3 import (  # noqa: F401
    proxied,
    proxy,
    test_503s_are_retried_and_an_outage_is_an_error,
    test_a_tables_life,
    test_delta_rs_reads_the_bucket_after_each_change,
)
from test_tasks_on_s3 import test_tasks_rewrite_a_bucket_and_deletes_carry_over  # noqa: F401

from benchmarks import seaweed

MINIO = seaweed.BINARY.with_name("minio")


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    if not MINIO.exists():
        pytest.skip("`make bin/minio` installs MinIO")
    folder, [port] = tmp_path_factory.mktemp("minio"), seaweed.free_ports(1)
    command = [str(MINIO), "server", f"--address=127.0.0.1:{port}", "data"]
    variables = {"HOME": str(folder), "MINIO_ROOT_USER": seaweed.KEY, "MINIO_ROOT_PASSWORD": seaweed.SECRET}
    variables |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}  # So it calls nobody, and has one port.
    with seaweed.S3Server(folder, port, command, variables) as running:
        yield running


def test_the_store_in_go(s3):
    # MinIO lists no unfinished uploads by a prefix, but aborts them by itself after a day.
    assert s3.run("go", "test", "-count=1", "./internal/store/remote", "-skip", "NeverFinish") == 0
