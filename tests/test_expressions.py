"""Random expressions have the values and the types that DuckDB gives them, wherever they are used."""

import random

import pyarrow as pa
import pytest
import random_expressions
from helpers import comparable, load, numbered, ticket
from random_expressions import FORMS, Expressions
from random_filters import sides

from benchmarks.server import encode_schema


class Comparison:
    """The same rows in flightd and in DuckDB."""

    def __init__(self, server, name, seed):
        rng, parts, self.rows = random.Random(seed), [], 0
        # Tiny files have narrow bounds, so there is something to skip.
        for count in [1, 1, 2, 2, 3, 5, 10, 40, 80]:
            parts.append(numbered(random_expressions.rows(rng, count), self.rows))
            self.rows += count
        load(server, name, *parts)
        self.server, self.name = server, name
        self.duckdb = random_expressions.reference(pa.concat_tables(parts))

    def want(self, expression):
        return self.duckdb.sql(f"SELECT {expression} AS x FROM t ORDER BY row").to_arrow_table()["x"]

    def check_select(self, expression):
        ours, theirs = sides(expression)
        rows = self.server.client.do_get(ticket(sql=f"SELECT row, {ours} AS x FROM {self.name}")).read_all()
        got, want = rows.sort_by("row")["x"], self.want(theirs)
        assert got.type == want.type, ours
        assert comparable(got) == comparable(want), ours

    def check_set(self, expressions):
        ours, theirs = zip(*map(sides, expressions), strict=True)
        want = {f"x{i}": self.want(expression) for i, expression in enumerate(theirs)}
        columns = pa.schema({column: values.type for column, values in want.items()})
        self.server.act("alter_table", table=self.name, add_columns=encode_schema(columns))
        self.server.act("update", table=self.name, where="true", set=dict(zip(want, ours, strict=True)))
        got = self.server.get(self.name, columns=["row", *want]).sort_by("row")
        for (column, values), expression in zip(want.items(), ours, strict=True):
            assert comparable(got[column]) == comparable(values), expression

    def check_where(self, condition):
        """Returns whether the condition skipped."""
        ours, theirs = sides(condition)
        want = [row for row, holds in enumerate(self.want(theirs).to_pylist()) if holds]
        for skipping in (True, False):
            got = self.server.get(self.name, where=ours, columns=["row"], skipping=skipping)
            assert sorted(got["row"].to_pylist()) == want, (ours, skipping)
        return self.server.act("explain", table=self.name, where=ours)["rows_read"] < self.rows


@pytest.fixture
def comparison(server, name):
    return Comparison(server, name, seed=0)


def every_form():
    """Yields each form twice: over columns, and over other expressions."""
    for family in FORMS:
        for form in random_expressions.forms(family):
            for depth in (1, 2):
                yield Expressions(f"{family} {form} {depth}").expand(form, family, depth)


def test_expressions_agree_with_duckdb_in_select(comparison):
    for expression in every_form():
        comparison.check_select(expression)


def test_expressions_agree_with_duckdb_in_set(comparison):
    comparison.check_set(list(every_form()))


def test_expressions_agree_with_duckdb_in_where(comparison):
    skipped = [comparison.check_where(Expressions(seed).test(1 + seed % 3)) for seed in range(100)]
    assert sum(skipped) > 10
