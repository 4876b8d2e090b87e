"""The settings of a groups check."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from tieout.errors import suggestion
from tieout.spec.amounts import TOLERANCE, Tolerance
from tieout.spec.checks import CheckSpec
from tieout.spec.expressions import EXPRESSION, UserSql
from tieout.spec.fields import NAME, TEXT, ChosenBy, Model, Names, Parsed, Shorthand, choice

_COMPUTATIONS = choice("sum", "mean", "count", "distinct_count", "min", "max", "median")
_COMPUTE = Parsed(
    lambda value: _COMPUTATIONS.parse(
        re.sub("[ -]", "_", str(value)).replace("count_distinct", "distinct_count")
    ),
    _COMPUTATIONS.schema,
)


@dataclass(frozen=True, kw_only=True)
class GroupInput(Model):
    by: Names
    """The fields that make a group. They pair by position with those of the other inputs."""
    dataset: Annotated[str | None, NAME] = None
    """By default the dataset with the input's name."""


@dataclass(frozen=True, kw_only=True)
class Accumulation(Model):
    input: Annotated[str, NAME]
    """One of the check's inputs."""
    where: Annotated[UserSql | None, EXPRESSION] = None
    """Only the records that meet this."""
    value: Annotated[UserSql | None, EXPRESSION] = None
    """In place of the rule's."""
    compute: Annotated[str | None, _COMPUTE] = None
    """By default the rule's, or else sum."""


Accumulated = Annotated[Accumulation, Shorthand("input", TEXT)]


@dataclass(frozen=True, kw_only=True)
class Cardinality(Model):
    type: Literal["one_to_one", "one_to_many", "many_to_one", "many_to_many"]
    left: Annotated[str, NAME]
    """The input on one side."""
    right: Annotated[str, NAME]
    """And on the other."""

    @property
    def input_names(self) -> dict[str, str]:
        return {"left": self.left, "right": self.right}


@dataclass(frozen=True, kw_only=True)
class Match(Model):
    type: Literal["match"]
    left: Annotated[str, NAME]
    """The input on one side."""
    right: Annotated[str, NAME]
    """And on the other."""
    expression: Annotated[UserSql, EXPRESSION]
    """What must be true of every pair, with each column under its input's name."""
    where: Annotated[UserSql | None, EXPRESSION] = None
    """Which pairs count."""
    if_none: Annotated[str, choice("fail", "pass")] = "fail"
    """For a group with no such pair."""

    @property
    def input_names(self) -> dict[str, str]:
        return {"left": self.left, "right": self.right}

    def mistakes(self) -> Iterator[tuple[str, str]]:
        if self.left == self.right:
            yield (
                "right",
                "to match a dataset with itself, list it twice in inputs, under two names",
            )


@dataclass(frozen=True, kw_only=True)
class Accumulating(Model):
    value: Annotated[UserSql | None, EXPRESSION] = None
    """The column or expression that is accumulated."""
    """For the sides that give none."""
    compute: Annotated[str, _COMPUTE] = "sum"
    """How it is accumulated."""
    tolerance: Annotated[Tolerance | None, TOLERANCE] = None
    """How far amounts may lie apart: 0.05 or 1%."""

    def given(self) -> dict[str, Accumulation]:
        """Each side as it was written, by its place in the rule."""
        raise NotImplementedError

    @property
    def sides(self) -> list[Accumulation]:
        return [
            replace(each, value=each.value or self.value, compute=each.compute or self.compute)
            for each in self.given().values()
        ]

    @property
    def input_names(self) -> dict[str, str]:
        return {place: each.input for place, each in self.given().items()}

    def mistakes(self) -> Iterator[tuple[str, str]]:
        for place, side in zip(self.given(), self.sides, strict=True):
            if side.value is None and side.compute != "count":
                yield place, f"{side.compute} needs a value"


@dataclass(frozen=True, kw_only=True)
class Accumulate(Accumulating):
    type: Literal["accumulate"]
    left: Accumulated
    """The input on one side."""
    right: Accumulated
    """And on the other."""

    def given(self) -> dict[str, Accumulation]:
        return {"left": self.left, "right": self.right}


@dataclass(frozen=True, kw_only=True)
class Agree(Accumulating):
    type: Literal["agree"]
    inputs: list[Accumulated]
    """Those that must all agree."""

    def given(self) -> dict[str, Accumulation]:
        return {f"inputs/{n}": each for n, each in enumerate(self.inputs)}

    def mistakes(self) -> Iterator[tuple[str, str]]:
        yield from super().mistakes()
        if len({each.input for each in self.inputs}) < max(len(self.inputs), 3):
            yield "inputs", "give three or more different inputs; for two, use type: accumulate"


GroupRule = Cardinality | Accumulate | Match | Agree


@dataclass(frozen=True, kw_only=True)
class GroupsSpec(CheckSpec):
    inputs: dict[str, Annotated[GroupInput, Shorthand("by", {"type": ["string", "array"]})]]
    """By name, each with the columns of its key."""
    rules: dict[str, Annotated[GroupRule, ChosenBy("type")]]
    """By name."""
    records: bool = False
    """In Parquet, JSON and Python, give each group the records of each input too."""

    @property
    def reads_every_column(self) -> bool:
        return self.records

    @property
    def datasets(self) -> list[tuple[str, str]]:
        return [(f"inputs/{name}", each.dataset or name) for name, each in self.inputs.items()]

    def named_columns(self) -> frozenset[str]:
        return super().named_columns() | {name for each in self.inputs.values() for name in each.by}

    def mistakes(self) -> Iterator[tuple[str, str]]:
        if len(self.inputs) < 2:
            yield "inputs", "give two or more"
        if len({name.casefold() for name in self.inputs}) < len(self.inputs):
            yield "inputs", "two inputs cannot share a name, in any case"
        if len(sizes := {len(each.by) for each in self.inputs.values()}) > 1 or 0 in sizes:
            yield "inputs", "each needs the same number of fields, since they pair by position"
        if not self.rules:
            yield "rules", "give at least one"
        for name, rule in self.rules.items():
            for place, given in rule.input_names.items():
                if given not in self.inputs:
                    yield (
                        f"rules/{name}/{place}",
                        f"there is no input '{given}'. {suggestion(given, self.inputs)}",
                    )
