"""A flow check: where each of a job's row counts is to be found."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated

from tieout.errors import suggestion
from tieout.spec.checks import CheckSpec
from tieout.spec.connections import SQL_TEXT, SqlText
from tieout.spec.datasets import FIGURE, DatasetSpec
from tieout.spec.fields import NAME, TEXT, Model, Shorthand
from tieout.spec.formulas import LABELS


@dataclass(frozen=True, kw_only=True)
class Figure(Model):
    dataset: Annotated[str | None, NAME] = None
    """Its rows are counted, unless `from` says where a figure stands."""
    sql: Annotated[SqlText | None, SQL_TEXT] = None
    """A query of one number."""
    connection: Annotated[str | None, NAME] = None
    """Runs the query. With none, it is a query of datasets."""
    from_: Annotated[str | None, NAME] = None
    """The dataset's header or trailer, or the path of a control file."""
    rows: Annotated[int | re.Pattern[str] | None, FIGURE] = None
    """Where the figure stands: a field's number, or a pattern with one group."""

    @property
    def as_dataset(self) -> DatasetSpec:
        return DatasetSpec(sql=self.sql, connection=self.connection)

    @property
    def needs(self) -> list[str]:
        return [*filter(None, [self.dataset]), *self.as_dataset.needs]

    def mistakes(self) -> Iterator[tuple[str, str]]:
        if bool(self.sql) == bool(self.dataset or self.from_):
            yield "", "give either sql, or a dataset, or from and rows"
        elif self.sql:
            yield from self.as_dataset.mistakes()
        elif self.connection:
            yield "connection", "this applies only to sql"
        if bool(self.from_) != bool(self.rows):
            yield "", "from and rows go together"
        if self.from_ in ("header", "trailer") and not self.dataset:
            yield "dataset", "this is missing"


@dataclass(frozen=True, kw_only=True)
class FlowSpec(CheckSpec):
    entity: Annotated[str, NAME]
    """Its formula is used: file, transaction_fact, hub, satellite and so on."""
    counts: dict[str, Annotated[Figure, Shorthand("dataset", TEXT)]] = field(default_factory=dict)
    """By label."""
    job: Annotated[str | None, NAME] = None
    """Add the counts that this job has recorded for the day of the run."""

    @property
    def datasets(self) -> list[tuple[str, str]]:
        return [
            (f"counts/{label}", name) for label, each in self.counts.items() for name in each.needs
        ]

    def mistakes(self) -> Iterator[tuple[str, str]]:
        for label in (each for each in self.counts if each not in LABELS):
            yield f"counts/{label}", f"this is not a label. {suggestion(label, LABELS)}"
        if "source_count" not in self.counts and not self.job:
            yield "counts", "source_count is missing"
