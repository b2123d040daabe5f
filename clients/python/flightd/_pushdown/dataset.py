"""A scan as a pyarrow Dataset."""

import os
from collections.abc import Iterator
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow.fs import LocalFileSystem

from .._scan import Scan, first_rows
from .._source import without_views
from .arrow_filter import translate
from .condition import TRUE, UNKNOWN

ADVICE = "a flightd dataset has no files; read it with its scanner() or to_table()"

# Arrow's C++ code, which runs joins, sorts and unions, reads a dataset's fragments and never calls a Python
# method. With none it would find no rows, so it gets one that cannot be opened, and raises the advice.
FORMAT, FILES = ds.IpcFileFormat(), LocalFileSystem()
UNREADABLE = FORMAT.make_fragment(f"{os.devnull}/{ADVICE}", FILES)


class Dataset(ds.UnionDataset):  # type: ignore[misc]
    """The inherited to_table, to_batches, head, take and count_rows all call `scanner`."""

    def __init__(self, scan: Scan, schema: pa.Schema, filter: ds.Expression | None = None) -> None:
        ds.UnionDataset.__init__(self, schema, [ds.FileSystemDataset([UNREADABLE], schema, FORMAT, FILES)])
        self._scan, self._filter = scan, filter

    @classmethod
    def of(cls, scan: Scan) -> "Dataset":
        """pyarrow cannot filter a table that has views, so DuckDB would push no filter into one."""
        return cls(scan, pa.schema(map(without_views, scan.schema), scan.schema.metadata))

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self._scan, self.schema, self._filter)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object:
        return self.scanner().__arrow_c_stream__(requested_schema)

    def scanner(
        self, columns: Any = None, filter: Any = None, batch_size: int | None = None, **_: Any
    ) -> "Scanner":
        """pyarrow's other options tune the reading of files, and have no effect."""
        return Scanner(self._scan, self.schema, columns, self._and(filter), batch_size)

    def filter(self, expression: ds.Expression) -> "Dataset":
        return Dataset(self._scan, self.schema, self._and(expression))

    def get_fragments(self, filter: Any = None) -> NoReturn:
        raise NotImplementedError(ADVICE)

    def _and(self, filter: ds.Expression | None) -> ds.Expression | None:
        if filter is None:
            return self._filter
        if not isinstance(filter, ds.Expression):
            raise TypeError(
                f"a filter must be a pyarrow expression, such as field('id') == 1, not {filter!r}"
            )
        return filter if self._filter is None else self._filter & filter


class DatasetScan(Scan, Dataset):
    """A Scan that DuckDB takes for a dataset, and so gives its columns and filters."""

    def __init__(self, scan: Scan) -> None:
        self.__dict__.update(vars(scan))
        Dataset.__init__(self, scan, scan.schema)

    def __reduce__(self) -> tuple[Any, ...]:
        return DatasetScan, (self._scan,)

    def head(self, num_rows: int = 5, *choices: Any, **options: Any) -> pa.Table:
        """It takes the arguments of both its bases."""
        if choices or options:
            return Dataset.head(self, num_rows, *choices, **options)
        return self._scan.head(num_rows)


class Scanner:
    """It has the methods of pyarrow's Scanner, which cannot be subclassed. Each reads the rows anew."""

    def __init__(
        self,
        scan: Scan,
        schema: pa.Schema,
        columns: Any,
        filter: ds.Expression | None,
        batch_size: int | None,
    ) -> None:
        self._scan, self._columns, self._filter, self._batch_size = scan, columns, filter, batch_size
        self.dataset_schema = schema
        names = schema.names
        self._where, self._tested = (TRUE, set()) if filter is None else translate(filter, schema)
        if filter is not None and not scan._takes_filters:
            self._where = UNKNOWN
        chosen = names if columns is None else columns
        # Anything but a list of different columns, such as a dict of expressions, is for pyarrow to compute.
        selects = isinstance(chosen, list) and len(set(chosen).intersection(names)) == len(chosen)
        if selects and self._where.exact:
            self._reads, self._computes = chosen, False
            self.projected_schema = pa.schema(map(schema.field, chosen), schema.metadata)
        else:
            needed = self._tested.union(chosen if selects else names)
            self._reads, self._computes = [name for name in names if name in needed], True
            self.projected_schema = self._compute(pa.Table.from_batches([], schema)).schema

    def _compute(self, rows: pa.Table) -> pa.Table:
        return ds.InMemoryDataset(rows).to_table(self._columns, self._filter, use_threads=False)

    def _narrow(self, limit: int | None = None) -> Scan:
        return self._scan._narrow(self._reads, self._where, limit if self._where.exact else None)

    def _is_final(self, scan: Scan) -> bool:
        """Tests whether the server sends the very rows and columns that are wanted."""
        return not self._computes and scan.schema == self.projected_schema

    def _batches(self, scan: Scan) -> Iterator[pa.RecordBatch]:
        schema = pa.schema(map(self.dataset_schema.field, self._reads))
        for batch in scan:
            rows = pa.Table.from_batches([batch]).select(self._reads)
            rows = rows if rows.schema == schema else rows.cast(schema)
            yield from (self._compute(rows) if self._computes else rows).to_batches(self._batch_size)

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        return self._batches(self._narrow())

    def to_reader(self) -> pa.RecordBatchReader:
        scan = self._narrow()
        if self._is_final(scan) and self._batch_size is None:
            return scan.to_reader()
        return pa.RecordBatchReader.from_batches(self.projected_schema, self._batches(scan))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)

    def to_table(self) -> pa.Table:
        scan = self._narrow()
        if self._is_final(scan):
            return scan.to_arrow()
        return pa.Table.from_batches(self._batches(scan), self.projected_schema)

    def head(self, num_rows: int) -> pa.Table:
        return pa.Table.from_batches(
            first_rows(self._batches(self._narrow(num_rows)), num_rows), self.projected_schema
        )

    def take(self, indices: Any) -> pa.Table:
        return self.to_table().take(indices)

    def count_rows(self) -> int:
        counter = Scanner(self._scan, self.dataset_schema, [], self._filter, None)
        return sum(batch.num_rows for batch in counter.to_batches())
