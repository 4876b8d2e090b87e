"""SQL that users write, parsed once when the project is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import sqlglot
from sqlglot import TokenType, exp

from tieout.spec.fields import Parsed

BY_USER = "by_user"
"""Marks a call that a user wrote, which another engine may not have or may mean otherwise."""
_ENDS_A_VALUE = (TokenType.VAR, TokenType.IDENTIFIER, TokenType.STRING, TokenType.NUMBER)


@dataclass(frozen=True)
class UserSql:
    text: str
    tree: exp.Expr = field(repr=False)

    def __str__(self) -> str:
        return self.text

    @property
    def parameters(self) -> set[str]:
        return {each.name for each in self.tree.find_all(exp.Placeholder)}

    @property
    def tables(self) -> list[str]:
        """The names that a query selects from, other than its own."""
        own = {each.alias.casefold() for each in self.tree.find_all(exp.CTE)}
        named = (
            each.name
            for each in self.tree.find_all(exp.Table)
            if isinstance(each.this, exp.Identifier)
        )
        return [name for name in dict.fromkeys(named) if name.casefold() not in own]

    def bound(self, parameters: Mapping[str, str]) -> exp.Expr:
        """A copy with each parameter as a value in the tree. None is ever read as SQL."""
        return self.tree.transform(
            lambda node: (
                exp.Literal.string(parameters[node.name])
                if isinstance(node, exp.Placeholder)
                else node
            )
        )


def expression(value: object) -> UserSql:
    parsed = _parsed(value)
    if isinstance(parsed.tree, exp.Alias) or not isinstance(
        parsed.tree,
        (
            exp.Condition,
            exp.Filter,
            exp.Window,
            exp.Interval,
            exp.AtTimeZone,
            exp.IgnoreNulls,
            exp.WithinGroup,
        ),
    ):
        raise ValueError(f"'{value}' is not one SQL expression")
    if parsed.tree.find(exp.Query):
        raise ValueError(f"'{value}' holds a query. Put it in a dataset of its own, under sql")
    if parsed.tree.find(exp.Explode, exp.Columns):
        raise ValueError(f"'{value}' must give one value for each row")
    return parsed


def query(value: object) -> UserSql:
    parsed = _parsed(value)
    if not isinstance(parsed.tree, exp.Query):
        raise ValueError("this must be one SELECT")
    return parsed


def _parsed(value: object) -> UserSql:
    if isinstance(value, UserSql):
        return value
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"expected SQL, not {value!r}")
    try:
        tree = sqlglot.parse_one(_with_dollars(value.strip().rstrip(";")), dialect="duckdb")
    except sqlglot.ParseError as error:
        [first, *_] = error.errors or [{}]
        near = f"{first.get('start_context', '')[-30:]}{first.get('highlight', '')}"
        raise ValueError(f"this SQL cannot be read past '{near}'") from None
    except (sqlglot.TokenError, RecursionError):
        raise ValueError("this SQL has an open quote or comment, or is nested too deeply") from None
    for function in tree.find_all(exp.Func):
        function.meta[BY_USER] = True
    return UserSql(value, tree)


def _with_dollars(text: str) -> str:
    """`:day` as `$day`, since DuckDB's grammar has other uses for a colon."""
    tokens = sqlglot.tokenize(text, dialect="duckdb")
    characters = list(text)
    for before, (colon, name) in zip([None, *tokens], pairwise(tokens), strict=False):
        follows_value = (
            before is not None
            and before.token_type in _ENDS_A_VALUE
            and before.end + 1 == colon.start
        )
        is_name = name.start == colon.end + 1 and text[name.start : name.end + 1].isidentifier()
        if colon.token_type is TokenType.COLON and is_name and not follows_value:
            characters[colon.start] = "$"
    return "".join(characters)


EXPRESSION = Parsed(expression, {"type": ["string", "number", "boolean"]})
