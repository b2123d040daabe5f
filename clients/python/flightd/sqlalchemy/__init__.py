"""A SQLAlchemy dialect over ADBC. Installing flightd[sqlalchemy] registers it.

>>> engine = sqlalchemy.create_engine("flightd://127.0.0.1:8815")
>>> pandas.read_sql("SELECT region, sum(amount) FROM sales GROUP BY region", engine)
"""

from ._dialect import Dialect

__all__ = ["Dialect"]
