"""Gives users' SQL the cells of a text file as numbers, dates and truths, with nothing rounded."""

from dataclasses import replace
from functools import cached_property

from tieout.checks import names
from tieout.checks.readings import Readings, Wanted
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine, cell, unfit
from tieout.errors import TieoutError
from tieout.spec.checks import CheckSpec
from tieout.sql import (
    Sql,
    all_of,
    at_most,
    call,
    case,
    coalesce,
    column,
    count_rows,
    is_null,
    let,
    not_null,
    select,
    try_cast,
)
from tieout.values import dates, numbers
from tieout.values.rules import Rule
from tieout.values.tolerance import decimal_places
from tieout.values.types import MAX_DIGITS, ColumnType, Kind, decimal_type

_CAST_KINDS = (Kind.NUMBER, Kind.DATE, Kind.BOOLEAN, Kind.TIME)
# The longest canonical text that each type holds.
_MOMENT_TYPES = {"DATE": 10, "TIMESTAMP": 26, "TIMESTAMP_NS": 29}


class TypedCells:
    """Types are guessed from a sample. A cell that its type cannot hold stops the query."""

    def __init__(self, engine: Engine, dataset: Dataset, spec: CheckSpec, *, guess: bool) -> None:
        self._engine, self.dataset, self._spec = engine, dataset, spec
        self._guess = guess
        self._used: set[int] = set()
        self._seen_whole: set[int] = set()
        self._casts: dict[tuple[int, Rule, bool], Sql] = {}

    @cached_property
    def _readings(self) -> Readings:
        every = self.dataset.relation.names
        wanted = [
            Wanted(name, (at,), names.wishes(self._spec, [name])) for at, name in enumerate(every)
        ]
        return Readings(self._engine, [self.dataset], wanted)

    def is_spelt(self, position: int) -> bool:
        """Whether the column is text that may stand for something else."""
        found, name = self.dataset.relation.types[position], self.dataset.relation.names[position]
        is_stated = name in self.dataset.kinds or names.wishes(self._spec, [name]).kind is not None
        return found.is_text and (found.kind is not Kind.TEXT or found.may_be_dates or is_stated)

    def rule(self, position: int, *, as_number: bool = False, surely: bool = False) -> Rule:
        """`surely` is for uses in which a wrong guess would not stop the query."""
        rule = self._readings.rule(position)
        if (
            surely
            or not self._guess
            or (rule.kind is Kind.TEXT and self._readings.is_blank(position))
        ):
            self._look_at_all({position})
            rule = self._readings.rule(position)
        if as_number and rule.kind is Kind.TEXT:
            rule = self._readings.rule(position, is_summed=True)
        return replace(rule, trim=False, ignore_case=False)

    def typed(self, position: int, *, as_number: bool = False) -> Sql:
        rule = self.rule(position, as_number=as_number)
        if rule.kind not in _CAST_KINDS:
            return cell(position)
        self._used.add(position)
        known = (position, rule, position in self._seen_whole)
        if known not in self._casts:
            self._casts[known] = self._cast(position, rule)
        return self._casts[known]

    def has_misfits(self, position: int) -> bool:
        rule = self.rule(position, surely=True)
        misfit = all_of([not_null(cell(position)), is_null(rule.value(0, cell(position)))])
        return bool(self._engine.rows(select([count_rows(misfit)], self._readings.rows(0)))[0][0])

    def look_closer(self) -> bool:
        """Type the columns in use by all their cells. False if that was so already."""
        if not (guessed := self._used - self._seen_whole) or self._readings.samples[0].is_whole:
            return False
        self._look_at_all(guessed)
        return True

    def _look_at_all(self, positions: set[int]) -> None:
        self._readings.read_whole(positions & self._readings.guessed)
        self._seen_whole |= positions

    def _cast(self, position: int, rule: Rule) -> Sql:
        name, text = self.dataset.relation.names[position], cell(position)
        rows = (
            self._readings.rows(0)
            if position in self._seen_whole
            else self._readings.samples[0].rows
        )
        value = rule.value(0, text)
        values = select({"v": value}, rows)
        if rule.kind is Kind.NUMBER:
            if len(signs := rule.currencies) > 1:
                raise TieoutError(
                    f"'{name}' of {self.dataset.label} holds several currencies, which cannot be "
                    "summed or ordered. Give each a dataset of its own, with where.",
                    excerpt=" and ".join(sorted(signs)),
                )
            fitting = self._number_type(values)
            ways = [numbers.exactly_as(text, fitting)] if rule.sides[0].number.is_plain else []
            ways.append(let(value, lambda number: numbers.exactly_as(number, fitting) or number))
        elif rule.kind is Kind.DATE:
            [(longest,)] = self._engine.rows(
                select([call("max", call("length", column("v")))], values)
            )
            stored_as, room = next(
                each for each in _MOMENT_TYPES.items() if (longest or 0) <= each[1]
            )
            if rule.zone is not None and room < _MOMENT_TYPES["TIMESTAMP_NS"]:
                stored_as, room = "TIMESTAMPTZ", _MOMENT_TYPES["TIMESTAMP"]
            is_plain = rule.sides[0].date.strict and rule.zone is None
            ways = [dates.exactly_as(text, ColumnType(Kind.DATE, stored_as))] if is_plain else []
            ways += [
                let(
                    value,
                    lambda moment: case(
                        (at_most(call("length", moment), room), try_cast(moment, stored_as))
                    ),
                )
            ]
        else:
            ways = [try_cast(value if rule.kind is Kind.BOOLEAN else text, rule.kind.upper())]
        stop = unfit(
            f"'{name}' of {self.dataset.label} has a cell that is no {rule.kind}, so it cannot be "
            "computed with. Mend it, name it under nulls, or leave its row out with where.",
            text,
        )
        return case((not_null(rule.text(0, text)), coalesce(*filter(None, ways), stop)))

    def _number_type(self, values: Sql) -> ColumnType:
        value = column("v")
        sizes = [
            call("max", call("length", call("split_part", value, ".", 1))),
            call("max", decimal_places(value)),
        ]
        whole, places = (each or 0 for each in self._engine.rows(select(sizes, values))[0])
        if not places and whole < 19:
            return ColumnType(Kind.NUMBER, "BIGINT", 19)
        return decimal_type(MAX_DIGITS, max(min(places, MAX_DIGITS - whole), 0))
