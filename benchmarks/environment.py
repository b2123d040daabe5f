"""Describes the hardware and the versions of a run."""

import functools
import os
import platform
import re
import subprocess
from datetime import date
from importlib import metadata
from pathlib import Path

from benchmarks import delta_spark

PEERS = ["pyarrow", "duckdb", "chdb", "pylance", "deltalake", "polars", "tpchgen-cli"]


def output(*command: str) -> str:
    return subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True).stdout.strip()


def processor() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    return names[0] if names else platform.machine()


def versions(packages: list[str]) -> str:
    return ", ".join(f"{name} {metadata.version(name)}" for name in packages)


@functools.cache
def describe() -> dict[str, str]:
    memory_gib = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    packages = PEERS + (["pyspark", "delta-spark"] if delta_spark.installed() else [])
    go = output("go", "env", "GOVERSION")
    return {
        "hardware": f"{processor()}, {os.cpu_count()} cores, {memory_gib:.0f} GiB, {platform.system()}",
        "versions": f"{go}, Python {platform.python_version()}, {versions(packages)}",
        "commit": output("git", "describe", "--always", "--dirty"),
        "date": date.today().isoformat(),
    }
