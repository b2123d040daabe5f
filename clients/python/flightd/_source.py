"""Users' data as Arrow batches of a size that suits a message."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from ._columns import Converter
from ._errors import InvalidError
from ._frames import from_columns, from_pandas, from_polars, from_rows
from ._objects import is_a, is_record
from ._scan import Scan

MESSAGE_BYTES = 4 << 20


class Source:
    """Rows to upload. Only those that are in memory, or a Scan, can be read twice."""

    def __init__(self, data: Any) -> None:
        """Takes what to_arrow returns."""
        self.data = data
        self.schema: pa.Schema = self.data.schema
        self.rows = self.data.num_rows if isinstance(self.data, pa.Table) else None
        self.repeatable = isinstance(self.data, pa.Table | Scan)
        self.spent = False

    def messages(self) -> Iterator[pa.RecordBatch]:
        self.spent = not self.repeatable
        plain = pa.schema(map(without_views, self.schema))
        has_views = plain != self.schema
        for batch in batches(self.data):
            if not has_views:
                yield from cut(batch)
                continue
            # A slice of views would be sent with all the text of the array that it came from.
            for piece in cut(batch.cast(plain)):
                copies = [pa.concat_arrays([column]) for column in piece.columns]
                yield pa.record_batch(copies, schema=plain).cast(self.schema)


class Chunks:
    """A stream of frames or batches. Unlike a RecordBatchReader, it lets their exceptions pass whole."""

    def __init__(self, chunks: Iterable[Any], converter: Converter) -> None:
        self.rest = (chunk_to_arrow(chunk, converter) for chunk in chunks)
        first = next(self.rest)
        self.schema: pa.Schema = first.schema
        self.first = iter([first])

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for number, chunk in enumerate(itertools.chain(self.first, self.rest)):
            if chunk.schema != self.schema:
                odd = ", ".join(f"{f.name}: {f.type}" for f in chunk.schema if f not in list(self.schema))
                raise InvalidError(
                    f"chunk {number} has other columns than the first ({odd or 'fewer, or reordered'}), so "
                    "nothing was written; give them one schema, or append each by itself in a transaction"
                )
            yield from batches(chunk)


def batches(data: Any) -> Iterable[pa.RecordBatch]:
    if isinstance(data, pa.Table) and not data.num_rows:  # to_batches() would drop its categories.
        return [pa.record_batch(list(map(no_rows, data.columns)), schema=data.schema)]
    found: Iterable[pa.RecordBatch] = data.to_batches() if isinstance(data, pa.Table) else data
    return found


def no_rows(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks else pa.nulls(0, column.type)


def to_arrow(data: Any, converter: Converter) -> Any:
    """Returns a Table, a Scan, a one-shot iterable of batches that has a schema, or None for no data."""
    if isinstance(data, Scan):
        return data
    if isinstance(data, Mapping):
        return from_columns(data, converter)
    if (found := frame_to_arrow(data, converter)) is not None:
        return found
    if not isinstance(data, Iterable) or isinstance(data, str | bytes):
        raise unknown(data)
    rest = iter(data)
    if not (head := list(itertools.islice(rest, 1))):
        return None
    # Rows are collected, since the last one may have a new key or need a wider type.
    return (from_rows if is_record(head[0]) else Chunks)(itertools.chain(head, rest), converter)


def chunk_to_arrow(chunk: Any, converter: Converter) -> Any:
    if (found := frame_to_arrow(chunk, converter)) is None:
        raise unknown(chunk)
    return found


def frame_to_arrow(data: Any, converter: Converter) -> Any:
    if isinstance(data, pa.Table | pa.RecordBatchReader):
        return data
    if isinstance(data, pa.RecordBatch):
        return pa.Table.from_batches([data])
    if is_a(data, "pandas", "Series") or is_a(data, "polars", "Series"):
        raise TypeError("a Series cannot be uploaded: give its to_frame()")
    if is_a(data, "pandas", "DataFrame"):
        return from_pandas(data, converter)
    if is_a(data, "polars", "LazyFrame"):
        return from_polars(data.collect(), converter)
    if is_a(data, "polars", "DataFrame"):
        return from_polars(data, converter)
    if is_a(data, "duckdb", "DuckDBPyConnection"):
        return data.to_arrow_reader()
    if is_a(data, "pyarrow.dataset", "Dataset"):
        return data.scanner().to_reader()
    if is_a(data, "pyarrow.dataset", "Scanner"):
        return data.to_reader()
    return pa.RecordBatchReader.from_stream(data) if hasattr(data, "__arrow_c_stream__") else None


def unknown(data: Any) -> TypeError:
    return TypeError(
        f"a {type(data).__name__} cannot be uploaded: give a pandas or Polars frame, a DuckDB result, Arrow "
        "data, or an iterable of those or of dicts; for a file, give pyarrow.dataset.dataset(path)"
    )


def cut(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Yields slices of about MESSAGE_BYTES. One that holds the larger rows is cut again."""
    pieces = min(round(pa.ipc.get_record_batch_size(batch) / MESSAGE_BYTES), batch.num_rows)
    if pieces <= 1:
        yield batch
        return
    rows = -(-batch.num_rows // pieces)
    for start in range(0, batch.num_rows, rows):
        yield from cut(batch.slice(start, rows))


def without_views(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_string_view(kind):
        kind = pa.large_string()
    elif pa.types.is_binary_view(kind):
        kind = pa.large_binary()
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(without_views, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(without_views(kind.key_field), without_views(kind.item_field), kind.keys_sorted)
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(without_views(kind.value_field))
    elif pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        kind = pa.list_(without_views(kind.value_field), getattr(kind, "list_size", -1))
    return field.with_type(kind)
