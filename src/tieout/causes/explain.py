"""Gives every discrepancy one cause, and sums up each cause."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, localcontext
from functools import partial

from tieout.causes import bridge, changed, missing
from tieout.causes.changed import ColumnFindings
from tieout.causes.findings import Claim, Remedy, packed, quoted, sampled, unpacked
from tieout.checks.rows.judge import (
    MATCHED,
    MISMATCHED,
    ONE_SIDED,
    OUTCOME,
    Comparison,
    has_outcome,
    is_different,
)
from tieout.checks.rows.outputs import key_in_words
from tieout.checks.rows.plan import SIDES
from tieout.engines.base import Engine
from tieout.evidence import UNEXPLAINED
from tieout.result import Bridge, Cause
from tieout.spec.amounts import EXACT
from tieout.sql import (
    Sql,
    aliased,
    all_of,
    any_of,
    call,
    case,
    column,
    count_rows,
    less,
    literal,
    one_of,
    select,
    union_all,
)
from tieout.values.rules import SOURCE, TARGET, Verdict

_LABEL = column("label")
"""The numbers of the findings that together explain a row, joined by +. An x marks a gap."""
_MOST_COMBINATIONS = 12
_ROWS_FOR_EXAMPLES = 200_000
_UNEXPLAINED = Claim(UNEXPLAINED, "Unexplained")
_SEVERAL = Claim("several", "Other combinations of these causes")
_PENDING = Claim("pending", "In rows that are pending")
_TOLERATED = Claim("tolerated", "Within tolerance, in rows that match")


@dataclass(frozen=True)
class Explanation:
    rows: Sql
    """The discrepancies, with what `cause` reads."""
    cause: Sql
    """A discrepancy's cause, as its sentence."""
    code: Sql
    """The same by its name and its columns."""
    causes: tuple[Cause, ...] = ()
    bridge: Bridge | None = None
    places: int = 0
    """Of the amounts."""


@dataclass
class _Share:
    """The rows of one cause."""

    claim: Claim
    labels: list[str] = field(default_factory=list)
    count: int = 0
    amount: Decimal = Decimal(0)
    example: str | None = None


def explain(engine: Engine, comparison: Comparison) -> Explanation:
    totals = bridge.totals(
        engine, comparison.plan, comparison.elsewhere.amount if comparison.elsewhere else Decimal(0)
    )
    if not comparison.invalid and totals is None:
        return Explanation(comparison.judged, literal(""), literal(""))
    rows, claims = _labelled(engine, comparison)
    with localcontext(EXACT):
        shares = _shares(engine, comparison, rows, claims, totals)
        if totals is not None:
            [(tolerated,)] = engine.rows(
                select(
                    [call("sum", totals.difference())],
                    comparison.judged,
                    where=has_outcome(MATCHED),
                )
            )
            shares += [_Share(_TOLERATED, amount=tolerated)] if tolerated else []
            if comparison.pending is not None and comparison.counts["pending"]:
                [(pending,)] = engine.rows(
                    select([call("sum", totals.difference())], comparison.pending)
                )
                shares.append(_Share(_PENDING, amount=pending))
            totals.audit(sum((share.amount for share in shares), Decimal(0)))
    remedies = {
        share.claim.remedy.setting: share.claim.remedy for share in shares if share.claim.remedy
    }
    cleared = engine.at_once(
        [partial(_clears, engine, comparison, each) for each in remedies.values()]
    )
    clears = dict(zip(remedies, cleared, strict=True))
    causes = []
    for share in shares:
        claim = share.claim
        setting = claim.remedy.setting if claim.remedy and clears[claim.remedy.setting] else None
        amount = totals.spelt(share.amount) if totals else None
        causes.append(
            Cause(
                claim.name,
                f"{claim.sentence}.",
                share.count,
                claim.columns,
                amount,
                share.example,
                setting,
                clears.get(setting or "", 0),
            )
        )
    explained = [
        (one_of(_LABEL, share.labels), share.claim)
        for share in shares
        if share.labels and share.claim is not _UNEXPLAINED
    ]
    return Explanation(
        rows,
        case(
            *((test, claim.sentence) for test, claim in explained), otherwise=_UNEXPLAINED.sentence
        ),
        case(
            *((test, f"{claim.name}({', '.join(claim.columns)})") for test, claim in explained),
            otherwise=UNEXPLAINED,
        ),
        tuple(causes),
        Bridge(
            totals.pair.name,
            totals.spelt(totals.sums[SOURCE]),
            totals.spelt(totals.sums[TARGET]),
            totals.mixes_currencies,
        )
        if totals
        else None,
        totals.places if totals else 0,
    )


def _labelled(engine: Engine, comparison: Comparison) -> tuple[Sql, dict[str, Claim]]:
    columns = changed.find(engine, comparison)
    findings = [finding for each in columns for finding in each.findings]
    mismatched = select(None, comparison.judged, where=has_outcome(MISMATCHED))
    measured = changed.with_exact_cells(
        mismatched, [(each.pair, each.places) for each in columns if each.findings]
    )
    kept = comparison.judged_columns()
    parts = [select([*kept, aliased(_row_label(columns), "label")], measured)]
    if comparison.invalid > comparison.counts["mismatched"]:
        lone, more = missing.find(engine, comparison)
        label = case(*((each.holds, str(each.number)) for each in more), otherwise="x")
        parts.append(select([*kept, aliased(label, "label")], lone))
        findings += more
    return engine.view(union_all(parts)), {str(each.number): each.claim for each in findings}


