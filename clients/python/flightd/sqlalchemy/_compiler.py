"""Where flightd's SQL differs from SQLAlchemy's default."""

from typing import Any

from sqlalchemy import String
from sqlalchemy.sql import compiler

NO_OPERATION = "SELECT 1"


class Preparer(compiler.IdentifierPreparer):
    reserved_words = compiler.RESERVED_WORDS | {"if", "interval", "qualify", "window"}


class StatementCompiler(compiler.SQLCompiler):
    def limit_clause(self, select: Any, **options: Any) -> str:
        clauses = {"LIMIT": select._limit_clause, "OFFSET": select._offset_clause}
        return "".join(
            f" {word} {self.process(n, **options)}" for word, n in clauses.items() if n is not None
        )

    def visit_regexp_match_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        arguments = [self.process(binary.left, **options), self.process(binary.right, **options)]
        if flags := binary.modifiers["flags"]:
            arguments.append(self.render_literal_value(flags, String()))
        return f"regexp_matches({', '.join(arguments)})"

    def visit_not_regexp_match_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return f"NOT {self.visit_regexp_match_op_binary(binary, operator, **options)}"


class DDLCompiler(compiler.DDLCompiler):
    """There are no keys or indexes. Those that the ORM and pandas always declare are left out.

    A unique index or constraint is sent, and refused, since nothing would enforce it.
    """

    def visit_primary_key_constraint(self, constraint: Any, **_: Any) -> None:  # type: ignore[override]
        return None

    def visit_foreign_key_constraint(self, constraint: Any, **_: Any) -> None:  # type: ignore[override]
        return None

    def visit_create_index(self, create: Any, *arguments: Any, **options: Any) -> Any:
        return (
            super().visit_create_index(create, *arguments, **options)
            if create.element.unique
            else NO_OPERATION
        )

    def visit_drop_index(self, drop: Any, **_: Any) -> str:
        return NO_OPERATION
