"""Delta Lake's liquid clustering on Spark: the rows that it leaves to read, and OPTIMIZE FULL's time.

Each key set is clustered into about 128 files. Shares come from each file's exact bounds, on the filters
of the `layout` part. The time is for date and customer, which go last, when the JVM is warm. flightd has
`auto_optimize` off.
"""

import shutil
from pathlib import Path
from statistics import mean
from typing import Any
from urllib.parse import unquote, urlparse

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import delta_spark, sales
from benchmarks.answers import agree, digest
from benchmarks.engines import Flightd
from benchmarks.parts.layout import FILES
from benchmarks.parts.optimize import Rebuilds
from benchmarks.run import Run
from benchmarks.timing import OURS, seconds
from benchmarks.workloads import Workload


def percent_read(workload: Workload, paths: list[str]) -> dict[str, float]:
    bounds = ", ".join(f"[min({key}), max({key})] AS {key}" for key in workload.keys)
    query = f"SELECT count(*) AS size, {bounds} FROM read_parquet({paths}, filename = true) GROUP BY filename"
    files = pa.table(duckdb.sql(query)).to_pylist()

    def percent(terms: sales.Filter) -> float:
        read = (f for f in files if all(f[key][0] <= high and low <= f[key][1] for key, low, high in terms))
        return float(100 * sum(f["size"] for f in read) / workload.count)

    return {kind: mean(map(percent, filters)) for kind, filters in workload.filters().items()}


def cluster(run: Run, spark: Any, workload: Workload, folder: Path) -> float:
    """Returns the seconds that OPTIMIZE FULL takes."""
    spark.sql(f"ALTER TABLE delta.`{folder}` CLUSTER BY ({', '.join(workload.keys)})")
    took = seconds(lambda: spark.sql(f"OPTIMIZE delta.`{folder}` FULL").collect())
    paths = [unquote(urlparse(uri).path) for uri in spark.read.format("delta").load(str(folder)).inputFiles()]
    agree("Delta's rows", digest(duckdb.read_parquet(paths).to_arrow_table()), workload.digest())
    percent = percent_read(workload, paths)
    run.detail({"Percent read": workload.key_set, "Files": len(paths), **percent, "Seconds": took})
    return took


def measure(run: Run) -> None:
    if not delta_spark.installed():
        raise RuntimeError("this part needs Delta Lake on Spark: run `make spark`")
    timed = Workload(run, "sales", run.rows)
    with run.scratch() as scratch:
        spark = delta_spark.session(scratch)
        try:
            pq.write_table(timed.rows(), scratch / "rows.parquet", row_group_size=250_000)
            spark.read.parquet(str(scratch / "rows.parquet")).write.format("delta").save(
                str(scratch / "loaded")
            )
            size = sum(file.stat().st_size for file in (scratch / "loaded").glob("*.parquet"))
            spark.conf.set("spark.databricks.delta.optimize.maxFileSize", size // FILES)
            for key_set in sorted(sales.KEY_SETS, key=lambda name: name == timed.key_set):
                folder = shutil.copytree(scratch / "loaded", scratch / key_set)
                took = cluster(run, spark, Workload(run, "sales", run.rows, key_set), folder)
        finally:
            spark.stop()
    times = {OURS: Rebuilds(timed).time(Flightd), "Delta on Spark": took}
    run.compare("OPTIMIZE FULL", timed.name, [times], 10)
