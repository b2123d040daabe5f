"""A Spark standalone cluster on loopback: a master, and worker processes of one core each."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parent.parent / "clients" / "python"
LOOPBACK = "127.0.0.1"
# The daemons do little, and start sooner without the optimizing compiler.
DAEMON_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dspark.master.rest.enabled=false"


@contextmanager
def cluster(folder: Path, settings: dict[str, str] | None = None, workers: int = 2) -> Iterator[Any]:
    """Yields a SparkSession that has the format "flightd" and an executor on every worker."""
    pyspark = import_module("pyspark")
    os.environ.update(SPARK_LOCAL_IP=LOOPBACK, SPARK_LOCAL_HOSTNAME=LOOPBACK, PYSPARK_PYTHON=sys.executable)
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    url = f"spark://{LOOPBACK}:{port}"
    with ExitStack() as stack:
        stack.enter_context(daemon(folder / "master", "master.Master", "--port", str(port)))
        wait_for(folder / "master.log", "New state: ALIVE")
        for i in range(workers):
            work = folder / f"worker{i}"
            stack.enter_context(daemon(work, "worker.Worker", "-c", "1", "-m", "2g", "-d", str(work), url))
        end_jvm(pyspark)
        stack.callback(end_jvm, pyspark)
        defaults = {
            "spark.driver.host": LOOPBACK,
            "spark.driver.bindAddress": LOOPBACK,
            "spark.executorEnv.PYTHONPATH": str(PACKAGE),
            "spark.executorEnv.SPARK_LOCAL_IP": LOOPBACK,
            "spark.cores.max": str(workers),
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.log.level": "ERROR",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": str(workers),
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
        }
        builder = import_module("pyspark.sql").SparkSession.builder
        spark = builder.master(url).config(map=defaults | (settings or {})).getOrCreate()
        stack.callback(spark.stop)
        import_module("flightd.spark").register(spark)
        yield spark


@contextmanager
def daemon(folder: Path, name: str, *arguments: str) -> Iterator[None]:
    """Runs a master or a worker. Their web pages cannot be turned off, and bind to SPARK_LOCAL_IP."""
    home = Path(import_module("pyspark").__path__[0])
    command = [str(home / "bin" / "spark-class"), f"org.apache.spark.deploy.{name}", "--host", LOOPBACK]
    env = os.environ | {"SPARK_HOME": str(home), "SPARK_DAEMON_JAVA_OPTS": DAEMON_OPTIONS}
    with (
        folder.with_suffix(".log").open("w") as log,
        subprocess.Popen(
            [*command, "--webui-port", "0", *arguments], env=env, stdout=log, stderr=log
        ) as process,
    ):
        try:
            yield
        finally:
            process.terminate()


def wait_for(log: Path, text: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while text not in log.read_text():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Spark's master did not start:\n{log.read_text()}")
        time.sleep(0.1)


def end_jvm(pyspark: Any) -> None:
    """A driver's JVM outlives its session, and would pass its settings on to the next one."""
    if gateway := pyspark.SparkContext._gateway:
        gateway.shutdown()
        gateway.proc.stdin.close()
        gateway.proc.wait()
        pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None
