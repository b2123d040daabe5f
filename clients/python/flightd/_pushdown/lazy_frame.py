"""A scan as a Polars LazyFrame."""

from collections.abc import Iterator

import polars as pl
from polars.io.plugins import register_io_source

from .._scan import Scan, first_rows
from .condition import TRUE, UNKNOWN
from .polars_filter import translate


def lazy_frame(scan: Scan) -> pl.LazyFrame:
    schema = scan.schema

    def read(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        # Polars' limit counts the rows before the predicate, and the server's those after its filter.
        where = TRUE
        if predicate is not None:
            where = translate(predicate, schema) if limit is None and scan._takes_filters else UNKNOWN
        wanted = schema.names if columns is None else columns
        for batch in first_rows(scan._narrow(columns, where, limit), limit):
            frame = pl.DataFrame(batch if batch.schema.names == wanted else batch.select(wanted))
            yield frame if predicate is None or where.exact else frame.filter(predicate)

    return register_io_source(read, schema=pl.Schema(schema))
