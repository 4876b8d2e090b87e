"""Which columns of a database or a lake a check reads, so that no others are fetched."""

from collections.abc import Iterable, Sequence
from functools import partial

from sqlglot import exp

from tieout.background import side_by_side
from tieout.datasets.base import Dataset
from tieout.datasets.heading import folded
from tieout.spec.checks import CheckSpec
from tieout.spec.expressions import UserSql
from tieout.spec.fields import walk


def positions(dataset: Dataset, specs: Iterable[object]) -> list[int]:
    """Every column that any setting or expression could mean. To take one too many is safe."""
    words: list[str] = []
    for spec in specs:
        if isinstance(spec, CheckSpec) and spec.reads_every_column:
            return list(range(len(dataset.relation.names)))
        for place, value in walk(spec):
            words += place[-1:]
            if isinstance(value, UserSql):
                for column in value.tree.find_all(exp.Column):
                    parts = [part.name for part in column.parts]
                    words += [*parts, ".".join(parts)]
            elif isinstance(value, (str, tuple)):
                given = [value] if isinstance(value, str) else map(str, value)
                words += [part for each in given for part in (each, *each.split(","))]
    mentioned = set(map(folded, words))
    return [at for at, name in enumerate(dataset.relation.names) if folded(name) in mentioned]


def fetched(spec: CheckSpec, datasets: Sequence[Dataset]) -> list[Dataset]:
    if not any(each.remote for each in datasets):
        return list(datasets)
    return side_by_side([partial(each.fetched, positions(each, [spec])) for each in datasets])
