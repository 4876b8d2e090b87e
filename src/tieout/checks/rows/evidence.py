"""The discrepancies of a rows check, for the hub."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from tieout.causes.bridge import exact_amount
from tieout.causes.explain import Explanation
from tieout.checks import itemizing
from tieout.checks.itemizing import json_array, json_object, json_text, key_part
from tieout.checks.rows.index import is_by_digest_alone
from tieout.checks.rows.judge import (
    MATCHED,
    ONE_SIDED,
    OUTCOME,
    OUTCOMES,
    Comparison,
    has_outcome,
    is_different,
)
from tieout.checks.rows.plan import SIDE_NAMES, SIDES, Pair
from tieout.datasets.base import Dataset
from tieout.datasets.heading import folded
from tieout.engines.base import cell
from tieout.evidence import TABLE_PART, Basis, Evidence, Flaw, Hide
from tieout.spec.checks import RowsSpec
from tieout.sql import (
    Sql,
    as_text,
    call,
    case,
    coalesce,
    column,
    minus,
    negate,
    over,
    select,
    union_all,
)
from tieout.values.rules import SOURCE, TARGET, Verdict


def evidence_of(
    spec: RowsSpec,
    comparison: Comparison,
    explanation: Explanation,
    datasets: Sequence[Dataset],
    records: int,
) -> Evidence:
    plan, rows = (
        comparison.plan,
        _Rows(comparison, explanation, datasets),
    )
    flaws = tuple(
        Flaw(
            f"column {each.name}",
            f"column_{SIDE_NAMES[each.side]}_only",
            f"A column is only in the {SIDE_NAMES[each.side]}",
        )
        for each in plan.layout.unpaired
    )
    return Evidence(
        Basis(
            # With no key the whole row is the identity, whatever the order of its columns.
            tuple(folded(pair.name) for pair in rows.keys),
            itemizing.key_rules(
                (pair.rule for pair in rows.keys), (pair.masked for pair in rows.keys)
            ),
            {
                pair.name: itemizing.leeway(spec, pair.rule.kind, pair.rule.tolerance)
                for pair in plan.values
            },
        ),
        rows.items if comparison.invalid else None,
        rows.seen,
        flaws,
        frozenset([TABLE_PART, *(f"column {pair.name}" for pair in plan.pairs)]),
        any(pair.masked for pair in plan.pairs),
        comparison.statement,
        itemizing.allows(spec, records),
    )


@dataclass(frozen=True)
class _Rows:
    comparison: Comparison
    explanation: Explanation
    datasets: Sequence[Dataset]

    @property
    def keys(self) -> list[Pair]:
        """By name, so that the order of the columns is no part of an identity."""
        return sorted(self.comparison.plan.keys, key=lambda pair: folded(pair.name))

    def items(self, hide: Hide) -> Sql:
        comparison, plan = self.comparison, self.comparison.plan
        has = [negate(has_outcome(ONE_SIDED[1 - side])) for side in SIDES]

        def hidden(pair: Pair, text: Sql) -> Sql:
            return hide(text) if pair.masked else text

        def values(side: int) -> Sql:
            texts = {pair.name: hidden(pair, as_text(pair.judged(side))) for pair in plan.pairs}
            return case((has[side], json_object(texts)))

        def canonical(pair: Pair, side: int) -> Sql:
            return json_text(hidden(pair, pair.rule.canonical_text(side, pair.judged(side))))

        differing = [plan.pairs[n] for n in sorted(comparison.cells[Verdict.DIFFERENT])]
        changed = json_array(
            case(
                (
                    is_different(pair),
                    call(
                        "concat",
                        json.dumps(pair.name),
                        canonical(pair, SOURCE),
                        canonical(pair, TARGET),
                    ),
                )
            )
            for pair in differing
        )
        lone = [
            (
                has_outcome(ONE_SIDED[side]),
                json_array(canonical(pair, side) for pair in plan.values),
            )
            for side in SIDES
            if comparison.counts[f"{SIDE_NAMES[side]}_only"]
        ]
        texts = self._key_texts(self._of_judged(), hide)
        shown = [texts[self.keys.index(pair)] for pair in plan.keys[:6]]
        kind = case(*((has_outcome(n), name) for n, name in enumerate(OUTCOMES)))
        columns = itemizing.item(
            key_text=self._key_text(texts),
            record=itemizing.in_words(
                [pair.name for pair in plan.keys[:6]], [coalesce(each, "NULL") for each in shown]
            ),
            type=kind,
            cause_code=call("concat", kind, " ", self.explanation.code),
            cause=self.explanation.cause,
            differs_in=json_array(
                case((is_different(pair), json.dumps(pair.name))) for pair in differing
            ),
            source_values=values(SOURCE),
            target_values=values(TARGET),
            fingerprint=call(
                "md5", call("concat", as_text(OUTCOME), case(*lone, otherwise=changed))
            ),
            transaction_date=self._date(),
            currency=None
            if plan.layout.currency is None
            else hidden(
                plan.pairs[plan.layout.currency],
                coalesce(
                    *(as_text(plan.pairs[plan.layout.currency].judged(side)) for side in SIDES)
                ),
            ),
            **self._amounts(),
        )
        rows = select(columns, self.explanation.rows, where=negate(has_outcome(MATCHED)))
        if plan.key and not comparison.counts["duplicate_keys"]:
            return rows
        place = over(
            call("row_number"), [column("key_text")], [column("type"), column("fingerprint")]
        )
        return select({name: column(name) for name in columns} | {"occurrence": place}, rows)

    def seen(self, hide: Hide) -> Sql:
        comparison, plan = self.comparison, self.comparison.plan

        def keys_of(canonical: Sequence[Sql], source: Sql, *, is_pending: bool = False) -> Sql:
            text = self._key_text(self._key_texts(canonical, hide))
            return select({"key_text": text, "is_pending": is_pending}, source)

        stored = [column(f"k{n}") for n in range(len(plan.keys))]
        parts = [keys_of(self._of_judged(), comparison.judged)]
        if is_by_digest_alone(plan):  # Its index has no keys, so the rows are read again.
            self.datasets[SOURCE].confirm_unchanged()
            parts.append(keys_of(list(plan.key_columns(SOURCE).values()), plan.rows(SOURCE)))
        else:
            sifted = comparison.sifted
            parts += [
                keys_of(stored, each) for each in (sifted.paired_keys, sifted.repeated_keys) if each
            ]
        if comparison.pending is not None:
            parts.append(keys_of(self._of_judged(), comparison.pending, is_pending=True))
        if comparison.elsewhere is not None:
            cells = [pair.rule.canonical(SOURCE, cell(n)) for n, pair in enumerate(plan.keys)]
            parts.append(keys_of(cells, comparison.elsewhere.keys().source))
        return union_all(parts)

    def _of_judged(self) -> list[Sql]:
        return list(self.comparison.key_columns().values())

    def _key_texts(self, canonical: Sequence[Sql], hide: Hide) -> list[Sql]:
        """`canonical` is in the plan's order."""
        in_plan = self.comparison.plan.keys
        return [
            key_part(pair.rule, canonical[in_plan.index(pair)], hide if pair.masked else None)
            for pair in self.keys
        ]

    def _key_text(self, texts: Sequence[Sql]) -> Sql:
        array = json_array(map(json_text, texts))
        return array if self.comparison.plan.key else call("md5", array)

    def _amounts(self) -> dict[str, Sql]:
        plan = self.comparison.plan
        if plan.layout.amount is None or (pair := plan.pairs[plan.layout.amount]).masked:
            return {}
        source, target = (exact_amount(pair, side, pair.judged(side)) for side in SIDES)
        amounts = {
            "source_amount": source,
            "target_amount": target,
            "difference": minus(coalesce(source, 0), coalesce(target, 0)),
        }
        if all(side.type.whole_digits is not None for side in pair.rule.sides):
            return amounts
        # These have 18 places, of which as many stay as the bridge shows, or as are needed.
        zeros = rf"(\.[0-9]{{{self.explanation.places}}}[0-9]*?)0*$"
        return {
            name: call("rtrim", call("replace_first", as_text(each), zeros, r"\1"), ".")
            for name, each in amounts.items()
        }

    def _date(self) -> Sql | None:
        plan = self.comparison.plan
        if plan.layout.date is None or (pair := plan.pairs[plan.layout.date]).masked:
            return None
        return itemizing.day_of(
            coalesce(*(pair.rule.value(side, pair.judged(side)) for side in SIDES))
        )
