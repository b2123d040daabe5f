"""The S3 tests again, on a second server that was written by other people."""

import pytest
from test_s3 import *  # noqa: F403
from test_tasks_on_s3 import *  # noqa: F403

from benchmarks import seaweed

MINIO = seaweed.BINARY.with_name("minio")

del test_the_benchmark_part_runs  # It starts SeaweedFS by itself.  # noqa: F821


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
