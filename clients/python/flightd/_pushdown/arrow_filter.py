"""Translates pyarrow's expressions, which DuckDB and Ibis give too.

An expression is read in the form in which it pickles. `to_substrait` would need a protobuf library,
and refuses dictionaries and nanoseconds. A part that is not understood is left to pyarrow.
"""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from .condition import (
    FALSE,
    MIRRORED,
    OPPOSITE,
    TRUE,
    UNKNOWN,
    Column,
    Condition,
    Constants,
    Untranslatable,
    all_of,
    any_of,
)

OPERATORS = {
    "equal": "=",
    "not_equal": "<>",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
CONNECTIVES = ("and_kleene", "or_kleene")
MATCH_NULLS, SKIP_NULLS = 0, 1  # Two values of is_in's null_matching_behavior.


@dataclass
class Field:
    path: list[str]


@dataclass
class Call:
    function: str
    arguments: list[Any]
    options: pa.StructScalar | None = None


def translate(expression: Any, schema: pa.Schema) -> tuple[Condition, set[str]]:
    """Returns an expression's condition, and the columns that the expression needs."""
    try:
        tree, columns = parse(expression)
        return condition(tree, schema, False), columns
    except (Untranslatable, pa.ArrowException, RecursionError):
        return UNKNOWN, set(schema.names)


def parse(expression: Any) -> tuple[Any, set[str]]:
    """Returns a tree of Call, Field and Constants, and the columns that it names.

    The pickle is an Arrow file, with the nodes in its schema's metadata and the values in its one row.
    """
    _, (pickled,) = expression.__reduce__()
    row = pa.ipc.open_file(pickled).get_batch(0)
    calls, columns = [Call("", [])], set()
    entries = metadata(row.schema)
    for key, value in entries:
        call = calls[-1]
        match key:
            case "call":
                calls.append(Call(value, []))
            case "literal":
                call.arguments.append(Constants.of(row.column(int(value))))
            case "field_ref" | "nested_field_ref":
                path = [value] if key == "field_ref" else [next(entries)[1] for _ in range(int(value))]
                call.arguments.append(Field(path))
                columns.add(path[0])
            case "options":
                call.options = row.column(int(value))[0]
            case "end":
                calls.pop()
                is_chain = call.function in CONNECTIVES and call.function == calls[-1].function
                calls[-1].arguments += call.arguments if is_chain else [call]
            case _:
                raise Untranslatable
    return calls[0].arguments[0], columns


def metadata(schema: pa.Schema) -> Iterator[tuple[str, str]]:
    """Yields a schema's metadata from its flatbuffer, since `schema.metadata` loses repeated keys."""
    data: bytes = schema.serialize().to_pybytes()

    def number(at: int) -> int:
        return int.from_bytes(data[at : at + 4], "little", signed=True)

    def member(table: int, index: int) -> int:
        at: int = table + struct.unpack_from("<H", data, table - number(table) + 4 + 2 * index)[0]
        return at + number(at)

    def text(at: int) -> str:
        return data[at + 4 : at + 4 + number(at)].decode()

    message = 8 + number(8)  # It follows a marker and a length.
    pairs = member(member(message, 2), 2)  # Message.header, then Schema.custom_metadata.
    for at in range(pairs + 4, pairs + 4 + 4 * number(pairs), 4):
        pair = at + number(at)
        yield text(member(pair, 0)), text(member(pair, 1))


def condition(node: Any, schema: pa.Schema, negated: bool) -> Condition:
    match node:
        case Call("and_kleene" | "or_kleene" as function, arguments):
            parts = [condition(argument, schema, negated) for argument in arguments]
            return all_of(parts) if (function == "and_kleene") != negated else any_of(parts)
        case Call("invert", [argument]):
            return condition(argument, schema, not negated)
        case Call("if_else", [test, then, Constants([None])]):  # DuckDB's way to keep a null a null.
            return all_of([condition(test, schema, False), condition(then, schema, negated)])
        case Constants([bool(value)]):
            return TRUE if value != negated else FALSE
    try:
        return column_test(node, schema, negated)
    except Untranslatable:
        return UNKNOWN


def column_test(node: Any, schema: pa.Schema, negated: bool) -> Condition:
    match node:
        case Field(path):
            return Column(schema, path).is_true(negated)
        case Call(function, [Field(path), Constants() as constant]) if function in OPERATORS:
            return compare(Column(schema, path), OPERATORS[function], constant, negated)
        case Call(function, [Constants() as constant, Field(path)]) if function in OPERATORS:
            return compare(Column(schema, path), MIRRORED[OPERATORS[function]], constant, negated)
        case Call("is_valid", [Field(path)]):
            return Column(schema, path).is_null(not negated)
        case Call("is_nan", [Field(path)]):
            return Column(schema, path).is_nan(negated)
        case Call("is_null", [Field(path)], options) if not (options and options["nan_is_null"].as_py()):
            return Column(schema, path).is_null(negated)
        case Call("starts_with", [Field(path)], options) if options and not options["ignore_case"].as_py():
            prefix = Constants([options["pattern"].cast(pa.string()).as_py()], pa.string())
            return Column(schema, path).starts_with(prefix, negated)
        case Call("is_in", [Field(path)], options) if options:
            return is_in(Column(schema, path), options, negated)
    raise Untranslatable


def compare(column: Column, operator: str, constant: Constants, negated: bool) -> Condition:
    found = column.compare(operator, constant, negated)
    if column.family != "float":
        return found
    if math.isnan(constant.values[0]):
        raise Untranslatable
    # In Arrow, NaN passes <> and no other comparison. In the server it is above every number.
    arrow_keeps_nan = (operator == "<>") != negated
    server_keeps_nan = (OPPOSITE[operator] if negated else operator) in ("<>", ">", ">=")
    if arrow_keeps_nan == server_keeps_nan:
        return found
    return any_of([found, column.is_nan(False)]) if arrow_keeps_nan else all_of([found, column.is_nan(True)])


def is_in(column: Column, options: pa.StructScalar, negated: bool) -> Condition:
    constants, nulls = Constants.of(options["value_set"].values), options["null_matching_behavior"].as_py()
    # Arrow looks a float up by its bits, which tell 0.0 from -0.0.
    by_bits = column.family == "float" and any(value == 0 or value != value for value in constants.values)
    # It casts the items to the column's type, which drops a time of day.
    is_cut = pa.types.is_date(column.type) and not pa.types.is_date(constants.type)
    if by_bits or is_cut or nulls not in (MATCH_NULLS, SKIP_NULLS):
        raise Untranslatable
    return column.is_in(constants, negated, for_null=nulls == MATCH_NULLS and None in constants.values)
