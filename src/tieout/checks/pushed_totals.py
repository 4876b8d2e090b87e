"""A totals check whose databases aggregate their own rows, wherever that is exact."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from tieout.background import side_by_side
from tieout.checks import needs
from tieout.checks.names import masking_derived, split
from tieout.checks.partial_totals import PartialTotals
from tieout.checks.rows.plan import SIDES
from tieout.checks.totals import TotalsCheck, scopes_of
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine
from tieout.errors import CannotPushDown
from tieout.result import CheckResult
from tieout.spec.expressions import UserSql
from tieout.spec.totals import TotalsSpec
from tieout.sql import Sql


def check_totals(
    name: str,
    spec: TotalsSpec,
    datasets: Sequence[Dataset],
    engine: Engine,
    parameters: Mapping[str, str],
) -> CheckResult:
    spec, scopes, own_names = scopes_of(spec, datasets, engine, parameters)
    group_by = split(spec.group_by, datasets[0].relation.names)
    notices: list[str] = []

    def prepared(side: int) -> tuple[Dataset, list[Sql]]:
        metrics = [
            (
                (each.target if side and each.target else each.source).bound(parameters),
                own_names if side and each.target else scopes[side],
                f"The metric '{metric}'",
            )
            for metric, each in spec.metrics.items()
        ]
        try:
            totals = PartialTotals(scopes[side], spec, group_by)
            trees = [totals.rewritten(*each) for each in metrics]
            return totals.fetch(engine), trees
        except CannotPushDown as reason:
            # A file on one side is no surprise, and nothing was fetched for it.
            if datasets[side].remote or not datasets[1 - side].remote:
                notices.append(reason.notice)
        [dataset] = needs.fetched(spec, [datasets[side]])
        return dataset, [scope.in_own_names(tree, setting) for tree, scope, setting in metrics]

    (source, left), (target, right) = side_by_side([partial(prepared, side) for side in SIDES])
    metrics = {
        metric: replace(
            each,
            source=UserSql(each.source.text, a),
            target=UserSql((each.target or each.source).text, b),
        )
        for (metric, each), a, b in zip(spec.metrics.items(), left, right, strict=True)
    }
    of_partials = masking_derived(replace(spec, metrics=metrics), [source, target])
    result = TotalsCheck(of_partials, [source, target], engine, parameters).run(name)
    was_pushed = source.weight is not None or target.weight is not None
    if was_pushed and result.counts["invalid"] and "detail" in result.counts:
        notices.append(CannotPushDown("the keys that differ can only be found in the rows").notice)
        result = TotalsCheck(spec, needs.fetched(spec, datasets), engine, parameters).run(name)
    return replace(result, notices=(*sorted(notices), *result.notices))
