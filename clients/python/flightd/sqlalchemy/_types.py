"""SQLAlchemy's types, from Arrow's and as SQL."""

from typing import Any

import pyarrow as pa
from sqlalchemy import types
from sqlalchemy.sql.compiler import GenericTypeCompiler

FLOAT32_DIGITS = 24  # In bits, as FLOAT(n) counts them.


class Named(types.UserDefinedType[Any]):
    """A type that SQLAlchemy lacks. Its values pass as they are."""

    cache_ok = True

    def __init__(self, name: str) -> None:
        self.name = name

    def get_col_spec(self, **_: Any) -> str:
        return self.name


class Interval(types.Interval):
    """SQLAlchemy's own is stored as a timestamp."""

    cache_ok = True

    def bind_processor(self, dialect: Any) -> None:  # type: ignore[override]
        return None

    def result_processor(self, dialect: Any, coltype: Any) -> None:  # type: ignore[override]
        return None


class Binary(types.LargeBinary):
    """SQLAlchemy's own needs a constructor that ADBC lacks."""

    def bind_processor(self, dialect: Any) -> None:
        return None


class TypeCompiler(GenericTypeCompiler):
    def visit_FLOAT(self, type_: Any, **_: Any) -> str:
        return "REAL" if type_.precision and type_.precision <= FLOAT32_DIGITS else "DOUBLE"

    def visit_TIMESTAMP(self, type_: Any, **_: Any) -> str:
        return "TIMESTAMPTZ" if type_.timezone else "TIMESTAMP"

    visit_DATETIME = visit_TIMESTAMP

    def visit_type_decorator(self, type_: Any, **options: Any) -> str:
        return (
            "INTERVAL"
            if isinstance(type_, types.Interval)
            else super().visit_type_decorator(type_, **options)
        )

    def visit_ARRAY(self, type_: Any, **options: Any) -> str:
        levels = type_.dimensions or 1
        return "ARRAY<" * levels + self.process(type_.item_type, **options) + ">" * levels


EXTENSIONS = {"arrow.uuid": "UUID", "arrow.json": "JSON"}
FLAT_TYPES: dict[str, Any] = {
    name: kind
    for names, kind in {
        "bool": types.BOOLEAN(),
        "int8 uint8 int16": types.SMALLINT(),
        "uint16 int32": types.INTEGER(),
        "uint32 int64": types.BIGINT(),
        "uint64": Named("UBIGINT"),
        "halffloat float": types.REAL(),
        "double": types.DOUBLE(),
        "string large_string string_view": types.VARCHAR(),
        "binary large_binary binary_view fixed_size_binary": types.BLOB(),
        "date32 date64": types.DATE(),
        "time32 time64": types.TIME(),
        "duration": Interval(),
    }.items()
    for name in names.split()
}


def from_arrow(kind: pa.DataType, dialect: Any) -> types.TypeEngine[Any]:
    def spell(inner: pa.DataType) -> str:
        return from_arrow(inner, dialect).compile(dialect)

    if pa.types.is_dictionary(kind):
        return from_arrow(kind.value_type, dialect)
    if pa.types.is_timestamp(kind):
        return types.TIMESTAMP(timezone=kind.tz is not None)
    if pa.types.is_decimal(kind):
        return types.DECIMAL(kind.precision, kind.scale)
    if pa.types.is_struct(kind):
        quote = dialect.identifier_preparer.quote
        return Named(f"STRUCT<{', '.join(f'{quote(field.name)}: {spell(field.type)}' for field in kind)}>")
    if pa.types.is_map(kind):
        return Named(f"MAP<{spell(kind.key_type)}, {spell(kind.item_type)}>")
    if pa.types.is_nested(kind):
        return Named(f"ARRAY<{spell(kind.value_type)}>")
    if isinstance(kind, pa.BaseExtensionType):  # Its Python values may differ from its storage's.
        return Named(EXTENSIONS.get(kind.extension_name) or spell(kind.storage_type))
    flat: types.TypeEngine[Any] = FLAT_TYPES.get(str(kind).partition("[")[0], Named(str(kind)))
    return flat
