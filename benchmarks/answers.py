"""Checks that engines agree. A wrong answer ends its part."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa


class WrongAnswer(Exception):
    pass


class Digest(NamedTuple):
    """Stands for every value of some rows, whatever their order and their flavour of string."""

    rows: int
    checksum: int


def digest(rows: Any) -> Digest:
    """Takes anything that exports an Arrow stream."""
    frame = pl.DataFrame(pa.table(rows))
    return Digest(frame.height, int(frame.hash_rows().to_numpy().sum()))


def combine(digests: Iterable[Digest]) -> Digest:
    """Returns the digest of all the rows together."""
    parts = list(digests)
    return Digest(sum(part.rows for part in parts), sum(part.checksum for part in parts) % 2**64)


def agree(what: str, got: object, expected: object) -> None:
    if got != expected:
        raise WrongAnswer(f"{what}: got {got}, expected {expected}")
