"""What must hold around any check, wherever its datasets came from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from tieout.datasets.base import Dataset
from tieout.engines.base import Engine, IrregularText, UnfitCell
from tieout.errors import TieoutError
from tieout.runner.workspace import Workspace
from tieout.spec.checks import CheckSpec
from tieout.sql import select

_Outcome = TypeVar("_Outcome")


def guarded(
    workspace: Workspace,
    spec: CheckSpec,
    opened: Callable[[], Sequence[Dataset]],
    work: Callable[[Sequence[Dataset]], _Outcome],
    *,
    confirms: bool = True,
) -> _Outcome:
    """Rereads irregular text, confirms that no file changed, keeps masked values out of errors."""
    try:
        datasets = opened()
        widest = max(datasets, key=lambda each: len(each.relation.names))
        datasets = [each.shaped_like(widest, workspace.engine) for each in datasets]
        while True:
            try:
                outcome = work(datasets)
                break
            except IrregularText as error:
                suspects = [
                    each
                    for each in datasets
                    if each.read_carefully and each.is_read_from(error.path)
                ]
                suspects = suspects or [each for each in datasets if each.read_carefully]
                if not suspects:
                    raise
                workspace.progress("Reading an irregular file line by line")
                datasets = [
                    _reread(each, each.read_carefully())
                    if each.read_carefully and any(each is one for one in suspects)
                    else each
                    for each in datasets
                ]
        for dataset in datasets if confirms else ():
            dataset.confirm_unchanged()
    except TieoutError as error:
        if spec.mask:
            raise (UnfitCell if isinstance(error, UnfitCell) else TieoutError)(
                error.message
            ) from None
        raise
    return outcome


def _reread(before: Dataset, again: Dataset) -> Dataset:
    """With what the project has said of it."""
    return replace(again, kinds=before.kinds, provenance=before.provenance, reading=before.reading)


def stored(engine: Engine, dataset: Dataset, most: int | None = None) -> Dataset:
    """With its rows in the engine, or only its first, for a dataset that is read often."""
    rows = select(None, dataset.relation.source)
    try:
        source = engine.store(rows) if most is None else engine.store_first(rows, most)
    except IrregularText:
        if dataset.read_carefully is None:
            raise
        return stored(engine, _reread(dataset, dataset.read_carefully()), most)
    dataset.confirm_unchanged()
    relation = replace(dataset.relation, source=source)
    return replace(dataset, relation=relation, records=None, read_carefully=None)
