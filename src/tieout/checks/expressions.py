"""Ties the SQL that users write to the columns of a dataset."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from sqlglot import exp

from tieout.checks import names
from tieout.checks.typed_cells import TypedCells
from tieout.checks.usage import (
    EQUALITY,
    literals_beside,
    reads_as_text,
    user_of,
    wants_number,
    with_number_literals,
)
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine, QueryScan, Relation, UnfitCell, cell
from tieout.errors import TieoutError
from tieout.spec.checks import CheckSpec
from tieout.sql import Sql, any_of, as_text, literal, negate, one_of, same, select, written
from tieout.values.dates import DateSpelling
from tieout.values.numbers import NumberSpelling
from tieout.values.rules import Reading
from tieout.values.types import TEXT, ColumnType, Kind

_Answer = TypeVar("_Answer")


class Scope:
    """One dataset as an expression sees it."""

    def __init__(
        self,
        engine: Engine,
        dataset: Dataset,
        spec: CheckSpec,
        parameters: Mapping[str, str],
        renamed: Mapping[str, str] | None = None,
        *,
        guess: bool = True,
    ) -> None:
        self._engine, self.dataset, self.parameters = engine, dataset, parameters
        self._renamed = renamed or {}
        self.cells = TypedCells(engine, dataset, spec, guess=guess)
        self._masked = {
            at
            for pattern in names.split(spec.mask, dataset.relation.names)
            for at in self._matching(pattern)
        }

    def position(self, name: str, setting: str) -> int:
        return names.require(self._renamed.get(name, name), self.dataset, setting)

    def preferring_own_names(self) -> "Scope":
        """The same, except that a name which the dataset has is never translated."""
        scope = copy(self)
        scope._renamed = {
            old: new for old, new in self._renamed.items() if old not in self.dataset.relation.names
        }
        return scope

    def is_masked(self, position: int) -> bool:
        return position in self._masked

    def positions(self, tree: Sql, setting: str) -> set[int]:
        return {self._located(each, setting)[0] for each in tree.find_all(exp.Column)}

    def in_own_names(self, tree: Sql, setting: str) -> Sql:
        """The same expression, with each column as the dataset calls it."""

        def renamed(node: Sql) -> Sql:
            if not isinstance(node, exp.Column):
                return node
            position, fields = self._located(node, setting)
            return (
                node if fields else exp.column(self.dataset.relation.names[position], quoted=True)
            )

        return tree.transform(renamed)

    def bind(self, tree: Sql, setting: str) -> Sql:
        """The expression over the dataset's own columns. `setting` names it in errors."""

        def is_number(node: Sql) -> bool:
            return (
                isinstance(node, exp.Column)
                and self.dataset.relation.types[self._located(node, setting)[0]].kind is Kind.NUMBER
            )

        # The tree is read where it stands, and the replacements made afterwards.
        holder = written(tree.copy())
        columns = [(each, *self._located(each, setting)) for each in holder.find_all(exp.Column)]
        replacements = [self._replacement(*each) for each in columns]
        spelt = {id(node) for node, _ in replacements}
        with_number_literals(
            holder,
            lambda node: (
                is_number(node) or (id(node) in spelt and self._is_spelt_number(node, setting))
            ),
            skip=spelt,
        )
        for node, replacement in replacements:
            node.replace(replacement)
        # A copy shares no node with another tree, so its parts can be replaced in turn.
        return holder.copy()

    @cached_property
    def no_rows(self) -> Sql:
        """The columns alone, so that asking about an expression opens no file."""
        return self._engine.store(select(None, self.dataset.relation.source, limit=0))

    def type_of(self, bound: Sql, setting: str) -> ColumnType:
        return described(self._engine, select({"v": bound.copy()}, self.no_rows), setting).types[0]

    def is_aggregate(self, bound: Sql) -> bool:
        """Only an aggregate gives a row where there are none."""
        return bool(self._engine.rows(select([as_text(bound.copy())], self.no_rows)))

    def condition(self, tree: Sql, setting: str) -> Sql:
        bound = self.bind(tree, setting)
        if self.type_of(bound, setting).kind is not Kind.BOOLEAN or self.is_aggregate(bound):
            raise TieoutError(f"{setting} must be true or false of each row, like amount > 0.")
        return bound

    def _matching(self, pattern: str) -> set[int]:
        return names.matching(self._renamed.get(pattern, pattern), self.dataset.relation.names)

    def _is_spelt_number(self, node: Sql, setting: str) -> bool:
        position = self._located(node, setting)[0] if isinstance(node, exp.Column) else None
        return (
            position is not None
            and self.cells.is_spelt(position)
            and self.cells.rule(position).kind is Kind.NUMBER
        )

    def _located(self, node: exp.Column, setting: str) -> tuple[int, Sequence[str]]:
        """The column, and the fields of it that are asked for: `a.b` may be either."""
        parts = [part.name for part in node.parts]
        for first, size in ((0, len(parts)), (0, 1), (1, 1)):
            name = ".".join(parts[first : first + size])
            if (
                position := names.position_of(
                    self._renamed.get(name, name), self.dataset.relation.names
                )
            ) is not None:
                is_whole = first + size == len(parts)
                if is_whole or self.dataset.relation.types[position].kind is Kind.JSON:
                    return position, parts[first + size :]
        return self.position(parts[-1], setting), ()

    def _replacement(
        self, node: exp.Column, position: int, fields: Sequence[str]
    ) -> tuple[Sql, Sql]:
        if fields or not self.cells.is_spelt(position):
            inner = cell(position)
            for name in fields:
                inner = exp.Dot(this=inner, expression=exp.to_identifier(name, quoted=True))
            return node, inner
        parent = node.parent
        if reads_as_text(node):
            return node, cell(position)
        if isinstance(user := user_of(node), exp.Count) and not node.find_ancestor(exp.Coalesce):
            if not isinstance(user.this, exp.Distinct):
                return node, cell(position)
            return node, self.cells.rule(position, surely=True).canonical(0, cell(position))
        if isinstance(parent, EQUALITY) and (texts := literals_beside(node)) is not None:
            return parent, self._among(position, texts, isinstance(parent, exp.NEQ))
        return node, self.cells.typed(position, as_number=wants_number(node))

    def _among(self, position: int, texts: Sequence[str], is_negated: bool) -> Sql:
        """By our rules of equality, under which a cell that fits no kind is simply its text."""
        rule = self.cells.rule(position, surely=True)
        of_literals = Reading(TEXT, NumberSpelling(), DateSpelling(zoned=True))
        rule = replace(rule, sides=(*rule.sides, of_literals))
        own = rule.canonical_text(0, cell(position))
        choices = [rule.canonical_text(1, literal(text)) for text in texts]
        # In a text file '' is NULL, and whoever writes = '' means the empty cells.
        found = any_of(same(own, each) for each in choices) if "" in texts else one_of(own, choices)
        return exp.Paren(this=negate(found) if is_negated else found)


def described(engine: Engine, query: Sql, setting: str) -> Relation:
    """A query with a user's SQL in it, not yet run. The engine's objections quote no data."""
    try:
        return engine.attach(QueryScan(query))
    except TieoutError as error:
        said = (error.excerpt or error.message).splitlines()[0]
        reason = re.sub(r"^\w+ Error: | You might need.*", "", said).rstrip(".!")
        advice = " If a column is read as the wrong kind, state it under as." * (
            "VARCHAR" in said or "types" in said
        )
        if "GROUP BY" in said:
            reason = "it mixes aggregates with columns outside them"
        raise TieoutError(f"{setting} cannot be computed: {reason}.{advice}") from None


def with_sure_types(work: Callable[[], _Answer], cells: Sequence[TypedCells]) -> _Answer:
    """Runs `work`, and again with wider types if the sample had not shown every kind of cell."""
    while True:
        try:
            return work()
        except UnfitCell:
            if not sum(each.look_closer() for each in cells):
                raise
