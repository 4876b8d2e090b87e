"""A rows check from its spec to its result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from tieout.background import side_by_side
from tieout.causes.explain import explain
from tieout.checks.rows.compare import compare
from tieout.checks.rows.elsewhere import Elsewhere
from tieout.checks.rows.evidence import evidence_of
from tieout.checks.rows.judge import OUTCOMES, Comparison
from tieout.checks.rows.outputs import Outputs
from tieout.checks.rows.plan import SIDE_NAMES, SIDES, Layout, Pair, lay_out
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine
from tieout.errors import CannotPushDown, counted, listed
from tieout.result import CheckResult, Status, status_of
from tieout.spec.amounts import spelt_span
from tieout.spec.checks import RowsSpec
from tieout.values.rules import Verdict
from tieout.values.types import Kind


def check_rows(
    name: str,
    spec: RowsSpec,
    datasets: Sequence[Dataset],
    engine: Engine,
    progress: Callable[[str], None],
) -> CheckResult:
    layout = lay_out(spec, datasets)
    began = datetime.now(UTC)
    datasets, elsewhere, fetching = _fetch(engine, spec, layout, datasets, progress)
    comparison, assumed = compare(engine, datasets, layout, spec.no_key, progress)
    if elsewhere is not None:
        more = dict.fromkeys(("source", "target", "matched"), elsewhere.count)
        counts = {name: count + more.get(name, 0) for name, count in comparison.counts.items()}
        comparison = replace(comparison, counts=counts, elsewhere=elsewhere)
    if spec.settle and layout.settle != (None, None):
        from tieout.checks.rows.pending import set_aside

        comparison, doubts = set_aside(engine, comparison, spec, spec.settle, datasets, began)
        assumed += doubts
    progress("Looking for causes")
    explanation = explain(engine, comparison)
    plan, counts = comparison.plan, dict(comparison.counts)
    records = sum(counts[outcome] for outcome in OUTCOMES)
    status = status_of(
        comparison.invalid, records, partial_match=spec.partial_match, max_invalid=spec.max_invalid
    )
    outputs = Outputs(engine, comparison, explanation.rows, explanation.cause)
    tables = outputs.tables()
    different = comparison.cells[Verdict.DIFFERENT]
    read = [notice for dataset in datasets for notice in dataset.notices()]
    if explanation.bridge and explanation.bridge.mixes_currencies:
        read.append(
            f"The totals of '{explanation.bridge.column}' add up several currencies. Use --where "
            "for one."
        )
    return CheckResult(
        name,
        "rows",
        Status.FAILED if layout.unpaired else status,
        _summary(comparison, records),
        counts,
        key=tuple(plan.pairs[number].name for number in plan.key),
        columns={
            plan.pairs[n].name: different[n] for n in sorted(different, key=lambda n: -different[n])
        },
        causes=explanation.causes,
        bridge=explanation.bridge,
        notices=tuple(dict.fromkeys([*_notices(comparison, datasets), *fetching, *assumed, *read])),
        inputs=tuple(
            each.as_input(role, counts[role])
            for role, each in zip(SIDE_NAMES, datasets, strict=True)
        ),
        settings=_settings(spec, comparison),
        tables=tables,
        exports={"": outputs.export()} | {name: tables[name] for name in {"pending"} & {*tables}},
        changes=outputs.changes,
        evidence=evidence_of(spec, comparison, explanation, datasets, records),
    )


def _fetch(
    engine: Engine,
    spec: RowsSpec,
    layout: Layout,
    datasets: Sequence[Dataset],
    progress: Callable[[str], None],
) -> tuple[Sequence[Dataset], Elsewhere | None, list[str]]:
    needed, notices = [layout.positions(side) for side in SIDES], []
    if spec.push_down:
        from tieout.checks.rows.pushdown import narrowed

        try:
            return *narrowed(engine, spec, layout, datasets, needed, progress), []
        except CannotPushDown as reason:
            notices.append(reason.notice)
    if any(each.remote for each in datasets):
        progress("Fetching the rows")
        datasets = side_by_side([partial(datasets[n].fetched, needed[n]) for n in SIDES])
    return datasets, None, notices


def _summary(comparison: Comparison, records: int) -> str:
    lone, pending = len(comparison.plan.layout.unpaired), comparison.counts.get("pending")
    if comparison.invalid:
        rows = (
            f"{comparison.invalid:,} of {counted(records, 'row')} "
            f"differ{'s' * (comparison.invalid == 1)}"
        )
    elif pending:
        rows = f"{counted(records, 'row')} match{'es' * (records == 1)}"
    elif records:
        rows = "The one row matches" if records == 1 else f"All {records:,} rows match"
    else:
        rows = "Nothing was compared: neither side has rows"
    if pending:
        rows += f", and {pending:,} more {'is' if pending == 1 else 'are'} pending"
    if lone:
        rows += (
            f", {'and' if comparison.invalid else 'but'} {counted(lone, 'column')} "
            f"{'is' if lone == 1 else 'are'} on one side only"
        )
    return rows + "."


def _notices(comparison: Comparison, datasets: Sequence[Dataset]) -> list[str]:
    plan, counts, notices = comparison.plan, comparison.counts, []
    for side in SIDES:
        if lone := [each.name for each in plan.layout.unpaired if each.side == side]:
            notices.append(
                f"Only {datasets[side].label} has {listed(repr(name) for name in lone)}. "
                "Leave a column out with --ignore, or pair it with --map."
            )
    if not counts["source"] and not counts["target"]:
        notices.append("Neither side has rows, so nothing was compared.")
    elif plan.key and not plan.values:
        notices.append("There are no columns but the key, so only keys were compared.")
    if repeated := counts["duplicate_keys"]:
        notices.append(
            f"{counted(repeated, 'key')} {'stands' if repeated == 1 else 'stand'} on more than "
            "one row of a side."
        )
    for verdict, how in (
        (Verdict.RESPELT, "by value under different spellings"),
        (Verdict.TOLERATED, "within tolerance"),
    ):
        if by_column := comparison.cells[verdict]:
            columns = listed(
                f"{plan.pairs[n].name} {count:,}" for n, count in sorted(by_column.items())
            )
            notices.append(f"{counted(sum(by_column.values()), 'cell')} matched {how}: {columns}.")
    return notices


def _settings(spec: RowsSpec, comparison: Comparison) -> Mapping[str, str]:
    plan, elsewhere = comparison.plan, comparison.elsewhere
    key = ", ".join(plan.pairs[number].name for number in plan.key)
    if not spec.key:
        key = (
            f"{key} ({'primary key' if plan.layout.key else 'found'})"
            if key
            else f"none{'' if spec.no_key else ' found'}: whole rows are compared"
        )
    settings = {
        "Key": key,
        "Tolerance": ", ".join(
            f"{pair.name} {pair.rule.tolerance}" for pair in plan.pairs if pair.rule.tolerance
        ),
        "Text": ", ".join(
            ["blanks around it ignored"] * spec.trim + ["case ignored"] * spec.ignore_case
        ),
        "Read as": listed(filter(None, map(_read_as, plan.pairs))),
        "Time zone": spec.timezone or "",
        "Only": ", ".join(spec.columns),
        "Ignored": ", ".join(spec.ignore),
        "Masked": ", ".join(spec.mask),
        "Pending": f"where {spec.settle.column} is within {spelt_span(spec.settle.for_)}"
        if spec.settle and comparison.pending
        else "",
        "Pushed down": f"{counted(elsewhere.count, 'row')} matched by checksum"
        if elsewhere
        else "",
    }
    return {name: value for name, value in settings.items() if value}


def _read_as(pair: Pair) -> str | None:
    """The kind that a text column was given, with any spelling that is not a machine's."""
    rule = pair.rule
    spelt = [
        (name, side)
        for name, side in zip(SIDE_NAMES, rule.sides, strict=True)
        if side.type.kind in (Kind.UNTYPED, Kind.TEXT)
    ]
    if rule.kind is Kind.TEXT or not spelt:
        return None
    ways = {
        name: "decimal comma"
        if side.number.decimal == "," and side.number.shows_marks
        else (side.date.forms or ["day numbers"])[-1].removeprefix("iso")
        for name, side in spelt
    }
    unusual = [f"{way} in {name}" for name, way in ways.items() if way]
    if len(unusual) == 2 and len(set(ways.values())) == 1:
        unusual = [ways["source"]]
    return f"{pair.name} {rule.kind}" + (f" ({', '.join(unusual)})" if unusual else "")
