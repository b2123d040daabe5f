"""Arrow's types as Spark's."""

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from .._errors import InvalidError

# Each holds every value of the Arrow type.
STAND_INS = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
    pa.string_view(): pa.string(),
    pa.binary_view(): pa.binary(),
}
MAX_DECIMAL_DIGITS = 38


def spark_schema(schema: pa.Schema) -> StructType:
    fields = [pa.field(field.name, stand_in(field.type, field.name)) for field in schema]
    return from_arrow_schema(pa.schema(fields), prefer_timestamp_ntz=True)


def arrow_schema(schema: StructType) -> pa.Schema:
    """Returns the one schema in which Spark takes batches."""
    return to_arrow_schema(schema, timezone="UTC")


def stand_in(kind: pa.DataType, column: str) -> pa.DataType:
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return stand_in(kind.storage_type, column)
    if types.is_dictionary(kind):
        return stand_in(kind.value_type, column)
    if types.is_struct(kind):
        return pa.struct([(field.name, stand_in(field.type, column)) for field in kind])
    if types.is_map(kind):
        return pa.map_(stand_in(kind.key_type, column), stand_in(kind.item_type, column))
    if types.is_nested(kind):
        return pa.list_(stand_in(kind.value_type, column))
    too_precise = types.is_decimal(kind) and kind.precision > MAX_DECIMAL_DIGITS
    if too_precise or types.is_time(kind) or types.is_interval(kind):
        raise InvalidError(
            f'Spark has no type for column "{column}" ({kind}); leave it out with the option columns'
        )
    return STAND_INS.get(kind, kind)


def convert(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Casts a batch. A value that would change, such as a time with nanoseconds, is an error."""
    columns = []
    for column, field in zip(batch.columns, schema, strict=True):
        try:
            columns.append(column if column.type == field.type else column.cast(field.type))
        except pa.ArrowException as error:
            raise InvalidError(
                f'column "{field.name}" does not fit in Spark: {error}; leave it out with the option columns'
            ) from None
    return pa.record_batch(columns, schema=schema)
