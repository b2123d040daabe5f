"""Checks that engines agree. A wrong answer ends its part."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from polars.testing import assert_frame_equal


class WrongAnswer(Exception):
    pass


class Digest(NamedTuple):
    """Stands for every value of some rows, whatever their order and their flavour of string."""

    rows: int
    checksum: int


def digest(rows: Any) -> Digest:
    """Takes anything that exports an Arrow stream."""
    frame = pl.DataFrame(pa.table(rows))
    # ClickHouse gives every timestamp a zone.
    if zoned := [name for name, kind in frame.schema.items() if getattr(kind, "time_zone", None)]:
        frame = frame.with_columns(pl.col(zoned).dt.replace_time_zone(None))
    return Digest(frame.height, int(frame.hash_rows().to_numpy().sum()))


def combine(digests: Iterable[Digest]) -> Digest:
    """Returns the digest of all the rows together."""
    parts = list(digests)
    return Digest(sum(part.rows for part in parts), sum(part.checksum for part in parts) % 2**64)


def agree(what: str, got: object, expected: object) -> None:
    if got != expected:
        raise WrongAnswer(f"{what}: got {got}, expected {expected}")


def agree_on_rows(what: str, got: pa.Table, expected: pa.Table, ordered: bool, error: float = 1e-9) -> None:
    """Compares two engines' results by position, in the types of the expected one.

    Floats may differ by the rounding of a sum in another order. All else must be equal.
    """
    agree(f"the shape of {what}", got.shape, expected.shape)
    schema = pa.schema(
        (str(i), t.value_type if pa.types.is_dictionary(t) else t)
        for i, t in enumerate(expected.schema.types)
    )
    frames = [pl.DataFrame(rows.rename_columns(schema.names).cast(schema)) for rows in (got, expected)]
    exact = [field.name for field in schema if not pa.types.is_floating(field.type)]
    if exact and not ordered:
        frames = [frame.sort(exact) for frame in frames]
    try:
        assert_frame_equal(frames[0], frames[1], rel_tol=error, abs_tol=0)
    except AssertionError as difference:
        raise WrongAnswer(f"{what}: {difference}") from None
