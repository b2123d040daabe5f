"""flightd on Apache Spark: a data source, and OPTIMIZE on the executors.

>>> flightd.spark.register(spark)
>>> spark.read.format("flightd").load("sales").write.format("flightd").mode("append").save("copy")
"""

from ._optimize import optimize
from ._source import FlightdSource, register

__all__ = ["FlightdSource", "optimize", "register"]
