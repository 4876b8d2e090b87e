"""Renders a tree in an engine's dialect, with that engine's table of functions."""

from collections.abc import Callable
from typing import Any

from sqlglot import ErrorLevel, UnsupportedError, exp
from sqlglot.dialects.dialect import Dialect

from tieout.engines.base import Functions
from tieout.errors import TieoutError
from tieout.sql import WRITTEN, Sql


def generator_for(dialect_name: str, functions: Functions) -> Any:
    dialect = Dialect.get_or_raise(dialect_name)

    class Generator(dialect.generator_class):  # type: ignore[name-defined,misc]
        def paren_sql(self, paren: exp.Paren) -> str:
            return str(super().paren_sql(paren.copy() if paren.meta_get(WRITTEN) else paren))

        def anonymous_sql(self, call: exp.Anonymous) -> str:
            arguments = [self.sql(each) for each in call.expressions]
            spelling = functions.get(call.name)
            if spelling is None:
                return f"{call.name}({', '.join(arguments)})"
            if isinstance(spelling, str):
                return spelling.format(*arguments, all=", ".join(arguments))
            return spelling(*arguments)

    return Generator


def renderer(dialect_name: str, functions: Functions) -> Callable[[Sql], str]:
    """For a dialect whose generator leaves the tree as it is."""
    dialect, generator_class = (
        Dialect.get_or_raise(dialect_name),
        generator_for(dialect_name, functions),
    )

    def render(tree: Sql) -> str:
        generator = generator_class(dialect=dialect, unsupported_level=ErrorLevel.RAISE)
        try:
            return str(generator.generate(tree, copy=False))
        except UnsupportedError as error:
            raise TieoutError(f"This cannot be said in {dialect_name}'s SQL: {error}") from None

    return render
