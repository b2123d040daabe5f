"""Translates Polars' predicates, which order NaN as the server does.

A predicate is read as JSON, after Polars has converted its literals to the types that they meet.
That form may change with Polars' version. A part that is not understood is left to Polars.
"""

import json
from decimal import Decimal
from typing import Any

import polars as pl
import pyarrow as pa

from .condition import MIRRORED, UNKNOWN, Column, Condition, Constants, Untranslatable, all_of, any_of

OPERATORS = {"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
BETWEEN = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
UNITS = {"Milliseconds": "ms", "Microseconds": "us", "Nanoseconds": "ns"}
# The literals whose JSON is their value. Integers of every width compare alike.
PLAIN_TYPES = {f"{sign}Int{bits}": pa.int64() for sign in ("", "U") for bits in (8, 16, 32, 64)} | {
    "Boolean": pa.bool_(),
    "String": pa.string(),
    "Float64": pa.float64(),
    "Date": pa.date32(),
    "Time": pa.time64("ns"),
}


def translate(predicate: pl.Expr, schema: pa.Schema) -> Condition:
    try:
        return condition(json.loads(predicate.meta.serialize(format="json")), schema, False)
    except (pl.exceptions.PolarsError, pa.ArrowException, RecursionError):
        return UNKNOWN


def condition(node: Any, schema: pa.Schema, negated: bool) -> Condition:
    match node:
        case {
            "BinaryExpr": {
                "left": left,
                "op": "And" | "LogicalAnd" | "Or" | "LogicalOr" as op,
                "right": right,
            }
        }:
            parts = [condition(left, schema, negated), condition(right, schema, negated)]
            return all_of(parts) if op.endswith("And") != negated else any_of(parts)
        case {"Function": {"input": [argument], "function": {"Boolean": "Not"}}}:
            return condition(argument, schema, not negated)
    try:
        return column_test(node, schema, negated)
    except Untranslatable:
        return UNKNOWN


def column_test(node: Any, schema: pa.Schema, negated: bool) -> Condition:
    match node:
        case {"BinaryExpr": {"left": {"Literal": _} as left, "op": op, "right": right}} if op in OPERATORS:
            return compare(column(right, schema), MIRRORED[OPERATORS[op]], left, negated)
        case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op in OPERATORS:
            return compare(column(left, schema), OPERATORS[op], right, negated)
        case {"Function": {"input": [first, *rest], "function": {"Boolean": test}}}:
            return function_test(column(first, schema), test, rest, negated)
        case {"Function": {"input": [first, prefix], "function": {"StringExpr": "StartsWith"}}}:
            return column(first, schema).starts_with(constant(prefix), negated)
    return column(node, schema).is_true(negated)


def function_test(tested: Column, test: Any, arguments: list[Any], negated: bool) -> Condition:
    match test, arguments:
        case "IsNull" | "IsNotNull", []:
            return tested.is_null(negated != (test == "IsNotNull"))
        case "IsNan" | "IsNotNan", []:
            return tested.is_nan(negated != (test == "IsNotNan"))
        case {"IsBetween": {"closed": closed}}, [low, high]:
            above, below = BETWEEN[closed]
            parts = [compare(tested, above, low, negated), compare(tested, below, high, negated)]
            return any_of(parts) if negated else all_of(parts)
        case {"IsIn": {"nulls_equal": nulls_equal}}, [items]:
            listed = constant_list(items)
            return tested.is_in(listed, negated, for_null=None in listed.values if nulls_equal else None)
    raise Untranslatable


def compare(tested: Column, operator: str, literal: Any, negated: bool) -> Condition:
    if tested.is_dictionary and operator not in ("=", "<>"):  # It may be an Enum, with an order of its own.
        raise Untranslatable
    return tested.compare(operator, constant(literal), negated)


def column(node: Any, schema: pa.Schema) -> Column:
    """Returns the column that a node names. It may be inside a cast that loses nothing."""
    match node:
        case {"Cast": {"expr": inner, "dtype": {"Literal": "Int64"}}}:
            found = column(inner, schema)
            if pa.types.is_integer(found.type) and found.type != pa.uint64():
                return found
        case {"Cast": {"expr": inner, "dtype": {"Literal": {"Datetime": ["Microseconds", None]}}}}:
            if (found := column(inner, schema)).type == pa.date32():
                return found
    return Column(schema, path(node))


def path(node: Any) -> list[str]:
    match node:
        case {"Column": str(name)}:
            return [name]
        case {"Function": {"input": [parent], "function": {"StructExpr": {"FieldByName": str(name)}}}}:
            return [*path(parent), name]
    raise Untranslatable


def constant(node: Any) -> Constants:
    match node:
        case {"Literal": {"Scalar": dict(scalar)}}:
            [(kind, value)] = scalar.items()
        case _:
            raise Untranslatable
    match kind, value:
        case _, int() | float() | str() if kind in PLAIN_TYPES:  # NaN and the infinities come as null.
            return Constants([value], PLAIN_TYPES[kind])
        case "Float32", float():
            return Constants(pl.Series([value], dtype=pl.Float32).to_list(), pa.float32())
        case "Binary", list():
            return Constants([bytes(value)], pa.binary())
        case "Decimal", [int(digits), int(), int(scale)]:
            return Constants([Decimal(f"{digits}e{-scale}")], pa.decimal128(38, scale))
        case "Datetime", [int(count), unit, zone]:
            return Constants([count], pa.timestamp(UNITS[unit], zone and "UTC"))
        case "Duration", [int(count), unit]:
            return Constants([count], pa.duration(UNITS[unit]))
    raise Untranslatable


def constant_list(node: Any) -> Constants:
    """Returns the items of is_in, which come as an Arrow stream."""
    match node:
        case {"Literal": {"Scalar": {"List": list(stream)}}}:
            return Constants.of(only_array(stream))
        case {"Literal": {"Series": list(stream)}}:
            lists = only_array(stream)
            if pa.types.is_large_list(lists.type) and len(lists) == 1 and not lists.null_count:
                return Constants.of(lists.flatten())
    raise Untranslatable


def only_array(stream: list[int]) -> pa.Array:
    return pa.ipc.open_stream(bytes(stream)).read_all().column(0).combine_chunks()
