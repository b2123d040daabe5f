"""Starts Delta Lake on a local Spark. It needs requirements-spark.txt, Java 17 and Maven."""

import os
import subprocess
import sys
from importlib import import_module, metadata, util
from pathlib import Path
from typing import Any


def installed() -> bool:
    return all(util.find_spec(module) for module in ("pyspark", "delta"))


def jars() -> list[Path]:
    """Returns Delta's jars. Maven fetches them into the Python environment on first use."""
    version = metadata.version("delta-spark")
    spark = metadata.version("pyspark").rsplit(".", 1)[0]
    folder = Path(sys.prefix) / "delta-jars"
    kernel = [f"delta-kernel-{name}" for name in ("api", "defaults", "unitycatalog")]
    found = []
    for artifact in (f"delta-spark_{spark}_2.13", "delta-storage", *kernel):
        found.append(folder / f"{artifact}-{version}.jar")
        if not found[-1].exists():
            copy = ["dependency:copy", f"-Dartifact=io.delta:{artifact}:{version}"]
            subprocess.run(
                ["mvn", "--quiet", "--batch-mode", *copy, f"-DoutputDirectory={folder}"], check=True
            )
    return found


def session(warehouse: Path) -> Any:
    """Returns a SparkSession on every core, which listens on loopback only. The caller stops it."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars())),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "6g",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.warehouse.dir": str(warehouse),
        # The defaults, 200 and 50, suit a cluster.
        "spark.sql.shuffle.partitions": str(os.cpu_count()),
        "spark.databricks.delta.snapshotPartitions": str(os.cpu_count()),
    }
    builder = import_module("pyspark.sql").SparkSession.builder
    return builder.master("local[*]").config(map=settings).getOrCreate()
