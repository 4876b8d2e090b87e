"""A match check from its spec to its result."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import date
from functools import partial

from tieout.checks import itemizing
from tieout.checks.match import items as reading
from tieout.checks.match import marks, outputs, pairs, roles, statement, sums
from tieout.checks.match.items import Items, Past
from tieout.checks.match.matching import Matching
from tieout.checks.match.roles import Roles
from tieout.checks.rows.plan import SIDE_NAMES
from tieout.datasets.base import Dataset
from tieout.engines.base import ArrowScan, Engine
from tieout.errors import TieoutError, counted
from tieout.evidence import Evidence
from tieout.result import CheckResult, status_of
from tieout.spec.matching import MatchSpec
from tieout.sql import Sql, column, select, template, union_all

_NO_MATCHES = "SELECT id AS match, id, '' AS pass FROM open LIMIT 0"
_JUDGED = """
    SELECT i.*, m.match, m.pass, m.residual FROM items AS i LEFT JOIN (
        SELECT id, dense_rank() OVER (ORDER BY match) AS match, pass,
            sum((1 - 2 * side) * units) OVER (PARTITION BY match) AS residual
        FROM made JOIN items USING (id)) AS m USING (id)"""
_AUDIT = """
    SELECT (SELECT count(*) FROM judged) - (SELECT count(*) FROM items), count(*) FROM (
        SELECT 1 FROM judged WHERE match IS NOT NULL GROUP BY match, pass, residual
        HAVING min(side) = max(side) OR min(bucket) <> max(bucket) OR (residual <> 0
            AND NOT list_contains($loose, pass)))"""
_COUNTS = """
    SELECT side, count(*) FILTER (NOT is_read), count(*) FILTER (match IS NOT NULL
        OR earlier IS NOT NULL),
        count(*) FILTER (match IS NULL AND earlier IS NULL)
    FROM judged GROUP BY 1"""
_MIRRORED = """
    WITH sizes AS (SELECT DISTINCT side, units FROM open WHERE units <> 0)
    SELECT count(*) FROM sizes AS a JOIN sizes AS b ON a.units = -b.units
    WHERE a.side = 0 AND b.side = 1"""


def prepare_match(
    spec: MatchSpec,
    datasets: Sequence[Dataset],
    engine: Engine,
    progress: Callable[[str], None],
    as_of: date | None = None,
    past: Past | None = None,
) -> Callable[[str], CheckResult]:
    """Finds the columns. Ages are counted to `as_of`, or else to the latest date of any row."""
    if engine.cluster:
        raise TieoutError("A match check cannot run on Spark. Run it with --engine duckdb.")
    amounts = spec.amount[0], spec.map.get(spec.amount[1] or "", spec.amount[1])
    datasets = [
        marks.signed(engine, each.fetched(), amount)
        for each, amount in zip(datasets, amounts, strict=True)
    ]
    found = roles.find(engine, spec, datasets)
    return partial(_check, spec, datasets, found, engine, progress, as_of, past)


def _check(
    spec: MatchSpec,
    datasets: Sequence[Dataset],
    found: Sequence[Roles],
    engine: Engine,
    progress: Callable[[str], None],
    as_of: date | None,
    past: Past | None,
    name: str,
) -> CheckResult:
    progress("Reading both sides")
    items = reading.read(engine, spec, datasets, found, past)
    vetoes = engine.attach(ArrowScan(past.vetoes)).source if past and len(past.vetoes) else None
    matching = Matching.of(engine, items.rows, items.places, vetoes)
    if past and past.has_same_settings:
        matching.is_repeat = not matching.count(select(None, items.rows, where=column("is_new")))
    _run_passes(matching, spec, found, progress)
    judged = _judged(matching, spec, items)

    counts = dict(zip(SIDE_NAMES, items.counts, strict=True))
    by_side = {side: figures for side, *figures in engine.rows(template(_COUNTS, judged=judged))}
    for n, title in enumerate(("carried", "matched", "only")):
        counts |= {
            f"{name}_{title}": by_side.get(side, (0, 0, 0))[n]
            for side, name in enumerate(SIDE_NAMES)
        }
    matched, lone = (
        counts[f"source_{each}"] + counts[f"target_{each}"] for each in ("matched", "only")
    )
    passes = engine.rows(
        template(
            "SELECT pass, count(DISTINCT match) FROM judged WHERE match IS NOT NULL GROUP BY 1",
            judged=judged,
        )
    )
    order = [each.title for each in spec.all_passes]
    by_pass = dict(sorted(passes, key=lambda each: order.index(each[0])))
    day = (
        as_of
        or engine.rows(template("SELECT max(day) FROM judged", judged=judged))[0][0]
        or date.today()
    )
    stated = [
        given if given is not None else each.closing_balance
        for given, each in zip(spec.closing, datasets, strict=True)
    ]
    closing = [stated[0], stated[1] and (-stated[1] if spec.opposite else stated[1])]
    lines = statement.draw_up(engine, judged, items.places, day, closing)
    shown = outputs.Outputs(engine, judged, matching.suggestions, items.places, day, counts)
    [(mirrored,)] = engine.rows(template(_MIRRORED, open=matching.open))
    hint = (
        f"{counted(mirrored, 'amount')} of unmatched rows would agree with the other sign. See "
        "--opposite."
    )
    notices = [*[hint] * (mirrored > matched // 2), *matching.notices, *items.notices]
    return CheckResult(
        name,
        "match",
        status_of(
            lone, matched + lone, partial_match=spec.partial_match, max_invalid=spec.max_invalid
        ),
        _summary(matched, lone),
        counts,
        notices=tuple(
            dict.fromkeys([*notices, *(each for dataset in datasets for each in dataset.notices())])
        ),
        inputs=tuple(map(Dataset.as_input, datasets, SIDE_NAMES, items.counts)),
        settings=_settings(spec, datasets, found, by_pass),
        tables=shown.tables(),
        exports={"": shown.export()},
        more={"passes": by_pass, "statement": [asdict(each) for each in lines]},
        evidence=Evidence(
            items=(lambda _: outputs.discrepancies(shown.rows)) if lone else None,
            seen=lambda _: select({"key_text": column("identity"), "is_pending": False}, judged),
            allows=itemizing.allows(spec, matched + lone),
            ledger=shown.for_the_hub(),
        ),
    )


def _run_passes(
    matching: Matching, spec: MatchSpec, found: Sequence[Roles], progress: Callable[[str], None]
) -> None:
    has_dates = all("date" in each.at for each in found)
    if not has_dates:
        matching.notices.append(
            "A side has no date, so no pass by amount alone was tried. Name its column with --date."
        )
    for rule in spec.all_passes:
        if matching.is_done:
            return
        progress(f"Matching by {rule.title}")
        if rule.by == "batch":
            pairs.match_batches(
                matching, rule, has_batches=any("batch" in each.at for each in found)
            )
        elif rule.by in ("reference", "token") or (
            rule.by == "amount" and (has_dates or spec.passes)
        ):
            pairs.match_rows(matching, rule, spec.within, has_dates=has_dates)
        elif has_dates:
            sums.match_sums(matching, rule, spec.within)
    if not matching.is_done:
        pairs.suggest(matching)


def _judged(matching: Matching, spec: MatchSpec, items: Items) -> Sql:
    engine = matching.engine
    made = engine.view(
        union_all([select(None, each) for each in matching.made or [matching.store(_NO_MATCHES)]])
    )
    judged = engine.store(template(_JUDGED, items=items.rows, made=made))
    loose = outputs.texts([each.title for each in spec.all_passes if each.fee or each.tolerance])
    if engine.rows(template(_AUDIT, judged=judged, items=items.rows, loose=loose)) != [(0, 0)]:
        raise TieoutError(
            "A row was used twice, or a match does not add up. Report this as a fault."
        )
    engine.drop(items.rows)
    return judged


def _summary(matched: int, lone: int) -> str:
    if lone:
        return (
            f"{lone:,} of {counted(matched + lone, 'row')} {'has' if lone == 1 else 'have'} no "
            "match."
        )
    return (
        f"All {matched:,} rows are matched."
        if matched
        else "Nothing was matched: neither side has rows."
    )


def _settings(
    spec: MatchSpec, datasets: Sequence[Dataset], found: Sequence[Roles], by_pass: dict[str, int]
) -> dict[str, str]:
    def called(side: int, role: str) -> str:
        at, titles = found[side].at, datasets[side].relation.names
        if role == "amount" and "debit" in at:
            return f"{titles[at['credit']]} less {titles[at['debit']]}"
        return titles[at[role]] if role in at else "none"

    settings = {}
    for role in ("amount", "sign", "date", "reference", "text", "batch"):
        both = " against ".join(dict.fromkeys(called(side, role) for side in (0, 1)))
        is_found = any({role, *["debit"] * (role == "amount")} & each.found for each in found)
        settings[role.capitalize()] = "" if both == "none" else both + " (found)" * is_found
    settings["Amount"] += ", the target's with the other sign" * spec.opposite
    settings["Date"] += f", within {counted(spec.within, 'day')}" * bool(settings["Date"])
    settings |= {
        "Same": ", ".join(datasets[0].relation.names[at] for at in found[0].same),
        "Tolerance": str(spec.tolerance or ""),
        "Fee": str(spec.fee or ""),
        "Matches": ", ".join(f"{count:,} by {title}" for title, count in by_pass.items()),
    }
    return {name: value for name, value in settings.items() if value}
