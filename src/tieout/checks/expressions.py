"""Ties the SQL that users write to the columns of a dataset."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import TypeVar

from sqlglot import exp

from tieout.checks import names
from tieout.checks.typed_cells import TypedCells
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine, QueryScan, Relation, UnfitCell, cell
from tieout.errors import TieoutError
from tieout.spec.checks import CheckSpec
from tieout.sql import Sql, as_text, literal, negate, one_of, select, written
from tieout.values.dates import DateSpelling
from tieout.values.numbers import NumberSpelling
from tieout.values.rules import Reading
from tieout.values.types import TEXT, ColumnType, Kind

_Answer = TypeVar("_Answer")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg, exp.Abs, exp.Round)
ORDERING = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
_EQUALITY = (exp.EQ, exp.NEQ, exp.In)
_SUMMING = (
    exp.Sum,
    exp.Avg,
    exp.Stddev,
    exp.StddevPop,
    exp.StddevSamp,
    exp.Variance,
    exp.VariancePop,
)
_READING_TEXT = (
    *(
        exp.Is,
        exp.Count,
        exp.Like,
        exp.ILike,
        exp.SimilarTo,
        exp.Glob,
        exp.TryCast,
        exp.DPipe,
        exp.Concat,
        exp.ConcatWs,
    ),
    *(
        exp.Substring,
        exp.Left,
        exp.Right,
        exp.Length,
        exp.Lower,
        exp.Upper,
        exp.Trim,
        exp.Pad,
        exp.Replace,
        exp.Split,
        exp.SplitPart,
    ),
    *(
        exp.StartsWith,
        exp.EndsWith,
        exp.Contains,
        exp.StrPosition,
        exp.StrToTime,
        exp.MD5,
        exp.GroupConcat,
    ),
    *(exp.RegexpLike, exp.RegexpFullMatch, exp.RegexpExtract, exp.RegexpReplace),
)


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

    def type_of(self, bound: Sql, setting: str) -> ColumnType:
        return described(
            self._engine, select({"v": bound.copy()}, self.dataset.relation.source), setting
        ).types[0]

    def is_aggregate(self, bound: Sql) -> bool:
        """Only an aggregate gives a row where there are none."""
        return bool(
            self._engine.rows(
                select([as_text(bound.copy())], select(None, self.dataset.relation.source, limit=0))
            )
        )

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
        if isinstance(parent, _EQUALITY) and (texts := _literals_beside(node)) is not None:
            return parent, self._among(position, texts, isinstance(parent, exp.NEQ))
        return node, self.cells.typed(position, as_number=wants_number(node))

    def _among(self, position: int, texts: Sequence[str], is_negated: bool) -> Sql:
        """By our rules of equality, under which a cell that fits no kind is simply its text."""
        rule = self.cells.rule(position, surely=True)
        written = Reading(TEXT, NumberSpelling(), DateSpelling(zoned=True))
        rule = replace(rule, sides=(*rule.sides, written))
        found = one_of(
            rule.canonical_text(0, cell(position)),
            [rule.canonical_text(1, literal(text)) for text in texts],
        )
        return exp.Paren(this=negate(found) if is_negated else found)


def reads_as_text(node: Sql) -> bool:
    parent = node.parent
    if isinstance(parent, exp.Nullif):
        return isinstance(parent.expression, exp.Literal) and parent.expression.is_string
    is_text_cast = isinstance(parent, exp.Cast) and parent.is_type(*exp.DataType.TEXT_TYPES)
    return is_text_cast or (
        isinstance(parent, _READING_TEXT) and node.arg_key in ("this", "expression", "expressions")
    )


def user_of(node: Sql) -> Sql | None:
    """What does something with a value, past whatever merely hands it on."""
    while (
        isinstance(node.parent, (exp.Paren, exp.Coalesce, exp.Distinct, exp.Case))
        or node.arg_key == "true"
    ):
        assert node.parent is not None
        node = node.parent
    return node.parent


def wants_number(node: Sql) -> bool:
    user = user_of(node)
    is_ordered = isinstance(user, ORDERING) and any(
        each.is_number for each in user.iter_expressions()
    )
    return is_ordered or isinstance(user, (*ARITHMETIC, *_SUMMING))


def with_number_literals(
    tree: Sql, is_number: Callable[[Sql], bool], skip: set[int] | None = None
) -> None:
    """Parameters arrive as text. An engine would round '1.5' to compare it with whole numbers."""
    for text in [each for each in tree.find_all(exp.Literal) if each.is_string]:
        parent = text.parent
        if parent is None or id(parent) in (skip or ()):
            continue
        is_compared = isinstance(parent, (*ORDERING, *_EQUALITY))
        numbers = [each for each in parent.iter_expressions() if is_compared and is_number(each)]
        if _PLAIN_NUMBER.fullmatch(text.this):
            is_computed = is_compared and any(
                isinstance(each, (*ARITHMETIC, *_SUMMING)) for each in parent.iter_expressions()
            )
            if numbers or is_computed or isinstance(parent, ARITHMETIC):
                text.replace(exp.Paren(this=exp.Literal.number(text.this)))
        elif numbers and isinstance(parent, _EQUALITY) and text.this.lstrip("+").isdigit():
            raise TieoutError(
                f"'{text.this}' is a code, but it is compared with numbers. Write it as a number, "
                "or read the column as text."
            )


def _literals_beside(node: Sql) -> list[str] | None:
    assert node.parent is not None
    others = [each for each in node.parent.iter_expressions() if each is not node]
    if not all(isinstance(each, (exp.Literal, exp.Boolean)) or each.is_number for each in others):
        return None
    return [each.this if each.is_string else each.sql().lower() for each in others]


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
