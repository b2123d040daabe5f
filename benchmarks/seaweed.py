"""A real S3 server, SeaweedFS, on loopback, for the benchmarks and the tests.

`make bin/weed` installs it. `python -m benchmarks.seaweed COMMAND...` runs a command beside one.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from pyarrow.fs import S3FileSystem

BINARY = Path(__file__).parent.parent / "bin" / "weed"
BUCKET = "flightd"
KEY, SECRET, REGION = "flightd-test", "flightd-test-secret", "us-east-1"
ROLES = ("s3", "master", "volume", "filer")
START_SECONDS = 90


def installed() -> bool:
    return BINARY.exists()


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def settings(endpoint: str) -> dict[str, str]:
    """Returns the variables with which an AWS SDK uses this endpoint, and looks nowhere else."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_ALLOW_HTTP": "true",  # For delta-rs and Polars.
    }


def environment(endpoint: str) -> dict[str, str]:
    """Returns this process's environment, with `settings` in place of its own AWS variables."""
    return {k: v for k, v in os.environ.items() if not k.startswith("AWS_")} | settings(endpoint)


class S3Server:
    """Runs a command that serves S3 on a port, in an empty folder, and makes one bucket."""

    def __init__(self, folder: Path, port: int, command: list[str], variables: dict[str, str]) -> None:
        self.port = port
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.environment = environment(self.endpoint)
        self.log = folder / "server.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log)
        try:
            self.files = self.connect()
        except BaseException:
            self.stop()
            raise

    def connect(self) -> S3FileSystem:
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # pyarrow has an AWS SDK too.
        files = S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region=REGION,
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
            request_timeout=START_SECONDS,
        )
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                socket.create_connection(("127.0.0.1", self.port)).close()
                files.create_dir(BUCKET)
                # A new SeaweedFS holds up writes for 15 seconds, though it may let the first through.
                for _ in range(2):
                    with files.open_output_stream(f"{BUCKET}/ready") as probe:
                        probe.write(b"ready")
                return files
            except OSError as error:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(
                        f"The server did not start:\n{self.log.read_text()[-2000:]}"
                    ) from error
                time.sleep(0.1)

    def url(self, prefix: str) -> str:
        return f"s3://{BUCKET}/{prefix}"

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def run(self, *command: str) -> int:
        """Runs a command, such as Go's tests, that finds the bucket in FLIGHTD_TEST_S3."""
        return subprocess.call(command, env=self.environment | {"FLIGHTD_TEST_S3": f"s3://{BUCKET}"})


class Seaweed(S3Server):
    def __init__(self, folder: Path) -> None:
        identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
        identities = [identity | {"actions": ["Admin", "Read", "List", "Tagging", "Write"]}]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        names = [f"{role}.port{kind}" for role in ROLES for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        flags = ports | {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": folder,
            "master.telemetry": "false",
            "volume.max": 64,
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.iam": "false",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
        }
        self.sockets = [
            Path(f"/tmp/seaweedfs-{role}-grpc-{ports[role + '.port.grpc']}.sock") for role in ROLES
        ]
        command = [str(BINARY), "-logtostderr", "server", *(f"-{k}={v}" for k, v in flags.items())]
        super().__init__(folder, ports["s3.port"], command, {})

    def stop(self) -> None:
        super().stop()
        for path in self.sockets:
            path.unlink(missing_ok=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Seaweed(Path(scratch)) as seaweed:
        sys.exit(seaweed.run(*sys.argv[1:]))
