"""Which columns a rows check compares, under which rules, and by which key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from tieout.checks import names
from tieout.checks.itemizing import currency_among
from tieout.checks.readings import Wanted
from tieout.datasets.base import Dataset
from tieout.engines.base import cell
from tieout.errors import TieoutError, listed
from tieout.spec.checks import IfPresent, RowsSpec
from tieout.sql import Sql, column, literal, select
from tieout.values.rules import SOURCE, TARGET, Rule

SIDES = (SOURCE, TARGET)
SIDE_NAMES = ("source", "target")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Unpaired:
    """A column that only one side has."""

    side: int
    position: int
    name: str
    masked: bool


@dataclass(frozen=True)
class Layout:
    """What follows from names and settings alone. Columns are numbered as in `paired`."""

    paired: tuple[Wanted, ...]
    unpaired: tuple[Unpaired, ...]
    key: tuple[int, ...]
    amount: int | None
    date: int | None
    settle: tuple[int | None, ...]
    """The position in each side of the column that says how recent a row is."""
    currency: int | None = None

    def positions(self, side: int) -> set[int]:
        """Those of a side that the check reads."""
        lone = [each.position for each in self.unpaired if each.side == side]
        settle = [] if (at := self.settle[side]) is None else [at]
        return {*(each.positions[side] for each in self.paired), *lone, *settle}


@dataclass(frozen=True)
class Pair:
    number: int
    name: str
    rule: Rule
    masked: bool

    def cell(self, table: str | None = None) -> Sql:
        """In the rows of one side."""
        return column(f"v{self.number}", table)

    def judged(self, side: int, table: str | None = None) -> Sql:
        """In the judged rows, which hold both sides."""
        return column(f"{'st'[side]}{self.number}", table)

    def verdict(self, table: str | None = None) -> Sql:
        return column(f"d{self.number}", table)


@dataclass(frozen=True)
class Plan:
    layout: Layout
    rules: tuple[Rule, ...]
    key: tuple[int, ...]
    """Empty where whole rows are compared."""
    sources: tuple[Sql, ...]

    @cached_property
    def pairs(self) -> list[Pair]:
        columns = zip(self.layout.paired, self.rules, strict=True)
        return [Pair(n, each.name, rule, each.masked) for n, (each, rule) in enumerate(columns)]

    @cached_property
    def keys(self) -> list[Pair]:
        """What rows pair on: with no key, every column that has no tolerance."""
        if self.key:
            return [self.pairs[number] for number in self.key]
        return [pair for pair in self.pairs if pair.rule.tolerance is None]

    @cached_property
    def values(self) -> list[Pair]:
        in_key = {pair.number for pair in self.keys}
        return [pair for pair in self.pairs if pair.number not in in_key]

    def key_columns(self, side: int, table: str | None = None) -> dict[str, Sql]:
        canonical = [pair.rule.canonical(side, pair.cell(table)) for pair in self.keys]
        return {f"k{n}": each for n, each in enumerate(canonical or [literal(0)])}

    def rows(
        self, side: int, source: Sql | None = None, more: Mapping[str, Sql] | None = None
    ) -> Sql:
        """A side with the paired columns as v0, v1... and its unpaired ones as x0, x1..."""
        columns = {f"v{n}": cell(each.positions[side]) for n, each in enumerate(self.layout.paired)}
        for n, each in enumerate(self.layout.unpaired):
            if each.side == side:
                columns[f"x{n}"] = cell(each.position)
        return select(columns | dict(more or {}), source or self.sources[side])


def lay_out(spec: RowsSpec, datasets: Sequence[Dataset]) -> Layout:
    if spec.key and spec.no_key:
        raise TieoutError("--key and --no-key contradict each other. Keep one.")
    columns = _Columns(datasets, names.pair(datasets[SOURCE], datasets[TARGET], spec.map))
    key = list(dict.fromkeys(columns.paired(name, "--key") for name in columns.split(spec.key)))
    tolerances = columns.by_column(spec.tolerance, "--tolerance")
    names.require_known(spec, datasets)
    amount = next(
        iter(columns.by_column({spec.amount: True} if spec.amount else {}, "--amount")), None
    )
    masked = columns.matching(spec.mask, "--mask")
    kept = set(range(len(columns.all))) - columns.matching(spec.ignore, "--ignore")
    if not key and not spec.no_key:
        key = columns.primary_key(kept - tolerances.keys())
    if spec.columns:
        kept &= columns.matching(spec.columns, "--columns")
    kept |= set(key)
    for number in tolerances.keys() & set(key):
        raise TieoutError(f"'{columns.name(number)}' is in the key, so it can have no tolerance.")
    if amount is not None and amount not in kept:
        raise TieoutError(f"--amount names '{spec.amount}', which is not compared. Include it.")

    dated = columns.by_column({spec.date: True} if spec.date else {}, "date")
    if not dated.keys() <= kept:
        raise TieoutError(f"date names '{spec.date}', which is not compared. Include it.")

    paired: dict[int, Wanted] = {}
    unpaired = []
    for number in sorted(kept):
        source, target = columns.all[number]
        if source is None or target is None:
            side, position = (TARGET, target) if source is None else (SOURCE, source)
            assert position is not None
            unpaired.append(Unpaired(side, position, columns.name(number), number in masked))
            continue
        known_as = [
            datasets[SOURCE].relation.names[source],
            datasets[TARGET].relation.names[target],
        ]
        wishes = replace(
            names.wishes(spec, known_as),
            tolerance=tolerances.get(number),
            is_summed=number == amount,
        )
        paired[number] = Wanted(columns.name(number), (source, target), wishes, number in masked)
    if not paired:
        raise TieoutError(_nothing_shared(datasets))
    renumbered = {number: n for n, number in enumerate(paired)}
    return Layout(
        tuple(paired.values()),
        tuple(unpaired),
        tuple(renumbered[number] for number in key),
        None if amount is None else renumbered[amount],
        next((renumbered[number] for number in dated), None),
        columns.anywhere(spec.settle.column, "--settle") if spec.settle else (None, None),
        currency_among(spec, [each.name for each in paired.values()]),
    )


def _nothing_shared(datasets: Sequence[Dataset]) -> str:
    has = " ".join(f"{each.label} has: {listed(each.relation.names, 8)}." for each in datasets)
    return f"No column is left that both sides have. {has} Pair them with --map source=target."


class _Columns:
    """Every column of either side, numbered, and found by its name on either."""

    def __init__(self, datasets: Sequence[Dataset], pairs: Mapping[int, int]) -> None:
        self._datasets = datasets
        self._names = [each.relation.names for each in datasets]
        taken = set(pairs.values())
        self.all: list[tuple[int | None, int | None]] = [
            *((at, pairs.get(at)) for at in range(len(self._names[SOURCE]))),
            *((None, at) for at in range(len(self._names[TARGET])) if at not in taken),
        ]
        self._numbers = [{each[side]: n for n, each in enumerate(self.all)} for side in SIDES]

    def name(self, number: int) -> str:
        source, target = self.all[number]
        if target is not None and (source is None or not self._datasets[SOURCE].has_header):
            return self._names[TARGET][target]
        assert source is not None
        return self._names[SOURCE][source]

    def split(self, given: Sequence[str]) -> list[str]:
        return names.split(given, self._names[SOURCE] + self._names[TARGET])

    def paired(self, name: str, setting: str) -> int:
        found = [(side, names.position_of(name, self._names[side])) for side in SIDES]
        for side, position in found:
            if position is not None and None not in self.all[self._numbers[side][position]]:
                return self._numbers[side][position]
        lacking = next((side for side, position in found if position is None), TARGET)
        raise names.missing(name, self._datasets[lacking].label, self._names[lacking], setting)

    def primary_key(self, allowed: set[int]) -> list[int]:
        """The source's, or else the target's, if both sides have all of it."""
        for side, dataset in enumerate(self._datasets):
            key = [
                self._numbers[side][self._names[side].index(each)] for each in dataset.primary_key
            ]
            if key and all(each in allowed and None not in self.all[each] for each in key):
                return key
        return []

    def anywhere(self, name: str, setting: str) -> tuple[int | None, int | None]:
        for side in SIDES:
            if (position := names.position_of(name, self._names[side])) is not None:
                return self.all[self._numbers[side][position]]
        if isinstance(name, IfPresent):
            return None, None
        raise names.missing(name, "the data", self._names[SOURCE], setting)

    def by_column(self, given: Mapping[str, _Value], setting: str) -> dict[int, _Value]:
        return {
            self.paired(name, setting): value
            for name, value in given.items()
            if not isinstance(name, IfPresent)
            or all(names.matching(name, each) for each in self._names)
        }

    def matching(self, patterns: Sequence[str], setting: str) -> set[int]:
        numbers: set[int] = set()
        for pattern in self.split(patterns):
            found = {
                self._numbers[side][at]
                for side in SIDES
                for at in names.matching(pattern, self._names[side])
            }
            # A misspelt mask would show what it was meant to hide.
            is_optional = isinstance(pattern, IfPresent) or (
                setting == "--ignore" and "*" in pattern
            )
            if not found and not is_optional:
                every = list(dict.fromkeys(self._names[SOURCE] + self._names[TARGET]))
                raise names.missing(pattern, "the data", every, setting)
            numbers |= found
        return numbers
