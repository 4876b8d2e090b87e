"""Sets aside the differences that are too recent to judge, since live sources lag."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from tieout.checks import names
from tieout.checks.readings import Readings, Wanted
from tieout.checks.rows.judge import MATCHED, OUTCOME, OUTCOMES, Comparison, has_outcome, recounted
from tieout.checks.rows.plan import SIDES
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine, cell
from tieout.errors import TieoutError
from tieout.spec.checks import RowsSpec, Settle
from tieout.sql import (
    Sql,
    aliased,
    all_of,
    at_most,
    call,
    column,
    count_rows,
    join,
    less,
    named,
    negate,
    not_null,
    same,
    select,
    star,
    union_all,
)
from tieout.values.types import Kind


def set_aside(
    engine: Engine,
    comparison: Comparison,
    spec: RowsSpec,
    settle: Settle,
    datasets: Sequence[Dataset],
    began: datetime,
) -> tuple[Comparison, list[str]]:
    plan, keys = comparison.plan, list(comparison.plan.key_columns(0))
    # A time far ahead is a mistake, and must not keep a difference pending for ever.
    earliest, latest = (
        f"{each:%Y-%m-%d %H:%M:%S}"
        for each in (began - settle.for_, datetime.now(UTC) + settle.for_)
    )
    recent, notices = [], []
    for side in SIDES:
        if (position := plan.layout.settle[side]) is not None:
            moment, said = _moment(engine, spec, datasets[side], position)
            notices += said
            rows = plan.rows(side, more={"moment": moment})
            recent.append(
                select(
                    plan.key_columns(side) | {"moment": column("moment")},
                    rows,
                    where=at_most(earliest, column("moment")),
                )
            )
    by_key = engine.store(
        select(
            {key: column(key) for key in keys} | {"moment": call("min", column("moment"))},
            union_all(recent),
            group_by=list(map(column, keys)),
        )
    )
    is_ahead = less(latest, column("moment"))
    if ahead := engine.rows(select([count_rows(is_ahead)], by_key))[0][0]:
        notices.append(
            f"'{settle.column}' lies in the future for {ahead:,} of the keys, which are therefore "
            "never pending. If its times are local, give --timezone."
        )
    on = [same(value, column(key, "r")) for key, value in comparison.key_columns("j").items()]
    is_pending = all_of([not_null(column("moment", "r")), negate(has_outcome(MATCHED))])
    marked = engine.store(
        select(
            [star("j"), aliased(is_pending, "is_pending")],
            named(comparison.judged, "j"),
            join=join("left", select(None, by_key, where=negate(is_ahead)), "r", on),
        )
    )
    pending = engine.view(select(None, marked, where=column("is_pending")))
    judged = engine.view(select(None, marked, where=negate(column("is_pending"))))
    counts = {**comparison.counts, "pending": 0}
    for outcome, count in engine.rows(select([OUTCOME, count_rows()], pending, group_by=[OUTCOME])):
        counts[OUTCOMES[outcome]] -= count
        counts["pending"] += count
    return recounted(
        engine, replace(comparison, judged=judged, counts=counts, pending=pending)
    ), notices


def _moment(
    engine: Engine, spec: RowsSpec, dataset: Dataset, position: int
) -> tuple[Sql, list[str]]:
    """As text in UTC, which sorts as time does."""
    name, held = dataset.relation.names[position], dataset.relation.types[position]
    if not held.is_text and held.kind is not Kind.DATE:
        raise TieoutError(
            f"--settle needs times, but '{name}' of {dataset.label} holds {held.kind}."
        )
    wishes = replace(names.wishes(spec, [name]), kind=Kind.DATE)
    [rule], notices = Readings(engine, [dataset], [Wanted(name, (position,), wishes)]).rules()
    return replace(rule, zone=spec.timezone or "UTC").value(0, cell(position)), notices
