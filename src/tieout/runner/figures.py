"""Finds the counts of a project's flow check."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from tieout.checks import flow
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine, cell
from tieout.errors import TieoutError
from tieout.result import CheckResult, Input
from tieout.runner.catalog import Catalog
from tieout.runner.guarded import guarded
from tieout.runner.recorded import History
from tieout.runner.workspace import Workspace
from tieout.spec.flows import Figure, FlowSpec
from tieout.spec.formulas import counts_of, formula_of
from tieout.sql import as_text, select


def check_figures(
    name: str, spec: FlowSpec, workspace: Workspace, catalog: Catalog, history: History, run: str
) -> CheckResult:
    formula = formula_of(spec.entity, history.formulas())
    counts, inputs = history.counts(spec.job, run) if spec.job else {}, []
    for label, figure in spec.counts.items():
        opened = partial(_opened, catalog, label, figure)
        if figure.from_:
            where, value = catalog.figure(figure, label)
            counts |= counts_of({label: value})
            inputs.append(Input(label, where, "a stated figure", counts[label]))
        else:
            inputs.append(
                guarded(workspace, spec, opened, partial(_counted, workspace.engine, label, figure))
            )
            counts[label] = inputs[-1].rows
    if not any(counts.values()) and "source_count" in counts and not spec.allow_empty:
        raise TieoutError(
            "Every count is 0, so nothing is proved. If that can be right, set allow_empty: true."
        )
    result = flow.check_flow(name, flow.balance(formula, counts), run if spec.job else "variance")
    return replace(result, inputs=tuple(inputs))


def _opened(catalog: Catalog, label: str, figure: Figure) -> list[Dataset]:
    return [
        catalog.get(figure.dataset) if figure.dataset else catalog.unnamed(label, figure.as_dataset)
    ]


def _counted(engine: Engine, label: str, figure: Figure, datasets: Sequence[Dataset]) -> Input:
    [dataset] = datasets
    if figure.dataset:
        return dataset.as_input(label, dataset.count(engine))
    rows = engine.rows(select([as_text(cell(0))], dataset.fetched().relation.source, limit=2))
    if len(rows) != 1 or len(dataset.relation.names) != 1 or rows[0][0] is None:
        raise TieoutError(f"The sql of {label} must give one number, as count(*) does.")
    return dataset.as_input(label, counts_of({label: rows[0][0]})[label])
