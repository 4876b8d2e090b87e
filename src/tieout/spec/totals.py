"""The settings of a totals check."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated

from tieout.spec.amounts import TOLERANCE, Tolerance
from tieout.spec.checks import CheckSpec
from tieout.spec.expressions import EXPRESSION, UserSql
from tieout.spec.fields import NAME, TEXT, Model, Names, Shorthand, by_name


@dataclass(frozen=True, kw_only=True)
class Metric(Model):
    source: Annotated[UserSql, EXPRESSION]
    """An aggregate, such as sum(amount)."""
    target: Annotated[UserSql | None, EXPRESSION] = None
    """By default the same as the source's."""
    tolerance: Annotated[Tolerance | None, TOLERANCE] = None
    """How far the two values may lie apart."""
    detail: bool = False
    """Also find the keys that differ inside the invalid groups."""


@dataclass(frozen=True, kw_only=True)
class TotalsSpec(CheckSpec):
    source: Annotated[str, NAME]
    """What is trusted."""
    target: Annotated[str, NAME]
    """What should agree with it."""
    metrics: dict[str, Annotated[Metric, Shorthand("source", TEXT)]]
    """By name, each an aggregate."""
    group_by: Names = ()
    """The columns of the groups."""
    rollup: bool = False
    """Also compare the subtotals at each level of `group_by`, and the grand total."""
    key: Names = ()
    """The columns that identify a row, for metrics with `detail`."""
    map: Annotated[Mapping[str, str], by_name(NAME)] = field(default_factory=dict)
    """Source columns, each with its name in the target."""
    push_down: bool = False
    """Have a database aggregate its own rows."""

    @property
    def datasets(self) -> list[tuple[str, str]]:
        return [("source", self.source), ("target", self.target)]

    def named_columns(self) -> frozenset[str]:
        return super().named_columns() | {*self.group_by, *self.key, *self.map, *self.map.values()}

    def mistakes(self) -> Iterator[tuple[str, str]]:
        if not self.metrics:
            yield "metrics", "give at least one, such as rows: count(*)"
        if self.rollup and not self.group_by:
            yield "rollup", "this needs group_by"
        for name, metric in self.metrics.items():
            if metric.detail and not self.key:
                yield f"metrics/{name}/detail", "this needs the check to have a key"
