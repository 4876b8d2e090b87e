"""One-sided rows that are really other rows: copies, or the same under a respelt key."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tieout.causes.findings import Claim, Finding, Remedy, flag, only_in
from tieout.checks.rows.judge import IS_PAIRED, ONE_SIDED, OUTCOME, Comparison, has_outcome
from tieout.checks.rows.plan import Pair
from tieout.engines.base import Engine
from tieout.sql import (
    Sql,
    aliased,
    all_of,
    as_text,
    call,
    case,
    column,
    count_rows,
    equal,
    join,
    less,
    named,
    not_null,
    over,
    same,
    select,
    star,
)
from tieout.values.digest import digest
from tieout.values.rules import SOURCE, TARGET, Rule


def _row_digest(pairs: Sequence[Pair], side: int) -> Sql:
    return digest([(pair.rule.canonical_text(side, pair.judged(side)), True) for pair in pairs])


def extra_copies(comparison: Comparison, side: int, rows: Sql) -> tuple[Sql, Finding]:
    content, name = _row_digest(comparison.plan.pairs, side), f"original{side}"
    originals = select(
        [column(name)],
        select({name: content}, comparison.judged, where=IS_PAIRED),
        group_by=[column(name)],
    )
    marked = select(
        [star("r"), column(name, "o")],
        named(rows, "r"),
        join=join("left", originals, "o", [equal(content, column(name, "o"))]),
    )
    claim = Claim("extra_copies", f"{only_in(side)}: extra copies of rows that both sides have")
    return marked, Finding(claim, all_of([has_outcome(ONE_SIDED[side]), not_null(column(name))]))


def respelt_keys(engine: Engine, comparison: Comparison, rows: Sql) -> tuple[Sql, list[Finding]]:
    plan = comparison.plan

    def of_its_side(value: Callable[[int], Sql]) -> Sql:
        return case((has_outcome(ONE_SIDED[SOURCE]), value(SOURCE)), otherwise=value(TARGET))

    def loose_key(side: int) -> Sql:
        parts = [call("lower", as_text(pair.judged(side))) for pair in plan.keys]
        bare = [
            call(
                "replace_all",
                call("replace_all", part, "(^|[^0-9])0+([0-9])", r"\1\2"),
                r"[^\pL\pN]+",
                "",
            )
            for part in parts
        ]
        return call("concat_ws", "|", *bare)

    def has_twin(*by: Sql) -> Sql:
        """Exactly one row of each side has these values."""
        return all_of(
            equal(over(call("sum", case((has_outcome(each), 1), otherwise=0)), by), 1)
            for each in ONE_SIDED
        )

    loose, is_twin = column("loose"), column("is_twin")
    keyed = select([star(), aliased(of_its_side(loose_key), "loose")], rows)
    on_both_sides = less(call("min", OUTCOME), call("max", OUTCOME))
    if not engine.rows(select([1], keyed, group_by=[loose], having=on_both_sides, limit=1)):
        return rows, []
    content = aliased(of_its_side(lambda side: _row_digest(plan.values, side)), "content")
    marked = engine.store(
        select(
            [star(), aliased(has_twin(loose, column("content")), "is_twin")],
            select([star(), content], keyed),
        )
    )

    # Each setting is tried as what it does to the key's rules.
    settings: dict[str, list[Rule]] = {
        "--trim": [replace(pair.rule, trim=True) for pair in plan.keys],
        "--ignore-case": [replace(pair.rule, ignore_case=True) for pair in plan.keys],
        "--trim --ignore-case": [
            replace(pair.rule, trim=True, ignore_case=True) for pair in plan.keys
        ],
    }
    for pair in plan.keys:
        settings[flag("--as", pair.name, "number")] = [
            each.rule.as_number() if each is pair else each.rule for each in plan.keys
        ]
    clears = [
        count_rows(
            all_of(
                same(
                    rule.canonical_text(SOURCE, pair.judged(SOURCE, "s")),
                    rule.canonical_text(TARGET, pair.judged(TARGET, "t")),
                )
                for pair, rule in zip(plan.keys, rules, strict=True)
            )
        )
        for rules in settings.values()
    ]
    source, target = (
        select(None, marked, where=all_of([is_twin, has_outcome(each)])) for each in ONE_SIDED
    )
    twins = join(
        "inner",
        target,
        "t",
        [equal(column(name, "s"), column(name, "t")) for name in ("loose", "content")],
    )
    [counts] = engine.rows(select(clears, named(source, "s"), join=twins))
    most, setting = max(zip(counts, settings, strict=True), key=lambda each: each[0])
    names = tuple(pair.name for pair in plan.keys)
    claim = Claim(
        "key_spelling",
        f"The same rows stand on both sides, with {', '.join(names)} spelt differently",
        names,
        Remedy(setting, clears=2 * most) if most else None,
    )
    return select(None, marked), [Finding(claim, is_twin)]