def _row_label(columns: Sequence[ColumnFindings]) -> Sql:
    labels = [
        case(
            (
                is_different(each.pair),
                case(*((found.holds, str(found.number)) for found in each.findings), otherwise="x"),
            )
        )
        for each in columns
        if each.findings
    ]
    hopeless = any_of(is_different(each.pair) for each in columns if not each.findings)
    return (
        case((hopeless, "x"), otherwise=call("concat_ws", "+", *labels)) if labels else literal("x")
    )


def _shares(
    engine: Engine,
    comparison: Comparison,
    rows: Sql,
    claims: Mapping[str, Claim],
    totals: bridge.Totals | None,
) -> list[_Share]:
    plan = comparison.plan
    differing = [
        plan.pairs[n]
        for n in sorted(comparison.cells[Verdict.DIFFERENT])
        if not plan.pairs[n].masked
    ]
    key = case(
        (has_outcome(ONE_SIDED[TARGET]), key_in_words(plan, TARGET)),
        otherwise=key_in_words(plan, SOURCE),
    )
    is_example = any_of(
        [
            less(MISMATCHED, OUTCOME),
            sampled(plan, comparison.counts["mismatched"], _ROWS_FOR_EXAMPLES),
        ]
    )
    cells = {
        f"cell{side}": case(
            (
                is_example,
                case(
                    *((is_different(pair), packed(pair.judged(side))) for pair in differing),
                    otherwise="",
                ),
            )
        )
        for side in SIDES
    }
    described = select(
        {
            "label": _LABEL,
            "amount": totals.difference() if totals else 0,
            "example": case((is_example, key)),
            **cells,
        },
        rows,
    )
    example = column("example")
    figures = [
        _LABEL,
        count_rows(),
        call("sum", column("amount")),
        call("min", example),
        *(call("min_by", column(name), example) for name in cells),
    ]
    found = engine.rows(select(figures, described, group_by=[_LABEL]))

    shares: dict[str, _Share] = {}
    combinations = 0
    # Labels are numbered as threads come by them, so the example settles a tie.
    found.sort(key=lambda row: (-row[1], [each or "" for each in row[3:]]))
    for label, count, amount, at, source, target in found:
        claim = (
            _UNEXPLAINED
            if "x" in label
            else _combined([claims[number] for number in label.split("+")])
        )
        if "+" in label and claim is not _UNEXPLAINED and claim.sentence not in shares:
            combinations += 1
            claim = claim if combinations <= _MOST_COMBINATIONS else _SEVERAL
        share = shares.setdefault(claim.sentence, _Share(claim))
        share.labels.append(label)
        share.count += count
        share.amount += amount
        if share.example is None and at is not None:
            share.example = (
                f"{at}: {quoted(unpacked(source))} → {quoted(unpacked(target))}" if source else at
            )
    return sorted(
        shares.values(),
        key=lambda share: (share.claim is _UNEXPLAINED, -share.count, share.claim.sentence),
    )


def _combined(claims: Sequence[Claim]) -> Claim:
    """The claim for rows that differ in several columns, each for a reason."""
    distinct = list({claim.sentence: claim for claim in claims}.values())
    if len(distinct) == 1:
        return distinct[0]
    remedies = [claim.remedy for claim in distinct if claim.remedy]
    remedy = None
    if len(remedies) == len(distinct):
        remedy = Remedy(
            " ".join(dict.fromkeys(each.setting for each in remedies)),
            tuple(change for each in remedies for change in each.changes),
        )
    return Claim(
        "+".join(dict.fromkeys(claim.name for claim in distinct)),
        "; ".join(claim.sentence for claim in distinct),
        tuple(dict.fromkeys(name for claim in distinct for name in claim.columns)),
        remedy,
    )


def _clears(engine: Engine, comparison: Comparison, remedy: Remedy) -> int:
    """Judges the mismatched rows again, under the rules as the setting would have them."""
    if remedy.clears is not None:
        return remedy.clears
    agreeing = []
    for pair in (comparison.plan.pairs[n] for n in comparison.cells[Verdict.DIFFERENT]):
        rule = pair.rule
        for number, change in remedy.changes:
            rule = change(rule) if number in (None, pair.number) else rule
        accepted = rule != pair.rule and less(
            rule.verdict(*map(pair.judged, SIDES)), Verdict.DIFFERENT.value
        )
        # Columns that the setting leaves alone go first: they rule rows out at no cost.
        agreeing.append((rule != pair.rule, case((is_different(pair), accepted), otherwise=True)))
    cleared = all_of(test for _, test in sorted(agreeing, key=lambda each: each[0]))
    count: int = engine.rows(
        select([count_rows()], comparison.judged, where=all_of([has_outcome(MISMATCHED), cleared]))
    )[0][0]
    return count
